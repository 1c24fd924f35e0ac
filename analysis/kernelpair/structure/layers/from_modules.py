"""Finds stacks of layers from the module calls or annotations around the launches.

A layer is a repeated sibling block. Class names only tell siblings apart; none has a meaning.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.model.trace import SpanKind, Trace
from kernelpair.structure.layers.mixers import MOST_MIXERS, find_mixers
from kernelpair.structure.layers.stacks import FoundStack
from kernelpair.structure.sites import module_class
from kernelpair.support.arrays import Indices, lookup

_COVERAGE = 0.85
_SOURCES = {SpanKind.MODULE: "module calls", SpanKind.ANNOTATION: "annotations"}


@dataclass(frozen=True)
class _Sibling:
    span: int
    parent: int
    name: str
    family: str  # the class, or the annotation less its numbers
    start: int
    stop: int
    heavy: int
    mixers: int


class Enclosing:
    """The tree of one kind of span: for every span, the nearest one of that kind at or above it."""

    def __init__(self, trace: Trace, kind: SpanKind, marks_step: Callable[[str], object]) -> None:
        self.trace, self.kind = trace, kind
        wanted = trace.spans.kind == kind
        if kind == SpanKind.ANNOTATION:
            names = set(trace.spans.name[wanted].tolist())
            wanted &= np.isin(
                trace.spans.name, [n for n in names if not marks_step(trace.names[n])]
            )
        self.nearest = np.arange(len(wanted), dtype=np.int32)
        self.exists = bool(wanted.any())
        climbing = np.flatnonzero(~wanted) if self.exists else np.zeros(0, np.intp)
        while len(climbing):
            self.nearest[climbing] = trace.spans.parent[self.nearest[climbing]]
            climbing = climbing[self.nearest[climbing] >= 0]
            climbing = climbing[~wanted[self.nearest[climbing]]]

    def around(self, spans: Indices) -> Indices:
        return np.where(spans >= 0, self.nearest[spans], -1).astype(np.int32)

    def above(self, spans: Indices) -> Indices:
        return self.around(self.trace.spans.parent[spans])


def called_stacks(run: Run, launch: Indices, tree: Enclosing) -> list[FoundStack]:
    """`launch` holds the launch of each kernel of `run`."""
    mixers = np.array([mixer.start for mixer in find_mixers(run)], int)
    if not len(mixers) and tree.kind == SpanKind.ANNOTATION:
        return []
    calls = _calls(run, lookup(tree.trace.launches.span, launch), tree, mixers)
    children = defaultdict(list)
    for call in sorted(calls.values(), key=lambda call: call.start):
        children[call.parent].append(call)
    heavy = run.counts_before(t.HEAVY)
    candidates = [
        group
        for parent, siblings in children.items()
        for group in _repeats(siblings, has_mixers=bool(len(mixers)))
        if sum(x.heavy for x in group)
        >= _COVERAGE * (heavy[group[-1].stop] - heavy[group[0].start])
        and (len(mixers) or parent >= 0)
    ]
    members = {call.span for group in candidates for call in group}
    taken = np.zeros(len(run), bool)
    stacks = []
    for group in sorted(candidates, key=lambda group: group[-1].stop - group[0].start):
        start, stop, parent = group[0].start, group[-1].stop, group[0].parent
        # Self- and cross-attention are siblings too, but they leave out their parent's FFN.
        inside_layer = (
            parent in members and sum(x.heavy for x in group) < _COVERAGE * calls[parent].heavy
        )
        if not inside_layer and not taken[start:stop].any():
            taken[start:stop] = True
            stacks.append(FoundStack(tuple((x.start, x.stop) for x in group), _SOURCES[tree.kind]))
    return sorted(stacks, key=lambda stack: stack.start)


def _calls(run: Run, spans: Indices, tree: Enclosing, mixers: np.ndarray) -> dict[int, _Sibling]:
    """The calls that launch heavy work and something more, with the kernels that they span."""
    owner = tree.around(spans)
    first = last = np.flatnonzero(owner >= 0)
    owner = owner[first]
    levels = []
    while len(owner):
        levels.append((owner, first, last))
        owner, first, last = _extents(owner, first, last)
        owner = tree.above(owner)
        kept = owner >= 0
        owner, first, last = owner[kept], first[kept], last[kept]
    if not levels:
        return {}
    owner, first, last = _extents(*map(np.concatenate, zip(*levels, strict=True)))
    before = run.counts_before(t.HEAVY)
    heavy = before[last + 1] - before[first]
    held = np.searchsorted(mixers, last + 1) - np.searchsorted(mixers, first)
    keep = heavy >= 2
    columns = (owner, tree.above(owner), tree.trace.spans.name[owner], first, last + 1, heavy, held)
    calls = {}
    for span, parent, index, *numbers in zip(*(x[keep].tolist() for x in columns), strict=True):
        name = tree.trace.names[index]
        family = module_class(name) if tree.kind == SpanKind.MODULE else re.sub(r"\d+", "", name)
        calls[span] = _Sibling(span, parent, name, family, *numbers)
    return calls


def _extents(
    owner: np.ndarray, first: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    order = np.argsort(owner, kind="stable")
    distinct, starts = np.unique(owner[order], return_index=True)
    return (
        distinct,
        np.minimum.reduceat(first[order], starts),
        np.maximum.reduceat(last[order], starts),
    )


def _repeats(siblings: list[_Sibling], *, has_mixers: bool) -> list[list[_Sibling]]:
    """The runs of siblings that could be the layers of one stack."""
    mixing = {call.family for call in siblings if call.mixers}
    counts = Counter(call.family for call in siblings)
    groups: list[list[_Sibling]] = []
    # Layers of several classes may alternate, so all that hold a mixer are looked at together.
    for family, members in groupby(siblings, lambda x: "" if x.family in mixing else x.family):
        if family and has_mixers:
            continue
        for passed in _once_each(list(members)):
            families = [list(same) for _, same in groupby(passed, lambda call: call.family)]
            apart = len(families) == len({x.family for x in passed}) and min(map(len, families)) > 1
            for group in families if apart else [passed]:
                if groups and _continues(groups[-1], group):
                    groups[-1] = groups[-1] + group
                else:
                    groups.append(group)
    return [
        group
        for group in groups
        if len(group) > 1
        and any(counts[call.family] > 1 for call in group)
        and all(call.mixers <= MOST_MIXERS for call in group)
        and all(a.stop <= b.start for a, b in pairwise(group))
        and len({call.name for call in group}) > 1
    ]


def _continues(before: list[_Sibling], after: list[_Sibling]) -> bool:
    """Whether only a side branch parts them, as where a vision tower feeds a projector midway."""
    names = {call.name for call in before}
    is_one_class = len({call.family for call in before + after}) == 1 and len(before) > 1
    return is_one_class and before[0].mixers > 0 and names.isdisjoint(x.name for x in after)


def _once_each(calls: list[_Sibling]) -> list[list[_Sibling]]:
    """A block that is called again begins the next pass."""
    passes: list[list[_Sibling]] = [[]]
    seen: set[str] = set()
    for call in calls:
        if call.name in seen:
            passes.append([])
            seen.clear()
        passes[-1].append(call)
        seen.add(call.name)
    return passes
