"""Everything that the traces recorded about the kernels of one pair."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kernelpair.findings.throughput import throughput
from kernelpair.model.comparison import ComparedTrace, Comparison
from kernelpair.model.findings import Throughput
from kernelpair.model.pairs import KernelUse, Pair
from kernelpair.model.problems import Side
from kernelpair.model.profile import Site
from kernelpair.model.trace import Geometry
from kernelpair.support.arrays import Indices, Nanoseconds

BINS = 24


@dataclass(frozen=True)
class Distribution:
    """Microseconds. `histogram` has equal bins from `start_us` to `stop_us`."""

    samples: int
    least_us: float
    median_us: float
    greatest_us: float
    deviation_us: float | None  # None for a single sample
    histogram: tuple[int, ...]
    start_us: float
    stop_us: float


@dataclass(frozen=True)
class KernelDetails:
    site: Site
    calls: float  # a step; in a typical pair, a layer
    durations: Distribution  # raw, one for each call
    geometries: tuple[Geometry, ...]  # the most frequent first
    streams: tuple[int, ...]


@dataclass(frozen=True)
class SideDetails:
    kernels: tuple[KernelDetails, ...]
    runs: Distribution  # busy time of the whole side, in each layer and step; one scale for both
    throughput: Throughput | None


def pair_details(comparison: Comparison, pair: Pair) -> dict[Side, SideDetails]:
    """The details of each side that has kernels in the pair."""
    uses = {"a": pair.a, "b": pair.b}
    traces = {side: trace for side, trace in comparison.traces.items() if uses[side]}
    events = {side: _events(trace, pair) for side, trace in traces.items()}
    runs = {side: _runs(trace, events[side]) for side, trace in traces.items()}
    scale = np.concatenate(list(runs.values()))
    return {
        side: SideDetails(
            _kernels(trace, events[side], uses[side]),
            _distribution(runs[side], scale),
            throughput(pair, side),
        )
        for side, trace in traces.items()
    }


def _events(trace: ComparedTrace, pair: Pair) -> Indices:
    return np.flatnonzero(np.isin(trace.pair, pair.members)).astype(np.int32)


def _runs(trace: ComparedTrace, events: Indices) -> Nanoseconds:
    step, pair = trace.profile.step[events].astype(np.int64), trace.pair[events]
    _, run = np.unique(step << 32 | pair, return_inverse=True)
    return np.bincount(run, weights=trace.profile.time[events]).astype(np.int64)


def _kernels(
    trace: ComparedTrace, events: Indices, uses: tuple[KernelUse, ...]
) -> tuple[KernelDetails, ...]:
    """One for each site, however often the pair runs it."""
    site, calls = trace.profile.site, dict[int, float]()
    for use in uses:
        calls[int(site[use.event])] = calls.get(int(site[use.event]), 0) + use.calls
    sites = site[events]
    return tuple(_kernel(trace, events[sites == own], each) for own, each in calls.items())


def _kernel(trace: ComparedTrace, events: Indices, calls: float) -> KernelDetails:
    profile, recorded = trace.profile, trace.profile.trace
    durations = recorded.events.duration[events]
    geometries, counts = np.unique(recorded.events.geometry[events], return_counts=True)
    return KernelDetails(
        profile.sites[profile.site[events[0]]],
        calls,
        _distribution(durations, durations),
        tuple(recorded.geometries[g] for g in geometries[np.argsort(-counts)] if g >= 0),
        tuple(int(stream) for stream in np.unique(recorded.events.stream[events]) if stream >= 0),
    )


def _distribution(samples: Nanoseconds, scale: Nanoseconds) -> Distribution:
    start, stop = int(scale.min()), int(scale.max())
    bins = (samples - start) * BINS // (stop - start + 1)
    return Distribution(
        samples=len(samples),
        least_us=int(samples.min()) / 1e3,
        median_us=float(np.median(samples)) / 1e3,
        greatest_us=int(samples.max()) / 1e3,
        deviation_us=float(samples.std(ddof=1)) / 1e3 if len(samples) > 1 else None,
        histogram=tuple(np.bincount(bins, minlength=BINS).tolist()),
        start_us=start / 1e3,
        stop_us=stop / 1e3,
    )
