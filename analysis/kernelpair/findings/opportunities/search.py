"""Finds the groups of the counted steps, working once for each distinct run of kernels."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import NDArray

from kernelpair.findings.opportunities.chains import may_hold_chain
from kernelpair.findings.opportunities.choice import choose_groups
from kernelpair.findings.opportunities.exact import exact_graph, trace_dataflow
from kernelpair.findings.opportunities.graph import Graph, Op, describe, role_of
from kernelpair.findings.opportunities.inferred import infer_graph
from kernelpair.findings.opportunities.joining import join
from kernelpair.findings.opportunities.patterns import Candidate, may_hold_pattern
from kernelpair.model.comparison import ComparedTrace
from kernelpair.model.operator_calls import ExecutionTrace
from kernelpair.model.options import Options
from kernelpair.model.profile import Sequence
from kernelpair.support.arrays import Indices


@dataclass
class Repeats:
    """One group, and what its instances in the counted steps add up to."""

    graph: Graph
    group: Candidate
    times_us: NDArray[np.float64]  # for each member
    pairs: Counter[tuple[int, ...]] = field(default_factory=Counter)  # the members' -> instances

    def add(self, trace: ComparedTrace, events: Indices) -> None:
        """`events` is [step, place in the step, member]."""
        counted = trace.counted[events].all(axis=2)
        self.times_us += trace.profile.time[events[counted]].sum(axis=0) / 1000
        pairs = trace.pair[events[counted.argmax(axis=0), np.arange(events.shape[1])]]
        for ids, instances in zip(pairs.tolist(), counted.sum(axis=0).tolist(), strict=True):
            if instances:
                self.pairs[tuple(ids)] += instances


def search(
    trace: ComparedTrace, steps: tuple[int, ...], options: Options, recorded: ExecutionTrace | None
) -> list[Repeats]:
    profile = trace.profile
    wanted = np.zeros(len(profile.steps), bool)
    wanted[list(steps)] = True
    sequences = [sequence for sequence in profile.sequences if wanted[sequence.steps].any()]
    joins = join(profile, recorded) if recorded else {}
    launching = {call for s in sequences for call in joins.get(s, {}).values()}
    flow = trace_dataflow(recorded, launching) if recorded and launching else None
    roles = np.array([role_of(site) for site in profile.sites])
    searcher = _Searcher(trace, options, roles)
    for sequence in sequences:
        events, joined = sequence.events[wanted[sequence.steps]], joins.get(sequence, {})
        if flow and joined:
            sites = sequence.sites
            columns = sorted(
                (c for c in joined if roles[sites[c]] != "helper"), key=lambda c: (joined[c], c)
            )
            graph = exact_graph(flow, [(profile.sites[sites[c]], joined[c]) for c in columns])
            located = events[:, np.array([columns], np.intp)]
            for repeats in searcher.groups(graph, searcher.mean_times(located)):
                repeats.add(trace, located[:, :, repeats.group.members])
        searcher.infer(sequence, events, list(joined))
    return [repeats for repeats in searcher.found if repeats.pairs]


class _Searcher:
    def __init__(self, trace: ComparedTrace, options: Options, roles: NDArray[np.str_]) -> None:
        self.trace, self.options = trace, options
        self.found: list[Repeats] = []
        self._light = np.isin(roles, ("pointwise", "reduction", "softmax"))
        self._stops = np.isin(roles, ("opaque", "barrier"))
        self._barrier, self._helper = roles == "barrier", roles == "helper"
        self._runs: dict[bytes, list[Repeats]] = {}
        self._op = cache(self._describe)
        self._gemm, self._essential = roles == "gemm", self._light.copy()
        for site in np.flatnonzero(self._light).tolist():
            self._essential[site] = may_hold_pattern([self._op(site)])

    def _describe(self, site: int) -> Op:
        return describe(self.trace.profile.sites[site])

    def _ops(self, sites: bytes) -> list[Op]:
        return list(map(self._op, memoryview(sites).cast("i")))

    def _may_hold_groups(self, sites: bytes) -> bool:
        if sites not in self._runs:
            ops = self._ops(sites)
            if may_hold_pattern(ops) or may_hold_chain(ops):
                return True
        return bool(self._runs.setdefault(sites, []))

    def mean_times(self, events: Indices) -> list[float]:
        """`events` is [step, place in the step, op]."""
        steps, places, _ = events.shape
        totals = self.trace.profile.time[events].sum(axis=(0, 1))
        return list((totals / (steps * places) / 1000).tolist())

    def groups(self, graph: Graph, times_us: list[float]) -> list[Repeats]:
        groups = choose_groups(graph, times_us, self.options)
        found = [Repeats(graph, group, np.zeros(len(group.members))) for group in groups]
        self.found += found
        return found

    def infer(self, sequence: Sequence, events: Indices, joined: list[int]) -> None:
        """Search the columns whose dataflow was not recorded."""
        for key, columns in self._distinct_runs(sequence, events[0], joined):
            if key not in self._runs:
                ops, times = self._ops(key), self.mean_times(events[:, columns])
                self._runs[key] = self.groups(infer_graph(ops, times), times)
            for repeats in self._runs[key]:
                repeats.add(self.trace, events[:, columns[:, repeats.group.members]])

    def _distinct_runs(
        self, sequence: Sequence, events: Indices, joined: list[int]
    ) -> Iterator[tuple[bytes, NDArray[np.intp]]]:
        """Stretches of one stream that no group can leave, each with its [repeat, op] columns."""
        if not self._light[sequence.sites].any():
            return
        _, streams = np.unique(self.trace.profile.trace.events.stream[events], return_inverse=True)
        # Communication has a stream of its own, but the main stream may be waiting for it.
        streams[self._barrier[sequence.sites]] = np.bincount(streams).argmax()
        stops = self._stops[sequence.sites]
        stops[joined] = True
        order = np.argsort(streams, kind="stable")
        order = order[~self._helper[sequence.sites[order]]]
        sites, stops = sequence.sites[order], stops[order]
        begins = np.r_[True, stops[1:] | stops[:-1] | (np.diff(streams[order]) != 0)]
        # Only a pattern goes on through a GEMM, and shorter runs repeat far more often.
        run = np.cumsum(begins)
        begins |= self._gemm[sites] & ~np.isin(run, run[self._essential[sites]])
        starts = np.flatnonzero(begins)
        ends = np.r_[starts[1:], len(order)]
        useful = (ends - starts > 1) & np.logical_or.reduceat(self._light[sites], starts)
        repeats, text, size = defaultdict(list), sites.astype(np.intc).tobytes(), np.intc().itemsize
        for start, end in zip(starts[useful].tolist(), ends[useful].tolist(), strict=True):
            repeats[text[size * start : size * end]].append(start)
        for key in filter(self._may_hold_groups, repeats):
            yield key, order[np.add.outer(repeats[key], np.arange(len(key) // size))]
