"""What fusing a group would save."""

from __future__ import annotations

from collections.abc import Sequence

from kernelpair.findings.opportunities.graph import Graph
from kernelpair.findings.opportunities.patterns import Candidate
from kernelpair.model.operator_calls import Tensor

LAUNCH_US = 2.0  # GPU time that even an empty kernel takes
_FACTORS = {"softmax": 3.0, "layer_norm": 2.5, "rms_norm": 2.5, "activation": 1.8}


def external_inputs(graph: Graph, group: Candidate) -> list[Tensor]:
    """The tensors that the fused kernel would read."""
    return [tensor for _, tensor in _reads(graph, group)]


def estimate(graph: Graph, group: Candidate, times_us: Sequence[float]) -> tuple[float, str]:
    """The saving for one instance whose members take `times_us`, and what it rests on."""
    # A GEMM's arithmetic stays, so only the kernels around it can give time back.
    light = {
        i: t for i, t in zip(group.members, times_us, strict=True) if graph.ops[i].role != "gemm"
    }
    has_gemm = len(light) < len(group.members)
    ops = [graph.ops[i] for i in light]
    before = sum(t.bytes for op in ops for t in (*op.inputs, op.output) if t)
    if not before or not all(op.inputs and op.output for op in ops):
        factor = _FACTORS.get(group.pattern, 1.5)
        if group.pattern == "elementwise":
            factor = 2.0 * (1 + 0.1 * (len(ops) - 2))
        saving = sum(times_us) * (1 - 1 / factor)
        basis = f"a stated factor of {factor:.1f}, as shapes were not recorded"
        if saving > sum(light.values()):
            return sum(light.values()), f"{basis}; capped, as the GEMM keeps its time"
        return saving, basis

    output = ops[-1].output
    after = sum(tensor.bytes for reader, tensor in _reads(graph, group) if reader in light)
    after += output.bytes if output and not has_gemm else 0
    fixed = [min(time, LAUNCH_US) for time in light.values()]
    moving = sum(light.values()) - sum(fixed)
    saving = sum(fixed) - (0 if has_gemm else max(fixed)) + moving * max(0, 1 - after / before)
    launches = len(ops) - (not has_gemm)
    moved = f"moved becomes {_bytes(after)}" if after else "is no longer moved"
    basis = f"{_bytes(before)} {moved}, with {launches} fewer "
    basis += "launch" if launches == 1 else "launches"
    return saving, basis + ("; GEMM time is kept" if has_gemm else "")


def _reads(graph: Graph, group: Candidate) -> list[tuple[int, Tensor]]:
    """The external inputs, each with a member that reads it."""
    inside = set(group.members)
    reads = [
        (index, tensor)
        for index in group.members
        for tensor, producer in zip(graph.ops[index].inputs, graph.producers[index], strict=False)
        if producer not in inside and tensor.shape
    ]
    if graph.exact:  # a value is read once, however many members use it or slices of it
        largest = {t.value: t.size for _, t in sorted(reads, key=lambda read: read[1].size)}
        views = {(t.value, t.offset): (i, t) for i, t in reads if t.size == largest[t.value]}
        return list(views.values())
    output = graph.ops[group.members[-1]].output
    if not group.streams or not output:
        return reads
    # Shapes cannot tell a reused tensor from a new one, but the pattern can.
    whole = next(
        (read for read in reads if read[1].size == output.size), (group.members[0], output)
    )
    made = {op.output.size for i in inside if (op := graph.ops[i]).output}
    small = [r for r in reads if 2 * r[1].size < output.size and r[1].size not in made]
    return [whole] * group.streams + small


def _bytes(size: float) -> str:
    for unit in ("B", "kB", "MB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} GB"
