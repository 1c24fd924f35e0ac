"""Turns times per lap into means, spreads, and a judgement of whether a gap is noise."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import compress, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.pairs import Times
from kernelpair.selection.laps import Sample
from kernelpair.selection.weights import NEIGHBOURS
from kernelpair.support.arrays import Mask, numbered, weighted
from kernelpair.support.records import from_columns

Series = NDArray[np.float64]  # [anything, lap] -> microseconds

# Laps of one run drift together, so a long run is judged by the means of this many stretches.
_STRETCHES = 30
_FEW = 4  # degrees of freedom; with fewer, laps may well agree by chance
_COLD = 3  # times the range of the later laps, by which a first lap is longer than they
# Student's t for 95%, by degrees of freedom.
_T95 = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 6: 2.45, 10: 2.23, 20: 2.09, 60: 2.00}


class _Summary(NamedTuple):
    mean: Series
    variance: Series  # among laps of one workload
    drift: Series  # the variance of the mean, as the stretches show it
    free: int  # degrees of freedom


class _Laps:
    def __init__(self, sample: Sample, kept: Mask | None = None) -> None:
        self._kept = slice(None) if kept is None else kept
        self._weights = sample.weights[self._kept] / sample.weights[self._kept].sum()
        laps = sample.laps if kept is None else list(compress(sample.laps, kept))
        self._workload = numbered((lap.workload, lap.stalls, lap.turn) for lap in laps)
        self._order = np.argsort(self._workload, kind="stable")
        self._sizes = np.bincount(self._workload)
        self._starts = np.cumsum(self._sizes) - self._sizes
        tokens = np.zeros(len(self._sizes))
        tokens[self._workload] = [lap.tokens or 0 for lap in laps]
        self._neighbours = _Neighbours(tokens, self._sizes)

    def summary(self, series: Series) -> _Summary:
        series = series[:, self._kept]
        laps = series.shape[1]
        usual = np.add.reduceat(series[:, self._order], self._starts, axis=1) / self._sizes
        residual, free = series - usual[:, self._workload], laps - len(self._sizes)
        drift = np.zeros(len(series))
        if laps > _STRETCHES:
            bounds = np.arange(_STRETCHES + 1) * laps // _STRETCHES
            stretches = np.add.reduceat(residual, bounds[:-1], axis=1) / np.diff(bounds)
            drift = stretches.var(axis=1, ddof=1) / _STRETCHES
        residual = np.hstack([residual, off_line := self._neighbours.residuals(usual)])
        free += off_line.shape[1]
        variance = (residual**2).sum(axis=1) / max(free, 1)
        return _Summary(weighted(series, self._weights), variance, drift, free)

    def error(self, own: _Summary, other: _Summary) -> Series:
        """The variance of the mean. A side with few repeats varies at least as the other does."""
        variance = np.maximum(own.variance, other.variance * (own.free < min(other.free, _FEW)))
        return np.asarray(np.maximum(variance * (self._weights**2).sum(), own.drift))


class _Neighbours:
    """A server's prefills seldom repeat a size. Each is set against the line between the next."""

    def __init__(self, tokens: NDArray[np.float64], laps: NDArray[np.int64]) -> None:
        """Of each workload."""
        order = np.argsort(tokens, kind="stable")
        threes = np.stack([order[:-2], order[1:-1], order[2:]])
        low, middle, high = tokens[threes]
        near = (low < high) & (middle <= NEIGHBOURS * low) & (high <= NEIGHBOURS * middle)
        self._threes = threes[:, near & (laps[threes[1]] == 1)]
        low, middle, high = tokens[self._threes]
        factors = np.stack([middle - high, high - low, low - middle])
        # Scaled to vary as one lap does.
        self._factors = factors / np.sqrt((factors**2 / laps[self._threes]).sum(axis=0))

    def residuals(self, usual: Series) -> Series:
        return np.asarray((usual[:, self._threes] * self._factors).sum(axis=1))


class Noise:
    def __init__(self, samples: Sequence[Sample], measured: Sequence[Mask] = ()) -> None:
        """`measured`: the laps that show noise, where others were filled in with a mean."""
        self._sides = list(map(_Laps, samples))
        self._measured = list(map(_Laps, samples, measured))
        # Only in a short recording can one lap drown the others.
        self._later = [
            _Laps(sample, np.arange(len(sample.laps)) > 0)
            for sample in samples
            if _FEW <= len(sample.laps) <= _STRETCHES
            and len({lap.workload for lap in sample.laps}) == 1
        ]

    def times(self, series: Sequence[Series]) -> list[Times]:
        """One Times for each row. There is a series for each sample."""
        a, *others = summaries = list(map(_Laps.summary, self._sides, series))
        nothing = np.zeros(len(a.mean))
        b = others[0] if others else _Summary(nothing, nothing, nothing, 0)
        within = np.zeros(len(nothing), bool)
        if others and a.free + b.free:
            gap = a.mean - b.mean
            within = _is_noise(self._sides, summaries, gap)
            if self._measured:
                within |= _is_noise(self._measured, map(_Laps.summary, self._measured, series), gap)
            if len(self._later) == 2 and (cold := _is_cold(series[0]) | _is_cold(series[1])).any():
                later = _is_noise(self._later, map(_Laps.summary, self._later, series), gap)
                within = np.where(cold, later, within)
            within &= (a.mean > 0) & (b.mean > 0)
        spreads = [np.sqrt(x.variance).tolist() if x.free else [None] * len(within) for x in (a, b)]
        columns = a.mean.tolist(), b.mean.tolist(), *spreads, within.tolist(), repeat(None)
        return from_columns(Times, len(within), *columns)

    def total(self, series: Sequence[Series], *, over: int = 1) -> Times:
        return self.times([own.sum(axis=0, keepdims=True) / over for own in series])[0]


def _is_noise(sides: list[_Laps], summaries: Iterable[_Summary], gap: Series) -> Mask:
    """Whether these laps fail to show a gap in the direction of `gap`."""
    a, b = summaries
    factor = np.interp(a.free + b.free, list(_T95), list(_T95.values()))
    margin = factor * np.sqrt(sides[0].error(a, b) + sides[1].error(b, a))
    return np.asarray((a.mean - b.mean) * np.sign(gap) <= margin + 1e-9)


def _is_cold(series: Series) -> Mask:
    """Whether the first lap is slow, if too little so to be set aside as warm-up."""
    later = series[:, 1:]
    return np.asarray(series[:, 0] - later.max(axis=1) > _COLD * np.ptp(later, axis=1) + 1e-9)
