"""Warns where the counted steps are not all there is, or where their times mislead."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from kernelpair.findings.differences import difference_warnings
from kernelpair.model.comparison import StepTimes
from kernelpair.model.pairs import Layer, Pair
from kernelpair.model.problems import SIDES, Side, TraceWarning
from kernelpair.model.profile import LOST_KERNELS, Profile
from kernelpair.model.trace import EventKind
from kernelpair.model.warnings import comparison as codes
from kernelpair.selection.choice import OTHER_BATCH, OTHER_PHASE, Selection
from kernelpair.selection.workloads import OUTLIER, WARM_UP
from kernelpair.support.text import count, duration

_IDLE_SHARE = 0.3
_MUCH = 0.2  # of the time of a phase
_LARGE_RATIO = 1.1
_WORDS = {WARM_UP: "warm-up step", OUTLIER: "outlier step"}


def set_aside_warnings(
    profile: Profile, reasons: Sequence[str], *, chosen: bool
) -> Iterator[TraceWarning]:
    """`chosen`: the user named the phase, and knows that the others are left out."""
    tally = Counter(reasons)
    if odd := [count(tally[reason], word) for reason, word in _WORDS.items() if tally[reason]]:
        yield codes.STEPS_SET_ASIDE(
            f"Set aside for their unusual time: {' and '.join(odd)}.",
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


def phase_warnings(
    selections: list[Selection], reasons: list[list[str]], layers: Sequence[Layer], times: StepTimes
) -> Iterator[TraceWarning]:
    for given in zip(SIDES, selections, reasons, strict=False):
        yield from _unrepresentative(*given)
    if times.busy.within_noise and not 1 / _LARGE_RATIO < times.busy.ratio < _LARGE_RATIO:
        yield codes.NOISY_STEPS(
            "The steps vary so much that even this large a gap is within noise."
        )
    for side, selection, idle, step in zip(
        SIDES,
        selections,
        (times.idle.a_us, times.idle.b_us),
        (times.step.a_us, times.step.b_us),
        strict=False,
    ):
        steps = [x for x in selection.profile.steps if x.phase == selection.phase]
        lossy = [x for x in steps if x.flaw == LOST_KERNELS]
        if selection.steps[0].flaw == LOST_KERNELS or len(lossy) * 2 > len(steps):
            yield codes.SPOILED_TIMES(
                f"The profiler lost kernels in {len(lossy)} of {count(len(steps), 'step')} of "
                f"{selection.phase}, so their times are too low.",
                trace=side,
                step=lossy[0].index,
            )
        if selection.is_partial:
            whole = sum(layer.stack is not None for layer in layers)
            used = (
                f"{count(whole, 'whole layer')} stand in for one" if whole else "its part is used"
            )
            yield codes.NO_WHOLE_STEP(
                f"The recording holds no whole step; {used}. Layer numbers may be offset.",
                trace=side,
                step=selection.steps[0].index,
            )
        pause = _lone_pause(selection) if idle > _IDLE_SHARE * step else 0
        if pause and idle - pause <= _IDLE_SHARE * (step - pause):
            yield codes.LONG_PAUSE(
                f"The step's idle time is mostly one pause of {duration(pause)}, as when the "
                "profiler starts.",
                trace=side,
                step=selection.steps[0].index,
            )
        elif idle > _IDLE_SHARE * step:
            yield codes.HOST_BOUND(
                f"The GPU is idle for {idle / step:.0%} of a step "
                f"({duration(idle)} of {duration(step)}): it waits for the host.",
                trace=side,
            )
    pairs = [pair for layer in layers for pair in layer.pairs]
    yield from _erratic(selections, pairs, times)
    if len(selections) == 2:
        yield from difference_warnings(selections[0], selections[1], layers)


def _unrepresentative(
    side: Side, selection: Selection, reasons: list[str]
) -> Iterator[TraceWarning]:
    steps = [x for x in selection.profile.steps if x.phase == selection.phase and not x.flaw]
    left_out = [x for x in steps if reasons[x.index] in (OUTLIER, OTHER_BATCH)]
    time = sum(x.busy_us for x in left_out)
    share = time / (time + sum(x.busy_us for x in steps if not reasons[x.index]) or 1)
    if share > _MUCH:
        yield codes.MUCH_SET_ASIDE(
            f"{share:.0%} of the time is in steps that were set aside, as outliers or for their "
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


def _lone_pause(selection: Selection) -> float:
    """The longest wait between two kernels, where only one step was counted; else 0."""
    profile, events = selection.profile, selection.profile.trace.events
    if len(selection.steps) > 1:
        return 0
    own = (profile.step == selection.steps[0].index) & (events.kind == EventKind.KERNEL)
    reached = np.maximum.accumulate((events.start + events.duration)[own])
    return float((events.start[own][1:] - reached[:-1]).max(initial=0)) / 1000


def _erratic(
    selections: list[Selection], pairs: list[Pair], times: StepTimes
) -> Iterator[TraceWarning]:
    """Some ROCm versions give a graph's kernels each other's durations; the sum stays right."""
    for side, selection in zip(SIDES, selections, strict=False):
        mean, spread = f"{side}_us", f"{side}_spread_us"
        total, total_spread = getattr(times.busy, mean), getattr(times.busy, spread)
        if len(selection.steps) < 5 or total_spread is None or total_spread > 0.05 * total:
            continue
        erratic = [
            x.times for x in pairs if getattr(x.times, spread) > 0.5 * getattr(x.times, mean)
        ]
        if sum(getattr(x, mean) for x in erratic) > total / 2:
            runtime = selection.profile.trace.device.runtime or "its runtime"
            yield codes.ERRATIC_DURATIONS(
                "Most kernels' times change by over half from step to step while the steps' do "
                f"not. The profiler of {runtime} may have mixed up durations.",
                trace=side,
            )
