"""Fusion differences: what one side does in fewer launches, merged across layers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from itertools import groupby
from operator import attrgetter

from kernelpair.findings.fusion import wording
from kernelpair.findings.fusion.cases import (
    FUSABLE,
    Case,
    launches,
    two_sided_case,
    with_bias_joined,
    working,
)
from kernelpair.findings.fusion.naming import ADD, What, in_words, label
from kernelpair.findings.fusion.wording import Surplus
from kernelpair.findings.pair_columns import PairColumns
from kernelpair.findings.pair_times import PairTimes
from kernelpair.findings.places import where
from kernelpair.model.comparison import ComparedTrace, PhaseComparison
from kernelpair.model.findings import FusionDifference
from kernelpair.model.pairs import Pair
from kernelpair.model.problems import Side
from kernelpair.model.trace import EventKind

_MANY_MORE_LAUNCHES = 1.5

Groups = dict[tuple[str, What, Side], list[Case]]  # by kind, what and fused side


def fusion_differences(
    phase: PhaseComparison,
    columns: PairColumns,
    a: ComparedTrace,
    b: ComparedTrace,
    measured: PairTimes,
) -> tuple[FusionDifference, ...]:
    """The largest gap first. Each pair is in at most one."""
    groups: Groups = defaultdict(list)
    inside: list[Pair] = []
    telling = columns.having(lambda _, pair: two_sided_case(pair))
    with_case = set(columns.id[telling].tolist())
    for layer in phase.layers:
        if (layer.index_a is None) != (layer.index_b is None):
            continue  # the other side lacks the layer, not the kernels
        pairs = with_bias_joined(layer.pairs)
        likely = [pair for pair in pairs if pair.id in with_case or len(pair.members) > 1]
        cases = list(filter(None, map(two_sided_case, likely)))
        # Around the layers, engines differ in what they do at all.
        if layer.stack is not None or (not phase.stacks and phase.verdict.like_for_like):
            fusable = FUSABLE
            if layer.stack is None:  # too loosely aligned to trust anything that both sides run
                fusable -= _paired_work([*likely, *(pair for _, pair in columns.examples)])
            cases += _one_sided_cases(pairs, a, b, fusable)
            inside += pairs
        for case in cases:
            groups[case.kind, case.what, case.fused_side].append(case)
    _join_ends_of_stacks(groups)
    found = []
    for (kind, _, side), cases in groups.items():
        surplus = None
        if kind == "launch_count":
            surplus = _surplus([case.pair for case in cases], side, ())
        elif kind == "maybe_fused":
            surplus = _surplus(inside, side, cases[0].unfused[0].site.kernel.primitives)
        if surplus or kind != "launch_count":
            found.append(_merge(phase, cases, surplus, measured))
    return tuple(sorted(found, key=lambda f: (-abs(f.times.gap_us), f.what, f.kind)))


def _paired_work(pairs: Sequence[Pair]) -> set[str]:
    return {primitive for pair in pairs if pair.a and pair.b for primitive in _primitives(pair)}


def _one_sided_cases(
    layer: list[Pair], a: ComparedTrace, b: ComparedTrace, fusable: Set[str]
) -> Iterator[Case]:
    alone = {
        match: {p for pair in layer if pair.match == match for p in _primitives(pair)}
        for match in ("only_a", "only_b")
    }
    fusable = fusable - (alone["only_a"] & alone["only_b"])  # less what runs in another order
    for match, run in groupby(layer, key=attrgetter("match")):
        pairs = list(run) if match in alone else []
        if not pairs or any(u.site.kernel.is_heavy for p in pairs for u in p.a + p.b):
            continue  # what surrounds an unmatched GEMM is unmatched with it
        kinds = (a if match == "only_a" else b).profile.trace.events.kind
        for pair in pairs:
            uses = [use for use in working(pair.a + pair.b) if kinds[use.event] == EventKind.KERNEL]
            if uses and _primitives(pair) <= fusable:
                what = label([use.site.kernel for use in uses])
                yield Case("maybe_fused", what, "b" if match == "only_a" else "a", (), uses, pair)


def _primitives(pair: Pair) -> set[str]:
    return {p for use in working(pair.a + pair.b) for p in use.site.kernel.primitives}


def _join_ends_of_stacks(groups: Groups) -> None:
    """Count `norm`, `add + norm` and a lone `add` as one finding.

    An engine fuses each residual add into the next norm. A stack's first norm has no add before
    it, and its last add has no norm in the same layer.
    """
    for kind, what, side in list(groups):
        if kind == "fused" and what[0] == ADD and what[1:]:
            cases = groups[kind, what, side]
            if len(groups.get(("maybe_fused", (ADD,), side), ())) == 1:
                cases += groups.pop(("maybe_fused", (ADD,), side))
            plain = kind, what[1:], side
            if plain in groups:
                groups[plain] += groups.pop((kind, what, side))


def _surplus(pairs: Sequence[Pair], fewer_side: Side, doing: Sequence[str]) -> Surplus | None:
    """The launches of kernels that do all of `doing`, if `fewer_side` has far fewer."""
    in_a, in_b = (
        launches([use for use in working(uses) if set(doing) <= set(use.site.kernel.primitives)])
        for uses in ([u for p in pairs for u in p.a], [u for p in pairs for u in p.b])
    )
    fewer, more = (in_a, in_b) if fewer_side == "a" else (in_b, in_a)
    return (more, fewer) if more > _MANY_MORE_LAUNCHES * fewer > 0 else None


def _merge(
    phase: PhaseComparison, cases: list[Case], surplus: Surplus | None, measured: PairTimes
) -> FusionDifference:
    first = cases[0]
    pairs = sorted((case.pair for case in cases), key=lambda pair: -abs(pair.times.gap_us))
    ids = tuple(member for pair in pairs for member in pair.members)
    times = measured.total(ids)
    place = where(phase, ids)
    alike = [case for case in cases if case.kind == first.kind]
    return FusionDifference(
        kind=first.kind,
        what=in_words(first.what),
        fused_side=first.fused_side,
        fused_kernels=wording.names([case.fused for case in cases]),
        unfused_kernels=wording.names([case.unfused for case in cases]),
        message=wording.message(alike, times, place, surplus, phase),
        where=place,
        times=times,
        pairs=ids,
    )
