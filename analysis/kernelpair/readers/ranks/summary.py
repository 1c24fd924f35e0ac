"""How each GPU of a run spent its time, and whether the others waited for one of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.trace import Device, EventKind, Trace
from kernelpair.support.arrays import Nanoseconds

_STRETCHES = 32  # communication is summarized in this many stretches, whatever its length
_LEAST_COLLECTIVES = 4
_LEAST_WAIT = 0.05  # of the recording


@dataclass(frozen=True, eq=False)
class Gpu:
    """What is kept of a Trace once it has been read: a few kilobytes, whatever its size."""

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
    collective_names: frozenset[int]  # hashes
    collectives: int
    collective_ns: NDArray[np.float64]  # the mean duration in each stretch

    @property
    def label(self) -> str:
        gpu = f"GPU {self.device.index}"
        return gpu if self.rank is None else f"rank {self.rank} ({gpu})"


@dataclass(frozen=True)
class Waiting:
    wait_ns: float  # of a typical GPU, over the recording
    shares: tuple[tuple[Gpu, float], ...]  # of that wait, by who came last; largest first
    straggler: Gpu | None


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
    # The first collective also waits for the other ranks' profilers to start.
    waits = (end - start)[is_collective][1:]
    stretches = np.array_split(waits, min(len(waits), _STRETCHES)) if len(waits) else []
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
        collective_names=frozenset(hash(trace.names[n]) for n in np.flatnonzero(communicates)),
        collectives=len(waits),
        collective_ns=np.array([stretch.mean() for stretch in stretches]),
    )


def _covered(start: Nanoseconds, end: Nanoseconds) -> int:
    """The time in which at least one of the events ran. `start` ascends."""
    reach = np.maximum.accumulate(end)
    return int((reach - np.maximum(start, np.append(start[:1], reach[:-1]))).sum())


def workers(gpus: Sequence[Gpu]) -> list[Gpu]:
    """The GPUs that ran the model, without those that a process only touched."""
    most = max(gpu.kernels for gpu in gpus)
    return [gpu for gpu in gpus if gpu.kernels * 4 >= most]


def waiting(gpus: Sequence[Gpu]) -> Waiting | None:
    """Who holds up the collectives, where waiting takes a real share of the recording.

    A collective ends on all ranks at once, so it is shortest on the rank that comes last. That
    needs no common clock, but holds only among ranks that run the same collectives.
    """
    gpus = workers(gpus)
    counts = [gpu.collectives for gpu in gpus]
    if (
        len(gpus) < 2
        or min(counts) < max(_LEAST_COLLECTIVES, 0.95 * max(counts))
        or len({(gpu.collective_names, len(gpu.collective_ns)) for gpu in gpus}) > 1
        or not all(gpu.is_whole for gpu in gpus)
    ):
        return None
    times = np.array([gpu.collective_ns for gpu in gpus])  # [GPU, stretch]
    times *= np.mean(counts) / times.shape[1]
    in_order = np.sort(times, axis=0)
    waits = np.median(in_order[1:], axis=0) - in_order[0]
    span = np.median([gpu.compute_ns + gpu.communication_ns + gpu.idle_ns for gpu in gpus])
    if waits.sum() - waits.max() <= _LEAST_WAIT * span:  # one hiccup is no pattern
        return None
    last = times.argmin(axis=0)
    shares = np.bincount(last, waits, len(gpus)) / waits.sum()
    order = np.argsort(-shares, kind="stable")
    # Where two ranks are equally late, the lead of one over the other is noise.
    lead = (np.delete(times, order[0], axis=0).min(axis=0) - times[order[0]]).sum()
    is_one = (
        (last == order[0]).mean() >= 0.6 and shares[order[0]] >= 0.75 and lead >= waits.sum() / 3
    )
    return Waiting(
        float(waits.sum()),
        tuple((gpus[index], float(shares[index])) for index in order if shares[index] > 0),
        gpus[order[0]] if is_one else None,
    )
