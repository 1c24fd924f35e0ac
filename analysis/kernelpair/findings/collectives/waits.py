"""Splits each communication kernel's time into waiting for other ranks, and transfer."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelpair.findings.collectives.ranks import arrivals
from kernelpair.model.collectives import Collective, collective_kind
from kernelpair.model.kernel import Kernel
from kernelpair.model.profile import Profile
from kernelpair.model.trace import EventKind
from kernelpair.support.arrays import Indices, Mask, Nanoseconds, Positions, number_distinct

Estimates = NDArray[np.float64]  # nanoseconds; NaN where nothing tells
_LEAST_REPEATS = 3
_FAST = 0.1  # the quantile of the repeats that is taken to hold no waiting
# In these a rank may finish before another has begun, so the shortest is not the last to come.
_ONE_SIDED = ("send_recv", "broadcast", "reduce", "gather", "scatter")


@dataclass(frozen=True, eq=False)
class Waits:
    """An entry for each communication kernel of a Profile."""

    events: Positions
    calls: tuple[Collective, ...]
    call: Indices  # into `calls`; where nothing was recorded, the kernel's name gives the kind
    duration: Nanoseconds
    waiting: Estimates
    exposed_waiting: Estimates  # the part of the event's `Profile.time` that is waiting
    late: Indices  # into Profile.ranks; -1 where the estimate is not from ranks
    lateness: Nanoseconds  # of that rank, behind the first to come
    doing: NDArray[Any]  # in words, what that rank did before


def find_waits(profile: Profile, *, by_ranks: bool = True) -> Waits:
    """From the other ranks where they tell and `by_ranks` allows, else from repeats."""
    communicates = np.array([site.kernel.communicates for site in profile.sites])[profile.site]
    events = np.flatnonzero(communicates & (profile.step >= 0))
    calls, call = _calls(profile, events)
    start = profile.trace.events.start[events]
    duration = profile.clock.end[events] - start
    waiting = np.maximum(duration - _fast_repeat(profile, events, calls, call, duration), 0)
    late, lateness = np.full(len(events), -1, np.int32), np.zeros(len(events), np.int64)
    doing = np.full(len(events), "", object)

    own = next((rank.collectives for rank in profile.ranks if rank.chosen), None)
    if by_ranks and own and len(own.start) and len(profile.ranks) > 1:
        short_names = {site.kernel.name: site.kernel.short_name for site in profile.sites}
        others = arrivals(profile.ranks, lambda name: short_names.get(name, name))
        place = np.searchsorted(own.event, events).clip(max=len(own.event) - 1)
        # With some of a group's ranks missing, the last to come may be one of those.
        needed = [np.inf if x.kind in _ONE_SIDED else max(x.group_size or 0, 2) for x in calls]
        told = (own.event[place] == events) & (others.found[place] >= np.array(needed)[call])
        place = place[told]
        waiting[told] = np.maximum(duration[told] - others.shortest[place], 0)
        late[told], lateness[told] = others.late[place], others.lateness[place]
        doing[told] = np.array(others.doing, object)[place]

    # A kernel waits first and transfers last, so compute may hide either part alone.
    hidden = _compute_between(profile, ~communicates, start, waiting)
    exposed = np.minimum(waiting - hidden, profile.time[events])
    return Waits(events, calls, call, duration, waiting, exposed, late, lateness, doing)


def _calls(profile: Profile, events: Positions) -> tuple[tuple[Collective, ...], Indices]:
    recorded = profile.trace.events.collective[events]
    call, examples = number_distinct(recorded, profile.site[events])
    calls = []
    for index, site in zip(recorded[examples], profile.site[events[examples]], strict=True):
        given = profile.trace.collectives[index] if index >= 0 else Collective("")
        kernel = profile.sites[site].kernel
        kind = given.kind or collective_kind(" ".join(kernel.functions) or _own_name(kernel))
        calls.append(replace(given, kind=kind))
    return tuple(calls), call


def _own_name(kernel: Kernel) -> str:
    """Without its parameters, whose types may name any collective."""
    return kernel.demangled.replace("(anonymous namespace)", "").partition("(")[0]


def _fast_repeat(
    profile: Profile,
    events: Positions,
    calls: tuple[Collective, ...],
    call: Indices,
    duration: Nanoseconds,
) -> Estimates:
    """Repeats have one recorded size, or else one place in steps of the same kernels and tokens."""
    place = np.full(len(profile.step), -1)
    columns = 0
    for sequence in profile.sequences:
        place[sequence.events] = columns + np.arange(len(sequence.sites))
        columns += len(sequence.sites)
    tokens = np.array([step.tokens or 0 for step in profile.steps])[profile.step[events]]
    is_sized = np.array([each.bytes_in is not None for each in calls], np.bool_)[call]
    repeat, _ = number_distinct(call, *np.where(is_sized, -1, [place[events], tokens]))
    repeats = np.bincount(repeat)
    in_order = duration[np.lexsort((duration, repeat))]
    fast = in_order[np.cumsum(repeats) - repeats + (repeats * _FAST).astype(int)]
    is_known = (repeats[repeat] >= _LEAST_REPEATS) & (is_sized | (place[events] >= 0))
    return np.where(is_known, fast[repeat], np.nan)


def _compute_between(
    profile: Profile, others: Mask, start: Nanoseconds, length: Estimates
) -> Estimates:
    """For how much of each stretch some other kernel ran."""
    others = others & (profile.step >= 0) & (profile.trace.events.kind == EventKind.KERNEL)
    if not others.any():
        return np.zeros(len(start))
    begin = profile.trace.events.start[others]
    origin, reach = begin[0], np.maximum.accumulate(profile.clock.end[others])
    begin = np.maximum(begin, np.append(origin, reach[:-1]))
    total = np.cumsum(reach - begin)
    begin, reach = begin - origin, reach - origin

    def so_far(moment: Estimates) -> Estimates:
        last = np.maximum(np.searchsorted(begin, moment, "right") - 1, 0)
        return np.asarray(total[last] - np.clip(reach[last] - moment, 0, reach[last] - begin[last]))

    moment = (start - origin).astype(float)
    return so_far(moment + length) - so_far(moment)
