"""Puts comparisons that share one trace on one scale."""

from __future__ import annotations

from kernelpair.model.comparison import Comparison, Judged
from kernelpair.model.problems import Side


def mixes_sizes(comparison: Comparison, judged: Judged, side: Side) -> bool:
    """Whether this side's means depend on the other trace, since both share one mix of sizes.

    A run's times are then scaled by what its comparison did to those of the shared trace.
    """
    steps = comparison.traces[side].profile.steps
    counted = [steps[index] for index in (judged.steps_a if side == "a" else judged.steps_b)]
    return len({(x.batch, x.tokens) for x in counted if x.phase == counted[0].phase}) > 1
