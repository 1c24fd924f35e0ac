"""Dataflow guessed from order, shapes and names, for traces that record none."""

from __future__ import annotations

from dataclasses import replace

from kernelpair.findings.opportunities.graph import OUTSIDE, Graph, Op
from kernelpair.readers.operator_calls import Tensor

_REACH = 4  # how many unread results an op may look back over
_FLOATS = frozenset({"bf16", "fp16", "fp32", "fp64"})


def infer_graph(ops: list[Op]) -> Graph:
    """Eager code evaluates expressions like a stack machine: it reads the latest unread results."""
    ops = [_with_output(op, after) for op, after in zip(ops, [*ops[1:], None], strict=True)]
    graph = Graph(ops, [], [[] for _ in ops])
    unread: list[int] = []
    for index, op in enumerate(ops):
        producers = []
        for tensor in op.inputs or (None,):
            reach = unread[-_REACH:] if tensor else [i for i in unread[-1:] if i == index - 1]
            found = next((i for i in reversed(reach) if _feeds(ops[i], op, tensor)), OUTSIDE)
            if found != OUTSIDE:
                unread.remove(found)
                graph.consumers[found].append(index)
            producers.append(found)
        graph.producers.append(producers)
        _reuse_reduced_input(graph, index)
        unread = [index] if op.role == "gemm" else [*unread[-_REACH:], index]
    return graph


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
    # Integer arithmetic between kernels is an engine's bookkeeping, on unrelated buffers.
    dtypes = {op.site.kernel.dtype for op in (producer, consumer) if op.role != "gemm"}
    converts = "cast" in (producer.function, consumer.function)
    return dtypes <= _FLOATS and (converts or len(dtypes) <= 1)


def _are_siblings(first: Op, second: Op) -> bool:
    """Code that does one thing twice in a row does it to two tensors, such as Q and K."""
    same = (first.site.kernel, first.inputs) == (second.site.kernel, second.inputs)
    return same or {first.function, second.function} == {"sin", "cos"}


def _layout(tensor: Tensor) -> tuple[int, list[int], str]:
    """What stays the same when leading axes are merged or split."""
    return tensor.size, [side for side in tensor.shape if side != 1][-1:], tensor.dtype
