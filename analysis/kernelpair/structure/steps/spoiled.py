"""Finds the steps whose times a fault has spoiled, though every kernel is there."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from kernelpair.model.profile import Sequence, Step
from kernelpair.model.trace import GpuEvents
from kernelpair.support.arrays import Indices, Mask, Nanoseconds, groups

_SPIN_NS = 500_000_000
_SPIN = 50  # times the collective's usual duration
_RECURS = 3  # steps; so many spins are the workload
_LEAST_KERNELS = 20
_SAME_TOTAL = 0.05
_MOVED = 0.6  # of a step's time; 2 if no kernel keeps any of its own
_MANY = 0.3  # of its kernels take under half or over twice as long


def spinning(
    events: GpuEvents, time: Nanoseconds, communicates: Mask, step: Indices, steps: list[Step]
) -> list[int]:
    """Collectives that waited for seconds, as the first does while other ranks start to profile."""
    long = communicates & (time > _SPIN_NS)
    related = np.flatnonzero(np.isin(events.name, events.name[long]))
    found = []
    for _, positions in groups(events.name[related]):
        calls = related[positions]
        usual = np.sort(events.duration[calls])[(len(calls) - 1) // 2]
        found += calls[long[calls] & (time[calls] > _SPIN * usual)].tolist()
    found = [x for x in found if 2 * time[x] > 1000 * steps[step[x]].busy_us]
    return found if len(set(step[found].tolist())) < _RECURS else []


def drifted(
    sequences: tuple[Sequence, ...], time: Nanoseconds, communicates: Mask
) -> Iterator[int]:
    """Steps that take as long as their like, but whose kernels do not.

    Some ROCm versions match a graph's names with its times by position, and the two drift apart.
    """
    for sequence in sequences:
        computes = ~communicates[sequence.events[0]]
        if len(sequence.steps) > 1 and computes.sum() >= _LEAST_KERNELS:
            times = time[sequence.events[:, computes]]
            first, total = times[0], times[0].sum()
            differs = (times > 2 * first) | (2 * times < first)
            is_drifted = np.abs(times - first).sum(axis=1) > _MOVED * total
            is_drifted &= np.abs(times.sum(axis=1) - total) < _SAME_TOTAL * total
            yield from sequence.steps[is_drifted & (differs.mean(axis=1) > _MANY)].tolist()
