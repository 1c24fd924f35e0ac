"""Turns one or two Profiles into a Comparison."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from kernelpair.alignment.phase import PhaseAlignment
from kernelpair.alignment.pins import Pins
from kernelpair.corrections.warning import correction_warnings, joined
from kernelpair.findings.changes import changes
from kernelpair.findings.comparability import coverage_warnings, phase_warnings, set_aside_warnings
from kernelpair.findings.differences import iteration_warnings
from kernelpair.findings.judging import judge
from kernelpair.findings.ledger.work import Work, as_a_whole, split_by_shape
from kernelpair.findings.pair_columns import PairColumns
from kernelpair.findings.pair_times import PairTimes
from kernelpair.findings.stalls import stall_warnings
from kernelpair.findings.totals import Totals, flag_outliers
from kernelpair.model.comparison import (
    ITERATION,
    ComparedTrace,
    Comparison,
    Judged,
    PairedLayers,
    PhaseComparison,
)
from kernelpair.model.events import LayerAligned, WarningRaised
from kernelpair.model.options import Options
from kernelpair.model.problems import SIDES, TraceWarning
from kernelpair.model.profile import Profile
from kernelpair.pipeline.explaining import with_findings
from kernelpair.pipeline.headroom import with_headroom
from kernelpair.pipeline.loading import Emit
from kernelpair.selection.borrowing import with_borrowed
from kernelpair.selection.choice import Choice, select
from kernelpair.selection.laps import Selection
from kernelpair.support.arrays import Indices
from kernelpair.support.text import count

_SEVERITIES = ("error", "warning", "info")


@dataclass(frozen=True, eq=False)
class _Compared:
    phase: PhaseComparison
    measured: PairTimes
    columns: PairColumns
    works: list[Work]
    on_work: list[TraceWarning]  # about its steps and kernels
    on_time: list[TraceWarning]  # about its wall time


def compare_profiles(profiles: list[Profile], options: Options, emit: Emit) -> Comparison:
    profiles = with_borrowed(profiles, options.phase)
    warnings = _Warnings(profiles, emit)
    choice = select(profiles, options)
    for side, profile, own in zip(SIDES, profiles, choice.set_aside, strict=False):
        for warning in set_aside_warnings(profile, own, chosen=options.phase is not None):
            warnings.add(replace(warning, trace=side))
    coverage = list(coverage_warnings(profiles, choice, chosen=options.phase is not None))
    for warning in coverage:
        warnings.add(warning)

    compared: list[_Compared] = []
    pins = Pins(options.corrected_by)
    for selections in choice.phases:
        first_id = sum(len(layer.pairs) for x in compared for layer in x.phase.layers)
        alignment, measured = PhaseAlignment(selections, pins), PairTimes(selections, first_id)
        compared.append(_phase(selections, choice, alignment, measured, coverage, emit))
    matched = joined([*(profile.matched for profile in profiles), pins.matched])
    for warning in correction_warnings(options.corrected_by, matched):
        warnings.add(warning)
    sides = zip(*(x.measured.pair_of_event for x in compared), strict=True)
    pair_of_event = [np.max(own, axis=0) for own in sides]
    iteration = None
    if choice.iterations:
        iteration, found = _iteration(choice, compared, pair_of_event, coverage)
        warnings.add_new(found, "")
    for each in compared:
        # The wait before a forward pass is long for that pass, but perhaps not for its iteration.
        found = each.on_work + ([] if each.phase.in_iteration else each.on_time)
        warnings.add_new(found, f"{each.phase.name}: " if len(compared) > 1 else "")

    traces = [
        ComparedTrace(profile, tuple(own), pairs >= 0, pairs, choice.weights(side))
        for side, (profile, own, pairs) in enumerate(
            zip(profiles, choice.set_aside, pair_of_event, strict=True)
        )
    ]
    phases = tuple(with_findings(x.phase, traces, options, x.measured, x.columns) for x in compared)
    phases, iteration = with_headroom(phases, iteration, traces, options, warnings.add)
    b = traces[1] if traces[1:] else None
    return Comparison(traces[0], b, phases, warnings.tidied(), iteration)


def _phase(
    selections: list[Selection],
    choice: Choice,
    alignment: PhaseAlignment,
    measured: PairTimes,
    coverage: list[TraceWarning],
    emit: Emit,
) -> _Compared:
    name = " vs ".join(dict.fromkeys(selection.phase for selection in selections))
    name += f", {selections[0].size}" * bool(selections[0].size)
    layers = []
    for row in alignment:
        layers.append(measured.measure(row))
        emit(LayerAligned(name, layers[-1], len(layers), len(alignment)))
    columns = PairColumns(layers)
    totals = Totals(measured, columns, alone=len(selections) == 1)
    paired, causes = PairedLayers(flag_outliers(layers), totals.stacks()), totals.causes()
    opaque = any(selection.is_opaque for selection in selections)
    works = as_a_whole(causes) if opaque else split_by_shape(paired, columns, causes)
    on_work = list(phase_warnings(selections, choice.set_aside, columns, measured))
    unit = "a step"
    if any(selection.is_partial for selection in selections):
        whole = sum(layer.stack is not None for layer in layers)
        unit = f"in {count(whole, 'whole layer')}" if whole else "in part of a step"
    # Where a phase has classes of size, nothing says which of them an outlier is from.
    stalls = [] if selections[0].size else list(stall_warnings(selections, choice.set_aside))
    known = on_work + coverage + stalls
    judged, on_time = judge(name, unit, selections, measured.pair_of_event, works, known)
    phase = PhaseComparison(
        paired.layers,
        paired.stacks,
        **vars(judged),
        operations=totals.operations(),
        causes=causes,
        kernels=totals.kernels(),
        in_iteration=choice.is_part(selections),
        changes=changes(selections, columns, with_system=selections is choice.phases[0]),
    )
    return _Compared(phase, measured, columns, works, on_work, on_time + stalls)


def _iteration(
    choice: Choice,
    compared: list[_Compared],
    pair_of_event: list[Indices],
    coverage: list[TraceWarning],
) -> tuple[Judged, list[TraceWarning]]:
    parts = [x for x in compared if x.phase.in_iteration]
    works = [
        replace(work, name=f"{part.phase.name} {work.name}")
        for part in parts
        for work in part.works
    ]
    # The forward pass shows whether the model and the batch are the same. The rest may differ.
    inherited = [x for part in parts if part.phase.name == "forward" for x in part.on_work]
    kept, own = iteration_warnings(choice.iterations, inherited)
    own += stall_warnings(choice.iterations, choice.set_aside)
    known = [*kept, *own, *coverage]
    judged, on_time = judge(
        ITERATION, "an iteration", choice.iterations, pair_of_event, works, known
    )
    return judged, own + on_time


class _Warnings:
    def __init__(self, profiles: list[Profile], emit: Emit) -> None:
        self._emit = emit
        self._found = [
            replace(warning, trace=side)
            for side, profile in zip(SIDES, profiles, strict=False)
            for warning in profile.warnings
        ]

    def add(self, warning: TraceWarning) -> None:
        if warning not in self._found:
            self._found.append(warning)
            self._emit(WarningRaised(warning))

    def add_new(self, warnings: list[TraceWarning], prefix: str) -> None:
        """A fault that runs through several phases is told once, of the one with the most time."""
        told = {(warning.code, warning.trace) for warning in self._found}
        for warning in warnings:
            if warning.severity == "error" or (warning.code, warning.trace) not in told:
                self.add(replace(warning, message=prefix + warning.message))

    def tidied(self) -> tuple[TraceWarning, ...]:
        """The most severe first; a note that reads the same for both traces is given once."""
        sides = Counter(replace(warning, trace=None) for warning in self._found)
        merged = (
            shared if sides[shared := replace(x, trace=None)] > 1 and x.severity == "info" else x
            for x in self._found
        )
        return tuple(sorted(dict.fromkeys(merged), key=lambda x: _SEVERITIES.index(x.severity)))
