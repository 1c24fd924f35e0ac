"""What is kept of each rank's communication, so that the late rank can be named later."""

from __future__ import annotations

import numpy as np

from kernelpair.model.collectives import RankCollectives
from kernelpair.model.trace import Trace
from kernelpair.readers.assembly.nesting import innermost
from kernelpair.support.arrays import Indices, Integers, Mask, Nanoseconds, Positions, lookup, used


def rank_collectives(trace: Trace, communicates: Mask) -> RankCollectives:
    """`communicates` has an entry for each of the trace's names."""
    events = trace.events
    timed = np.flatnonzero((events.start != 0) | (events.duration != 0))
    is_collective = communicates[events.name[timed]]
    chosen = timed[is_collective]
    # Each event belongs to the stretch that the next collective ends.
    size = int(np.flatnonzero(is_collective).max(initial=-1)) + 1
    timed, is_collective = timed[:size], is_collective[:size]
    stretch: Integers = np.cumsum(is_collective) - is_collective
    start, duration = events.start[timed], events.duration[timed]
    busy_until = np.append(start[:1], np.maximum.accumulate(start + duration)[:-1])
    gap = np.maximum(start - busy_until, 0)
    idle = np.bincount(stretch, gap).astype(np.int64)
    begun = start[is_collective]
    previous_end = np.append(
        start[:1], np.maximum.accumulate((start + duration)[is_collective])[:-1]
    )

    longest = _largest(np.where(is_collective, -1, duration), stretch)
    kernel = np.where(is_collective[longest], -1, events.name[timed[longest]])
    widest = _largest(gap, stretch)
    host_call = _host_calls(trace, timed[widest], gap[widest])
    kept = used(np.concatenate([events.name[chosen], kernel, host_call]), len(trace.names))
    renumbered = np.cumsum(kept) - 1
    return RankCollectives(
        names=tuple(trace.names[name] for name in np.flatnonzero(kept)),
        records=trace.collectives,
        event=chosen.astype(np.int32),
        name=lookup(renumbered, events.name[chosen]),
        record=events.collective[chosen],
        start=begun,
        duration=events.duration[chosen],
        launched=np.append(trace.launches.start, -1)[events.launch[chosen]],
        compute=np.maximum(begun - previous_end - idle, 0),
        idle=idle,
        longest_kernel=lookup(renumbered, kernel),
        host_call=lookup(renumbered, host_call),
    )


def _largest(values: Nanoseconds, stretch: Integers) -> Positions:
    """The position of each stretch's largest value. `stretch` counts up from 0."""
    firsts = np.flatnonzero(np.diff(stretch, prepend=-1))
    peaks = np.flatnonzero(values == np.maximum.reduceat(values, firsts)[stretch])
    return peaks[np.searchsorted(peaks, firsts)]


def _host_calls(trace: Trace, after: Positions, gap: Nanoseconds) -> Indices:
    """The name of the call that covers the middle half of the gap before each of these events."""
    launch, end = trace.events.launch[after], trace.events.start[after]
    is_late = (gap > 0) & (np.append(trace.launches.start, -1)[launch] > end - gap)
    thread = np.where(is_late, lookup(trace.launches.thread, launch), -1)
    calls = innermost(vars(trace.host), thread, end - gap * 3 // 4, end - gap // 4)
    return lookup(trace.host.name, calls)
