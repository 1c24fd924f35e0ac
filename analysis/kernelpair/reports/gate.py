"""The gates for CI: is B slower than A by more than a given share?"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from kernelpair.support.text import duration

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison, Judged
    from kernelpair.model.pairs import Times

Measure = Literal["wall", "busy"]
GATE_FLAGS: dict[Measure, str] = {"wall": "--fail-on-slowdown", "busy": "--fail-on-regression"}
_NAMES = {"wall": "wall time", "busy": "GPU busy time"}


@dataclass(frozen=True)
class GateResult:
    passed: bool
    message: str


def gate(comparison: Comparison, percent: float, measure: Measure) -> list[GateResult]:
    """One result for the iteration and for each other phase. What cannot be judged fails."""
    return [_judge(judged, percent, measure) for judged in comparison.judged]


def _judge(judged: Judged, percent: float, measure: Measure) -> GateResult:
    verdict, times = judged.verdict, getattr(judged.times, measure)
    codes = [code for code in verdict.codes if code.only_of in ("", measure)]
    remarks = [code.remark for code in codes if code.remark]
    if verdict.outcome in ("withheld", "single") or any(code.differs for code in codes):
        return GateResult(False, f"{judged.name} cannot be judged. {verdict.text}.")
    interval = times.interval and f", or {times.interval}"
    went = f"{_went(measure, times)}{interval}; the limit is {percent:g}%)."
    if times.is_too_noisy or any(code.blocks_gates or code.inconclusive for code in codes):
        remarks += ["That is within noise."] * times.is_too_noisy
        return GateResult(False, " ".join([f"{judged.name} cannot be judged: {went}", *remarks]))
    passed = not _exceeds(times, percent)
    if _change(times) > percent and times.within_noise:
        remarks.append(
            f"That is within noise; more {'runs' if times.interval else 'steps'} would tell."
        )
    if not passed and times.a_spread_us is None and times.b_spread_us is None:
        remarks.append("There are too few steps to tell it from noise.")
    wall = judged.times.wall
    if measure == "busy" and _story(wall, percent) != _story(times, percent):
        remarks.append(f"With idle time, which this gate does not judge, {_went('wall', wall)}).")
    return GateResult(passed, " ".join([f"{judged.name}: {went}", *remarks]))


def _went(measure: Measure, times: Times) -> str:
    figures = f"{duration(times.a_us)} to {duration(times.b_us)} ({_change(times):+.2f}%"
    return f"{_NAMES[measure]} went from {figures}"


def _exceeds(times: Times, percent: float) -> bool:
    return _change(times) > percent and not times.within_noise


def _story(times: Times, percent: float) -> tuple[bool, bool]:
    """Whether B is slower, and whether it is faster, by more than the limit."""
    return _exceeds(times, percent), _change(times) < -percent and not times.within_noise


def _change(times: Times) -> float:
    before, after = times.a_us, times.b_us
    # Rounded, so that exactly 10% is not a hair over a limit of 10.
    return round(100 * (after - before) / before, 9) if before else math.inf if after else 0.0
