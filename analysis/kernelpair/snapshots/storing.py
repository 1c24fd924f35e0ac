"""Turns a trace, taken apart alone, into a Snapshot of a bounded size."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, TypeVar

import numpy as np

from kernelpair.model.comparison import ComparedTrace
from kernelpair.model.profile import Profile, Step
from kernelpair.model.trace import EventKind, LaunchKind
from kernelpair.model.warnings.shapes import OF_A_LOAN
from kernelpair.snapshots import stored
from kernelpair.snapshots.grouping import Floats, like_steps, thinned
from kernelpair.snapshots.means import MeanStep, StepGaps, mean_steps
from kernelpair.snapshots.privacy import note_of, scrubbed, setting
from kernelpair.support.arrays import Indices, Positions, lookup, number_distinct

Value = TypeVar("Value", bound=Hashable)
MOST_BYTES = 300_000
_KERNELS, _PATTERNS, _STEPS = 32_000, 128, 2000
_EVENTS = 2_000_000  # GPU events in the Profile that is restored from it
_LEAST_STEPS = 250
_KINDS: dict[int, stored.Kind] = {
    EventKind.KERNEL: "kernel",
    EventKind.MEMCPY: "memcpy",
    EventKind.MEMSET: "memset",
}
_LAUNCHES: dict[int, stored.Kind] = {
    -1: "",
    LaunchKind.KERNEL: "kernel",
    LaunchKind.GRAPH: "graph",
    LaunchKind.COPY: "memcpy",
}


def snapshot_of(trace: ComparedTrace) -> stored.Snapshot:
    """The most detailed one under MOST_BYTES, or else the coarsest that is tried."""
    gaps = StepGaps(trace.profile)
    steps = _EVENTS * len(trace.profile.steps) // len(trace.profile.site)
    steps = min(max(steps, _LEAST_STEPS), _STEPS)
    for share in (1, 2, 4, 16):
        members = like_steps(trace, gaps.times, _KERNELS // share, _PATTERNS // share)
        snapshot = _snapshot(trace, gaps, members, max(steps // share, _LEAST_STEPS))
        if len(stored.encode(snapshot)) < 0.99 * MOST_BYTES:
            break
    return snapshot


def _snapshot(
    trace: ComparedTrace, gaps: StepGaps, members: list[Positions], steps: int
) -> stored.Snapshot:
    profile, recorded, device = trace.profile, trace.profile.trace, trace.profile.trace.device
    tables = _Tables(profile)
    patterns = list(map(tables.pattern, mean_steps(trace, gaps, members)))
    columns = _steps(trace, gaps, members, steps, tables)
    causes = (profile.clock.gaps.causes[index] for index in tables.causes)
    return stored.Snapshot(
        kernelpair_snapshot=stored.VERSION,
        format=recorded.format,
        gpu=stored.Gpu(
            scrubbed(device.name),
            device.vendor,
            device.runtime,
            device.capability,
            device.compute_units,
            device.memory_bytes,
        ),
        rank=recorded.rank,
        python_stacks=recorded.has_python_stacks,
        architecture=profile.architecture.name,
        architecture_evidence=list(map(scrubbed, profile.architecture.evidence)),
        stack_sizes=list(profile.stack_sizes),
        layer_source=profile.layer_source,
        step_source=profile.step_source,
        ledger_error=0,
        warnings=[note_of(x) for x in profile.warnings if x.code not in OF_A_LOAN],
        kernels=list(map(scrubbed, tables.kernels)),
        sites=list(tables.sites),
        grids=list(tables.grids),
        causes=[
            stored.Cause(
                x.reason, x.is_long, x.is_replay, x.awaits_request, [*map(scrubbed, x.calls)]
            )
            for x in causes
        ],
        patterns=patterns,
        steps=columns,
        queued_at_end=_queued_at_end(profile),
    )


def _queued_at_end(profile: Profile) -> int | None:
    launches = profile.trace.launches.start
    return max(int(profile.clock.end.max() - launches[-1]), 0) if len(launches) else None


def _index(table: dict[Value, int], value: Value) -> int:
    return table.setdefault(value, len(table))


def _whole(times: Floats) -> list[int]:
    return list(np.rint(times).astype(np.int64).tolist())


class _Tables:
    """What the patterns and steps refer to, and nothing else."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.kernels: dict[str, int] = {}
        self.sites: dict[stored.Site, int] = {}
        self.grids: dict[stored.Grid, int] = {}
        self.causes: dict[int, int] = {}

    def cause(self, index: int) -> int:
        return index if index < 0 else _index(self.causes, index)

    def pattern(self, mean: MeanStep) -> stored.Pattern:
        trace = self._profile.trace
        kinds = trace.events.kind[mean.events].tolist()
        launches = lookup(trace.launches.kind, trace.events.launch[mean.events]).tolist()
        spans = lookup(trace.launches.span, trace.events.launch[mean.events])
        arguments = lookup(trace.spans.arguments, spans).tolist()
        keys = list(zip(mean.sequence.sites.tolist(), kinds, launches, arguments, strict=True))
        sites = {key: self._site(*key, mean.is_uniform) for key in dict.fromkeys(keys)}
        busy = _whole(mean.busy)
        return stored.Pattern(
            blocks=[
                stored.Block(x.stop - x.start, x.stack, x.layer, x.kind, x.whole)
                for x in mean.sequence.blocks
            ],
            first=int(trace.events.start[mean.events].argmin()),
            site=[sites[key] for key in keys],
            grid=list(map(self._grid, mean.grid.tolist())),
            stream=trace.events.stream[mean.events].tolist(),
            busy=busy,
            overlap=_whole(mean.raw - mean.busy),
            spread=_whole(1000 * mean.spread.clip(max=0.999)),
            gap_before=[before for before, _, _ in mean.gaps],
            gap_cause=[self.cause(cause) for _, cause, _ in mean.gaps],
            gap=[max(round(length), 1) for _, _, length in mean.gaps],
            call_began=_call_began(spans) if trace.inputs else [],
        )

    def _site(self, index: int, kind: int, launch: int, arguments: int, with_shapes: bool) -> int:
        site = self._profile.sites[index]
        inputs = site.inputs if with_shapes else None
        more = self._profile.trace.arguments[arguments] if inputs and arguments >= 0 else None
        found = stored.Site(
            _index(self.kernels, site.kernel.name),
            _KINDS[kind],
            _LAUNCHES[launch],
            scrubbed(site.operator),
            scrubbed(site.inner_operator),
            scrubbed(site.module),
            inputs.shapes if inputs else None,
            tuple(map(scrubbed, inputs.dtypes)) if inputs else (),
            more.strides if more else (),
            tuple(map(setting, more.scalars)) if more and site.kernel.is_heavy else (),
        )
        return _index(self.sites, found)

    def _grid(self, index: int) -> int:
        if index < 0:
            return -1
        x = self._profile.trace.geometries[index]
        return _index(self.grids, stored.Grid(x.grid, x.block, x.registers, x.shared_memory))


