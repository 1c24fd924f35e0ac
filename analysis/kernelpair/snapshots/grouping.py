"""Sorts a trace's steps into a few groups of like steps, and thins out those of a long trace."""

from __future__ import annotations

import heapq
from collections.abc import Hashable
from math import ceil

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.comparison import ComparedTrace
from kernelpair.support.arrays import Indices, Positions, groups, numbered

Floats = NDArray[np.float64]
_TELLING = 64  # steps are told apart by the times of this many of their longest kernels


def like_steps(trace: ComparedTrace, idle: Floats, kernels: int, most: int) -> list[Positions]:
    """Splits the group that varies most, up to `most` groups or `kernels` kernels to store.

    Steps of different phases never share a group. `idle` is the time of each step and cause.
    """
    profile = trace.profile
    sequence, size = np.zeros(len(profile.steps), np.int32), np.zeros(len(profile.steps))
    for number, own in enumerate(profile.sequences):
        sequence[own.steps], size[own.steps] = number, len(own.sites)
    fates = [(x.phase, x.flaw, why) for x, why in zip(profile.steps, trace.set_aside, strict=True)]
    for classes in (numbered(zip(fates, sequence.tolist(), strict=True)), numbered(fates)):
        found = [steps for _, steps in groups(classes)]
        held = sum(size[steps].mean() for steps in found)
        if held <= kernels and len(found) <= most:
            break

    times = np.hstack([_kernel_times(trace), idle])
    for _, steps in groups(numbered(step.phase for step in profile.steps)):
        times[steps] /= times[steps].sum() or 1  # a short phase has a ledger of its own

    def entry(steps: Positions) -> tuple[float, int, Positions]:
        return -float(times[steps].var(axis=0).sum()) * len(steps) ** 2, int(steps[0]), steps

    heapq.heapify(heap := list(map(entry, found)))
    while heap[0][0] < 0 and len(heap) < most and held + size[heap[0][2]].mean() <= kernels:
        steps = heapq.heappop(heap)[2]
        telling = times[steps, times[steps].var(axis=0).argmax()]
        if telling.min() == telling.max():  # its variance was a rounding error
            heapq.heappush(heap, (0.0, int(steps[0]), steps))
            continue
        is_long = telling > min(telling.mean(), telling[telling < telling.max()].max())
        held += size[steps].mean()
        for half in (steps[is_long], steps[~is_long]):
            heapq.heappush(heap, entry(half))
    return sorted((steps for *_, steps in heap), key=lambda steps: steps[0])


def _kernel_times(trace: ComparedTrace) -> Floats:
    profile = trace.profile
    usable = profile.step >= 0
    name = numbered(site.kernel.name for site in profile.sites)[profile.site[usable]]
    rank = np.argsort(np.argsort(-np.bincount(name, profile.time[usable])))
    cells = profile.step[usable].astype(np.int64) * _TELLING + rank.clip(max=_TELLING - 1)[name]
    times = np.bincount(cells, profile.time[usable], len(profile.steps) * _TELLING)
    return np.asarray(times, float).reshape(-1, _TELLING)


def thinned(trace: ComparedTrace, alike: list[Hashable], most: int) -> list[Positions]:
    """The steps that each stored step stands for. Only steps that are `alike` are merged."""
    steps = trace.profile.steps
    # An iteration is a run of steps, so training keeps them all.
    if len(steps) <= most or any(step.iteration is not None for step in steps):
        return list(np.arange(len(steps))[:, None])
    sizes = [(step.batch or 0, step.tokens or 0) for step in steps]
    classes: Indices = numbered(zip(alike, sizes, strict=True))
    if classes.max() > most:  # neighbouring sizes merge
        classes = numbered(alike)
    found: list[Positions] = []
    for _, own in groups(classes):
        ranked = np.array(sorted(own.tolist(), key=sizes.__getitem__))
        found += np.array_split(ranked, ceil(len(own) * most / len(steps)))
    return sorted(found, key=lambda own: own[len(own) // 2])
