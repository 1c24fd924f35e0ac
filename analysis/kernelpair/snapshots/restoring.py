"""Turns a Snapshot into a Profile. Kernels are classified anew, by the rules in force."""

from __future__ import annotations

from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any, get_args

import numpy as np

from kernelpair.kernels import Rules
from kernelpair.model.idle import Clock, Gaps, IdleCause
from kernelpair.model.profile import Architecture, Block, Evidence, Profile, Sequence, Site, Step
from kernelpair.model.trace import (
    EventKind,
)
from kernelpair.snapshots import stored
from kernelpair.snapshots.playing import play
from kernelpair.snapshots.stand_in import inputs_of, stand_in_trace
from kernelpair.support.arrays import groups, numbered
from kernelpair.support.text import printable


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

    trace = replace(
        stand_in_trace(path, snapshot, start, raw, entry, grid, stream), operator_call=call
    )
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
    return Site(rules.classify(name, inner), outer, inner, inputs_of(site), module)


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
