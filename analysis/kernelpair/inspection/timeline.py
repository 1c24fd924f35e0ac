"""One run of a layer on each side, for the small timeline under its pairs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from kernelpair.inspection.evidence import example_layer
from kernelpair.inspection.lanes import Lane
from kernelpair.model.comparison import ComparedTrace, Comparison, PhaseComparison
from kernelpair.model.pairs import Layer, Pair
from kernelpair.model.problems import Side
from kernelpair.support.arrays import Nanoseconds, Positions


@dataclass(frozen=True, eq=False)
class LayerRun:
    """Times are from its first kernel's start."""

    step: int
    wall_ns: int
    kernels: Lane  # named by their pairs
    selected: Lane


def layer_runs(
    comparison: Comparison, phase: PhaseComparison, layer: Layer, pair: Pair
) -> tuple[Layer, dict[Side, LayerRun]]:
    """A layer that really ran, and its run in the median step of each side that has one."""
    layer = example_layer(phase, layer, pair)
    found = _median_runs(comparison, tuple(each.id for each in layer.pairs))
    labels = {each.id: each.label for each in layer.pairs}

    def run(trace: ComparedTrace, events: Positions) -> LayerRun:
        start, pairs = trace.profile.trace.events.start[events], trace.pair[events]
        start, end = start - start[0], trace.profile.clock.end[events] - start[0]
        own = np.isin(pairs, pair.members)
        lanes = (Lane(start[x], end[x], lambda n: [labels[pairs[n]]]) for x in (slice(None), own))
        return LayerRun(int(trace.profile.step[events[0]]), int(end.max()), *lanes)

    return layer, {side: run(comparison.traces[side], events) for side, events in found.items()}


def even_edges(span_ns: int, cells: int) -> Nanoseconds:
    return np.arange(cells + 1) * span_ns // cells


@lru_cache(maxsize=1)
def _median_runs(comparison: Comparison, pairs: tuple[int, ...]) -> dict[Side, Positions]:
    found = {}
    for side, trace in comparison.traces.items():
        if len(events := np.flatnonzero(np.isin(trace.pair, pairs))):
            step = trace.profile.step[events]
            steps = np.flatnonzero(np.bincount(step))
            times = np.bincount(step, weights=trace.profile.time[events])[steps]
            found[side] = events[step == steps[np.argsort(times)[len(steps) // 2]]]
    return found
