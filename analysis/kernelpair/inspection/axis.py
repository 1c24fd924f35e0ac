"""One axis for two traces' times, so that chosen moments of A and B line up."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from kernelpair.inspection.trace_lanes import TraceLanes
from kernelpair.model.comparison import Comparison
from kernelpair.model.problems import Side
from kernelpair.support.arrays import Indices, Nanoseconds

_UNTANGLINGS = 4


class Axis:
    """The n-th anchors of all traces share a place.

    Both traces keep the same scale. From one anchor to the next, the quicker one is padded, as
    the shorter side of a diff is.
    """

    def __init__(self, anchors: Mapping[Side, ArrayLike]) -> None:
        self._anchors = {side: np.asarray(times, np.int64) for side, times in anchors.items()}
        longest = np.diff(list(self._anchors.values())).max(axis=0)
        self._places = np.append(0, np.cumsum(longest))

    def place(self, side: Side, time: int) -> int:
        anchors = self._anchors[side]
        last = max(int(np.searchsorted(anchors, time, "right")) - 1, 0)
        return int(self._places[last] + time - anchors[last])

    def times(self, side: Side, places: Nanoseconds) -> Nanoseconds:
        """Time stands still where this side is padded."""
        anchors = self._anchors[side]
        last = np.maximum(np.searchsorted(self._places, places, "right") - 1, 0)
        times, following = anchors[last] + places - self._places[last], last + 1
        limit = anchors[np.minimum(following, len(anchors) - 1)]
        return np.asarray(np.where(following < len(anchors), np.minimum(times, limit), times))


def matched_steps(comparison: Comparison) -> Indices:
    """Rows of a step of A and a step of B: in each phase, the n-th counted with the n-th."""
    pairs = (zip(phase.steps_a, phase.steps_b, strict=False) for phase in comparison.phases)
    return np.array(sorted(pair for each in pairs for pair in each), np.int32).reshape(-1, 2)


def locked_axis(lanes: Mapping[Side, TraceLanes], steps: Indices) -> Axis | None:
    """Anchored on the first kernel of each pair in each of the matched `steps`."""
    keys, starts = [], []
    for own, trace in zip(steps.T, lanes.values(), strict=False):
        match = np.full(len(trace.profile.steps) + 1, -1, np.int64)
        match[own] = np.arange(len(own))
        match = match[trace.profile.step]
        events = np.flatnonzero(trace.computes & (trace.trace.pair >= 0) & (match >= 0))
        key, first = np.unique(match[events] << 32 | trace.trace.pair[events], return_index=True)
        keys.append(key)
        starts.append(trace.start[events[first]])
    if len(keys) < 2:
        return None
    _, in_a, in_b = np.intersect1d(keys[0], keys[1], assume_unique=True, return_indices=True)
    order = np.argsort(starts[0][in_a], kind="stable")
    a, b = starts[0][in_a[order]], starts[1][in_b[order]]
    # Pairs that run in another order in B cannot line up. Both of such a couple go, since
    # keeping one that is far ahead would cost all the anchors that it has passed.
    for _ in range(_UNTANGLINGS):
        crossed = np.diff(b) < 0
        kept = ~(np.append(crossed, False) | np.append(False, crossed))[: len(b)]
        a, b = a[kept], b[kept]
    kept = b == np.maximum.accumulate(b)
    return Axis({"a": a[kept], "b": b[kept]}) if kept.any() else None
