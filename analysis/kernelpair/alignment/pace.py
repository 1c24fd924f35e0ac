"""How well two units' durations agree, given that one GPU is faster than the other throughout."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import exp, log
from statistics import median

import numpy as np
from numpy.typing import NDArray

from kernelpair.alignment.paths import Link
from kernelpair.alignment.units import Unit

AGREEING = 1.5  # times as long; tiles, caches and clocks move a kernel's time by this much
FAR_APART = 8  # more than merging projections explains
_LAUNCH_US = 2  # any kernel takes this long, so shorter times tell nothing
_LEAST_LINKS = 3  # for a median that one slow kernel does not move


@dataclass(frozen=True)
class Pace:
    """The logarithm of A's usual time over B's. Arithmetic and memory each have their own."""

    heavy: float = 0
    light: float = 0

    def lengths(self, units: Sequence[Unit], side: int) -> NDArray[np.float32]:
        """The logarithm of each unit's time, as if on a GPU midway between the two."""
        usual = np.where([unit.is_heavy for unit in units], self.heavy, self.light)
        times = np.array([unit.us for unit in units]) + _LAUNCH_US
        return np.asarray(np.log(times) + (side - 0.5) * usual, np.float32)

    def apart(self, a: Unit, b: Unit) -> float:
        """How many times longer one takes than the other leads one to expect; at least 1."""
        ours, theirs = a.us + _LAUNCH_US, (b.us + _LAUNCH_US) * self._usual[a.is_heavy + b.is_heavy]
        return ours / theirs if ours > theirs else theirs / ours

    @cached_property
    def _usual(self) -> tuple[float, float, float]:
        """A's time over B's, by how many of the two units are heavy."""
        return exp(self.light), exp((self.light + self.heavy) / 2), exp(self.heavy)


def find_pace(a: Sequence[Unit], b: Sequence[Unit], links: Sequence[Link]) -> Pace:
    """`links` were found without durations. Most of them are right, which is enough."""
    timed = [(a[i], b[j]) for i, j in links if is_timed(a[i]) and is_timed(b[j])]
    totals = [log(_LAUNCH_US + sum(x.us for x in side if is_timed(x))) for side in (a, b)]

    def usual(*kinds: bool) -> list[float]:
        ratios = [
            _log_time(x) - _log_time(y) for x, y in timed if (x.is_heavy or y.is_heavy) in kinds
        ]
        return [median(ratios)] if len(ratios) >= _LEAST_LINKS else []

    overall = totals[0] - totals[1]
    return Pace([*usual(True), overall][0], [*usual(False), *usual(True, False), overall][0])


def is_timed(unit: Unit) -> bool:
    """A collective's time is mostly waiting."""
    return unit.us > 0 and "communication" not in unit.primitives


def _log_time(unit: Unit) -> float:
    return log(unit.us + _LAUNCH_US)
