"""Lays a snapshot's steps out in time, as events whose totals are those of the trace."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelpair.snapshots import stored
from kernelpair.snapshots.grouping import Floats
from kernelpair.support.arrays import Nanoseconds, Positions

_ROUNDS = 8


@dataclass(frozen=True, eq=False)
class Played:
    """The steps of one pattern. Each array has a row for each step."""

    start: Nanoseconds
    busy: Nanoseconds
    raw: Nanoseconds
    gap_start: Nanoseconds
    gap: Nanoseconds


def play(
    pattern: stored.Pattern, steps: stored.Steps, own: Positions, edges: Nanoseconds
) -> Played:
    def column(values: list[int]) -> Floats:
        return np.array([values[step] for step in own], float)[:, None]

    total, idle, wait = map(column, (steps.busy, steps.idle, steps.wait))
    mean = np.array(pattern.busy, float)
    busy = _whole(_varied(mean, np.array(pattern.spread) / 1000, total, column(steps.stands_for)))
    scale = np.divide(busy, mean, out=np.ones(busy.shape), where=mean > 0)
    raw = np.rint(busy + scale * pattern.overlap).astype(np.int64).clip(0)
    gap = _whole(idle * np.array(pattern.gap) / max(sum(pattern.gap), 1))

    # Steps may overlap, so a step's kernels are fitted to the time that it has.
    room = np.diff(edges)[own, None] - idle - wait
    reached = np.cumsum(busy, axis=1) - busy
    position = edges[own, None] + (wait + reached * room.clip(0) / total.clip(1)).astype(np.int64)
    before = np.array(pattern.gap_before, int)
    waited = np.hstack([np.zeros((len(own), 1), np.int64), np.cumsum(gap, axis=1)])
    start = position + waited[:, np.searchsorted(before, np.arange(len(mean)), "right")]
    # Only the wait may begin at the step's edge.
    gap_start = (position[:, before] + waited[:, :-1]).clip(edges[own, None] + 1, None)
    return Played(start, busy, raw, np.minimum(gap_start, edges[own + 1, None] - 1), gap)


def _varied(mean: Floats, spread: Floats, total: Floats, weight: Floats) -> Floats:
    """Times that vary as recorded, and add up both to each step's total and to each mean."""
    # Unlike a Generator's, RandomState's numbers are the same in every version of numpy.
    order = np.random.RandomState(0).rand(len(total), len(mean)).argsort(axis=0)
    times = total * mean * (1 + spread * (1 - 2 * (order % 2)))
    for _ in range(_ROUNDS):
        times *= mean / (weight * times).sum(axis=0).clip(1e-30)
        times *= total / times.sum(axis=1, keepdims=True).clip(1e-30)
    return np.asarray(times)


def _whole(times: Floats) -> NDArray[np.int64]:
    """Rounded so that each row keeps its sum."""
    return np.asarray(np.diff(np.rint(np.cumsum(times, axis=1)), prepend=0), np.int64)
