"""Turns times per step into means, spreads, and a judgement of whether a gap is noise."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.pairs import Times
from kernelpair.selection.choice import Selection
from kernelpair.selection.workloads import workload

Series = NDArray[np.float64]  # [anything, step] -> microseconds

# Steps of one run drift together, so a long run is no better evidence than this many steps.
_INDEPENDENT_STEPS = 30
# Student's t for 95%, by degrees of freedom.
_T95 = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 6: 2.45, 10: 2.23, 20: 2.09, 60: 2.00}


class Noise:
    def __init__(self, a: Selection, b: Selection | None) -> None:
        self._workloads = [_workloads(a), _workloads(b) if b else []]

    def times(self, a: Series, b: Series) -> list[Times]:
        """One Times for each row of the two series."""
        sides = [_summary(*given) for given in zip((a, b), self._workloads, strict=True)]
        (mean_a, variance_a, free_a), (mean_b, variance_b, free_b) = sides
        within = np.zeros(len(a), bool)
        if b.shape[1] and free_a + free_b:
            # A side with one step is taken to vary as the other does.
            error = (variance_a if free_a else variance_b) / min(a.shape[1], _INDEPENDENT_STEPS)
            error += (variance_b if free_b else variance_a) / min(b.shape[1], _INDEPENDENT_STEPS)
            factor = np.interp(free_a + free_b, list(_T95), list(_T95.values()))
            within = np.abs(mean_a - mean_b) <= factor * np.sqrt(error) + 1e-9
            within &= (mean_a > 0) & (mean_b > 0)
        spreads: list[Sequence[float | None]] = [
            np.sqrt(variance).tolist() if free else [None] * len(a) for _, variance, free in sides
        ]
        rows = zip(mean_a.tolist(), mean_b.tolist(), *spreads, within.tolist(), strict=True)
        return [Times(*row) for row in rows]

    def total(self, a: Series, b: Series, *, over: int = 1) -> Times:
        return self.times(*(x.sum(axis=0, keepdims=True) / over for x in (a, b)))[0]


def _workloads(selection: Selection) -> list[list[int]]:
    columns: dict[object, list[int]] = {}
    for column, step in enumerate(selection.steps):
        columns.setdefault(workload(step), []).append(column)
    return list(columns.values())


def _summary(series: Series, workloads: list[list[int]]) -> tuple[Series, Series, int]:
    """The mean, and the variance among steps of one workload with its degrees of freedom."""
    squares = np.zeros(len(series))
    if not workloads:
        return squares, squares, 0
    for columns in workloads:
        if len(columns) > 1:
            part = series if len(workloads) == 1 else series[:, columns]
            squares += part.var(axis=1) * len(columns)
    free = series.shape[1] - len(workloads)
    return series.mean(axis=1), squares / max(free, 1), free
