"""Warns where two traces did not do the same work."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import compress
from statistics import mean, median, median_high

import numpy as np

from kernelpair.findings.changes import grid_changes, input_changes, layer_counts, span
from kernelpair.findings.pair_columns import PairColumns
from kernelpair.model.pairs import Layer, Pair, Times
from kernelpair.model.problems import SIDES, TraceWarning
from kernelpair.model.profile import EPILOGUE, FORWARD, OPTIMIZER, PROLOGUE, Profile
from kernelpair.model.warnings import comparison as codes
from kernelpair.selection.laps import Sample, Selection
from kernelpair.selection.weights import NEAR_TOKENS
from kernelpair.support.arrays import Mask
from kernelpair.support.text import count

_NOTABLE_SHARE = 0.25
_PADDING = 1.25  # a graph runs more tokens than its label counts
_NEIGHBOURS = 1.5  # the ratio of the traces' smallest or largest sizes
_OTHER_GRIDS = 1.2, 8  # on one GPU and runtime; on others, whose blocks may hold more or less
_LEAST_GRIDS = 3
_SAME_NAMES = 0.9
_FAR_LONGER, _LONGER = 3, 1.5  # the step, and its light kernels
_MICROBENCHMARK = 16  # kernels a step, at most
_NEAR = {"batch": 1.25, "tokens": NEAR_TOKENS, "context": 1.25}  # ratios that count as equal


def difference_warnings(a: Selection, b: Selection, columns: PairColumns) -> Iterator[TraceWarning]:
    shared = np.array([x.stack is None or x.is_shared for x in columns.layers])[columns.layer]
    # Two optimizers, or two versions of a kernel in its benchmark, may share no name at all.
    is_small = all(x.steps[0].kernels <= _MICROBENCHMARK < 4 * len(x.steps) for x in (a, b))
    is_free = is_small or a.phase in (OPTIMIZER, PROLOGUE, EPILOGUE)
    opaque = a.is_opaque or b.is_opaque
    if not (is_free or opaque) and (why := _unrelated(a.profile, b.profile, columns, shared)):
        yield codes.UNRELATED_TRACES(f"The traces seem unrelated: {why}.")
        return
    if a.phase != b.phase:
        untold = FORWARD in (a.phase, b.phase)
        yield codes.NO_SHARED_PHASE(
            f"The traces share no phase: A's {a.phase} is set against B's {b.phase}."
            + (f" ({FORWARD} means that nothing shows the phase.)" if untold else "")
        )
    depths = layer_counts(columns.layers)
    if depths[0] != depths[1] and not opaque:
        yield codes.DIFFERENT_LAYER_COUNTS(
            f"A has {count(depths[0], 'layer')} and B has {depths[1]}."
        )
    if _differ(a, b):
        yield codes.DIFFERENT_WORKLOADS(f"A runs {_workloads(a)} and B runs {_workloads(b)}.")
    elif not all(x.steps[0].tokens for x in (a, b)) and not (
        is_free or a.is_partial or b.is_partial
    ):
        pairs = compress(columns.pairs, shared)
        yield from list(_different_grids(a, b)) or _different_times(a, b, pairs)
    passes = _passes(a), _passes(b)
    if passes[0] and passes[1] and passes[0] != passes[1]:
        yield codes.DIFFERENT_PASS_COUNTS(
            f"An annotation holds {count(passes[0], 'pass', 'passes')} in A and {passes[1]} in B. "
            "One pass is set against one."
        )
    if not opaque:
        yield from _unmatched(columns, shared)
        yield from _different_inputs(columns, shared)


def _unrelated(a: Profile, b: Profile, columns: PairColumns, shared: Mask) -> str:
    names = a.architecture.name, b.architecture.name
    # A scan that was only guessed from its place may be another attention kernel.
    scans = any("ssm" in site.kernel.primitives for x in (a, b) for site in x.sites)
    if scans and {"SSM", "hybrid"} & set(names) and {"transformer", "MoE"} & set(names):
        return f"A's architecture is {names[0]} and B's is {names[1]}"
    ours, theirs = ({site.kernel.name for site in x.sites} for x in (a, b))
    if len(ours & theirs) > max(_SAME_NAMES * len(ours | theirs), _MICROBENCHMARK):
        return ""  # one program, though its steps were cut in two ways
    sure = columns.having(lambda _, pair: pair.a and pair.b and pair.confidence != "low")
    matched, whole = columns.total(shared & sure), columns.total(shared)
    shares = [matched.of(side) / (whole.of(side) or 1) for side in SIDES]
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
    elif len({x.steps[0].tokens_source == "label" for x in (a, b)}) > 1:
        near["tokens"] = _PADDING
    for field, limit in near.items():
        ours, theirs = ([getattr(step, field) for step in x.steps] for x in (a, b))
        if all(ours) and all(theirs):
            # Sizes of 1 and 63 have the mean of 32, and nothing else in common with it.
            summaries = [(a.mean(ours), b.mean(theirs), limit)]
            summaries += [
                (f(ours) + 2, f(theirs) + 2, _NEIGHBOURS) for f in (min, max) if field != "context"
            ]
            if any(x and y and max(x, y) > most * min(x, y) for x, y, most in summaries):
                return True
    return False


def _passes(selection: Selection) -> int | None:
    """How many passes an annotation usually holds."""
    steps = (x for x in selection.profile.steps if x.phase == selection.phase)
    counts = Counter(step.annotation for step in steps if step.annotation is not None)
    return median_high(counts.values()) if counts else None


def _unmatched(columns: PairColumns, shared: Mask) -> Iterator[TraceWarning]:
    def is_lone(_: Layer, pair: Pair) -> bool:
        return not (pair.a and pair.b) and any(x.site.kernel.is_heavy for x in pair.a + pair.b)

    lone, whole = columns.total(shared & columns.having(is_lone)), columns.total(shared)
    for side, other in (SIDES, SIDES[::-1]):
        if (share := lone.of(side) / (whole.of(side) or 1)) > _NOTABLE_SHARE:
            yield codes.UNMATCHED_WORK(
                f"{share:.0%} of {side.upper()}'s time is heavy work that {other.upper()} lacks."
            )


def _workloads(selection: Selection) -> str:
    parts = []
    for field, noun in (("batch", "request"), ("tokens", "token")):
        if sizes := span(selection, field):
            parts.append(f"{sizes} {noun}{'s' * (sizes != '1')}")
    contexts = [step.context for step in selection.steps if step.context]
    return " with ".join(parts) + (f" over {round(mean(contexts)):,} cached" if contexts else "")


def _different_inputs(columns: PairColumns, shared: Mask) -> Iterator[TraceWarning]:
    shapes, share = input_changes(columns, shared, "shape")
    if share > _NOTABLE_SHARE:
        x = shapes[0]
        yield codes.DIFFERENT_SHAPES(f"The shapes differ: {x.name} has {x.a} in A, {x.b} in B.")
    types, share = input_changes(columns, shared, "type")
    if share > _NOTABLE_SHARE:
        x = types[0]
        yield codes.DIFFERENT_DTYPES(f"The data types differ: {x.name} is {x.a} in A, {x.b} in B.")


def _different_times(a: Selection, b: Selection, pairs: Iterable[Pair]) -> Iterator[TraceWarning]:
    """With no grids, a prefill shows by its other GEMMs, and by the same norms taking longer."""
    events = [x.profile.trace.events for x in (a, b)]
    if a.profile.trace.device.label != b.profile.trace.device.label or all(
        x.geometry.min() < x.geometry.max() for x in events
    ):
        return
    light: dict[str, float] = {}
    heavy = Counter[bool]()
    for pair in (x for x in pairs if len(x.a) == len(x.b) == 1):
        ours, theirs = pair.a[0].site.kernel, pair.b[0].site.kernel
        if ours.is_heavy:
            heavy[ours.name == theirs.name] += 1
        elif ours.name == theirs.name and not ours.communicates:
            light[ours.name] = pair.times.ratio
    a_us, b_us = (mean(step.busy_us for step in x.steps) for x in (a, b))
    busy = Times(a_us, b_us).ratio
    if len(light) >= _LEAST_GRIDS and heavy[False] > heavy[True] and busy:
        usual = median(light.values())
        if (busy > _FAR_LONGER and usual > _LONGER) or (
            busy < 1 / _FAR_LONGER and usual < 1 / _LONGER
        ):
            yield codes.DIFFERENT_WORKLOADS(
                f"{'A' if busy > 1 else 'B'} seems to run more tokens: on the same GPU it has "
                "other heavy kernels, and the same light ones take far longer."
            )


def _different_grids(a: Selection, b: Selection) -> Iterator[TraceWarning]:
    """Where nothing tells the tokens, the same kernels still show how much work they are given."""
    devices = {(x.profile.trace.device.label, x.profile.trace.device.runtime) for x in (a, b)}
    grids, share = grid_changes(a, b, _OTHER_GRIDS[len(devices) > 1])
    # One retuned kernel may change its grid; another workload changes them all.
    if share > 1 / 2 and len(grids) >= _LEAST_GRIDS:
        yield codes.DIFFERENT_WORKLOADS(
            f"Most kernels that both run have other grids: {grids[0].name} has {grids[0].a} in A "
            f"and {grids[0].b} in B."
        )
