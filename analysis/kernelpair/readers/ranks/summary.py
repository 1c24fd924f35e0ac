"""How each GPU of a run spent its time."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.collectives import RankCollectives
from kernelpair.model.trace import Device, EventKind, Trace
from kernelpair.readers.ranks.collectives import rank_collectives
from kernelpair.support.arrays import Nanoseconds

_STEP = re.compile(r"ProfilerStep#([0-9]{1,18})")


@dataclass(frozen=True, eq=False)
class GpuSummary:
    """What is kept of a Trace once it has been read: its totals and its collectives."""

    path: str
    place: int  # among its file's Traces
    is_alone: bool  # no other GPU of that file ran the model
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
    extent: tuple[int, int]  # its first and last moment, on the GPU or the host
    processes: frozenset[str]  # that launched its kernels
    steps: range  # the numbers of its `ProfilerStep#` ranges
    parts: tuple[tuple[GpuSummary, int], ...] = ()  # if joined: each with its shift in time

    @property
    def files(self) -> list[str]:
        return [part.path for part, _ in self.parts] or [self.path]


def summarize(
    traces: Sequence[Trace], path: str, is_communication: Callable[[str], bool]
) -> list[GpuSummary]:
    """Of all that one file holds."""
    gpus = [_summary(trace, path, place, is_communication) for place, trace in enumerate(traces)]
    running = workers(gpus)
    return [replace(gpu, is_alone=running == [gpu]) for gpu in gpus]


def _summary(
    trace: Trace, path: str, place: int, is_communication: Callable[[str], bool]
) -> GpuSummary:
    events = trace.events
    is_kernel = events.kind == EventKind.KERNEL
    names = np.flatnonzero(np.bincount(events.name[is_kernel]))
    communicates = np.zeros(len(trace.names), np.bool_)
    communicates[names] = [is_communication(trace.names[name]) for name in names]
    timed = (events.start != 0) | (events.duration != 0)
    start, end = events.start[timed], (events.start + events.duration)[timed]
    is_collective = communicates[events.name[timed]]
    busy = compute = _covered(start, end)
    if is_collective.any():
        compute = _covered(start[~is_collective], end[~is_collective])
    return GpuSummary(
        path=path,
        place=place,
        is_alone=False,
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
        extent=extent(trace),
        processes=frozenset(
            trace.threads[thread].partition("/")[0] for thread in np.unique(trace.launches.thread)
        ),
        steps=_steps(trace),
    )


def extent(trace: Trace) -> tuple[int, int]:
    """Its first and last moment. A time of 0 is a lost one."""
    events, tables = trace.events, (trace.launches, trace.spans, trace.host)
    ranges = [(events.start, events.start + events.duration), *((t.start, t.end) for t in tables)]
    ranges = [(start, end) for start, end in ranges if end.any()]
    first = min((int(start[(end != 0).argmax()]) for start, end in ranges), default=0)
    return first, max((int(end.max()) for _, end in ranges), default=0)


def _steps(trace: Trace) -> range:
    numbers = [int(found[1]) for found in map(_STEP.fullmatch, trace.names) if found]
    return range(min(numbers, default=0), max(numbers, default=-1) + 1)


def _covered(start: Nanoseconds, end: Nanoseconds) -> int:
    """The time in which at least one of the events ran. `start` ascends."""
    reach = np.maximum.accumulate(end)
    return int((reach - np.maximum(start, np.append(start[:1], reach[:-1]))).sum())


def workers(gpus: Sequence[GpuSummary]) -> list[GpuSummary]:
    """The GPUs that ran the model, without those that a process only touched."""
    most = max(gpu.kernels for gpu in gpus)
    return [gpu for gpu in gpus if gpu.kernels * 4 >= most]
