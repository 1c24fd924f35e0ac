"""Everything that the traces recorded about the kernels of one pair."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.comparison import Comparison
from kernelpair.model.findings import Throughput
from kernelpair.model.pairs import Pair
from kernelpair.model.problems import Side
from kernelpair.model.profile import Profile, Site
from kernelpair.model.trace import Geometry
from kernelpair.support.arrays import Positions, number_distinct

BINS = 24
Microseconds = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class KernelDetails:
    site: Site
    calls: float  # a step; in a typical pair, a layer
    durations: Microseconds  # raw, one for each call
    geometries: tuple[Geometry, ...]  # the most frequent first
    streams: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class SideDetails:
    kernels: tuple[KernelDetails, ...]
    runs: Microseconds  # busy time of the whole side, in each layer and step
    throughput: Throughput | None


def pair_details(comparison: Comparison, pair: Pair) -> dict[Side, SideDetails]:
    """The details of each side that has kernels in the pair."""
    headroom = (comparison.phase_of(pair.members) or comparison.phases[0]).headroom
    found = {}
    for side, trace in comparison.traces.items():
        if uses := pair.a if side == "a" else pair.b:
            profile, events = trace.profile, np.flatnonzero(np.isin(trace.pair, pair.members))
            run, _ = number_distinct(profile.step[events], trace.pair[events])
            calls = defaultdict[int, float](float)  # a site may run several times in the pair
            for use in uses:
                calls[int(profile.site[use.event])] += use.calls
            sites = profile.site[events]
            kernels = tuple(_kernel(profile, events[sites == x], n) for x, n in calls.items())
            runs = np.bincount(run, profile.time[events]) / 1e3
            found[side] = SideDetails(kernels, runs, headroom.throughput(pair, side))
    return found


def median(samples: Microseconds) -> float:
    return float(np.median(samples))


def histogram(samples: Microseconds, start: float, stop: float) -> list[int]:
    return list(np.histogram(samples, BINS, (start, stop + 1e-3))[0].tolist())


def _kernel(profile: Profile, events: Positions, calls: float) -> KernelDetails:
    recorded = profile.trace
    geometries, counts = np.unique(recorded.events.geometry[events], return_counts=True)
    return KernelDetails(
        profile.sites[profile.site[events[0]]],
        calls,
        recorded.events.duration[events] / 1e3,
        tuple(recorded.geometries[g] for g in geometries[np.argsort(-counts)] if g >= 0),
        tuple(int(stream) for stream in np.unique(recorded.events.stream[events]) if stream >= 0),
    )
