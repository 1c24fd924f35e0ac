"""Finds the rounds of a loop where no label marks them: by the host's calls, or by repetition."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.model.host import HostKind
from kernelpair.model.trace import LaunchKind, Trace
from kernelpair.structure.repeats import Search, common_start, find_loop
from kernelpair.structure.steps.annotations import read_label
from kernelpair.support.arrays import Indices, Integers, Positions, groups, lookup

ANNOTATIONS, FRAMES, GRAPHS, SEQUENCE = "annotations", "Python frames", "graph launches", "sequence"
_WORK = t.HEAVY | t.UNKNOWN
_REGULAR = 0.8  # of the rounds
_EXACT = 0.9  # of a loop that nothing else vouches for
_MANY = 5  # rounds; so many are a loop even amid other work


@dataclass(frozen=True, eq=False)
class Marks:
    """The calls of one name. Call `i` launched the kernels from `starts[i]` to `stops[i]`."""

    source: str
    name: str
    starts: Positions
    stops: Positions

    def __len__(self) -> int:
        return len(self.starts)

    def count(self, positions: Integers) -> Positions:
        """How many of the ascending positions lie in each call."""
        return np.searchsorted(positions, self.stops) - np.searchsorted(positions, self.starts)

    def bounds(self, run: Run) -> list[int]:
        """Where the rounds begin, and where the last one ends.

        What lies between two calls follows the earlier one, as far as the last call has it too.
        Of the rest, what the first call has before it prepares the later one.
        """
        lead, tail = run.tokens[: self.starts[0]][::-1], run.tokens[self.stops[-1] :]
        cuts = []
        for stop, start in zip(self.stops[:-1].tolist(), self.starts[1:].tolist(), strict=True):
            gap = run[stop:start]
            sampled = max(gap.where(t.SAMPLING | t.LOSS), default=-1) + 1
            prepares = len(gap) - common_start(gap.tokens[::-1], lead)
            cuts.append(stop + max(sampled, prepares, common_start(gap.tokens, tail)))
        first = int(self.starts[0]) - common_start(run.tokens[cuts[0] : self.starts[1]][::-1], lead)
        last = int(self.stops[-1]) + common_start(run.tokens[self.stops[-2] : cuts[-1]], tail)
        return [first, *cuts, last]


class HostMarks:
    """Annotations of any name, Python frames and graph launches, by the launches that they hold."""

    def __init__(self, trace: Trace) -> None:
        host, launches = trace.host, trace.launches
        self._names, self._is_graph = trace.names, launches.kind == LaunchKind.GRAPH
        first, stop = (np.searchsorted(launches.start, x) for x in (host.start, host.end))
        calls = np.flatnonzero(
            np.isin(host.kind, (HostKind.ANNOTATION, HostKind.PYTHON)) & (stop > first)
        )
        # A thread that only waits meanwhile says nothing of these launches.
        own = [launches.thread[x[calls]] == host.thread[calls] for x in (first, stop - 1)]
        calls = calls[own[0] | own[1]]
        self._first, self._stop, self._kind = first[calls], stop[calls], host.kind[calls]
        # `epoch 3` and `epoch 4` are one annotation. A frame's numbers tell its place in a file.
        self._family = np.arange(len(trace.names), dtype=np.int32)
        stems: dict[str, int] = {}
        for name in np.unique(host.name[calls][self._kind == HostKind.ANNOTATION]).tolist():
            stem = re.sub(r"\d+", "", trace.names[name])
            self._family[name] = (
                -1 if read_label(trace.names[name]) else stems.setdefault(stem, name)
            )
        self._family = self._family[host.name[calls]]

    def covering(self, run: Run, launch: Indices) -> list[Marks]:
        """The repeated calls that launch most of the run's work, those with fewest calls first."""
        work = np.flatnonzero(run.traits & _WORK) if run.count(_WORK) else np.arange(len(run))
        found = []
        for marks in (*self._graphs(run, launch), *self._calls(launch, work)):
            held = marks.count(work)
            # A draft model's graph, or a call with nothing to do, is no round.
            kept = (4 * held > np.median(held[held > 0])) if held.any() else held > 0
            marks = Marks(marks.source, marks.name, marks.starts[kept], marks.stops[kept])
            nested = np.any(marks.starts[1:] < marks.stops[:-1])
            if len(marks) > 1 and not nested and 2 * held[kept].sum() > len(work):
                found.append(marks)
        return sorted(found, key=lambda x: (len(x), x.source == FRAMES))

    def _graphs(self, run: Run, launch: Indices) -> Iterator[Marks]:
        replayed = lookup(self._is_graph, launch) == 1
        graphs = np.unique(launch[replayed])
        starts, stops = np.searchsorted(launch, graphs), np.searchsorted(launch, graphs, "right")
        marks = Marks(GRAPHS, "a graph", starts, stops)
        # Piecewise graphs hold what lies between two attention kernels.
        if marks.count(np.flatnonzero(run.traits & t.MIXER)).any() or not run.count(t.MIXER):
            yield marks

    def _calls(self, launch: Indices, work: Positions) -> Iterator[Marks]:
        near = slice(*np.searchsorted(self._first, [launch[0], launch[-1] + 1]))
        starts, stops = (np.searchsorted(launch, x[near]) for x in (self._first, self._stop))
        family = self._family[near]
        held = np.searchsorted(work, stops) - np.searchsorted(work, starts)
        large = np.flatnonzero(2 * np.bincount(family + 1, held)[family + 1] > len(work))
        for name, positions in groups(family[large]):
            own = large[positions]
            if name >= 0:
                source = FRAMES if self._kind[near][own[0]] == HostKind.PYTHON else ANNOTATIONS
                yield Marks(source, self._names[name], starts[own], stops[own])


