"""Turns a Snapshot into a Profile. Kernels are classified anew, by the rules in force."""

from __future__ import annotations

from dataclasses import fields, replace
from itertools import accumulate, pairwise
from typing import Any, get_args

import numpy as np

from kernelpair.kernels import Rules
from kernelpair.model.host import HostCalls
from kernelpair.model.idle import Clock, Gaps, IdleCause
from kernelpair.model.problems import TraceWarning
from kernelpair.model.profile import Architecture, Block, Evidence, Profile, Sequence, Site, Step
from kernelpair.model.trace import (
    Arguments,
    Device,
    EventKind,
    Geometry,
    GpuEvents,
    Inputs,
    Launches,
    LaunchKind,
    SpanKind,
    Spans,
    Trace,
)
from kernelpair.model.warnings import CODES
from kernelpair.model.warnings.runs import SNAPSHOT
from kernelpair.snapshots import stored
from kernelpair.snapshots.playing import play
from kernelpair.support.arrays import Indices, Nanoseconds, groups, numbered
from kernelpair.support.errors import InputError
from kernelpair.support.text import count, printable

_NO_ROWS: Any = np.zeros(0, np.int32)
_KINDS = {"memcpy": EventKind.MEMCPY, "memset": EventKind.MEMSET}
_LAUNCHES = {"kernel": LaunchKind.KERNEL, "graph": LaunchKind.GRAPH}


def restore(path: str, snapshot: stored.Snapshot, rules: Rules) -> Profile:
    steps = snapshot.steps
    wall = np.array([steps.busy, steps.idle, steps.wait, steps.borrowed]).sum(axis=0).clip(0)
    edges = np.append(0, np.cumsum(wall))
    firsts = np.cumsum([0, *(len(snapshot.patterns[x].site) for x in steps.pattern)])
    start, busy, raw = np.zeros((3, firsts[-1]), np.int64)
    entry, grid, stream, layer, call = np.zeros((5, firsts[-1]), np.int32)
    known = [_site(snapshot, x, rules) for x in snapshot.sites]
    site_of = numbered(known)
    sequences: list[Sequence] = []
    gaps: list[Any] = []
    for number, own in groups(np.array(steps.pattern, np.int32)):
        pattern = snapshot.patterns[number]
        played = play(pattern, steps, own, edges)
        events = (firsts[own, None] + np.arange(len(pattern.site))).astype(np.int32)
        start[events], busy[events], raw[events] = played.start, played.busy, played.raw
        entry[events], grid[events], stream[events] = pattern.site, pattern.grid, pattern.stream
        call[events] = (events - np.array(pattern.call_began or 0)).clip(0)
        layers = [-1 if block.layer is None else block.layer for block in pattern.blocks]
        layer[events] = np.repeat(layers, [block.kernels for block in pattern.blocks])
        sequences.append(
            Sequence(own.astype(np.int32), site_of[pattern.site], events, _blocks(pattern))
        )
        causes = np.tile(np.array(pattern.gap_cause, int), (len(own), 1))
        inside = played.gap_start, played.gap, events[:, pattern.gap_before], causes
        wait, why = ([column[step] for step in own] for column in (steps.wait, steps.wait_cause))
        gaps += [
            [x.ravel() for x in inside],
            [edges[own], wait, events[:, pattern.first], why],
        ]

    trace = replace(_trace(path, snapshot, start, raw, entry, grid, stream), operator_call=call)
    sites = tuple(dict.fromkeys(known))
    clock = Clock(edges, _gaps(snapshot, np.hstack(gaps)), start + raw)
    is_kernel = trace.events.kind == EventKind.KERNEL
    communicates = np.array([site.kernel.communicates for site in known])[entry]
    sums = [is_kernel * 1, raw * is_kernel, busy * ~is_kernel, busy * communicates]
    return Profile(
        trace=trace,
        sites=sites,
        site=site_of[entry],
        step=np.repeat(np.arange(len(wall), dtype=np.int32), np.diff(firsts)),
        layer=layer,
        time=busy,
        steps=_steps(steps, clock, [np.add.reduceat(x, firsts[:-1]).tolist() for x in sums]),
        clock=clock,
        sequences=tuple(sequences),
        architecture=Architecture(
            printable(snapshot.architecture), tuple(map(printable, snapshot.architecture_evidence))
        ),
        stack_sizes=tuple(snapshot.stack_sizes),
        layer_source=printable(snapshot.layer_source),
        step_source=printable(snapshot.step_source),
        warnings=trace.warnings,
    )


def _site(snapshot: stored.Snapshot, site: stored.Site, rules: Rules) -> Site:
    name, outer, inner, module = map(
        printable, (snapshot.kernels[site.kernel], site.operator, site.inner_operator, site.module)
    )
    return Site(rules.classify(name, inner), outer, inner, _inputs(site), module)


def _inputs(site: stored.Site) -> Inputs | None:
    return None if site.shapes is None else Inputs(site.shapes, (*map(printable, site.dtypes),))


def _blocks(pattern: stored.Pattern) -> tuple[Block, ...]:
    bounds = pairwise(accumulate((block.kernels for block in pattern.blocks), initial=0))
    return tuple(
        Block(start, stop, x.stack, x.layer, printable(x.kind), x.whole)
        for (start, stop), x in zip(bounds, pattern.blocks, strict=True)
    )


def _gaps(snapshot: stored.Snapshot, columns: Any) -> Gaps:
    columns = columns[:, columns[1] > 0].astype(np.int64)
    start, length, event, cause = columns[:, np.argsort(columns[0], kind="stable")]
    causes = tuple(
        IdleCause(x.reason, x.is_long, x.is_replay, (*map(printable, x.calls),), x.awaits_request)
        for x in snapshot.causes
    )
    return Gaps(start, start + length, event.astype(np.int32), cause.astype(np.int32), causes)


