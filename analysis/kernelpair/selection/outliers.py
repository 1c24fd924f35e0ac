"""Tells an accident, which is set aside, from a stall that recurs and so is counted."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kernelpair.selection.laps import Lap
from kernelpair.support.arrays import Mask, groups, numbered

WARM_UP = "warm-up"
OUTLIER = "outlier"

_DEVIATIONS = 5
_LEAST_EXCESS = 0.2
RECURS = 3  # times
ALIKE = 3  # a stall that is this many times as long as those that recur is not one of them
_LONGEST_WARM_UP = 1 / 3  # of the laps
_LONGEST_CYCLE = 8  # laps
_LEAST_TURN = 0.25  # of a lap's time
_UNEXPLAINED = 0.1  # of the variance

Microseconds = NDArray[np.float64]


def stand_out(times: Microseconds, least_excess: float) -> Mask:
    """The times that lie several robust deviations, and at least this share, from the median."""
    usual = np.median(times)
    return _beyond(times - usual, least_excess * usual)


def _beyond(excess: Microseconds, least: Microseconds | np.floating) -> Mask:
    deviation = 1.4826 * np.median(np.abs(excess))
    return np.asarray(np.abs(excess) > np.maximum(_DEVIATIONS * deviation, least))


def without_accidents(sides: list[list[Lap]]) -> list[tuple[list[Lap], dict[Lap, str]]]:
    """For each trace: the laps that count, and why the others do not."""
    excesses = [_excess(laps) for laps in sides]
    warming = [_warm_up(excess) for excess in excesses]
    later = [
        np.repeat(excess, [min(lap.first.stands_for, RECURS) for lap in laps])[first:]
        for laps, excess, first in zip(sides, excesses, warming, strict=True)
    ]
    # What recurs in one trace counts in both: the shorter one may hold it only twice.
    slowest, fastest = (
        ALIKE * max(np.sort(np.append(sign * x, [0] * RECURS))[-RECURS] for x in later)
        for sign in (1, -1)
    )
    found = []
    for laps, excess, first in zip(sides, excesses, warming, strict=True):
        lone = (excess > slowest) | (excess < -fastest)
        # A first lap that stalls as later ones do is no warm-up.
        lone[:first] |= first > 1
        odd = {laps[i]: WARM_UP if i < first else OUTLIER for i in np.flatnonzero(lone).tolist()}
        weighted = _weigh_periodic(laps, (excess > 0) & ~lone, lone)
        weighted = _weigh_turns(laps, ~lone) if weighted is laps else weighted
        found.append(([lap for lap, out in zip(weighted, lone, strict=True) if not out], odd))
    return found


def _excess(laps: list[Lap]) -> Microseconds:
    """How much longer than its like each lap takes; 0 where that is nothing unusual."""
    if len(laps) < RECURS:
        return np.zeros(len(laps))
    busy, wall, wait = np.array([(x.busy_us, x.wall_us, x.first.wait_us) for x in laps]).T
    known = np.array([lap.first.wait_is_known for lap in laps])
    wall += np.where(known, 0, (np.median(wait[known]) if known.any() else 0) - wait)
    # A lap of a rare size has no like, but it should be about as idle as the others.
    usual_busy, usual_wall = busy.copy(), busy + np.median(wall - busy)
    for _, alike in groups(numbered(lap.workload for lap in laps)):
        if len(alike) >= RECURS:
            usual_busy[alike], usual_wall[alike] = np.median(busy[alike]), np.median(wall[alike])
    on_gpu, in_all = (
        np.where(_beyond(times - usual, _LEAST_EXCESS * usual), times - usual, 0)
        for times, usual in ((busy, usual_busy), (wall, usual_wall))
    )
    return np.where(in_all != 0, in_all, on_gpu)


def _warm_up(excess: Microseconds) -> int:
    """How many slow laps open the recording."""
    slow = int(np.logical_and.accumulate(excess > 0).sum())
    return slow if slow <= max(_LONGEST_WARM_UP * len(excess), 1) else 0


def _weigh_turns(laps: list[Lap], kept: Mask) -> list[Lap]:
    """Laps that take turns, as a GAN's two networks do, differ by design and not by noise."""
    if len({lap.workload for lap in laps}) > 1 or any(x.first.stands_for > 1 for x in laps):
        return laps
    places, busy = np.flatnonzero(kept), np.array([lap.busy_us for lap in laps])[kept]
    for period in range(2, _LONGEST_CYCLE + 1):
        turn = places % period
        counts = np.bincount(turn, minlength=period)
        if counts.min() < RECURS:
            break
        means = np.bincount(turn, busy) / counts
        is_notable = np.ptp(means) > _LEAST_TURN * means.mean()
        if is_notable and (busy - means[turn]).var() < _UNEXPLAINED * busy.var():
            return [
                replace(lap, weight=1 / int(counts[i % period]), turn=i % period)
                for i, lap in enumerate(laps)
            ]
    return laps


def _weigh_periodic(laps: list[Lap], slow: Mask, lone: Mask) -> list[Lap]:
    """A stall in every fourth lap is a quarter of the workload, wherever the recording ends."""
    places = np.flatnonzero(slow)
    periods = set(np.diff(places).tolist())
    if len(places) < RECURS or len(periods) > 1 or len({lap.workload for lap in laps}) > 1:
        return laps
    if any(lap.first.stands_for > 1 for lap in laps):  # merged steps keep no rhythm
        return laps
    period = periods.pop()
    if period == 1 or places[0] > period or len(laps) - places[-1] > period:
        return laps
    weight = float(np.count_nonzero(~slow & ~lone) / (len(places) * (period - 1)))
    return [
        replace(lap, weight=weight, stalls=True) if stalls else lap
        for lap, stalls in zip(laps, slow, strict=True)
    ]
