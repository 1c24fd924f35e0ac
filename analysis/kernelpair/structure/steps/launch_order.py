"""Puts the GPU events in the order in which the host asked for them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kernelpair.model.trace import EventKind, GpuEvents
from kernelpair.support.arrays import Indices, Mask, groups

_LINKED = 0.75  # where fewer kernels than this have a launch, its absence means nothing


@dataclass(frozen=True, eq=False)
class Order:
    events: Indices
    launch: Indices  # of each of them; ascending
    left_over: int  # how many of the first were launched before the recording began


def launch_order(events: GpuEvents, usable: Mask) -> Order:
    """Events of one graph launch stay in the GPU's order.

    An event whose launch is unknown follows the event that ran before it.
    """
    own = np.flatnonzero(usable).astype(np.int32)
    launch = events.launch[own]
    early = np.zeros(len(own), bool)
    if launch.min() < 0 <= launch.max():
        early = _left_over(events, own)
        launch = launch[np.maximum.accumulate(np.where(launch >= 0, np.arange(len(launch)), 0))]
        launch[early] = -1
    if np.any(launch[1:] < launch[:-1]):
        order = np.lexsort((~early, launch))
        own, launch = own[order], launch[order]
    return Order(own, launch, int(early.sum()))


def _left_over(events: GpuEvents, own: Indices) -> Mask:
    """A stream runs in order, so what precedes its first recorded launch was launched earlier.

    Meanwhile other streams may run new work, such as the copy of the next batch.
    """
    linked, is_kernel = events.launch[own] >= 0, events.kind[own] == EventKind.KERNEL
    streams = [positions for _, positions in groups(events.stream[own])]
    main = max(streams, key=lambda x: np.count_nonzero(linked[x] & is_kernel[x]))
    horizon = max(main[np.argmax(linked[main])], np.argmax(linked))
    early = np.zeros(len(own), bool)
    for stream in streams:
        leading = stream[~np.logical_or.accumulate(linked[stream])]
        # Some tracers never link a collective, so a stream may have no launch at all.
        trusted = len(leading) < len(stream) and linked[stream[len(leading) :]].all()
        early[leading if trusted and not linked[main[0]] else leading[leading < horizon]] = True
    later = linked[is_kernel & ~early]
    return early & bool(len(later) and later.mean() > _LINKED)
