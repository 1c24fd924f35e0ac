"""Measures the gaps in and around graph replays."""

from __future__ import annotations

import numpy as np

from kernelpair.model.trace import Trace
from kernelpair.structure.busy_time import Timing
from kernelpair.structure.steps.drafts import Draft
from kernelpair.support.arrays import Indices, Mask, Nanoseconds

_GAP_NS = 15_000  # kernels of a graph follow each other within a few microseconds
_NOTABLE = 0.05
_HOLE_NS = 100_000
_EVERY = 0.8  # of the replays


class GraphGaps:
    """Time in which a launched graph could run, and the GPU seems to run nothing.

    Where every replay loses the same kernels, only the gaps that they leave show it.
    """

    def __init__(self, trace: Trace, drafts: list[Draft], order: Indices, timing: Timing) -> None:
        events, launches = trace.events, trace.launches
        self._replayed, self._steps = launches.are_graphs(events.launch), len(drafts)
        self._step = np.full(len(events), self._steps, np.int32)
        numbers = np.arange(self._steps, dtype=np.int32)
        self._step[order] = numbers.repeat([draft.size for draft in drafts])
        self._busy = self._by_step(timing.share, slice(None))
        self._replays = 2 * (self._busy - self._by_step(timing.share, ~self._replayed))
        self._before = np.zeros(len(events), np.int64)
        self._within = np.append(False, events.launch[1:] == events.launch[:-1]) & self._replayed
        if self._replayed.any():
            known = timing.usable & (events.launch >= 0)
            waited = np.subtract(events.start, launches.end[events.launch], out=self._before)
            waited -= max(int(waited[known].min()), 0)  # the clocks may differ
            reached = timing.end[:-1] * timing.usable[:-1]
            np.maximum.accumulate(reached, out=reached)
            np.minimum(waited[1:], np.subtract(events.start[1:], reached, reached), out=waited[1:])
            waited *= known & (waited > 0)

    def _by_step(self, times: Nanoseconds, events: Mask | slice) -> Nanoseconds:
        totals = np.bincount(self._step[events], times[events], self._steps)
        return totals[: self._steps].astype(np.int64)

    def inside(self, least_ns: int = 0) -> Nanoseconds:
        return self._by_step(self._before, self._within & (self._before > least_ns))

    def _after(self) -> Nanoseconds:
        """From a replay's last kernel to a kernel that had long been launched."""
        is_late = (self._before > _HOLE_NS) & ~self._replayed
        return self._by_step(
            np.roll(self._before, -1), np.append(is_late[1:], False) & self._replayed
        )

    def gapped(self) -> Mask:
        """Steps that are mostly replays, with gaps in them that could hold a kernel."""
        mostly = self._replays > self._busy
        found = mostly & (self.inside(_GAP_NS) + self._after() > _NOTABLE * self._busy)
        return np.asarray(found & (found.sum() >= _EVERY * mostly.sum()))

    def hollow(self) -> Mask:
        """Steps with more such time, at their replays' ends too, than the GPU is busy in them."""
        long = self._by_step(self._before, (self._before > _HOLE_NS) & self._replayed)
        found = long + self._after() > self._busy
        return np.asarray(found & (found.sum() >= max(_EVERY * np.count_nonzero(self._replays), 2)))
