"""Finds each of one GPU's collectives on the other ranks, and the rank that came last.

rank 0   gemm |wait.........transfer|
rank 1   gemm gemm gemm    |transfer|     the same end, so the shortest came last
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.collectives import RankCollectives
from kernelpair.model.trace import RankTimes
from kernelpair.support.arrays import Indices, Nanoseconds, Positions

# Two ranks' kernels are one collective if they end within this, plus a tenth of the shorter.
_SAME_END_NS = 50_000


@dataclass(frozen=True, eq=False)
class Arrivals:
    """An entry for each collective of the chosen GPU."""

    found: Indices  # on how many ranks, that GPU included
    shortest: Nanoseconds
    lateness: Nanoseconds  # the longest less the shortest
    late: Indices  # into the ranks
    doing: tuple[str, ...]  # what the late rank did before it


def arrivals(ranks: Sequence[RankTimes], short_name: Callable[[str], str]) -> Arrivals:
    own = next(rank for rank in ranks if rank.chosen).collectives
    places = np.array([_same_collectives(own, rank.collectives) for rank in ranks])
    each = np.arange(len(own.start))

    def column(name: str) -> Nanoseconds:
        """[rank, collective]; -1 where a rank lacks it."""
        values = (np.append(getattr(rank.collectives, name), -1) for rank in ranks)
        return np.array([value[place] for value, place in zip(values, places, strict=True)])

    duration = column("duration")
    late = np.where(places >= 0, duration, np.iinfo(np.int64).max).argmin(axis=0)
    early = duration.argmax(axis=0)
    idle, compute = (x[late, each] - x[early, each] for x in map(column, ("idle", "compute")))
    was_idle = idle > compute
    name = np.where(was_idle, column("host_call")[late, each], column("longest_kernel")[late, each])
    # A launch inside the stretch shows that the host was behind, and not another stream.
    began = column("start") - column("idle") - column("compute")
    host_was_late = (column("launched") > began)[late, each]

    @cache
    def words(rank: int, name: int, was_idle: bool, host_was_late: bool) -> str:
        text = ranks[rank].collectives.names[name] if name >= 0 else ""
        if not was_idle:
            return f"computing, longest in {short_name(text)}" if text else ""
        return (
            f"idle, its host in {text}"
            if text
            else "idle" + ", waiting for its host" * host_was_late
        )

    return Arrivals(
        found=(places >= 0).sum(axis=0),
        shortest=duration[late, each],
        lateness=duration[early, each] - duration[late, each],
        late=late,
        doing=tuple(map(words, *(x.tolist() for x in (late, name, was_idle, host_was_late)))),
    )


def _same_collectives(own: RankCollectives, other: RankCollectives) -> Positions:
    """For each of our collectives, its place among the other rank's, or -1."""
    ours, theirs = own.start + own.duration, other.start + other.duration
    if other is own:
        return np.arange(len(ours))
    if not len(theirs):
        return np.full(len(ours), -1)
    if len(ours) == len(theirs):  # then the clocks need not agree
        theirs = theirs - np.sort(theirs - ours)[len(ours) // 2]
    order = np.argsort(theirs)
    halfway = theirs[order[:-1]] + np.diff(theirs[order]) // 2
    nearest = order[np.searchsorted(halfway, ours)]
    miss = abs(theirs[nearest] - ours)
    same = miss <= _SAME_END_NS + np.minimum(own.duration, other.duration[nearest]) // 10
    same &= _identities(own) == _identities(other)[nearest]
    # Ends that fall together by chance miss by a quarter of their spacing, on average.
    if len(ours) > 1 and np.median(miss) > np.median(np.diff(np.sort(ours))) / 10:
        same[:] = False
    return np.where(same, nearest, -1)


def _identities(collectives: RankCollectives) -> NDArray[np.int64]:
    """A hash of each one's kernel, kind and process group."""
    names = np.array([hash(name) for name in collectives.names])
    calls = np.array([*(hash((each.kind, each.group)) for each in collectives.records), 0])
    return np.asarray(names[collectives.name] ^ calls[collectives.record])