def _call_began(spans: Indices) -> list[int]:
    call, first = number_distinct(spans)
    return list((np.arange(len(spans)) - first[call]).tolist())


def _wait_is(step: Step) -> str:
    return "for a request" if step.awaited_request else "known" if step.wait_is_known else "unknown"


def _steps(
    trace: ComparedTrace, gaps: StepGaps, members: list[Positions], most: int, tables: _Tables
) -> stored.Steps:
    steps, edges = trace.profile.steps, trace.profile.clock.edges
    pattern = np.zeros(len(steps), int)
    for number, own in enumerate(members):
        pattern[own] = number
    alike = list(zip(pattern.tolist(), gaps.wait_cause.tolist(), map(_wait_is, steps), strict=True))
    merged = thinned(trace, list(alike), most)
    shown = [steps[own[len(own) // 2]] for own in merged]

    def mean(values: Any) -> list[int]:
        return [round(values[own].mean()) for own in merged]

    busy, wait = 1000 * np.array([(x.busy_us, x.wait_us) for x in steps]).T
    start, end = np.array([(x.start_ns, x.end_ns) for x in steps]).T
    idle = gaps.times.sum(axis=1)
    return stored.Steps(
        pattern=[int(pattern[x.index]) for x in shown],
        stands_for=list(map(len, merged)),
        phase=[scrubbed(x.phase) for x in shown],
        phase_source=[x.phase_source for x in shown],
        label=[scrubbed(x.label) for x in shown],
        flaw=[x.flaw for x in shown],
        batch=[x.batch for x in shown],
        tokens=[x.tokens for x in shown],
        tokens_source=[x.tokens_source for x in shown],
        context=[x.context for x in shown],
        annotation=[x.annotation if len(shown) == len(steps) else None for x in shown],
        iteration=[x.iteration for x in shown],
        busy=mean(busy),
        idle=mean(idle),
        wait=mean(wait),
        borrowed=mean(np.diff(edges) - busy - idle - wait),
        wait_cause=[tables.cause(int(gaps.wait_cause[x.index])) for x in shown],
        wait_is=[_wait_is(x) for x in shown],  # type: ignore[misc]
        lead=mean(start - edges[:-1] - wait),
        tail=mean(edges[1:] - end),
    )
