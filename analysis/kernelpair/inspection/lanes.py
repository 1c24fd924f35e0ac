"""Stretches of time, cut into the cells of one row of the screen.

The work depends on the number of cells, not on the number of kernels. Times are nanoseconds from
the trace's first GPU event.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.host import HostCalls
from kernelpair.model.trace import Spans
from kernelpair.support.arrays import Integers, Mask, Nanoseconds

Label = Callable[[int], Sequence[str]]  # an item's name, and then shorter ones

_NEVER = 1 << 62
_CELLS_FOR_A_NAME = 8


@dataclass(frozen=True, eq=False)
class Cells:
    busy: NDArray[np.float64]  # nanoseconds
    item: Integers  # what fills most of each cell; -1 where nothing runs
    label: Label


class Lane:
    """Items in the order of their starts. Where two overlap, the later one begins late."""

    def __init__(self, start: Nanoseconds, end: Nanoseconds, label: Label) -> None:
        reached = np.maximum.accumulate(np.maximum(start, end))
        self._end = np.append(reached, _NEVER)
        self._start = np.append(np.maximum(start, np.append(start[:1], reached[:-1])), _NEVER)
        self._before = np.append(0, np.cumsum(reached - self._start[:-1]))
        self._label, self.busy_ns = label, int(self._before[-1])

    def cells(self, edges: Nanoseconds) -> Cells:
        at = np.searchsorted(self._end, edges, "right")
        busy = np.diff(self._before[at] + np.maximum(edges - self._start[at], 0))
        # An item that fills over half of a cell is the one in its middle.
        middle = np.searchsorted(self._end, (edges[:-1] + edges[1:]) // 2, "right")
        near = np.stack([middle, at[:-1], at[1:]])
        inside = np.minimum(self._end[near], edges[1:]) - np.maximum(self._start[near], edges[:-1])
        longest = near[inside.argmax(axis=0), np.arange(len(busy))]
        # Time stands still in a cell of padding, which belongs to the item that it interrupts.
        runs = (busy > 0) | (self._start[longest] < edges[:-1])
        return Cells(busy.astype(float), np.where(runs, longest, -1), self._label)


class CallLane:
    """One thread's nested calls. Shows the innermost that is wide enough to be named."""

    def __init__(self, calls: HostCalls | Spans, own: Mask, origin: int, label: Label) -> None:
        self._calls, self._own, self._origin, self._label = (
            calls,
            np.flatnonzero(own),
            origin,
            label,
        )
        self._start = calls.start[own] - origin
        self._parent = np.where(own[calls.parent], calls.parent, -1)

    def cells(self, edges: Nanoseconds) -> Cells:
        calls, widths, middle = self._calls, np.diff(edges), (edges[:-1] + edges[1:]) // 2
        last = np.searchsorted(self._start, middle, "right") - 1
        call = np.where((last >= 0) & (widths > 0), self._own[last], -1)
        while True:
            ended = calls.end[call] - self._origin < middle
            narrow = calls.end[call] - calls.start[call] < _CELLS_FOR_A_NAME * widths.max()
            out = (call >= 0) & (ended | (narrow & (self._parent[call] >= 0)))
            if not out.any():
                return Cells(widths * (call >= 0) * 1.0, call, self._label)
            call = np.where(out, self._parent[call], call)
