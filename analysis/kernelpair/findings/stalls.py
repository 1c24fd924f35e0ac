"""Warns where stalls that came too seldom to count would change the wall time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from kernelpair.model.problems import SIDES, TraceWarning
from kernelpair.model.profile import Step
from kernelpair.model.warnings import comparison as codes
from kernelpair.selection.laps import Sample
from kernelpair.selection.outliers import ALIKE, OUTLIER
from kernelpair.support.text import count, duration

_NOTABLE = 0.1  # of the counted time


def stall_warnings(
    samples: Sequence[Sample], set_aside: Sequence[Sequence[str]]
) -> Iterator[TraceWarning]:
    """A loader that stalls every fourth iteration does so only twice in a recording of ten."""
    stalls = list(map(_stalls, samples, set_aside))
    counted = [sum(_wall_us(x) * x.stands_for for x in sample.steps) for sample in samples]
    shares = [sum(own.values()) / (time or 1) for own, time in zip(stalls, counted, strict=True)]
    for side, own, share in zip(SIDES, stalls, shares, strict=False):
        if share <= _NOTABLE:
            continue
        (step, longest), *others = own.most_common(2)
        message = (
            f"{count(len(own), 'stall')} of {duration(sum(own.values()))} in all would add "
            f"{share:.0%} to the wall time, if counted."
        )
        twice = bool(others) and longest <= ALIKE * others[0][1]
        decides = side == "b" and 1 + share > (1 + _NOTABLE) * (1 + shares[0])
        code = codes.STALLED_TWICE if twice and decides else codes.RARE_STALLS
        yield code(message, trace=side, step=step)


def _stalls(sample: Sample, reasons: Sequence[str]) -> Counter[int]:
    """By how much each outlier is longer than any counted lap, under its first step."""
    whole = len(sample.laps[0].steps) > 1
    phases = {step.phase for step in sample.steps}
    first: dict[int | None, int] = {}
    times = Counter[int]()
    for step in sample.profile.steps:
        if reasons[step.index] == OUTLIER and step.phase in phases:
            lap = first.setdefault(step.iteration if whole else step.index, step.index)
            times[lap] += round(_wall_us(step))
    slowest = round(max(sum(map(_wall_us, lap.steps)) for lap in sample.laps))
    return times - Counter(dict.fromkeys(times, slowest))


def _wall_us(step: Step) -> float:
    return step.wall_us - step.wait_us * (not step.wait_is_known)
