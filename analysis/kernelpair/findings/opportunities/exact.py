"""Dataflow as an execution trace recorded it."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from kernelpair.findings.opportunities.graph import OUTSIDE, Graph, Op, describe
from kernelpair.model.operator_calls import Call, ExecutionTrace, Region, Tensor
from kernelpair.model.profile import Site


@dataclass
class Dataflow:
    """By call: what it reads and who wrote that, and who reads what it writes."""

    calls: tuple[Call, ...]
    inputs: dict[int, list[tuple[Tensor, int]]] = field(default_factory=dict)
    readers: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))


@dataclass(frozen=True)
class _Write:
    start: int
    stop: int
    call: int
    dtype: str


def trace_dataflow(recorded: ExecutionTrace, launching: Collection[int]) -> Dataflow:
    """Follow storage, not tensors: views share it, and the ids of freed tensors are used again."""
    flow = Dataflow(recorded.calls)
    writes: defaultdict[int, list[_Write]] = defaultdict(list)  # by storage; sorted and disjoint
    for index in _acting_calls(recorded.calls, launching):
        call = recorded.calls[index]
        flow.inputs[index] = []
        for region in call.reads:
            known = writes[region.storage]
            # A Python number becomes a tensor outside any call, maybe where a freed one lay.
            writers = [
                write.call
                for write in known[_overlap(known, region)]
                if region.tensor.shape or write.dtype == region.tensor.dtype
            ]
            for writer in writers:
                flow.readers[writer].add(index)
            writer = writers[0] if len(writers) == 1 else OUTSIDE
            tensor = replace(region.tensor, value=(region.storage, writer), offset=region.offset)
            flow.inputs[index].append((tensor, writer))
        for region in call.allocates:
            writes[region.storage] = []
        for region in call.writes:
            known, dtype = writes[region.storage], region.tensor.dtype
            known[_overlap(known, region)] = [_Write(region.offset, region.stop, index, dtype)]
    return flow


def _acting_calls(calls: tuple[Call, ...], launching: Collection[int]) -> list[int]:
    """In order of return: calls that launch kernels, and those that lie beside them."""
    within, around = [False] * len(calls), [False] * len(calls)
    last = list(range(len(calls)))  # the last call that each one makes
    for index, call in enumerate(calls):
        within[index] = call.parent >= 0 and (within[call.parent] or call.parent in launching)
    for index, call in reversed(list(enumerate(calls))):
        if call.parent >= 0:
            around[call.parent] |= around[index] or index in launching
            last[call.parent] = max(last[call.parent], last[index])
    acting = (
        index
        for index, call in enumerate(calls)
        if index in launching or (call.is_operator and not within[index] and not around[index])
    )
    return sorted(acting, key=lambda index: (last[index], -index))


def _overlap(writes: list[_Write], region: Region) -> slice:
    first = bisect_left(writes, region.offset + 1, key=lambda write: write.stop)
    return slice(first, max(first, bisect_left(writes, region.stop, key=lambda w: w.start)))


def exact_graph(flow: Dataflow, kernels: list[tuple[Site, int]]) -> Graph:
    """The graph of these kernels, each given with its call, in the order of the calls."""
    op_of = {call: index for index, (_, call) in enumerate(kernels)}
    launches = Counter(call for _, call in kernels)
    graph = Graph([], [], [], exact=True)
    for index, (site, call) in enumerate(kernels):
        inputs, writes = flow.inputs[call], flow.calls[call].writes
        op = describe(site, tuple(t for t, _ in inputs), writes[0].tensor if writes else None)
        graph.ops.append(op if launches[call] == 1 else _opaque(op))
        graph.producers.append([op_of.get(writer, OUTSIDE) for _, writer in inputs])
        readers = sorted(flow.readers[call])
        if not flow.calls[call].backward and any(flow.calls[r].backward for r in readers):
            graph.saved.add(index)
            readers = [reader for reader in readers if not flow.calls[reader].backward]
        later = (op_of.get(reader, OUTSIDE) for reader in readers)
        graph.consumers.append([op if op > index else OUTSIDE for op in later])
    return graph


def _opaque(op: Op) -> Op:
    """What passes between the kernels of one call is not recorded."""
    return op if op.role == "barrier" else replace(op, role="opaque")
