"""Finds where a series of times changes for good, and tells that from drift and from lone runs.

The model is a level for each stretch of runs, plus drift of which each run inherits a part from
the run before. That part is fitted with and without each change, so a slow wander explains
itself, and only what is too abrupt or too lasting for it counts.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from math import log

import numpy as np
from numpy.typing import NDArray

from kernelpair.runs.statistics import student_t

Levels = NDArray[np.float64]  # logarithms of times, so that differences are shares

LASTS = 2  # the fewest runs on either side of a lasting change
LEAST_CHANGE = 0.01
_CHANCE = 0.008  # of a false change in a series; tests/runs/test_simulation.py measures it
_LEAST_DRIFT = 0.001
_LONE = 5  # times the usual difference between neighbours
_MOST_CHANGES = 40


def find_changes(times: Sequence[float]) -> tuple[list[int], list[int]]:
    """The runs at which a lasting change begins, and the runs that stand out alone."""
    levels = np.log(np.array(times))
    lone = _lone(levels)
    kept = np.delete(np.arange(len(levels)), lone)
    return kept[_starts(levels[kept])].tolist(), lone


def _lone(levels: Levels) -> list[int]:
    if len(levels) < 2 * LASTS:
        return []
    jumps = np.diff(levels)
    limit = max(_LONE * 1.4826 * np.median(np.abs(jumps)), 2 * LEAST_CHANGE)
    sign = np.sign(jumps) * (np.abs(jumps) > limit)
    inner = (sign[:-1] != 0) & (sign[1:] != 0)
    # The first or last run has one neighbour, which may be the odd one.
    first, last = (sign[end] != 0 and not inner[end] for end in (0, -1))
    return list(map(int, np.flatnonzero([first, *inner, last])))


def _starts(levels: Levels) -> list[int]:
    """Adds the likeliest starts one by one, drops them again, and takes the best set seen."""
    size = len(levels)
    starts: list[int] = []
    tried = [starts]
    while len(starts) < min((size - 2) // 2, max(size // 4, 2), _MOST_CHANGES):
        splits = [_best_split(levels, *stretch) for stretch in pairwise([0, *starts, size])]
        gain, start = max(splits)
        if gain <= 0:
            break
        tried.append(starts := sorted([*starts, start]))
    while starts:
        fewer = ([x for x in starts if x != dropped] for dropped in starts)
        tried.append(starts := min(fewer, key=lambda x: _unexplained(levels, x)))
    return min((x for x in tried if _are_large(levels, x)), key=lambda x: _cost(levels, x))


def _best_split(levels: Levels, start: int, stop: int) -> tuple[float, int]:
    size = stop - start
    before = np.arange(LASTS, size - LASTS + 1)
    if not len(before):
        return 0, 0
    sums = np.cumsum(levels[start:stop] - levels[start:stop].mean())[before - 1]
    gains = sums**2 * size / (before * (size - before))
    return float(gains.max()), start + int(before[gains.argmax()])


def _means(levels: Levels, starts: list[int]) -> tuple[Levels, NDArray[np.int64]]:
    sizes = np.diff([0, *starts, len(levels)])
    return np.add.reduceat(levels, [0, *starts]) / sizes, sizes


def _are_large(levels: Levels, starts: list[int]) -> bool:
    return bool(np.all(np.abs(np.diff(_means(levels, starts)[0])) >= LEAST_CHANGE))


def _unexplained(levels: Levels, starts: list[int]) -> float:
    """The squared error of telling each run from its stretch's level and the run before."""
    drift = levels - np.repeat(*_means(levels, starts))
    before, after = drift[:-1], drift[1:]
    inherited = np.clip(before @ after / (before[1:] @ before[1:] or 1), 0, 1)
    error = ((after - inherited * before) ** 2).sum() + (1 - inherited**2) * drift[0] ** 2
    return max(float(error), len(levels) * _LEAST_DRIFT**2)


def _cost(levels: Levels, starts: list[int]) -> float:
    """Each change must pass a t-test, corrected for the places at which it could have been."""
    size = len(levels)
    chance = _CHANCE / max(size - 2 * LASTS + 1, 1)
    freedom = (size - 2 * number for number in range(1, len(starts) + 1))
    penalty = sum(log(1 + student_t(free, chance) ** 2 / free) for free in freedom)
    return log(_unexplained(levels, starts)) + penalty
