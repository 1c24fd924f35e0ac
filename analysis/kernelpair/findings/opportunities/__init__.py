"""Work that one trace runs in several kernels and could run in one."""

from __future__ import annotations

from collections import Counter, defaultdict

from kernelpair.findings.opportunities.estimate import estimate, external_inputs
from kernelpair.findings.opportunities.search import Repeats, search
from kernelpair.findings.places import where
from kernelpair.model.comparison import ComparedTrace, PhaseComparison
from kernelpair.model.findings import Opportunity
from kernelpair.model.options import Options
from kernelpair.model.pairs import Pair
from kernelpair.model.problems import Side

_REMEDIES = {
    "elementwise": "Compile this code with torch.compile, or write it as one kernel.",
    "activation": "Use a fused activation (F.gelu, an engine's act_and_mul), or torch.compile.",
    "softmax": "Call torch.softmax.",
    "layer_norm": "Call F.layer_norm.",
    "rms_norm": "Use a fused RMSNorm (F.rms_norm, an engine's rms_norm), or torch.compile.",
    "reduction_broadcast": "Compile the reduction together with its use, with torch.compile.",
    "attention": "Call F.scaled_dot_product_attention, or FlashAttention.",
    "rope": "Use a fused rotary embedding kernel, or torch.compile.",
    "gemm_epilogue": "Use a GEMM with an epilogue (torch.addmm, cuBLASLt, hipBLASLt), or "
    'torch.compile with mode="max-autotune".',
}
# What the other side's kernel must do to be the fused form; for the rest, fewer launches suffice.
_FUSED_AS = {
    "activation": "activation",
    "softmax": "softmax",
    "layer_norm": "norm",
    "rms_norm": "norm",
    "attention": "attention",
    "rope": "rope",
    "gemm_epilogue": "gemm",
}


def opportunities(
    phase: PhaseComparison,
    side: Side,
    trace: ComparedTrace,
    options: Options,
) -> tuple[Opportunity, ...]:
    """Largest saving first. Raises InputError if the execution trace is of something else."""
    graph = trace.profile.execution_trace
    steps = phase.steps_a if side == "a" else phase.steps_b
    alike = defaultdict(list)
    for repeats in search(trace, steps, options, graph):
        alike[_signature(repeats), repeats.graph.exact].append(repeats)
    found = (_merge(phase, side, len(steps), repeats) for repeats in alike.values())
    return tuple(sorted((o for o in found if o.saving_us > 0), key=lambda o: -o.saving_us))


def _operations(repeats: Repeats) -> tuple[str, ...]:
    return tuple(repeats.graph.ops[i].function for i in repeats.group.members)


def _dtype(repeats: Repeats) -> str:
    return repeats.graph.ops[repeats.group.members[-1]].dtype


def _signature(repeats: Repeats) -> str:
    """Without shapes, which change from step to step and between Q and K."""
    return f"{repeats.group.pattern}({', '.join(_operations(repeats))}) {_dtype(repeats)}".strip()


def _merge(phase: PhaseComparison, side: Side, steps: int, alike: list[Repeats]) -> Opportunity:
    alike = sorted(alike, key=lambda repeats: -repeats.times_us.sum())
    main = alike[0]
    estimates = [estimate(r.graph, r.group, (r.times_us / r.pairs.total()).tolist()) for r in alike]
    saving = (
        sum(each * r.pairs.total() for (each, _), r in zip(estimates, alike, strict=True)) / steps
    )
    time = float(sum(repeats.times_us.sum() for repeats in alike)) / steps
    pairs = tuple(sorted({pair for repeats in alike for ids in repeats.pairs for pair in ids}))
    measured = _measured_fused(phase, side, steps, alike)
    basis = estimates[0][1]
    if measured is not None and not phase.verdict.like_for_like:
        basis += "; the fused form was measured on another model or workload"
    return Opportunity(
        trace=side,
        pattern=main.group.pattern,
        signature=_signature(main),
        operations=_operations(main),
        inputs=tuple(map(str, external_inputs(main.graph, main.group))),
        output=str(main.graph.ops[main.group.members[-1]].output or ""),
        dtype=_dtype(main),
        dataflow="exact" if main.graph.exact else "inferred",
        instances=sum(repeats.pairs.total() for repeats in alike),
        where=where(phase, pairs),
        time_us=time,
        speedup=time / (time - saving) if time > saving else 1.0,
        saving_us=saving,
        basis=basis,
        measured_fused_us=measured,
        remedy=_REMEDIES[main.group.pattern],
        pairs=pairs,
    )


def _measured_fused(
    phase: PhaseComparison, side: Side, steps: int, alike: list[Repeats]
) -> float | None:
    """The other side's time in the pairs where it runs this work fused."""
    places: Counter[tuple[int, ...]] = Counter()
    ours: defaultdict[int, float] = defaultdict(float)  # our time a step in each pair
    for repeats in alike:
        places.update(repeats.pairs)
        means = (repeats.times_us / repeats.pairs.total()).tolist()
        for ids, instances in repeats.pairs.items():
            for pair_id, mean in zip(ids, means, strict=True):
                ours[pair_id] += mean * instances / steps
    theirs = {}
    for pair_id, time in ours.items():
        place = phase.find(pair_id)
        fused = place and _fused_time(place[1], side, alike[0].group.pattern, time)
        if fused:
            theirs[pair_id] = fused
    # Layers that the other side lacks are taken at the rate of those that it has.
    covered = sum(instances for ids, instances in places.items() if theirs.keys() & set(ids))
    return (
        sum(theirs.values()) * places.total() / covered if 2 * covered >= places.total() else None
    )


def _fused_time(pair: Pair, side: Side, pattern: str, our_time_us: float) -> float | None:
    own, other = (pair.a, pair.b) if side == "a" else (pair.b, pair.a)
    kernels = [use.site.kernel for use in other if not use.site.kernel.helper]
    needed = _FUSED_AS.get(pattern)
    is_fused = pair.match == "regrouped" and 2 * len(kernels) <= len(own)
    does_it = not needed or any(needed in kernel.primitives for kernel in kernels)
    mostly_ours = our_time_us >= 0.6 * sum(use.time_us for use in own)
    return sum(use.time_us for use in other) if is_fused and does_it and mostly_ours else None
