"""Adds shapes, rooflines and the ranked list of fixes to a finished comparison."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kernelpair.findings.headroom.callers import callers_of, longest_calls, with_loan
from kernelpair.findings.headroom.candidates import Candidates
from kernelpair.findings.headroom.fixes import ranked
from kernelpair.findings.headroom.launch_changes import launch_changes
from kernelpair.findings.headroom.shapes import pair_shapes, shapes_of
from kernelpair.findings.headroom.slack import slack_of
from kernelpair.findings.headroom.targets import rival_of
from kernelpair.findings.same_kernels import with_changes
from kernelpair.kernels.gpus import Gpu, find_gpu, load_gpus
from kernelpair.model.comparison import ComparedTrace, Judged, PhaseComparison
from kernelpair.model.headroom import Fix, Headroom, PairWork, Shape
from kernelpair.model.operator_work import Callers, OperatorCall
from kernelpair.model.options import Options
from kernelpair.model.problems import SIDES, Side, TraceWarning
from kernelpair.model.warnings.shapes import UNKNOWN_GPU
from kernelpair.pipeline.borrowing import lend_unasked


def with_headroom(
    phases: Sequence[PhaseComparison],
    iteration: Judged | None,
    traces: list[ComparedTrace],
    options: Options,
    warn: Callable[[TraceWarning], None],
) -> tuple[tuple[PhaseComparison, ...], Judged | None]:
    known = load_gpus(options.gpus)
    gpus = [find_gpu(x.profile.trace.device, known) for x in traces]
    callers = _callers(phases, traces, gpus, warn)
    measured: list[PhaseComparison] = []
    for phase in phases:
        first_id = 1 + sum(len(x.headroom.shapes) for x in measured)
        measured.append(_measured(phase, traces, callers, gpus, first_id))
    for side, trace, gpu in zip(SIDES, traces, gpus, strict=False):
        if not gpu and any(x.trace == side for phase in measured for x in phase.headroom.shapes):
            message = f"The peaks of this {trace.profile.trace.device.label} are not known."
            warn(UNKNOWN_GPU(message, trace=side))
    if iteration:
        parts = [x for x in measured if x.in_iteration]
        iteration = replace(iteration, fixes=_fixes(iteration, parts, traces, gpus))
    done = (
        x if x.in_iteration else replace(x, fixes=_fixes(x, [x], traces, gpus)) for x in measured
    )
    return tuple(done), iteration


def _steps(judged: Judged, number: int) -> tuple[int, ...]:
    return judged.steps_b if number else judged.steps_a


def _is_same_work(judged: Judged) -> bool:
    """A doubt about the host's time leaves the kernels like for like."""
    verdict = judged.verdict
    return not verdict.flaw and all(x.like_for_like or x.only_of == "wall" for x in verdict.codes)


def _callers(
    phases: Sequence[PhaseComparison],
    traces: list[ComparedTrace],
    gpus: list[Gpu | None],
    warn: Callable[[TraceWarning], None],
) -> list[Callers]:
    own = [callers_of(x.profile.trace, x.profile.sites, x.profile.site) for x in traces]
    found = []
    for number, trace in enumerate(traces):
        loan = trace.profile.loan
        if traces[1:] and not loan:
            steps = {x for phase in phases if _is_same_work(phase) for x in _steps(phase, number)}
            other = 1 - number
            loan, warnings = lend_unasked(
                trace, traces[other], own[other], phases, steps, gpus[number]
            )
            for warning in warnings:
                warn(replace(warning, trace=SIDES[number]))
        found.append(with_loan(own[number], loan))
    return found


def _measured(
    phase: PhaseComparison,
    traces: list[ComparedTrace],
    callers: list[Callers],
    gpus: list[Gpu | None],
    first_id: int,
) -> PhaseComparison:
    ids = [pair.id for layer in phase.layers for pair in layer.pairs]
    if not ids:
        return phase
    events = [np.flatnonzero((x.pair >= min(ids)) & (x.pair <= max(ids))) for x in traces]
    shapes: list[list[Shape]] = []
    work: dict[tuple[Side, int], PairWork] = {}
    calls: dict[tuple[Side, int], OperatorCall] = {}
    for side, trace, own, at, gpu in zip(SIDES, traces, callers, events, gpus, strict=False):
        found, by_pair = shapes_of(side, trace, own, at, gpu, first_id + sum(map(len, shapes)))
        shapes.append(found)
        work |= {(side, pair): each for pair, each in by_pair.items()}
        calls |= {(side, pair): each for pair, each in longest_calls(trace, own, at).items()}
    changes = launch_changes(phase, traces, events) if traces[1:] else {}
    headroom = Headroom(
        tuple(sorted((x for side in shapes for x in side), key=lambda x: -x.time_us)),
        pair_shapes(*shapes) if traces[1:] else (),
        work,
        calls,
        {pair: next(iter(words.values())) for pair, words in changes.items()},
    )
    return replace(phase, headroom=headroom, same_kernels=with_changes(phase.same_kernels, changes))


def _fixes(
    judged: Judged,
    phases: list[PhaseComparison],
    traces: list[ComparedTrace],
    gpus: list[Gpu | None],
) -> tuple[Fix, ...]:
    """Of the slower trace. Where the times cannot be trusted, neither can any estimate."""
    if judged.verdict.flaw:
        return ()
    number = int(judged.times.wall.gap_us < 0)
    side, trace, rival = SIDES[number], traces[number], None
    if traces[1:] and _is_same_work(judged):
        a, b = (x.profile.trace.device for x in traces)
        same = gpus[0] is gpus[1] if any(gpus) else bool(a.name) and a.name == b.name
        rival = rival_of(SIDES[1 - number], same, gpus[number], gpus[1 - number])
    steps, weight, parts = set(_steps(judged, number)), np.zeros_like(trace.weight), []
    for phase in phases:
        own = list(_steps(phase, number))
        each = 1 if phase is judged else len(steps.intersection(own)) / judged.laps[number]
        weight[own] = trace.weight[own] * each
        parts.append((phase, each))
    wall_us = judged.times.wall.of(side)
    found = Candidates(judged, parts, side, rival, has_stacks=trace.profile.trace.has_python_stacks)
    return ranked(found, slack_of(trace, weight, wall_us), wall_us)
