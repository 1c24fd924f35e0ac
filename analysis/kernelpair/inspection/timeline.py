"""One run of a layer on each side, cut into cells of equal time for drawing."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kernelpair.inspection.evidence import example_layer
from kernelpair.model.comparison import ComparedTrace, Comparison, PhaseComparison
from kernelpair.model.pairs import Layer, Pair
from kernelpair.model.problems import Side
from kernelpair.model.trace import Indices, Mask


@dataclass(frozen=True)
class Cell:
    busy: float  # the share of the cell in which a kernel of the layer ran
    pair: int | None  # the pair that ran longest in it
    selected: bool  # the selected pair ran in it, however briefly


@dataclass(frozen=True)
class Lane:
    step: int
    wall_us: float
    idle_us: float  # no kernel of this layer ran
    cells: tuple[Cell, ...]  # up to the end of this side's run


@dataclass(frozen=True)
class Timeline:
    layer: Layer  # never a typical layer
    span_us: float  # of all cells
    lanes: dict[Side, Lane]  # without a side that has no kernels here


def timeline(
    comparison: Comparison, phase: PhaseComparison, layer: Layer, pair: Pair | None, cells: int
) -> Timeline:
    """Both runs start at 0 and share one scale. Each is from that side's median step."""
    layer = example_layer(phase, layer, pair)
    ids = np.array([pair.id for pair in layer.pairs])
    traces = comparison.traces
    runs = {side: _median_run(trace, np.isin(trace.pair, ids)) for side, trace in traces.items()}
    runs = {side: events for side, events in runs.items() if len(events)}
    span = max((_wall(traces[side], events) for side, events in runs.items()), default=0)
    selected = pair.members if pair else ()
    lanes = {
        side: _lane(traces[side], events, selected, max(span, 1), max(cells, 1))
        for side, events in runs.items()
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
    recorded = trace.profile.trace.events
    return int(
        (recorded.start[events] + recorded.duration[events]).max() - recorded.start[events[0]]
    )


def _lane(
    trace: ComparedTrace, events: Indices, selected: tuple[int, ...], span: int, cells: int
) -> Lane:
    recorded, pairs = trace.profile.trace.events, trace.pair[events]
    start = recorded.start[events] - recorded.start[events[0]]
    end = start + recorded.duration[events]
    # What each kernel adds to those before it, so that overlap is drawn once.
    covered = np.maximum.accumulate(end)
    begin = np.maximum(start, np.concatenate(([0], covered[:-1])))
    wall = int(covered[-1])
    edges = np.arange(max(-(-wall * cells // span), 1) + 1) * (span / cells)
    marked = np.isin(pairs, selected)
    first = np.minimum(start[marked] * cells // span, len(edges) - 2)
    last = np.maximum((end[marked] * cells - 1) // span, first)
    marks = np.bincount(first, minlength=len(edges)) - np.bincount(last + 1, minlength=len(edges))

    drawn = []
    for left, right, mark in zip(edges[:-1], edges[1:], marks.cumsum(), strict=False):
        inside = slice(np.searchsorted(covered, left, "right"), np.searchsorted(begin, right))
        times = np.minimum(covered[inside], right) - np.maximum(begin[inside], left)
        longest = int(pairs[inside][times.argmax()]) if len(times) else None
        drawn.append(Cell(float(times.sum() / (right - left)), longest, bool(mark)))
    idle = wall - int((covered - begin).sum())
    return Lane(int(trace.profile.step[events[0]]), wall / 1e3, idle / 1e3, tuple(drawn))
