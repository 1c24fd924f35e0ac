"""The regression gate: is B slower than A by more than a given share?"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kernelpair.support.text import duration

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison, PhaseComparison


@dataclass(frozen=True)
class GateResult:
    passed: bool
    message: str


def gate(comparison: Comparison, percent: float) -> list[GateResult]:
    """One result for each phase. What cannot be judged does not pass."""
    return [_judge(phase, percent) for phase in comparison.phases]


def _judge(phase: PhaseComparison, percent: float) -> GateResult:
    verdict, busy, step = phase.verdict, phase.times.busy, phase.times.step
    if verdict.outcome in ("withheld", "single") or not verdict.like_for_like:
        why = verdict.caveat if verdict.caveat and verdict.outcome != "withheld" else verdict.text
        return GateResult(False, f"{phase.name} cannot be judged. {why}")
    change = _change(busy.a_us, busy.b_us)
    message = (
        f"{phase.name}: GPU busy time went from {duration(busy.a_us)} to {duration(busy.b_us)}"
        f" ({change:+.2f}%; the limit is {percent:g}%)."
    )
    if change > percent and busy.within_noise:
        return GateResult(True, f"{message} That is within noise; more steps would tell.")
    if change > percent:
        if busy.a_spread_us is None and busy.b_spread_us is None:
            message += " There are too few steps to tell it from noise."
        return GateResult(False, message)
    if _change(step.a_us, step.b_us) > percent and not step.within_noise:
        message += (
            f" With idle time, which the gate does not judge, the step went from"
            f" {duration(step.a_us)} to {duration(step.b_us)}."
        )
    return GateResult(True, message)


def _change(before: float, after: float) -> float:
    # Rounded, so that exactly 10% is not a hair over a limit of 10.
    return round(100 * (after - before) / before, 9) if before else math.inf if after else 0.0
