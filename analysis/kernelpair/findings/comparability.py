"""Warns where the counted steps are not all there is, or where their times mislead."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from kernelpair.findings.differences import difference_warnings
from kernelpair.findings.pair_columns import PairColumns
from kernelpair.findings.pair_times import PairTimes
from kernelpair.model.pairs import Times
from kernelpair.model.problems import SIDES, Side, TraceWarning
from kernelpair.model.profile import LOST_KERNELS, NO_LAYERS, OUTSIDE, PARTIAL, STALLED, Profile
from kernelpair.model.warnings import comparison as codes
from kernelpair.selection.choice import OTHER_BATCH, OTHER_PHASE, OUT_OF_RANGE, Choice
from kernelpair.selection.laps import Selection
from kernelpair.selection.outliers import OUTLIER, RECURS, WARM_UP
from kernelpair.structure.steps.annotations import CAPTURE_PHASE
from kernelpair.support.text import count, duration, listed

_LEAST_COUNTED = 0.5
_LEAST_EVENTS = 20  # fewer may be whole microseconds by chance
_NOTABLE = 0.01
_MUCH = 0.2  # of the time of a phase
_WORDS = {WARM_UP: "warm-up step", OUTLIER: "outlier step"}


def set_aside_warnings(
    profile: Profile, reasons: Sequence[str], *, chosen: bool
) -> Iterator[TraceWarning]:
    """`chosen`: the user named the phase, and knows that the others are left out."""
    tally = Counter(reasons)
    if odd := [count(tally[reason], word) for reason, word in _WORDS.items() if tally[reason]]:
        time = sum(x.wall_us for x in profile.steps if reasons[x.index] in _WORDS)
        yield codes.STEPS_SET_ASIDE(
            f"Set aside for their unusual time, {duration(time)} in all: {listed(odd)}.",
            step=next(i for i, reason in enumerate(reasons) if reason in _WORDS),
        )
    if tally[OTHER_BATCH]:
        yield codes.OTHER_BATCH_SIZES(
            f"Set aside so that batch sizes match: {count(tally[OTHER_BATCH], 'step')}.",
            step=reasons.index(OTHER_BATCH),
        )
    others = [x for x in profile.steps if reasons[x.index] == OTHER_PHASE and x.kernels]
    if others and not chosen:
        yield codes.PHASE_NOT_COMPARED(
            f"The other trace has nothing to set against {count(len(others), 'step')} of "
            f"{', '.join(dict.fromkeys(step.phase for step in others))}.",
            step=others[0].index,
        )


def coverage_warnings(
    profiles: list[Profile], choice: Choice, *, chosen: bool
) -> Iterator[TraceWarning]:
    """Whether what is judged stands for the recording. `chosen`: the user named the phase."""
    training = [any(step.iteration is not None for step in x.steps) for x in profiles]
    backward = [any(step.phase == "backward" for step in x.steps) for x in profiles]
    if any(training) and not all(backward) and not chosen:
        trains, other = ("A", "B") if training[0] else ("B", "A")
        yield codes.DIFFERENT_WORKLOADS(
            f"{trains} is of training, and {other} shows no backward pass.",
            "To compare the forward passes alone, pass --phase forward.",
        )
    for number, (side, profile) in enumerate(zip(SIDES, profiles, strict=False)):
        reasons, own = choice.set_aside[number], [sides[number] for sides in choice.phases]
        phases = {selection.phase for selection in own}
        times: dict[str, float] = defaultdict(float)
        for step, reason in zip(profile.steps, reasons, strict=True):
            is_set_up = step.flaw in (NO_LAYERS, OUTSIDE, CAPTURE_PHASE) and not times[""]
            if not (
                is_set_up
                or reason in (OUT_OF_RANGE, WARM_UP, STALLED)
                or (chosen and step.phase not in phases)
            ):
                times[reason] += step.all_busy_us
        # Any recording may begin and end in the middle of a lap.
        longest = max(
            lap.busy_us for x in (*own, *choice.iterations[number:][:1]) for lap in x.laps
        )
        times[PARTIAL] = max(times[PARTIAL] - 2 * longest, 0)
        if (share := times[""] / (sum(times.values()) or 1)) < _LEAST_COUNTED:
            reason = max(filter(None, times), key=times.__getitem__)
            yield codes.LITTLE_COUNTED(
                f"Only {share:.0%} of the GPU's time is counted. "
                f"Most of the rest is set aside as: {reason}.",
                trace=side,
                step=reasons.index(reason),
            )
        elif (share := times[OTHER_PHASE] / (sum(times.values()) or 1)) > _MUCH:
            yield codes.MUCH_SET_ASIDE(
                f"{share:.0%} of the time is in phases that the other trace lacks. The verdict "
                "says nothing about them.",
                trace=side,
                step=reasons.index(OTHER_PHASE),
            )
        if backward[number] and not training[number] and not chosen:
            yield codes.NO_WHOLE_ITERATION(
                "No training iteration is whole, so forward and backward passes are judged apart.",
                trace=side,
            )


def phase_warnings(
    selections: list[Selection],
    reasons: list[list[str]],
    columns: PairColumns,
    measured: PairTimes,
) -> Iterator[TraceWarning]:
    for side, selection, own in zip(SIDES, selections, reasons, strict=False):
        yield from _unrepresentative(side, selection, own)
        steps = [x for x in selection.profile.steps if x.phase == selection.phase]
        lossy = [x for x in steps if x.flaw == LOST_KERNELS]
        if selection.steps[0].flaw == LOST_KERNELS or len(lossy) * 2 > len(steps):
            yield codes.SPOILED_TIMES(
                f"The profiler lost kernels in {len(lossy)} of {count(len(steps), 'step')} of "
                f"{selection.phase}, so their times are too low.",
                trace=side,
                step=lossy[0].index,
            )
        if selection.steps[0].flaw == STALLED:
            yield codes.STALLED_TIMES(
                f"Every step of {selection.phase} is mostly one collective's wait.",
                trace=side,
                step=selection.steps[0].index,
            )
        if selection.is_partial:
            whole = sum(layer.stack is not None for layer in columns.layers)
            used = (
                f"{count(whole, 'whole layer')} stand in for one" if whole else "its part is used"
            )
            yield codes.NO_WHOLE_STEP(
                f"The recording holds no whole step; {used}. Layer numbers may be offset.",
                trace=side,
                step=selection.steps[0].index,
            )
    yield from _coarse(selections, measured.total(columns.id))
    if len(selections) == 2:
        yield from difference_warnings(selections[0], selections[1], columns)


def _unrepresentative(
    side: Side, selection: Selection, reasons: list[str]
) -> Iterator[TraceWarning]:
    steps = [x for x in selection.profile.steps if x.phase == selection.phase and not x.flaw]
    left_out = [x for x in steps if reasons[x.index] in (OUTLIER, OTHER_BATCH)]
    if len(warming := [x for x in steps if reasons[x.index] == WARM_UP]) >= RECURS:
        left_out = warming + left_out
    time = sum(x.all_busy_us for x in left_out)
    share = time / (time + sum(x.all_busy_us for x in steps if not reasons[x.index]) or 1)
    if share > _MUCH:
        yield codes.MUCH_SET_ASIDE(
            f"{share:.0%} of the time is in steps that were set aside, for their unusual time or "
            "batch size. The verdict says nothing about them.",
            trace=side,
            step=left_out[0].index,
        )
    if selection.is_mixed:
        yield codes.MIXED_WORKLOADS(
            "Steps of very different lengths are averaged; the other trace has another mix.",
            trace=side,
            step=max(selection.steps, key=lambda step: step.busy_us).index,
        )


def _coarse(selections: list[Selection], busy: Times) -> Iterator[TraceWarning]:
    """Older PyTorch cuts each duration down to whole microseconds, by half of one on average."""
    cut = [0.0, 0.0]
    for side, selection in enumerate(selections):
        durations = selection.profile.trace.events.duration
        if len(durations) >= _LEAST_EVENTS and not np.any(durations % 1000):
            cut[side] = (selection.mean([step.kernels for step in selection.steps]) or 0) / 2
    bias = cut[1] - cut[0]  # of the gap
    if abs(bias) > _NOTABLE * min(busy.a_us, busy.b_us) and len(selections) == 2:
        message = (
            f"Its durations are whole microseconds, so its GPU time reads about "
            f"{duration(abs(bias))} a step too low."
        )
        explains = 0 < busy.gap_us / bias < 2
        code = codes.GAP_WITHIN_ROUNDING if explains else codes.WHOLE_MICROSECONDS
        yield code(message, trace=SIDES[bias > 0])
