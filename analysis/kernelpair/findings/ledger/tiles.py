"""The part of one recording that a sample stands for: its laps' time, events and idle gaps."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kernelpair.findings.noise import Series
from kernelpair.model.trace import EventKind
from kernelpair.selection.laps import Sample
from kernelpair.selection.outliers import RECURS
from kernelpair.support.arrays import Indices, Integers, Nanoseconds, Positions, ranges, weighted

_DWARFS = 10  # times the rest of the lap


class Tiles:
    def __init__(self, sample: Sample, pair: Indices, *, in_part: bool, waits: bool) -> None:
        """`pair` is each event's. `in_part`: only the layers that were paired count.

        `waits`: the time between laps counts. It does not unless both traces show it.
        """
        self.sample, self.profile, self.pair = sample, sample.profile, pair
        profile, clock = sample.profile, sample.profile.clock
        column = sample.column_of_step[profile.step]
        self.events = np.flatnonzero((column >= 0) & (pair >= 0 if in_part else True))
        self._column, self.site = column[self.events], profile.site[self.events]
        self.is_copy = (profile.trace.events.kind != EventKind.KERNEL)[self.events]
        self.is_copy |= np.array([x.kernel.runtime for x in profile.sites]).take(self.site)
        self.communicates = np.array([x.kernel.communicates for x in profile.sites]).take(self.site)

        steps = np.array([step.index for step in sample.steps])
        begin, end = clock.edges[steps], clock.edges[steps + 1]
        if in_part:
            begin, end = self._extents(steps)
        column = sample.column_of_step[steps]
        self._recorded = np.bincount(column, end - begin) / 1000
        self.gaps, counts = _gaps_between(clock.gaps.start, begin, end)
        self._gap_column = np.repeat(column, counts)
        self.lengths = (clock.gaps.end - clock.gaps.start)[self.gaps]
        opens_lap = np.flatnonzero((np.diff(column, prepend=-1) > 0) & (counts > 0))
        leading = (np.cumsum(counts) - counts)[opens_lap]
        self.is_wait = np.zeros(len(self.gaps), bool)
        self.is_wait[leading] = clock.gaps.start[self.gaps[leading]] == begin[opens_lap]
        self.pause_us = self._drop_lone_pause()
        self.known_waits = sample.known_waits & waits
        spans = [(lap.first.start_ns, lap.steps[-1].end_ns) for lap in sample.laps]
        first, last = (begin, end) if in_part else np.array(spans).T
        self.span_us, self.idle_us = (
            (last - first) / 1000,
            clock.gaps.time_between(first, last) / 1000,
        )

    def _drop_lone_pause(self) -> float:
        """With too few laps for one to be an outlier, a pause that dwarfs its lap is left out."""
        if len(self.sample.laps) >= RECURS:
            return 0
        rest = 1000 * self._recorded[self._gap_column] - self.lengths
        pauses = np.flatnonzero((self.lengths > _DWARFS * rest) & ~self.is_wait)
        if len(pauses) != 1:
            return 0
        pause = float(self.lengths[pauses[0]]) / 1000
        self._recorded[self._gap_column[pauses]] -= pause
        self.lengths[pauses] = 0
        return pause

    def _extents(self, steps: NDArray[np.int64]) -> tuple[Nanoseconds, Nanoseconds]:
        profile = self.profile
        own = [self.events[profile.step[self.events] == step] for step in steps]
        first = [profile.trace.events.start[x].min() if len(x) else 0 for x in own]
        return np.array(first), np.array([profile.clock.end[x].max(initial=0) for x in own])

    def busy(self, group: Integers, groups: int, times: Nanoseconds | None = None) -> Series:
        """The busy time, or other `times`, of each group of `events` in each lap."""
        own = (self.profile.time if times is None else times)[self.events]
        return self._series(groups, group, self._column, own)

    def idle(self, group: Indices, groups: int) -> Series:
        """The time of each group of `gaps`. An unknown wait is the mean of the known ones."""
        columns = group, self._gap_column, self.lengths
        inside = self._series(groups, group, self._gap_column, self.lengths * ~self.is_wait)
        waits = self._series(groups, *(x[self.is_wait] for x in columns))
        waits[:, ~self.known_waits] = weighted(waits, self._usual_waits())[:, None]
        return np.asarray(inside + waits)

    def waits(self) -> Series:
        """The wait before each lap."""
        return self.idle(self.is_wait.astype(np.int32), 2)[1:]

    def _usual_waits(self) -> NDArray[np.float64]:
        """Each lap's part in an unknown wait. Periodic stalls have their full weight already."""
        usual = self.known_waits & [not lap.stalls for lap in self.sample.laps]
        weights = self.sample.weights * (usual if usual.any() else self.known_waits)
        return np.asarray(weights / (weights.sum() or 1))

    def gap_weights(self) -> NDArray[np.float64]:
        """What each gap adds to a count for the mean lap."""
        weights = self.sample.weights
        known = weights * self.known_waits + weights[~self.known_waits].sum() * self._usual_waits()
        found = weights.take(self._gap_column)
        found[self.is_wait] = known[self._gap_column[self.is_wait]]
        return found

    def borrowed(self) -> Series:
        """Other steps' work that ran in each lap's time, less its own that ran in theirs."""
        laps = len(self._recorded)
        idle = np.bincount(self._gap_column, self.lengths, laps) / 1000
        busy = np.bincount(self._column, self.profile.time[self.events], laps) / 1000
        return np.asarray(self._recorded - idle - busy)

    def _series(self, groups: int, group: Integers, column: Integers, times: Integers) -> Series:
        laps = len(self.sample.laps)
        cell = np.multiply(group, laps, dtype=np.int64)
        cell += column
        return np.asarray(np.bincount(cell, times, groups * laps).reshape(groups, laps) / 1000)


def _gaps_between(
    start: Nanoseconds, begin: Nanoseconds, end: Nanoseconds
) -> tuple[Positions, Positions]:
    """The gaps that start in some stretches of time, and how many do in each."""
    first, stop = np.searchsorted(start, begin), np.searchsorted(start, end)
    counts = np.maximum(np.minimum(stop, np.append(first[1:], len(start))) - first, 0)
    return ranges(first, counts), counts


def tiles_of(samples: Sequence[Sample], pair_of_event: Sequence[Indices]) -> list[Tiles]:
    in_part = any(sample.is_partial for sample in samples)
    waits = not in_part and all(sample.known_waits.any() for sample in samples)
    return [
        Tiles(sample, pair, in_part=in_part, waits=waits)
        for sample, pair in zip(samples, pair_of_event, strict=True)
    ]