def _steps(steps: stored.Steps, clock: Clock, sums: list[list[int]]) -> tuple[Step, ...]:
    kernels, raw, copies, exposed = sums
    first = clock.edges[:-1] + steps.wait + steps.lead
    last = np.maximum(clock.edges[1:] - steps.tail, first)
    idle, wall = clock.gaps.time_between(first, last).tolist(), np.diff(clock.edges).tolist()

    def evidence(word: str) -> Any:
        return word if word in get_args(Evidence) else ""

    return tuple(
        Step(
            index=n,
            phase=printable(steps.phase[n]),
            phase_source=evidence(steps.phase_source[n]),
            label=printable(steps.label[n]),
            batch=steps.batch[n],
            tokens=steps.tokens[n],
            tokens_source=evidence(steps.tokens_source[n]),
            context=steps.context[n],
            kernels=kernels[n],
            start_ns=int(first[n]),
            kernel_us=raw[n] / 1000,
            busy_us=steps.busy[n] / 1000,
            copy_us=copies[n] / 1000,
            exposed_communication_us=exposed[n] / 1000,
            span_us=int(last[n] - first[n]) / 1000,
            annotation=steps.annotation[n],
            flaw=printable(steps.flaw[n]),
            idle_us=idle[n] / 1000,
            wall_us=wall[n] / 1000,
            wait_us=steps.wait[n] / 1000,
            wait_is_known=steps.wait_is[n] == "known",
            awaited_request=steps.wait_is[n] == "for a request",
            iteration=steps.iteration[n],
            stands_for=steps.stands_for[n],
        )
        for n in range(len(wall))
    )


def _trace(
    path: str,
    snapshot: stored.Snapshot,
    start: Nanoseconds,
    raw: Nanoseconds,
    entry: Indices,
    grid: Indices,
    stream: Indices,
) -> Trace:
    sites, gpu = snapshot.sites, snapshot.gpu
    is_launched = np.array([bool(site.launched_as) for site in sites])
    launched = [site for site in sites if site.launched_as]
    last = 0 if snapshot.queued_at_end is None else (start + raw).max() - snapshot.queued_at_end
    launches, spans = _host_side(launched, last)
    events = GpuEvents(
        start=start,
        duration=raw,
        name=np.array([site.kernel for site in sites], np.int32)[entry],
        kind=np.array([_KINDS.get(x.kind, EventKind.KERNEL) for x in sites], np.uint8)[entry],
        stream=stream,
        launch=np.where(is_launched, np.cumsum(is_launched) - 1, -1).astype(np.int32)[entry],
        geometry=grid,
        bytes=np.full(len(start), -1, np.int64),
        collective=np.full(len(start), -1, np.int32),
    )
    name, vendor, runtime, capability = map(
        printable, (gpu.name, gpu.vendor, gpu.runtime, gpu.capability)
    )
    return Trace(
        path=printable(path),
        format=f"snapshot of {printable(snapshot.format)}",
        device=Device(0, name, vendor, runtime, gpu.compute_units, gpu.memory_bytes, capability),
        rank=snapshot.rank,
        events=events,
        launches=launches,
        spans=spans,
        host=HostCalls(*[_NO_ROWS] * len(fields(HostCalls))),
        names=tuple(map(printable, snapshot.kernels)),
        threads=(),
        geometries=tuple(
            Geometry(x.grid, x.block, x.registers, x.shared_memory) for x in snapshot.grids
        ),
        inputs=tuple(_inputs(x) or Inputs((), ()) for x in launched),
        arguments=tuple(Arguments((*map(printable, x.scalars),), x.strides) for x in launched),
        collectives=(),
        has_python_stacks=snapshot.python_stacks,
        warnings=(*(_warning(path, x) for x in snapshot.warnings), _about(snapshot)),
        is_snapshot=True,
    )


def _host_side(sites: list[stored.Site], when: int) -> tuple[Launches, Spans]:
    """One launch and one operator for each site, which only carry its kind and its arguments."""
    each, time = np.arange(len(sites), dtype=np.int32), np.full(len(sites), when, np.int64)
    none = np.full(len(sites), -1, np.int32)
    kinds = np.array([_LAUNCHES.get(x.launched_as, LaunchKind.COPY) for x in sites], np.uint8)
    return Launches(time, time, kinds, thread=none, span=each), Spans(
        start=time,
        end=time,
        name=none,
        kind=np.full(len(sites), SpanKind.OPERATOR, np.uint8),
        thread=none,
        parent=none,
        inputs=each,
        arguments=each,
        record_id=none.astype(np.int64),
    )


def _warning(path: str, note: stored.Note) -> TraceWarning:
    """Another release may have made the file, with other codes and severities."""
    message, suggestion = printable(note.message), printable(note.suggestion) or SNAPSHOT.suggestion
    code = CODES.get(note.code)
    if code and note.severity in (code.severity, *code.other_severities):
        return code(message, suggestion, severity=note.severity)
    if note.severity == "error":
        cause = f"The kernelpair that made this snapshot found its times false: {message}"
        raise InputError(path, cause, "Make it again, from a sound trace.")
    return SNAPSHOT(message, suggestion, severity=note.severity)


def _about(snapshot: stored.Snapshot) -> TraceWarning:
    kept, recorded = len(snapshot.steps.pattern), sum(snapshot.steps.stands_for)
    steps = count(recorded, "step") + f", merged into {kept:,}" * (kept < recorded)
    error = f"{snapshot.ledger_error:.2%} of wall time"
    rows = "as the trace's" if snapshot.ledger_error < 5e-5 else f"within {error} of the trace's"
    return SNAPSHOT(f"A snapshot of {steps}. Its ledger's rows are {rows}.")
