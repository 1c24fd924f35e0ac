"""Groups that follow fusable edges: elementwise components and GEMM epilogues."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from kernelpair.findings.opportunities.graph import Graph, Op
from kernelpair.findings.opportunities.patterns import Candidate

_EPILOGUE_LENGTH = 3


def may_hold_chain(ops: Sequence[Op]) -> bool:
    """Whether an inferred graph could have a fusable edge. Without shapes, only neighbours do."""
    return any(
        op.role == "pointwise" and (op.inputs or before.role in ("pointwise", "gemm"))
        for before, op in pairwise(ops)
    )


def fusable_edges(graph: Graph) -> dict[int, int]:
    """Producer to consumer, where there is one consumer and no barrier runs between the two."""
    barriers = list(accumulate(op.role == "barrier" for op in graph.ops))
    # Which tensor a layout copy reads is anyone's guess unless it was recorded.
    roles = ("pointwise", "copy") if graph.exact else ("pointwise",)
    light = [op.role in roles and op.function != "cat" for op in graph.ops]
    return {
        producer: consumer
        for producer, op in enumerate(graph.ops)
        if (light[producer] or op.role == "gemm")
        and (consumer := graph.only_consumer(producer)) is not None
        and light[consumer]
        and barriers[producer] == barriers[consumer]
    }


def elementwise_groups(
    graph: Graph, edges: dict[int, int], least: int, most: int
) -> Iterator[Candidate]:
    """The connected components of `edges`, cut where they would grow past `most` operators."""
    trees: dict[int, list[int]] = {}  # by their last operator
    for producer, consumer in edges.items():  # in running order, so the producer's is complete
        if graph.ops[producer].role == "gemm":
            continue
        small, large = sorted((trees.get(i, [i]) for i in (producer, consumer)), key=len)
        if len(small) + len(large) <= most:
            large += small
            trees[consumer] = large
            trees.pop(producer, None)
    return (Candidate("elementwise", tuple(sorted(t))) for t in trees.values() if len(t) >= least)


def epilogues(graph: Graph, edges: dict[int, int]) -> Iterator[Candidate]:
    for start in edges:
        gemm, members = graph.ops[start], [start]
        while gemm.role == "gemm" and len(members) <= _EPILOGUE_LENGTH and members[-1] in edges:
            if not _fits_epilogue(gemm, graph.ops[edges[members[-1]]]):
                break
            members.append(edges[members[-1]])
        if len(members) > 1:
            yield Candidate("gemm_epilogue", tuple(members))


def _fits_epilogue(gemm: Op, op: Op) -> bool:
    """GEMM libraries offer a bias, a residual, a scale and an activation."""
    scales = op.function in ("mul", "div") and op.form == "scalar"
    offered = scales or op.function in ("add", "sub") or op.site.kernel.op == "activation"
    return offered and not (gemm.output and op.output and gemm.output.size != op.output.size)
