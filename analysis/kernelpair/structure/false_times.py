"""Finds the times that cannot be true, and puts likely ones in their place.

A kernel is judged by its launch, by its neighbours on its stream, and by its own other calls.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, fields, replace

import numpy as np

from kernelpair.model.host import HostKind
from kernelpair.model.trace import EventKind, GpuEvents, Trace
from kernelpair.support.arrays import Indices, Mask, Nanoseconds, Positions, groups

_SWALLOWED = 3  # a real overlap reaches into the next kernel or two, never over this many
_RUNAWAY = 10  # times its usual duration, where it also outlasts later kernels
_FAR_BEYOND = 100  # where nothing else speaks against it
_LONG_NS = 100_000_000
_MEASURABLE_NS = 3000  # a shorter kernel may be rounded down to nothing
_EARLY_NS = 1_000_000  # before its launch
_MOST_EARLY = 0.25  # of the events; more are a sign of two clocks
_MOST_MOVED = 1000
_DEVICE_SYNC = re.compile(r"^(?:cuda|hip)DeviceSynchronize|^cuCtxSynchronize")
_NEVER = np.iinfo(np.int64).max // 2


@dataclass(frozen=True, eq=False)
class Ends:
    usable: Mask  # False where the profiler recorded no time
    end: Nanoseconds
    runaways: Indices  # cut short
    lost: Indices  # their end was not recorded, and is estimated
    misfiled: Mask  # collectives and copies that ran beside the stream that they are filed under


def mend_ends(trace: Trace, in_background: Mask, is_heavy: Mask) -> Ends:
    events = trace.events
    start, duration = events.start, events.duration
    usable = (duration > 0) | (start != 0)
    end = start + np.maximum(duration, 0)
    following, holds, outlasts = _neighbours(events, end, usable)
    # What comes after a kernel that really ran long begins as it ends.
    long = np.clip(duration.sum(where=duration > 0) // 2, _LONG_NS // 10, _LONG_NS)
    unawaited = (duration > long) & (np.abs(following - end) > duration // 100)
    unawaited &= (events.kind == EventKind.KERNEL) & (holds | ~in_background)
    suspects = usable & (outlasts | unawaited | (duration <= 0))
    longest_of_all = duration[~suspects].max(initial=0)
    is_proven = _host_waited(trace, end, duration) & ~holds if unawaited.any() else unawaited
    is_refuted = _host_went_on(trace, unawaited & (duration > _RUNAWAY * longest_of_all))
    runaways, lost = [], []
    for members, others, are_alike in _own_calls(events, suspects):
        usual = others[(len(others) - 1) // 2] if len(others) else 0
        longest = others[-1] if len(others) else longest_of_all
        room = following[members] - start[members]
        likely = np.where((room <= 2 * longest) | (not usual), np.minimum(room, longest), usual)
        far = unawaited[members] & are_alike & (duration[members] > _FAR_BEYOND * longest)
        far = (far & ~is_proven[members]) | is_refuted[members]
        too_long = duration[members] > min(_RUNAWAY * usual or _LONG_NS, _LONG_NS)
        is_runaway = far | (outlasts[members] & too_long & ~in_background[members])
        # Where no call has a time, only its kind says that a kernel must take some.
        takes_time = usual >= _MEASURABLE_NS if usual else is_heavy[members]
        had_time = takes_time & (2 * room >= (usual or 2 * _MEASURABLE_NS))
        is_lost = (duration[members] < 0) | ((duration[members] == 0) & had_time)
        usable[members[is_lost]] = usual > 0
        is_lost &= usual > 0
        mended = is_runaway | is_lost
        end[members[mended]] = (start[members] + likely)[mended]
        runaways += members[is_runaway].tolist()
        lost += members[is_lost].tolist()
    end[~usable] = start[~usable]
    misfiled = holds & in_background
    misfiled[runaways] = False
    return Ends(usable, end, np.array(runaways, np.int32), np.array(lost, np.int32), misfiled)


def _neighbours(
    events: GpuEvents, end: Nanoseconds, usable: Mask
) -> tuple[Nanoseconds, Mask, Mask]:
    """When the next on its stream starts; whether it outlasts a later one; or the third next."""
    following = np.full(len(end), _NEVER)
    holds, outlasts = np.zeros(len(end), bool), np.zeros(len(end), bool)
    for _, stream in groups(events.stream):
        own = stream[usable[stream]]
        following[own[:-1]] = events.start[own[1:]]
        ends = end[own]
        soonest = np.minimum.accumulate(ends[::-1])[::-1]
        for found, ahead in ((holds, 1), (outlasts, _SWALLOWED)):
            found[own] = ends > np.append(soonest, soonest[-1:].repeat(ahead))[ahead:]
    return following, holds, outlasts


def _own_calls(events: GpuEvents, suspects: Mask) -> list[tuple[Positions, Nanoseconds, bool]]:
    """Suspects of one kernel, the sorted durations of its other calls, and whether at one grid."""
    found = []
    related = np.flatnonzero(np.isin(events.name, events.name[suspects]))
    for _, positions in groups(events.name[related]):
        calls = related[positions]
        sound = calls[~suspects[calls] & (events.duration[calls] > 0)]
        by_grid = {grid: sound[own] for grid, own in groups(events.geometry[sound])}
        doubted = calls[suspects[calls]]
        for grid, own in groups(events.geometry[doubted]):
            others = np.sort(events.duration[by_grid.get(grid, sound)])
            found.append((doubted[own], others, grid in by_grid))
    return found


def _host_waited(trace: Trace, end: Nanoseconds, duration: Nanoseconds) -> Mask:
    """Whether a synchronizing call returned as the kernel ended, which proves its end."""
    returns = np.append(np.sort(trace.host.end[trace.host.kind == HostKind.SYNC]), _NEVER)
    slack = duration // 100
    return np.asarray(returns[np.searchsorted(returns, end - slack)] < end + slack)


def _host_went_on(trace: Trace, long: Mask) -> Mask:
    """Whether the thread that launched it had waited for the whole GPU, early in the kernel."""
    events, host, launches = trace.events, trace.host, trace.launches
    found = np.zeros(len(long), bool)
    if long.any():
        names = [i for i, name in enumerate(trace.names) if _DEVICE_SYNC.search(name)]
        calls = np.flatnonzero(np.isin(host.name, names))
        for event in np.flatnonzero(long & (events.launch >= 0))[:_MOST_MOVED].tolist():
            launch, start = events.launch[event], events.start[event]
            own = calls[host.thread[calls] == launches.thread[launch]]
            returns = host.end[own[host.start[own] > launches.start[launch]]]
            # A queue or a clock that runs ahead would put the call before the kernel's start.
            since = returns[returns >= start] - start
            found[event] = np.any(since < events.duration[event] // _RUNAWAY)
            found[event] &= not np.any(since > events.duration[event] // 2)
    return found


def mend_starts(trace: Trace) -> tuple[Trace, Indices]:
    """Moves the kernels that are stamped before their launch to where their stream has room."""
    events, launches = trace.events, trace.launches
    if not len(launches):
        return trace, np.zeros(0, np.int32)
    issued = launches.start[events.launch]
    timed = (events.launch >= 0) & ((events.start != 0) | (events.duration > 0))
    early = timed & (events.start < issued - _EARLY_NS)
    if not 0 < early.sum() <= min(max(_MOST_EARLY * len(events), 1), _MOST_MOVED):
        return trace, np.zeros(0, np.int32)
    start, duration = events.start.copy(), events.duration.copy()
    moved = np.zeros(len(events), bool)
    come_first = early[: early.sum()].all()
    for _, stream in groups(events.stream):
        sound = stream[timed[stream] & ~early[stream]]
        sound = sound[np.argsort(events.launch[sound], kind="stable")]
        launched = events.launch[sound]
        # Gap `i` of the stream lies before its `i`-th sound event.
        opens = np.append(-_NEVER, start[sound] + duration[sound])
        closes = np.append(start[sound], _NEVER)
        for event in stream[early[stream]].tolist() if len(sound) else ():
            first, last = np.searchsorted(launched, events.launch[event] + np.arange(2)).tolist()
            # An offset between the clocks keeps the order of a stream, and shifts all of it.
            jumped = first > 0 and start[event] < closes[first - 1]
            if jumped or (come_first and closes[0] >= issued[event]):
                gaps = np.maximum(opens[first : last + 1], issued[event]), closes[first : last + 1]
                start[event], duration[event] = _placed(start[event], duration[event], *gaps)
                moved[event] = True
    order = np.argsort(start, kind="stable")
    events = replace(events, start=start, duration=duration)
    events = GpuEvents(**{x.name: getattr(events, x.name)[order] for x in fields(events)})
    return replace(trace, events=events), np.flatnonzero(moved[order]).astype(np.int32)


def _placed(start: int, duration: int, opens: Nanoseconds, closes: Nanoseconds) -> tuple[int, int]:
    """Its start and duration in one of the gaps that its launch allows."""
    end = start + duration
    if end > opens[0]:  # only its start is false
        begin = int(opens[opens < end].max())
        return begin, end - begin
    return int(opens[np.abs(closes - opens - duration).argmin()]), duration
