"""How each GPU of a run spent its time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.collectives import RankCollectives
from kernelpair.model.trace import Device, EventKind, Trace
from kernelpair.readers.ranks.collectives import rank_collectives
from kernelpair.support.arrays import Nanoseconds


@dataclass(frozen=True, eq=False)
class Gpu:
    """What is kept of a Trace once it has been read: its totals and its collectives."""

    path: str
    rank: int | None
    device: Device
    kernels: int
    kernel_ns: int
    compute_ns: int
    communication_ns: int  # not hidden behind compute
    idle_ns: int
    host_events: int
    is_whole: bool
    kernel_names: NDArray[np.int64]  # hashes
    collectives: RankCollectives


def summarize(trace: Trace, path: str, is_communication: Callable[[str], bool]) -> Gpu:
    events = trace.events
    is_kernel = events.kind == EventKind.KERNEL
    names = np.flatnonzero(np.bincount(events.name[is_kernel]))
    communicates = np.zeros(len(trace.names), np.bool_)
    communicates[names] = [is_communication(trace.names[name]) for name in names]
    timed = (events.start != 0) | (events.duration != 0)
    start, end = events.start[timed], (events.start + events.duration)[timed]
    is_collective = communicates[events.name[timed]]
    busy, compute = _covered(start, end), _covered(start[~is_collective], end[~is_collective])
    return Gpu(
        path=path,
        rank=trace.rank,
        device=trace.device,
        kernels=int(is_kernel.sum()),
        kernel_ns=int(events.duration[is_kernel].sum()),
        compute_ns=compute,
        communication_ns=busy - compute,
        idle_ns=int(end.max()) - int(start[0]) - busy if len(start) else 0,
        host_events=len(trace.launches) + len(trace.spans),
        is_whole=not trace.is_truncated and all(w.severity != "error" for w in trace.warnings),
        kernel_names=np.array([hash(trace.names[name]) for name in names], np.int64),
        collectives=rank_collectives(trace, communicates),
    )


def _covered(start: Nanoseconds, end: Nanoseconds) -> int:
    """The time in which at least one of the events ran. `start` ascends."""
    reach = np.maximum.accumulate(end)
    return int((reach - np.maximum(start, np.append(start[:1], reach[:-1]))).sum())


def workers(gpus: Sequence[Gpu]) -> list[Gpu]:
    """The GPUs that ran the model, without those that a process only touched."""
    most = max(gpu.kernels for gpu in gpus)
    return [gpu for gpu in gpus if gpu.kernels * 4 >= most]
