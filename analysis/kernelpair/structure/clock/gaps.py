"""Finds the GPU's idle gaps, and explains each by the launch that ended it."""

from __future__ import annotations

from typing import get_args

import numpy as np

from kernelpair.model.idle import Gaps, IdleCause, Reason
from kernelpair.model.trace import LaunchKind, Trace
from kernelpair.structure.clock.host_code import HostCode
from kernelpair.support.arrays import Indices, Mask, Nanoseconds, number_distinct

_REASONS: tuple[Reason, ...] = get_args(Reason)
_QUEUED, _SYNCHRONIZATION, _HOST_WORK, _LAUNCH_OVERHEAD, _UNKNOWN = range(len(_REASONS))
# A gap is long when the host could have launched several kernels in it.
_LAUNCHES_IN_A_LONG_GAP = 5
_LONG_NS = 25_000, 500_000  # at least and at most
_JUST_PAST_NS = 100_000  # Python needs about this long to go from a result to the next launch
_SLACK_NS = 20_000  # between a call's end and the GPU's, as the two clocks show them


def find_gaps(trace: Trace, usable: Mask, end: Nanoseconds, edges: Nanoseconds) -> Gaps:
    offset = clock_offset(trace, usable)
    start, stop, event = _idle_times(trace, usable, end)
    launch = trace.events.launch[event]
    is_replay = trace.launches.are_graphs(launch)
    usual = _long_gap_ns(trace)
    is_long = stop - start > usual
    # The wait between two steps is never one of many.
    following = np.searchsorted(start, edges)
    between = following[following < np.searchsorted(start, edges, "right")]
    is_long[between] = stop[between] - start[between] > _LONG_NS[0]
    reason = np.where(launch < 0, np.int8(_UNKNOWN), np.int8(_QUEUED))
    call, stack = np.full(len(start), -1, np.int32), np.zeros(len(start), np.int32)

    late = np.flatnonzero(
        (launch >= 0) & (np.append(trace.launches.end + offset, 0)[launch] > start)
    )
    late = late[_came_late(trace, event[late], start[late] - offset, stop[late] - offset)]
    host = HostCode(trace)
    reason[late], call[late] = _blame(
        trace, host, launch[late], start[late] - offset, is_long[late], max(usual, _JUST_PAST_NS)
    )
    named = np.flatnonzero(call >= 0)
    stack[named] = 1 + host.distinct_stacks(call[named])
    cause, examples = number_distinct(stack, reason, is_long, is_replay)
    causes = tuple(
        IdleCause(
            _REASONS[reason[i]],
            bool(is_long[i]),
            bool(is_replay[i]),
            host.describe(call[i]),
            host.awaits_request(call[i]),
        )
        for i in examples.tolist()
    )
    return Gaps(start, stop, event, cause, causes)


def _idle_times(
    trace: Trace, usable: Mask, end: Nanoseconds
) -> tuple[Nanoseconds, Nanoseconds, Indices]:
    """Each gap's start and end, and the event that ends it."""
    start, reached = trace.events.start, np.where(usable, end, np.iinfo(np.int64).min)
    waited = usable[1:] & (start[1:] > np.maximum.accumulate(reached, out=reached)[:-1])
    waited[: usable.argmax()] = False  # nothing ran before the first
    return reached[:-1][waited], start[1:][waited], np.flatnonzero(waited).astype(np.int32) + 1


def _long_gap_ns(trace: Trace) -> int:
    launches = trace.launches
    times = launches.start[launches.kind == LaunchKind.KERNEL]
    usual = np.median(np.diff(times)) if len(times) > 1 else 0
    return int(np.clip(_LAUNCHES_IN_A_LONG_GAP * usual, *_LONG_NS))


def clock_offset(trace: Trace, usable: Mask) -> int:
    """How far the GPU's clock is ahead of the host's, as the promptest kernel shows."""
    known = usable & (trace.events.launch >= 0)
    start, launch = trace.events.start[known], trace.events.launch[known]
    if not len(launch):
        return 0
    # No kernel starts before its launch. One in a thousand may have a wrong time or id.
    delays = start - trace.launches.start[launch]
    early, wrong = np.sort(delays[delays < 0]), (len(launch) - 1) // 1000
    if len(early) > wrong:
        return int(early[wrong])
    # If nothing was queued when the recording began, its first kernel had no reason to wait.
    if not known[usable.argmax()]:
        return 0
    return max(int((start - trace.launches.end[launch]).min()), 0)


def _came_late(trace: Trace, event: Indices, start: Nanoseconds, stop: Nanoseconds) -> Mask:
    """Whether the GPU spent most of each gap waiting for the launch. Times are the host's."""
    launch, launches = trace.events.launch[event], trace.launches
    returned = launches.end[launch]
    # A slow launch call has queued nothing yet, unless it is a copy's or its graph has begun.
    is_slow = (2 * returned > start + stop) & (launches.kind[launch] != LaunchKind.COPY)
    is_slow &= trace.events.launch[event - 1] != launch
    # A kernel that starts long after its launch has waited for something on the GPU.
    held_up = stop - returned > np.maximum((stop - start) // 2, _LONG_NS[0])
    return np.asarray(((launches.start[launch] > start) | is_slow) & ~held_up)


def _blame(
    trace: Trace, host: HostCode, launch: Indices, start: Nanoseconds, is_long: Mask, soon: int
) -> tuple[Indices, Indices]:
    """The reason and the host's call for gaps that begin at `start` and end with a late launch."""
    launches = trace.launches
    issued = launches.start[launch]
    reason = np.where(is_long, _HOST_WORK, _LAUNCH_OVERHEAD).astype(np.int32)
    call = np.full(len(launch), -1, np.int32)
    synchronized = np.append(trace.host.end, np.iinfo(np.int64).min // 2)
    # Autograd launches from a thread of its own, so the thread of the launch before is asked too.
    for thread in (launches.thread[launch], launches.thread[np.maximum(launch - 1, 0)]):
        sync = host.last_synchronization(issued, thread)
        done = synchronized[sync]
        is_next = done >= launches.start[np.maximum(launch - 1, 0)]
        waited = (call < 0) & is_next & (done > start - _SLACK_NS) & (issued - done < soon)
        reason[waited], call[waited] = _SYNCHRONIZATION, sync[waited]
        busy = np.flatnonzero((call < 0) & is_long)
        call[busy] = host.covering(start[busy], launches.end[launch[busy]], thread[busy])
    return reason, call
