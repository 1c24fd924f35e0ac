"""Warns where two traces did not do the same work."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import mean, median_high

from kernelpair.model.pairs import Layer, Pair
from kernelpair.model.problems import TraceWarning
from kernelpair.model.profile import Profile
from kernelpair.model.warnings import comparison as codes
from kernelpair.selection.laps import Sample, Selection
from kernelpair.selection.weights import NEAR_TOKENS
from kernelpair.structure.steps.measure import UNKNOWN_PHASE
from kernelpair.support.text import count

_NOTABLE_SHARE = 0.25
_NEAR = {"batch": 1.25, "tokens": NEAR_TOKENS, "context": 1.25}  # ratios that count as equal


def difference_warnings(
    a: Selection, b: Selection, layers: Sequence[Layer]
) -> Iterator[TraceWarning]:
    shared = [x for x in layers if x.stack is None or None not in (x.index_a, x.index_b)]
    pairs = [pair for layer in shared for pair in layer.pairs]
    # Two optimizers may share no kernel, and still train one model.
    opaque = a.is_opaque or b.is_opaque
    if a.phase != "optimizer" and not opaque and (why := _unrelated(a.profile, b.profile, pairs)):
        yield codes.UNRELATED_TRACES(f"The traces seem unrelated: {why}.")
        return
    if a.phase != b.phase:
        untold = UNKNOWN_PHASE in (a.phase, b.phase)
        yield codes.NO_SHARED_PHASE(
            f"The traces share no phase: A's {a.phase} is set against B's {b.phase}."
            + (f" ({UNKNOWN_PHASE} means that nothing shows the phase.)" if untold else "")
        )
    depths = [
        sum(x.index_a is not None for x in layers),
        sum(x.index_b is not None for x in layers),
    ]
    if depths[0] != depths[1] and not opaque:
        yield codes.DIFFERENT_LAYER_COUNTS(
            f"A has {count(depths[0], 'layer')} and B has {depths[1]}."
        )
    loads = [_workloads(x) for x in (a, b)]
    if all(loads) and _differ(a, b):
        yield codes.DIFFERENT_WORKLOADS(f"A runs {loads[0]} and B runs {loads[1]}.")
    passes = _passes(a), _passes(b)
    if passes[0] and passes[1] and passes[0] != passes[1]:
        yield codes.DIFFERENT_PASS_COUNTS(
            f"An annotation holds {count(passes[0], 'pass', 'passes')} in A and {passes[1]} in B. "
            "One pass is set against one."
        )
    if not opaque:
        yield from _unmatched(pairs)
        yield from _different_inputs(pairs)


def _unrelated(a: Profile, b: Profile, pairs: list[Pair]) -> str:
    names = a.architecture.name, b.architecture.name
    if {"SSM", "hybrid"} & set(names) and {"transformer", "MoE"} & set(names):
        return f"A's architecture is {names[0]} and B's is {names[1]}"
    matched = [x for x in pairs if x.a and x.b and x.confidence != "low"]
    shares = [
        sum(getattr(x.times, side) for x in matched)
        / (sum(getattr(x.times, side) for x in pairs) or 1)
        for side in ("a_us", "b_us")
    ]
    same_family = names[0] == names[1] != "unknown"
    if min(shares) < (0.2 if same_family else 0.4) and (max(shares) < 0.9 or names[0] != names[1]):
        return f"only {shares[0]:.0%} of A's time and {shares[1]:.0%} of B's has a counterpart"
    return ""


def iteration_warnings(
    samples: list[Sample], forward: list[TraceWarning]
) -> tuple[list[TraceWarning], list[TraceWarning]]:
    """Which warnings about the forward pass hold for the iteration too, and its own."""
    kept = [x for x in forward if x.code != codes.DIFFERENT_PASS_COUNTS.name]
    passes = [median_high(len(lap.passes) for lap in sample.laps) for sample in samples]
    if len(set(passes)) == 1:
        return kept, []
    a, b = (sample.mean([lap.tokens for lap in sample.laps]) for sample in samples)
    if a and b and max(a, b) <= NEAR_TOKENS * min(a, b):  # one batch, cut in two ways
        sizes = codes.DIFFERENT_WORKLOADS.name, codes.DIFFERENT_SHAPES.name
        return [x for x in kept if x.code not in sizes], []
    batches = count(passes[0], "micro-batch", "micro-batches")
    return kept, [
        codes.DIFFERENT_WORKLOADS(f"An iteration has {batches} in A and {passes[1]} in B.")
    ]


def _differ(a: Selection, b: Selection) -> bool:
    near = dict(_NEAR)
    if a.phase == b.phase == "decode" and a.steps[0].batch and b.steps[0].batch:
        del near["tokens"]  # engines count draft tokens differently
        near["batch"] = NEAR_TOKENS
    for field, limit in near.items():
        ours, theirs = (x.mean([getattr(step, field) for step in x.steps]) for x in (a, b))
        if ours and theirs and max(ours, theirs) > limit * min(ours, theirs):
            return True
    return False


def _passes(selection: Selection) -> int | None:
    """How many passes an annotation usually holds."""
    steps = (x for x in selection.profile.steps if x.phase == selection.phase)
    counts = Counter(step.annotation for step in steps if step.annotation is not None)
    return median_high(counts.values()) if counts else None


def _unmatched(pairs: list[Pair]) -> Iterator[TraceWarning]:
    for side, other in (("a", "b"), ("b", "a")):
        times = [(getattr(pair.times, f"{side}_us"), pair) for pair in pairs]
        lone = sum(
            time
            for time, pair in times
            if not getattr(pair, other) and any(x.site.kernel.is_heavy for x in getattr(pair, side))
        )
        if (share := lone / (sum(time for time, _ in times) or 1)) > _NOTABLE_SHARE:
            yield codes.UNMATCHED_WORK(
                f"{share:.0%} of {side.upper()}'s time is heavy work that {other.upper()} lacks."
            )


def _workloads(selection: Selection) -> str:
    parts = []
    for field, noun in (("batch", "request"), ("tokens", "token")):
        if values := {getattr(step, field) for step in selection.steps} - {None}:
            least = f"{min(values):,} to " if len(values) > 1 else ""
            parts.append(least + count(max(values), noun))
    contexts = [step.context for step in selection.steps if step.context]
    return " with ".join(parts) + (f" over {round(mean(contexts)):,} cached" if contexts else "")


def _different_inputs(pairs: list[Pair]) -> Iterator[TraceWarning]:
    """Judged on heavy one-to-one pairs, by their time."""
    shapes: dict[bool, list[tuple[float, str]]] = {True: [], False: []}
    dtypes: dict[bool, list[tuple[float, str]]] = {True: [], False: []}
    for pair in pairs:
        heavy = [[x.site for x in side if x.site.kernel.is_heavy] for side in (pair.a, pair.b)]
        if len(heavy[0]) != 1 or len(heavy[1]) != 1:
            continue
        a, b, time = heavy[0][0], heavy[1][0], pair.times.a_us + pair.times.b_us
        types = a.kernel.dtypes, b.kernel.dtypes
        if a.inputs and b.inputs and a.inner_operator == b.inner_operator:
            sizes = [[shape for shape in x.shapes if shape][:3] for x in (a.inputs, b.inputs)]
            words = [" ".join("x".join(map(str, shape)) for shape in x) for x in sizes]
            shapes[sizes[0] == sizes[1]].append(
                (time, f"{pair.label} has {words[0]} in A, {words[1]} in B")
            )
            if not all(types) and a.inputs.dtypes and b.inputs.dtypes:
                types = a.inputs.dtypes[0], b.inputs.dtypes[0]
        if all(types):
            dtypes[types[0] == types[1]].append(
                (time, f"{pair.label} is {types[0]} in A, {types[1]} in B")
            )
    for code, what, found in (
        (codes.DIFFERENT_SHAPES, "shapes", shapes),
        (codes.DIFFERENT_DTYPES, "data types", dtypes),
    ):
        agreeing, differing = (sum(time for time, _ in found[x]) for x in (True, False))
        if differing > _NOTABLE_SHARE * (agreeing + differing):
            example = max(found[False])[1]
            yield code(f"The {what} differ: {example}.")
