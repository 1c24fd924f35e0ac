"""One run of a layer on each side, cut into cells of equal time for drawing."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from kernelpair.inspection.evidence import example_layer
from kernelpair.model.comparison import ComparedTrace, Comparison, PhaseComparison
from kernelpair.model.pairs import Layer, Pair
from kernelpair.model.problems import Side
from kernelpair.support.arrays import Indices, Mask


@dataclass(frozen=True)
class Cell:
    busy: float  # the share of the cell in which a kernel of the layer ran
    pair: int | None  # the pair that ran longest in it


@dataclass(frozen=True, eq=False)
class Lane:
    step: int
    wall_us: float
    idle_us: float  # no kernel of this layer ran
    cells: tuple[Cell, ...]  # up to the end of this side's run
    pair: Indices  # for each kernel, like `first` and `last`
    first: Indices  # cell
    last: Indices

    def cells_of(self, pair: Pair) -> set[int]:
        """The cells in which the pair ran, however briefly."""
        own = np.isin(self.pair, pair.members)
        stretches = set(zip(self.first[own].tolist(), self.last[own].tolist(), strict=True))
        return {cell for first, last in stretches for cell in range(first, last + 1)}


@dataclass(frozen=True)
class Timeline:
    layer: Layer  # never a typical layer
    span_us: float  # of all cells
    lanes: dict[Side, Lane]  # without a side that has no kernels here


def timeline(
    comparison: Comparison, phase: PhaseComparison, layer: Layer, pair: Pair, cells: int
) -> Timeline:
    """Both runs start at 0 and share one scale. Each is from that side's median step."""
    return _timeline(
        comparison, phase, example_layer(phase, layer, pair).pairs[0].id, max(cells, 1)
    )


@lru_cache(maxsize=1)
def _timeline(
    comparison: Comparison, phase: PhaseComparison, first_pair: int, cells: int
) -> Timeline:
    # The layer is named by a pair because hashing a Layer would visit all of its kernels.
    layer = next(layer for layer in phase.layers if layer.pairs and layer.pairs[0].id == first_pair)
    ids, traces = np.array([pair.id for pair in layer.pairs]), comparison.traces
    runs = {side: _median_run(trace, np.isin(trace.pair, ids)) for side, trace in traces.items()}
    runs = {side: events for side, events in runs.items() if len(events)}
    span = max(_wall(traces[side], events) for side, events in runs.items())
    lanes = {
        side: _lane(traces[side], events, max(span, 1), cells) for side, events in runs.items()
    }
    return Timeline(layer, span / 1e3, lanes)


def _median_run(trace: ComparedTrace, in_layer: Mask) -> Indices:
    events = np.flatnonzero(in_layer).astype(np.int32)
    if not len(events):
        return events
    step = trace.profile.step[events]
    steps = np.flatnonzero(np.bincount(step))
    times = np.bincount(step, weights=trace.profile.time[events])[steps]
    run: Indices = events[step == steps[np.argsort(times)[len(steps) // 2]]]
    return run


def _wall(trace: ComparedTrace, events: Indices) -> int:
    start, duration = trace.profile.trace.events.start, trace.profile.trace.events.duration
    return int((start[events] + duration[events]).max() - start[events[0]])


def _lane(trace: ComparedTrace, events: Indices, span: int, cells: int) -> Lane:
    recorded, pairs = trace.profile.trace.events, trace.pair[events]
    start = recorded.start[events] - recorded.start[events[0]]
    end = start + recorded.duration[events]
    # A kernel begins where those before it have all ended, so that overlap is drawn once.
    covered = np.maximum.accumulate(end)
    begin = np.maximum(start, np.concatenate(([0], covered[:-1])))
    wall = int(covered[-1])
    edges = np.arange(max(-(-wall * cells // span), 1) + 1) * (span / cells)
    firsts, stops = np.searchsorted(covered, edges[:-1], "right"), np.searchsorted(begin, edges[1:])
    drawn = []
    for left, right, inside in zip(edges, edges[1:], map(slice, firsts, stops), strict=False):
        times = np.minimum(covered[inside], right) - np.maximum(begin[inside], left)
        longest = int(pairs[inside][times.argmax()]) if len(times) else None
        drawn.append(Cell(float(times.sum() / (right - left)), longest))
    first = np.minimum(start * cells // span, len(drawn) - 1)
    return Lane(
        step=int(trace.profile.step[events[0]]),
        wall_us=wall / 1e3,
        idle_us=(wall - int((covered - begin).sum())) / 1e3,
        cells=tuple(drawn),
        pair=pairs,
        first=first.astype(np.int32),
        last=np.maximum((end * cells - 1) // span, first).astype(np.int32),
    )