def hidden_rounds(run: Run) -> list[list[int]]:
    """The bounds of each row of steps that hide their layers in a graph, amid steps that do not.

    attention attention head sample | GRAPH sample | GRAPH sample | attention graph attention
    """
    if not (run.count(t.OPAQUE) and run.count(t.MIXER)):
        return []
    places = np.flatnonzero(run.traits & (t.HEAVY | t.SAMPLING))
    mixes = np.pad(run.traits[places] & t.MIXER != 0, 1)
    is_whole = (run.traits[places] & t.OPAQUE != 0) & ~mixes[:-2] & ~mixes[2:]
    found = []
    for _, own in groups(np.cumsum(mixes[1:-1])[is_whole]):
        starts = places[is_whole][own]
        if len(starts) > 1 and len(set(np.diff(np.searchsorted(places, starts)))) <= 2:
            found.append(Marks(GRAPHS, "a graph", starts, starts + 1).bounds(run))
    return found


def have_equal_work(marks: Marks, run: Run) -> bool:
    """The stages of one model do not: Swin's hold 2, 2, 6 and 2 blocks."""
    work = np.flatnonzero(run.traits & _WORK)
    inside, between = marks.count(work), np.diff(np.searchsorted(work, marks.starts))
    return all(np.bincount(x).max() >= _REGULAR * len(x) for x in (inside, between))


def are_alike(marks: Marks, run: Run) -> bool:
    bounds = np.unique(marks.bounds(run))
    return len(bounds) > 2 and Search(run.tokens).cut(bounds).repeats[1:].mean() >= _REGULAR


def loop_bounds(run: Run) -> list[int]:
    """Where the rounds of the kernels' own loop begin, and where the last ends; or nothing."""
    kept = np.flatnonzero(run.traits & t.HELPER == 0)
    if len(kept) < 2:
        return []
    tokens = run.tokens[kept]
    # An exact loop needs no kernel that runs once in a round, and a model of few kernels has none.
    for period in np.flatnonzero(len(kept) % np.arange(1, len(kept) // 2 + 1) == 0) + 1:
        if np.array_equal(tokens[period:], tokens[:-period]):
            return _with_helpers(run, kept, np.arange(0, len(kept) + 1, period))
    times = np.ones(len(kept)) if run.durations is None else run.durations[kept]
    # Set-up work may have more kernels than the loop, so the search narrows to the main kernel.
    main = np.flatnonzero(tokens == np.bincount(tokens, times).argmax())
    reach = int(np.diff(main).max(initial=1))
    for start, stop in ((0, len(kept)), (max(main[0] - reach + 1, 0), main[-1] + reach)):
        if loop := find_loop(tokens[start:stop]):
            bounds = start + np.array(loop.bounds)
            inside = slice(bounds[0], bounds[-1])
            size = bounds[-1] - bounds[0]
            if (
                loop.explained * len(tokens[start:stop]) >= _EXACT * size
                and 2 * times[inside].sum() > times.sum()
                and (len(bounds) > _MANY or size > len(kept) / 2)
            ):
                return _with_helpers(run, kept, bounds)
    return []


def extended(run: Run, bounds: list[int]) -> list[int]:
    """With the same rounds again at either end, as a warm-up outside the annotations has them."""
    first, last = run.tokens[bounds[0] : bounds[1]], run.tokens[bounds[-2] : bounds[-1]]
    before, after = [bounds[0]], [bounds[-1]]
    while common_start(run.tokens[: before[-1]][::-1], first[::-1]) == len(first):
        before.append(before[-1] - len(first))
    while common_start(run.tokens[after[-1] :], last) == len(last):
        after.append(after[-1] + len(last))
    return [*before[::-1], *bounds[1:-1], *after]


def _with_helpers(run: Run, kept: Positions, bounds: Positions) -> list[int]:
    """Bounds among the `kept` kernels, as places in the run.

    The helpers that the first two rounds both open with go with the kernel after them.
    """
    behind = np.append(0, kept + 1)[bounds]
    ahead = np.append(kept, len(run))[bounds]
    opening = common_start(*(run.tokens[behind[i] : ahead[i]][::-1] for i in (0, 1)))
    starts = np.maximum(ahead - opening, behind)
    starts[-1] = min(behind[-1] + starts[-2] - behind[-2], ahead[-1])
    return list(starts.tolist())
