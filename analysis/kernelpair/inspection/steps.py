"""The steps of a trace side by side, and what ran in one of them, counted or not."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from kernelpair.model.comparison import Comparison, PhaseComparison
from kernelpair.model.kernel import Kernel
from kernelpair.model.problems import Side
from kernelpair.model.profile import Profile
from kernelpair.support.arrays import number_distinct, numbered


@dataclass(frozen=True)
class StepBar:
    steps: range
    wall_us: float  # of the slowest
    mark: Literal["counted", "set aside", "other phase"]  # `set aside` if any of them is


@lru_cache(maxsize=1)
def step_plot(
    comparison: Comparison, phase: PhaseComparison, bars: int
) -> dict[Side, list[StepBar]]:
    """At most `bars` bars for each trace, all of the same number of steps."""
    traces = comparison.traces
    each = max(-(-len(trace.set_aside) // max(bars, 1)) for trace in traces.values())
    plot: dict[Side, list[StepBar]] = {}
    for side, trace in traces.items():
        counted, plot[side] = set(phase.steps_a if side == "a" else phase.steps_b), []
        for start in range(0, len(trace.set_aside), each):
            steps = range(start, start + each)
            wall = max(step.wall_us for step in trace.profile.steps[start : steps.stop])
            if any(trace.set_aside[start : steps.stop]):
                plot[side].append(StepBar(steps, wall, "set aside"))
            else:
                elsewhere = counted.isdisjoint(steps)
                plot[side].append(StepBar(steps, wall, "other phase" if elsewhere else "counted"))
    return plot


def step_kernels(profile: Profile, step: int) -> list[tuple[Kernel, int, float]]:
    """The kernels of a step with their calls and busy time, the one with the most time first."""
    events = np.flatnonzero(profile.step == step)
    sites = profile.site[events]
    kernel, examples = number_distinct(numbered(x.kernel.name for x in profile.sites)[sites])
    calls, times = np.bincount(kernel), np.bincount(kernel, profile.time[events]) / 1e3
    order = np.argsort(-times, kind="stable")
    return [(profile.sites[sites[examples[k]]].kernel, int(calls[k]), times[k]) for k in order]
