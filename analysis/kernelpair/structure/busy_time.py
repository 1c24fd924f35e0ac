"""Shares the GPU's busy time out among its events, so that no moment is counted twice."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.trace import GpuEvents
from kernelpair.support.arrays import Indices, Mask, Nanoseconds, groups

_SWALLOWED = 3  # a real overlap reaches into the next kernel or two, never over this many
_RUNAWAY_FACTOR = 10
_RUNAWAY_ALONE_NS = 100_000_000  # for a kernel with too few calls to have a usual duration


@dataclass(frozen=True, eq=False)
class Timing:
    usable: Mask  # False where the profiler recorded no time
    end: Nanoseconds  # runaway durations are capped
    share: Nanoseconds
    runaways: Indices


def share_time(events: GpuEvents, in_background: Mask) -> Timing:
    """`in_background` events (communication, copies) get only the time that nothing hides."""
    usable = (events.duration > 0) | ((events.start != 0) & (events.duration == 0))
    end = events.start + np.where(usable, events.duration, 0)
    if not np.any(events.start[1:] < end[:-1]):
        return Timing(usable, end, end - events.start, np.zeros(0, np.int32))

    start = events.start.copy()
    runaways = []
    streams = [positions for _, positions in groups(events.stream)]
    for stream in streams:
        for position in _runaways(events, stream):
            runaways.append(stream[position])
            end[stream[position]] = start[stream[position + 1]]
        # On one stream a kernel may start early, but it waits: the overlap is its predecessor's.
        reached = np.maximum.accumulate(end[stream])
        start[stream[1:]] = np.maximum(start[stream[1:]], reached[:-1])
    start = np.minimum(start, end)
    share = end - start if len(streams) == 1 else _split_between_streams(start, end, in_background)
    return Timing(usable, end, share, np.array(runaways, np.int32))


def _runaways(events: GpuEvents, stream: NDArray[np.intp]) -> list[int]:
    end = events.start[stream] + events.duration[stream]
    later = np.append(end[_SWALLOWED:], [end[-1]] * min(_SWALLOWED, len(end)))
    suspects = np.flatnonzero(end > later)
    limits = {}
    for name in np.unique(events.name[stream[suspects]]).tolist():
        calls = np.sort(events.duration[events.name == name])
        usual = calls[(len(calls) - 1) // 2] * _RUNAWAY_FACTOR
        limits[name] = min(usual, _RUNAWAY_ALONE_NS)
    return [
        position
        for position in suspects.tolist()
        if events.duration[stream[position]] > limits[events.name[stream[position]]]
    ]


def _split_between_streams(start: Nanoseconds, end: Nanoseconds, background: Mask) -> Nanoseconds:
    """Kernels that run side by side get equal parts of that time."""
    share = end - start
    by_start = np.argsort(start, kind="stable")
    collides = start[by_start[1:]] < np.maximum.accumulate(end[by_start])[:-1]
    shared = by_start[np.append(collides, False) | np.append(False, collides)]
    edges, index = np.unique(np.concatenate([start[shared], end[shared]]), return_inverse=True)
    first, last = np.split(index, 2)
    free = np.diff(edges).astype(float)
    for tier in (~background[shared], background[shared]):
        opened = np.bincount(first[tier], minlength=len(edges))
        running = np.cumsum(opened - np.bincount(last[tier], minlength=len(edges)))[:-1]
        earned = np.append(0, np.cumsum(np.where(running > 0, free / np.maximum(running, 1), 0)))
        share[shared[tier]] = np.rint(earned[last[tier]] - earned[first[tier]])
        free = np.where(running > 0, 0, free)
    return share
