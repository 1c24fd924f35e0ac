"""Finds where a stack begins and ends, by the pattern of the joints inside it."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from kernelpair.kernels import traits as t
from kernelpair.structure.layers.boundary import Joint, Joints, with_gradient_sums
from kernelpair.structure.layers.stretch import Stretch

_STRAYS = 2  # unrelated kernels that may lie among the last few of a layer


class Edge(NamedTuple):
    position: int
    is_cut: bool = False  # the stretch lacks part of the layer
    goes_on: bool = False  # what lies beyond the layer is part of another
    ffn: int | None = None  # the gap in which the last layer's FFN begins


def first_layer_start(lead: Stretch, kind: str, joints: Joints) -> Edge:
    """`lead` holds the kernels before the first mixer, which is of this `kind`."""
    model, gap = joints.entry(lead, kind)
    if gap < 0:
        return Edge(0, is_cut=True)
    opening = range(joints.boundary(model), model.stretch.gap(model.gap).stop)
    start = None
    if not joints.post_norm and model.stretch.traits_in(opening) & (t.ANY_NORM | t.REDUCTION):
        # With nothing between two GEMMs, this layer has one projection more than the others.
        start = lead.sublayer_start(gap - 1 if gap and not lead.gap(gap) else gap)
        # An embedding after that norm shows it to be the last norm of an encoder before.
        if start is not None and any(
            lead.traits[i] & (t.LOOKUP | t.ANY_NORM) == t.LOOKUP
            and lead.tokens[i] not in model.stretch.tokens
            for i in range(start, lead.gap(gap).stop)
        ):
            start = None
    if start is None:
        start, wanted = lead.gap(gap).stop, Counter(model.stretch.tokens[i] for i in opening)
        while start > lead.gap(gap).start and (
            wanted[lead.tokens[start - 1]] > 0 or lead.traits[start - 1] & t.HELPER
        ):
            start -= 1
            wanted[lead.tokens[start]] -= 1
    return Edge(
        with_gradient_sums(lead, start) if joints.backward else start,
        is_cut=bool(opening) and not gap and not lead.gap(0),
        goes_on=gap > 0 and any(_agree(lead.tokens[::-1], x.stretch.tokens[::-1]) for x in joints),
    )


def last_layer_stop(tail: Stretch, kind: str, joints: Joints, *, may_be_bare: bool) -> Edge:
    """`tail` holds the kernels after the last mixer. `may_be_bare`: it need not have an FFN."""
    alike = [joint for joint in joints if joint.left == kind]
    ffn, gap = _closing_gap(tail, joints, alike, may_be_bare=may_be_bare)
    if gap > len(tail.gemms):
        return Edge(min(len(tail), max(len(joint.stretch) for joint in joints)), is_cut=True)
    model = joints.usual([joint for joint in alike or joints if joint.gap == gap])
    closing = range(model.stretch.gap(model.gap).start, joints.boundary(model))
    wanted = Counter(model.stretch.tokens[i] for i in closing)
    closes_with_norm = model.stretch.traits_in(closing) & t.ANY_NORM

    stop = tail.gap(gap).start
    for position in tail.gap(gap):
        token, traits = tail.tokens[position], tail.traits[position]
        if wanted[token] > 0 or (position == stop and traits & (t.HELPER | t.MOE)):
            wanted[token] -= 1
            stop = position + 1
        elif position - stop >= _STRAYS or (traits & t.ANY_NORM and not closes_with_norm):
            break
    return Edge(
        stop,
        is_cut=stop == len(tail) and bool(+wanted),
        goes_on=_opens_another(tail, gap, joints),
        ffn=ffn if ffn and ffn < gap else None,
    )


def _closing_gap(
    tail: Stretch, joints: Joints, alike: list[Joint], *, may_be_bare: bool
) -> tuple[int | None, int]:
    """The head looks like one more GEMM of the last layer, so another layer must have as many."""
    ffn, gap = tail.parse(to_the_end=True)
    usual = joints.usual(alike).gap
    if gap is None:
        return ffn, usual

    def before(index: int) -> int:
        return tail.traits_in(range(tail.gap(min(index, len(tail.gemms))).start))

    stands = (
        any(joint.gap == gap for joint in joints)
        or before(gap) & (t.MOE | t.SORT)  # a loop over experts has no usual length
        or before(usual) & t.PASS_EDGE  # this layer is shorter than the others
        or (may_be_bare if ffn is None else not alike)
    )
    return ffn, gap if stands else usual


def _opens_another(tail: Stretch, gap: int, joints: Joints) -> bool:
    """A final norm and a head look like the start of a layer; more than that is one."""
    beyond = len(tail.gemms) - gap
    if beyond < 1 or tail.all_traits & t.PASS_EDGE or (beyond == 1 and len(tail.gap(gap + 1)) < 2):
        return False
    return any(_agree(tail.tokens, joint.stretch.tokens) for joint in joints)


def _agree(a: list[int], b: list[int]) -> bool:
    """Whether one is the start of the other."""
    return a[: len(b)] == b[: len(a)]
