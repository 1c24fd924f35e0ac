"""Says who is faster by the wall clock, and what must be read with that."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from kernelpair.model.comparison import Outcome, StepTimes, Verdict
from kernelpair.model.pairs import Times
from kernelpair.model.warnings import CODES
from kernelpair.model.warnings.code import Code
from kernelpair.model.warnings.comparison import NOISY_STEPS
from kernelpair.support.text import duration, listed

_LEAST_RATIO = 1.005  # below this, two digits would read 1.00x
_NOTABLE = 0.02


def verdict(
    name: str,
    unit: str,
    tokens: tuple[float | None, ...],
    times: StepTimes,
    raised: Collection[str],
    flaw: str,
) -> Verdict:
    """`unit` is such as `a step`. `raised`: the warning codes of the traces and of the phase."""
    codes = [code for code in CODES.values() if code.name in raised]
    wall, remarks = times.wall, [code.remark for code in codes if code.remark]
    outcome: Outcome
    if len(tokens) == 1:
        outcome = "single"
        text = f"{duration(wall.a_us)} {unit}, with the GPU busy for {duration(times.busy.a_us)}"
        caveats = [f"Not to be trusted: {flaw}."] * bool(flaw) + remarks
    elif flaw:
        outcome, text = "withheld", f"No verdict: {flaw}"
        caveats = [f"As recorded: {both(wall)} {unit}."]
    else:
        outcome = _outcome(wall)
        text = _headline(outcome, unit, tokens, wall, codes)
        caveats = [*_interval(wall), _beside(times), *remarks, *_remarks_on_times(times)]
    like_for_like = len(tokens) == 1 or (not flaw and all(x.like_for_like for x in codes))
    caveat = " ".join(caveats)
    return Verdict(outcome, text, caveat, like_for_like, name, wall, (*codes,), unit, tokens, flaw)


def both(times: Times) -> str:
    return f"A {duration(times.a_us)}, B {duration(times.b_us)}"


def _factor(times: Times) -> float:
    return max(times.ratio, Times(times.b_us, times.a_us).ratio)


def _outcome(times: Times) -> Outcome:
    if _factor(times) < _LEAST_RATIO or times.within_noise:
        return "no_difference"
    return "b_faster" if times.gap_us > 0 else "a_faster"


def _headline(
    outcome: Outcome, unit: str, tokens: Sequence[float | None], wall: Times, codes: list[Code]
) -> str:
    figures, factor = f"{both(wall)} {unit}", _factor(wall)
    if differences := list(dict.fromkeys(code.differs for code in codes if code.differs)):
        a, b = tokens
        each = f" ({both(Times(wall.a_us / a, wall.b_us / b))} a token)" if a and b else ""
        return f"Not like for like, {listed(differences)} differ: {figures}{each}"
    if NOISY_STEPS in codes:
        return f"Too noisy to tell: {figures}"
    if outcome == "no_difference":
        return f"No difference{' beyond noise' * (factor >= _LEAST_RATIO)}: {figures}"
    faster, slower = map(duration, sorted((wall.a_us, wall.b_us)))
    times = f"{factor:.{2 if factor < 10 else 1}f}x"
    return f"{'B' if wall.gap_us > 0 else 'A'} is {times} faster: {faster} against {slower} {unit}"


def _interval(wall: Times) -> list[str]:
    return [f"Over the runs, A to B is {wall.interval}."] if wall.interval else []


def _beside(times: StepTimes) -> str:
    """GPU time, which tells another story wherever the GPU waits."""
    busy = times.busy
    opposes = busy.gap_us * times.wall.gap_us < 0 and not busy.within_noise
    if opposes and _factor(busy) > 1 + _NOTABLE:
        return f"GPU time favours {'B' if busy.gap_us > 0 else 'A'}: {both(busy)}."
    return f"GPU time: {both(busy)}."


def _remarks_on_times(times: StepTimes) -> list[str]:
    wall, remarks = times.wall, []
    if (
        abs(wall.gap_us) > _NOTABLE * wall.a_us
        and times.exposed_communication.gap_us / wall.gap_us > 0.5
    ):
        remarks.append("Most of the gap is communication, which includes waiting for other ranks.")
    if wall.a_spread_us is None and wall.b_spread_us is None:
        remarks.append("Noise unknown: no step repeats.")
    return remarks
