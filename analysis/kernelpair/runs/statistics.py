"""How far the means of two sets of runs can be trusted."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import fsum, sqrt

import numpy as np

from kernelpair.model.pairs import Times

CONFIDENCE = 0.95


@cache
def student_t(free: float, chance: float) -> float:
    """The size that Student's t exceeds with this chance."""
    # With t = sqrt(free) tan(angle), the density is a power of the cosine.
    edges = np.linspace(0, np.pi / 2, 4001)
    mass = np.append(0, np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (free - 1)))
    return float(sqrt(free) * np.tan(np.interp((1 - chance) * mass[-1], mass, edges)))


def between_runs(a: Sequence[float], b: Sequence[float]) -> Times:
    """Welch's test on one time for each run. At least one side has two runs."""
    means = [fsum(own) / len(own) for own in (a, b)]
    spreads = [
        sqrt(fsum((x - mean) ** 2 for x in own) / (len(own) - 1)) if len(own) > 1 else None
        for own, mean in zip((a, b), means, strict=True)
    ]
    errors = [(spread or 0) ** 2 / len(own) for own, spread in zip((a, b), spreads, strict=True)]
    free = float(len(a) + len(b) - 2)
    if None in spreads:  # a lone run is taken to vary as the other side's runs do
        error = sum(errors) * (1 + max(len(a), len(b)))
    elif error := sum(errors):
        free = 1 / (
            (errors[0] / error) ** 2 / (len(a) - 1) + (errors[1] / error) ** 2 / (len(b) - 1)
        )
    margin = student_t(round(free, 1), 1 - CONFIDENCE) * sqrt(error)
    within = abs(means[0] - means[1]) <= margin + 1e-9
    return Times(means[0], means[1], spreads[0], spreads[1], within, margin)
