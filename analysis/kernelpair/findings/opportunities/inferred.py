"""Dataflow guessed from order, shapes and names, for traces that record none."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

from kernelpair.findings.opportunities.graph import OUTSIDE, Graph, Op
from kernelpair.model.operator_calls import Tensor

_REACH = 4  # how many unread results an op may look back over
_TIME_RATIO = 5  # between two kernels on tensors of one size, at most
_FLOATS = frozenset({"bf16", "fp16", "fp32", "fp64"})


def infer_graph(ops: list[Op], times_us: list[float]) -> Graph:
    """Eager code evaluates expressions like a stack machine: it reads the latest unread results."""
    if not any(op.inputs for op in ops):
        return _line(ops, times_us)
    ops = [_with_output(op, after) for op, after in zip(ops, [*ops[1:], None], strict=True)]
    graph = Graph(ops, [], [[] for _ in ops])
    unread: list[int] = []
    for index, op in enumerate(ops):
        producers = []
        for tensor in op.inputs or (None,):
            reach = unread[-_REACH:] if tensor else unread[-1:]
            if reach and not tensor and _differ_in_size(ops, times_us, index):
                reach = []
            found = next((i for i in reversed(reach) if _feeds(ops[i], op, tensor)), OUTSIDE)
            if found != OUTSIDE:
                unread.remove(found)
                graph.consumers[found].append(index)
            producers.append(found)
        graph.producers.append(producers)
        _reuse_reduced_input(graph, index)
        unread = [index] if op.role == "gemm" else [*unread[-_REACH:], index]
    return graph


def _line(ops: list[Op], times_us: list[float]) -> Graph:
    """The same for ops with no shapes, of which each can only read the one before."""
    producers, consumers = [[OUTSIDE] for _ in ops], [list[int]() for _ in ops]
    for index in range(1, len(ops)):
        if _may_follow(ops[index - 1], ops[index]) and not _differ_in_size(ops, times_us, index):
            producers[index], consumers[index - 1] = [index - 1], [index]
    return Graph(ops, producers, consumers)


@lru_cache(4096)
def _may_follow(producer: Op, consumer: Op) -> bool:
    return _feeds(producer, consumer, None)


def _reuse_reduced_input(graph: Graph, index: int) -> None:
    """In `x / x.sum()`, the other operand is what the reduction read."""
    producers, inputs = graph.producers[index], graph.ops[index].inputs
    if len(inputs) != 2 or producers[0] != OUTSIDE or producers[1] == OUTSIDE:
        return
    source = graph.producers[producers[1]][0]
    if graph.ops[producers[1]].role == "reduction" and source != OUTSIDE:
        producers[0] = source
        graph.consumers[source].append(index)


def _with_output(op: Op, after: Op | None) -> Op:
    """Reduced axes and concatenated tensors are not recorded, but the next op's inputs are."""
    following = after.inputs if after else ()
    if op.role == "reduction" and op.output:
        whole = op.output
        smaller = (t for t in following if 0 < t.size < whole.size and not whole.size % t.size)
        return replace(op, output=next(smaller, Tensor((*whole.shape[:-1], 1), whole.dtype)))
    if op.function == "cat" and not op.inputs and following:
        joined = max(following, key=lambda tensor: tensor.size)
        return replace(op, inputs=(joined,), output=joined)
    return op


def _feeds(producer: Op, consumer: Op, tensor: Tensor | None) -> bool:
    if _are_siblings(producer, consumer) or "AccumulateGrad" in producer.site.operator:
        return False
    if tensor:
        return producer.output is not None and _layout(producer.output) == _layout(tensor)
    if producer.role == "gemm":
        return consumer.dtype in _FLOATS
    # Integer arithmetic between kernels is an engine's bookkeeping, on unrelated buffers.
    if not {producer.dtype, consumer.dtype} <= _FLOATS:
        return False
    if consumer.site.kernel.narrows_to:
        return producer.dtype == "fp32"
    return (producer.dtype != consumer.dtype) == (consumer.function == "cast")


def _differ_in_size(ops: list[Op], times_us: list[float], index: int) -> bool:
    """Whether an op's time is unlike that of the one before. Broadcasting may make it longer."""
    before, time = times_us[index - 1 : index + 1]
    if "gemm" in (ops[index - 1].role, ops[index].role):
        return False
    return before > _TIME_RATIO * time or (
        time > _TIME_RATIO * before and ops[index].form != "broadcast"
    )


def _are_siblings(first: Op, second: Op) -> bool:
    """Code that does one thing twice in a row does it to two tensors, such as Q and K."""
    a, b = first.site.kernel, second.site.kernel
    same = a.name == b.name and (a, first.inputs) == (b, second.inputs)
    return same or {first.function, second.function} == {"sin", "cos"}


def _layout(tensor: Tensor) -> tuple[int, list[int], str]:
    """What stays the same when leading axes are merged or split."""
    return tensor.size, [side for side in tensor.shape if side != 1][-1:], tensor.dtype
