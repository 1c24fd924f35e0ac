"""Shares the GPU's busy time out among its events, so that no moment is counted twice."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kernelpair.model.trace import GpuEvents
from kernelpair.structure.false_times import Ends
from kernelpair.support.arrays import Mask, Nanoseconds, groups


@dataclass(frozen=True, eq=False)
class Timing:
    usable: Mask  # False where the profiler recorded no time
    end: Nanoseconds  # false ones are mended
    share: Nanoseconds


def share_time(events: GpuEvents, ends: Ends, in_background: Mask) -> Timing:
    """`in_background` events (communication, copies) get only the time that nothing hides."""
    end = ends.end
    if not np.any(events.start[1:] < end[:-1]):
        return Timing(ends.usable, end, end - events.start)
    start = events.start.copy()
    streams = [own[~ends.misfiled[own]] for _, own in groups(events.stream)]
    for stream in streams:
        # On one stream a kernel may start early, but it waits: the overlap is its predecessor's.
        reached = np.maximum.accumulate(end[stream])
        start[stream[1:]] = np.maximum(start[stream[1:]], reached[:-1])
    start = np.minimum(start, end)
    in_turn = len(streams) == 1 and not ends.misfiled.any()
    share = end - start if in_turn else _split_between_streams(start, end, in_background)
    return Timing(ends.usable, end, share)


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
