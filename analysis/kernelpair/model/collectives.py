"""Communication between GPUs."""

from __future__ import annotations

from dataclasses import dataclass

from kernelpair.support.arrays import Nanoseconds


@dataclass(frozen=True, eq=False)
class RankCollectives:
    """One GPU's communication kernels, in order. Kept of every rank, whose Trace is not."""

    names: tuple[str, ...]
    duration: Nanoseconds
