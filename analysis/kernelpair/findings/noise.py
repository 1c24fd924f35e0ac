"""Turns times per lap into means, spreads, and a judgement of whether a gap is noise."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress, starmap, zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.pairs import Times
from kernelpair.selection.laps import Sample
from kernelpair.selection.weights import NEIGHBOURS
from kernelpair.support.arrays import Mask, numbered

Series = NDArray[np.float64]  # [anything, lap] -> microseconds

# Laps of one run drift together, so a long run is judged by the means of this many stretches.
_STRETCHES = 30
_FEW = 4  # degrees of freedom; with fewer, laps may well agree by chance
# Student's t for 95%, by degrees of freedom.
_T95 = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 6: 2.45, 10: 2.23, 20: 2.09, 60: 2.00}


class _Summary(NamedTuple):
    mean: Series
    variance: Series  # among laps of one workload
    drift: Series  # the variance of the mean, as the stretches show it
    free: int  # degrees of freedom


class _Laps:
    def __init__(self, sample: Sample, measured: Mask | None) -> None:
        self.weights = sample.weights
        self._measured = slice(None) if measured is None else measured
        laps = sample.laps if measured is None else list(compress(sample.laps, measured))
        self._workload = numbered((lap.workload, lap.stalls) for lap in laps)
        self._order = np.argsort(self._workload, kind="stable")
        self._sizes = np.bincount(self._workload)
        tokens = np.zeros(len(self._sizes))
        tokens[self._workload] = [lap.tokens or 0 for lap in laps]
        self._neighbours = _Neighbours(tokens, self._sizes)

    def summary(self, series: Series) -> _Summary:
        mean, series = series @ self.weights, series[:, self._measured]
        laps = series.shape[1]
        usual = _means(series[:, self._order], np.cumsum(self._sizes) - self._sizes)
        residual, free = series - usual[:, self._workload], laps - len(self._sizes)
        drift = np.zeros(len(series))
        if laps > _STRETCHES:
            stretches = _means(residual, np.arange(_STRETCHES) * laps // _STRETCHES)
            drift = stretches.var(axis=1, ddof=1) / _STRETCHES
        residual = np.hstack([residual, off_line := self._neighbours.residuals(usual)])
        free += off_line.shape[1]
        return _Summary(mean, (residual**2).sum(axis=1) / max(free, 1), drift, free)

    def error(self, own: _Summary, other: _Summary) -> Series:
        """The variance of the mean. A side with few repeats varies at least as the other does."""
        variance = np.maximum(own.variance, other.variance * (own.free < min(other.free, _FEW)))
        weights = self.weights[self._measured]
        return np.asarray(np.maximum(variance * (weights**2).sum() / weights.sum() ** 2, own.drift))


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


def _means(series: Series, starts: NDArray[np.int64]) -> Series:
    sizes = np.diff(starts, append=series.shape[1])
    return np.asarray(np.add.reduceat(series, starts, axis=1) / sizes)


class Noise:
    def __init__(self, samples: Sequence[Sample], measured: Sequence[Mask] = ()) -> None:
        """`measured`: the laps that show the noise, where others were filled in with a mean."""
        self._sides = list(starmap(_Laps, zip_longest(samples, measured)))

    def times(self, series: Sequence[Series]) -> list[Times]:
        """One Times for each row. There is a series for each sample."""
        a, *others = (laps.summary(own) for laps, own in zip(self._sides, series, strict=True))
        nothing = np.zeros(len(a.mean))
        b = others[0] if others else _Summary(nothing, nothing, nothing, 0)
        within = np.zeros(len(nothing), bool)
        if others and a.free + b.free:
            error = self._sides[0].error(a, b) + self._sides[1].error(b, a)
            factor = np.interp(a.free + b.free, list(_T95), list(_T95.values()))
            within = np.abs(a.mean - b.mean) <= factor * np.sqrt(error) + 1e-9
            within &= (a.mean > 0) & (b.mean > 0)
        spreads = [np.sqrt(x.variance).tolist() if x.free else [None] * len(within) for x in (a, b)]
        rows = zip(a.mean.tolist(), b.mean.tolist(), *spreads, within.tolist(), strict=True)
        return [Times(*row) for row in rows]

    def total(self, series: Sequence[Series], *, over: int = 1) -> Times:
        return self.times([own.sum(axis=0, keepdims=True) / over for own in series])[0]
