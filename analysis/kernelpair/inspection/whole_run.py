"""A window on both whole recordings, with a selected kernel or idle gap that keys can move."""

from __future__ import annotations

import math

import numpy as np

from kernelpair.inspection.axis import Axis, locked_axis, matched_steps
from kernelpair.inspection.trace_lanes import TraceLanes
from kernelpair.model.comparison import Comparison
from kernelpair.model.problems import Side
from kernelpair.support.arrays import Integers, Nanoseconds, Positions

_LEAST_SPAN_NS = 500
_AROUND = 4  # a jump shows this many times the length of what it goes to


class WholeRun:
    """Indexes every GPU event, so it is made off the screen's thread."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.lanes = {side: TraceLanes(trace) for side, trace in comparison.traces.items()}
        self._steps = matched_steps(comparison)
        self._locked_axis = locked_axis(self.lanes, self._steps)
        self.axis = Axis({side: [0] for side in self.lanes})
        self.side: Side = "a"
        counted = np.flatnonzero(self.here.computes & self.here.trace.counted)
        self.event = int((counted if len(counted) else self.here.usable)[0])
        self.gap: int | None = None  # selected in place of `event`, which ends it
        self.left = self.span = 0  # places on the axis
        self.show_all()

    @property
    def here(self) -> TraceLanes:
        return self.lanes[self.side]

    @property
    def locked(self) -> bool:
        return self.axis is self._locked_axis

    @property
    def pair(self) -> int:
        return int(self.here.trace.pair[self.event])

    def edges(self, side: Side, cells: int) -> Nanoseconds:
        """The times at which the cells of one side's lanes begin and end."""
        places = self.left + np.arange(cells + 1) * self.span // cells
        return self.axis.times(side, places)

    def counterparts(self) -> dict[Side, Positions]:
        """The selected pair's events, in the selected step and in the other side's match."""
        step = int(self.here.profile.step[self.event])
        if self.pair < 0:
            return {self.side: np.array([self.event])}
        row = self._steps[self._steps[:, "ab".index(self.side)] == step]
        steps = (
            dict(zip(self.lanes, row[0].tolist(), strict=True)) if len(row) else {self.side: step}
        )
        found = {side: self.lanes[side].events_of(self.pair, own) for side, own in steps.items()}
        if not len(found[self.side]):  # a copy can run long before its step
            found[self.side] = np.array([self.event])
        return {side: events for side, events in found.items() if len(events)}

    def show_all(self) -> None:
        if not self.locked:
            self.axis = Axis({side: [0] for side in self.lanes})
        self.left, right = self._extent()
        self.span = max(right - self.left, _LEAST_SPAN_NS)

    def zoom(self, factor: float) -> None:
        """Around the selection, which stays where it is on the screen."""
        (first, last), place = self._extent(), self._place()
        span = max(round(self.span * factor), _LEAST_SPAN_NS)
        if span >= last - first:
            self.show_all()
        else:
            share = min(max((place - self.left) / self.span, 0), 1)
            self.left, self.span = place - round(share * span), span
            self._keep_inside()
            self.select(self.side, self.event, self.gap)

    def pan(self, share: float) -> None:
        """A selection that is left behind goes to the kernel in the middle."""
        self.left += round(share * self.span)
        self._keep_inside()
        if not self._shows(self._place()):
            self._select_near(self.left + self.span // 2)

    def switch_side(self) -> None:
        """To the counterpart, or else to what runs at the same place."""
        found, place = self.counterparts(), self._place()
        self.side = next((side for side in self.lanes if side != self.side), self.side)
        if self.side in found and self.gap is None:
            self.select(self.side, int(found[self.side][0]))
        else:
            self._select_near(place)

    def toggle_lock(self) -> bool:
        """False where no pairs can be lined up."""
        if self._locked_axis is None:
            return False
        first, last = self._extent()
        shows_all = self.span >= last - first
        self._change_axis(self._axis_at_selection() if self.locked else self._locked_axis)
        if shows_all:
            self.show_all()
        return True

    def next_kernel(self, direction: int) -> None:
        usable = self.here.usable
        place = int(np.searchsorted(usable, self.event)) + direction
        place -= self.gap is not None and direction > 0  # the kernel after a gap is its own
        self.select(self.side, int(usable[min(max(place, 0), len(usable) - 1)]))

    def next_layer(self, direction: int) -> bool:
        return self._next_of(self.here.layer_starts, direction)

    def next_step(self, direction: int) -> bool:
        here = self.here
        starts = [step.start_ns - here.origin for step in here.profile.steps if step.kernels]
        firsts = np.searchsorted(here.start[here.usable], starts)
        return self._next_of(np.unique(here.usable[firsts[firsts < len(here.usable)]]), direction)

    def next_gap(self, direction: int, cells: int) -> bool:
        """The next that is wide enough to be seen; where none is, the next long one, or any."""
        here, gaps = self.here, self.here.profile.clock.gaps
        ahead = gaps.event * direction > self.event * direction
        if self.gap is None and direction < 0:
            ahead |= gaps.event == self.event
        seen = (here.gap_end - here.gap_start) * cells >= self.span
        is_long = np.array([cause.is_long for cause in gaps.causes], bool)[gaps.cause]
        kind = next((kind for kind in (seen, is_long) if kind.any()), ahead)
        if not len(found := np.flatnonzero(kind & ahead)):
            return False
        self.select_gap(self.side, int(found[0 if direction > 0 else -1]))
        return True

    def select(self, side: Side, event: int, gap: int | None = None, *, zoom: bool = False) -> None:
        """The window follows, and brings the counterpart into view."""
        self.side, self.event, self.gap = side, event, gap
        found = self.counterparts()
        places = (self.axis.place(x, self.lanes[x].start[events[0]]) for x, events in found.items())
        if not self.locked and (zoom or not all(map(self._shows, places))):
            self._change_axis(self._axis_at_selection())
        if zoom:
            lengths = [
                self.lanes[x].end[e].max() - self.lanes[x].start[e[0]] for x, e in found.items()
            ]
            if gap is not None:
                lengths = [self.here.gap_end[gap] - self.here.gap_start[gap]]
            self.span = max(_AROUND * int(max(lengths)), _LEAST_SPAN_NS)
        if zoom or not self._shows(self._place()):
            self.left = self._place() - self.span * 3 // 8
            self._keep_inside()

    def select_pair(self, side: Side, pair: int) -> None:
        """Zooms to its longest kernel, in the middle one of the steps that have a match."""
        profile, events = (
            self.lanes[side].profile,
            np.flatnonzero(self.lanes[side].trace.pair == pair),
        )
        matched = events[np.isin(profile.step[events], self._steps[:, "ab".index(side)])]
        if len(events := matched if len(matched) else events):
            own = events[profile.step[events] == profile.step[events[len(events) // 2]]]
            self.select(side, int(own[profile.time[own].argmax()]), zoom=True)

    def select_gap(self, side: Side, gap: int, *, zoom: bool = False) -> None:
        self.select(side, int(self.lanes[side].profile.clock.gaps.event[gap]), gap, zoom=zoom)

    def ticks(self, side: Side, cells: int, apart: int) -> list[tuple[int, int, int]]:
        """Round times at least `apart` cells from each other: cell, time, and their interval."""
        least = max(self.span * apart / cells, 1)
        power = 10 ** math.floor(math.log10(least))
        every = next(n * power for n in (1, 2, 5, 10) if n * power >= least)
        edges = self.edges(side, cells)
        last = min(edges[-1], self.lanes[side].edges[-1] + 1)
        times = range(max(-(-int(edges[0]) // every), 0) * every, int(last), every)
        return [(int(np.searchsorted(edges, time, "right")) - 1, time, every) for time in times]

    def _next_of(self, events: Integers, direction: int) -> bool:
        found = events[events * direction > self.event * direction]
        if len(found):
            self.select(self.side, int(found[0 if direction > 0 else -1]))
        return bool(len(found))

    def _place(self) -> int:
        time = self.here.start[self.event] if self.gap is None else self.here.gap_start[self.gap]
        return self.axis.place(self.side, int(time))

    def _shows(self, place: int) -> bool:
        return self.left <= place < self.left + self.span

    def _extent(self) -> tuple[int, int]:
        first = min(self.axis.place(side, 0) for side in self.lanes)
        return first, max(self.axis.place(x, int(own.edges[-1])) for x, own in self.lanes.items())

    def _keep_inside(self) -> None:
        first, last = self._extent()
        self.left = max(min(self.left, last - self.span), first)

    def _select_near(self, place: int) -> None:
        here, time = self.here, self.axis.times(self.side, np.array([place]))[0]
        before = np.searchsorted(here.usable, np.searchsorted(here.start, time, "right")) - 1
        self.event, self.gap = int(here.usable[max(before, 0)]), None

    def _axis_at_selection(self) -> Axis:
        """Lines the selected pair up. Without a counterpart, the sides stay as they are."""
        place = np.array([self._place()])
        anchors = {side: self.axis.times(side, place) for side in self.lanes}
        if len(found := self.counterparts()) > 1:
            anchors = {side: self.lanes[side].start[events[:1]] for side, events in found.items()}
        return Axis(anchors)

    def _change_axis(self, axis: Axis) -> None:
        offset, self.axis = self._place() - self.left, axis
        self.left = self._place() - offset
