"""Turns one or two Profiles into a Comparison."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from kernelpair.alignment.phase import PhaseAlignment
from kernelpair.findings.comparability import phase_warnings, set_aside_warnings
from kernelpair.findings.pair_times import PairTimes
from kernelpair.findings.totals import Totals, flag_outliers
from kernelpair.findings.verdict import verdict
from kernelpair.model.comparison import ComparedTrace, Comparison, PhaseComparison
from kernelpair.model.events import LayerAligned, WarningRaised
from kernelpair.model.options import Options
from kernelpair.model.problems import SIDES, TraceWarning
from kernelpair.model.profile import Profile
from kernelpair.pipeline.explaining import with_findings
from kernelpair.pipeline.loading import Emit
from kernelpair.selection.choice import Selection, select

_SEVERITIES = ("error", "warning", "info")


def compare_profiles(profiles: list[Profile], options: Options, emit: Emit) -> Comparison:
    warnings = [
        replace(warning, trace=side)
        for side, profile in zip(SIDES, profiles, strict=False)
        for warning in profile.warnings
    ]

    def warn(warning: TraceWarning) -> None:
        if warning not in warnings:
            warnings.append(warning)
            emit(WarningRaised(warning))

    chosen, reasons = select(profiles, options)
    for side, profile, own in zip(SIDES, profiles, reasons, strict=False):
        for warning in set_aside_warnings(profile, own, chosen=options.phase is not None):
            warn(replace(warning, trace=side))

    phases: list[PhaseComparison] = []
    sums: list[PairTimes] = []
    for selections in chosen:
        first_id = sum(len(layer.pairs) for phase in phases for layer in phase.layers)
        measured = PairTimes(selections, first_id)
        phase, found = _phase(selections, reasons, measured, emit)
        phases.append(phase)
        sums.append(measured)
        # A fault that runs through several phases is told once, of the one with the most time.
        told = {(warning.code, warning.trace) for warning in warnings}
        for warning in found:
            if warning.severity == "error" or (warning.code, warning.trace) not in told:
                prefix = f"{phase.name}: " if len(chosen) > 1 else ""
                warn(replace(warning, message=prefix + warning.message))

    pair_of_event = [
        np.max(own, axis=0) for own in zip(*(x.pair_of_event for x in sums), strict=True)
    ]
    traces = [
        ComparedTrace(profile, tuple(own), pairs >= 0, pairs)
        for profile, own, pairs in zip(profiles, reasons, pair_of_event, strict=True)
    ]
    phases = [
        with_findings(phase, traces, options, measured)
        for phase, measured in zip(phases, sums, strict=True)
    ]
    return Comparison(traces[0], traces[1] if traces[1:] else None, tuple(phases), _tidy(warnings))


def _tidy(warnings: list[TraceWarning]) -> tuple[TraceWarning, ...]:
    """The most severe first; a note that reads the same for both traces is given once."""
    sides = Counter(replace(warning, trace=None) for warning in warnings)
    merged = (
        shared if sides[shared := replace(x, trace=None)] > 1 and x.severity == "info" else x
        for x in warnings
    )
    return tuple(sorted(dict.fromkeys(merged), key=lambda x: _SEVERITIES.index(x.severity)))


def _phase(
    selections: list[Selection], reasons: list[list[str]], measured: PairTimes, emit: Emit
) -> tuple[PhaseComparison, list[TraceWarning]]:
    name = " vs ".join(dict.fromkeys(selection.phase for selection in selections))
    name += f", {selections[0].size}" * bool(selections[0].size)
    alone = len(selections) == 1
    alignment, layers = PhaseAlignment(selections), []
    for row in alignment:
        layers.append(measured.measure(row))
        emit(LayerAligned(name, layers[-1], len(layers), len(alignment)))
    totals = Totals(measured, layers, alone=alone)
    times = totals.step_times(selections)
    warnings = list(phase_warnings(selections, reasons, layers, times))
    own = [warning for selection in selections for warning in selection.profile.warnings]
    steps = [tuple(step.index for step in selection.steps) for selection in selections]
    phase = PhaseComparison(
        name=name,
        steps_a=steps[0],
        steps_b=() if alone else steps[1],
        verdict=verdict(
            times, [*own, *warnings], sum(x.stack is not None for x in layers), alone=alone
        ),
        times=times,
        layers=flag_outliers(layers),
        stacks=totals.stacks(),
        operations=totals.operations(),
        causes=totals.causes(),
    )
    return phase, warnings
