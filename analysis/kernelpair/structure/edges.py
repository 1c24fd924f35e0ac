"""Finds where a stack begins and ends, by the pattern of the joints inside it."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from kernelpair.structure import traits as t
from kernelpair.structure.stretch import Stretch

_GRADIENT_KERNELS = 4
_STRAYS = 2  # unrelated kernels that may lie among the last few of a layer


class Joint(NamedTuple):
    """A stretch between two layers of one stack."""

    stretch: Stretch
    left: str  # the kinds of the two mixers
    right: str
    gap: int  # holds the boundary

    @property
    def input_gemms(self) -> int:
        return len(self.stretch.gemms) - self.gap

    def boundary(self, *, post_norm: bool, backward: bool) -> int:
        position = self.stretch.boundary(self.gap, post_norm=post_norm)
        return with_gradient_sums(self.stretch, position) if backward else position


def with_gradient_sums(stretch: Stretch, start: int) -> int:
    """The gradient of a norm takes several kernels, and that of the residual is added last."""
    floor = max(start - _GRADIENT_KERNELS, 0)
    while start > floor and stretch.traits[start - 1] & (t.NORM | t.ADD | t.HELPER):
        start -= 1
    return start


class Edge(NamedTuple):
    position: int
    is_cut: bool = False  # the stretch lacks part of the layer
    goes_on: bool = False  # what lies beyond the layer is part of another
    ffn: int | None = None  # the gap in which the last layer's FFN begins


def _usual(joints: Counter[Joint], candidates: list[Joint]) -> Joint:
    return max(candidates or joints, key=joints.__getitem__)


def _entry_gap(lead: Stretch, kind: str, joints: Counter[Joint]) -> tuple[Joint, int]:
    alike = [joint for joint in joints if joint.right == kind]
    model = _usual(joints, alike)
    if not alike and (gaps := [g for g, x in enumerate(lead.gap_traits[:-1]) if x & t.ANY_NORM]):
        # No other layer has this mixer. The projections follow the embedding's gap, or a norm's.
        edges = [g for g, x in enumerate(lead.gap_traits[:-1]) if x & t.PASS_EDGE]
        return model, next((g for g in gaps if edges and g >= edges[-1]), gaps[-1])
    return model, len(lead.gemms) - model.input_gemms


def is_post_norm(lead: Stretch, tail: Stretch, kind: str, joints: Counter[Joint]) -> bool:
    """Inside a stack, pre- and post-norm layers run the same kernels; only its ends differ."""
    model, gap = _entry_gap(lead, kind, joints)
    inside = model.stretch
    norms = [i for i in inside.gap(model.gap) if inside.traits[i] & t.NORM]
    if gap < 0 or kind != "attn" or not norms or inside.all_traits & t.POSITIONAL:
        return False
    lookups = [i for i in lead.gap(gap) if lead.traits[i] & t.LOOKUP]
    positions = range(lookups[-1], lead.gap(gap).stop) if lookups else lead.gap(gap)
    before = [i for i in positions if lead.traits[i] & (t.ANY_NORM | t.UNKNOWN | t.REDUCTION)]
    if not before:
        return not _familiar(lead, positions, joints)
    if not inside.traits[norms[-1]] & t.LAYER_NORM:
        return False
    if (
        lead.traits_in(range(positions.stop)) & t.CONVOLUTION
        and not lead.gap_traits[gap] & t.LOOKUP
    ):
        return False
    own = [i for i in positions if lead.traits[i] & t.NORM]
    if len(own) != 1:
        return False
    # The embedding's own norm comes before the attention mask is built.
    if (
        sum(not lead.traits[i] & t.HELPER for i in range(own[0] + 1, positions.stop))
        > sum(
            not inside.traits[i] & t.HELPER
            for i in range(norms[-1] + 1, inside.gap(model.gap).stop)
        )
        + 1
    ):
        return True
    # Encoders of this design look up three embeddings, or end in a dense layer and an activation.
    if len(lookups) >= 3:
        return True
    head = model.gap + 1
    return (
        head <= len(tail.gemms)
        and not lead.traits_in(range(positions.stop)) & t.CONVOLUTION
        and not tail.gap_traits[model.gap] & t.PASS_EDGE
        and bool((tail.gap_traits[head] | tail.traits[tail.gemms[head - 1]]) & t.ACTIVATION)
    )


def first_layer_start(
    lead: Stretch, kind: str, joints: Counter[Joint], places: dict[Joint, int], *, post_norm: bool
) -> Edge:
    model, gap = _entry_gap(lead, kind, joints)
    if gap < 0:
        return Edge(0, is_cut=True)
    opening = range(places[model], model.stretch.gap(model.gap).stop)
    start = None
    if not post_norm and model.stretch.traits_in(opening) & (t.ANY_NORM | t.REDUCTION):
        start = lead.sublayer_start(gap)
        if start is None and gap and not lead.gap_traits[gap] & t.PASS_EDGE:
            start = lead.sublayer_start(gap - 1) if not len(lead.gap(gap)) else None
    if start is None:
        start, wanted = lead.gap(gap).stop, Counter(model.stretch.tokens[i] for i in opening)
        while start > lead.gap(gap).start and (
            wanted[lead.tokens[start - 1]] > 0 or lead.traits[start - 1] & t.HELPER
        ):
            start -= 1
            wanted[lead.tokens[start]] -= 1
    goes_on = gap > 0 and any(_agree(lead.tokens[::-1], x.stretch.tokens[::-1]) for x in joints)
    return Edge(
        start, is_cut=len(opening) > 0 and not gap and not len(lead.gap(0)), goes_on=goes_on
    )


def last_layer_stop(
    tail: Stretch, kind: str, joints: Counter[Joint], places: dict[Joint, int], *, may_be_bare: bool
) -> Edge:
    ffn, gap = tail.parse(to_the_end=True)
    gaps = {joint.gap for joint in joints}
    # The LM head can pass for one more projection, so the count of GEMMs must have a precedent.
    has_experts = gap and tail.traits_in(range(tail.gap(gap).start)) & (t.MOE | t.SORT)
    alike = [joint for joint in joints if joint.left == kind]
    is_precedented = gap in gaps or has_experts or (may_be_bare if ffn is None else not alike)
    if gap is None or not is_precedented:
        usual = _usual(joints, alike).gap
        overruns = tail.traits_in(range(tail.gap(min(usual, len(tail.gemms))).start)) & t.PASS_EDGE
        gap = gap if gap and overruns else usual  # a last layer may be shorter than the others
    if gap > len(tail.gemms):
        return Edge(len(tail), is_cut=True)
    model = _usual(joints, [x for x in alike or joints if x.gap == gap])
    closing = range(model.stretch.gap(model.gap).start, places[model])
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
    # A final norm and a head look like the start of a layer; more than that is one.
    goes_on = len(tail.gemms) > gap and any(_agree(tail.tokens, x.stretch.tokens) for x in joints)
    goes_on = goes_on and (len(tail.gemms) > gap + 1 or len(tail.gap(gap + 1)) > 1)
    goes_on = goes_on and not tail.all_traits & t.PASS_EDGE
    is_cut = stop == len(tail) and bool(+wanted)
    return Edge(stop, is_cut, goes_on, ffn if ffn and ffn < gap else None)


def _agree(a: list[int], b: list[int]) -> bool:
    """Whether one is the start of the other."""
    return a[: len(b)] == b[: len(a)]


def _familiar(stretch: Stretch, positions: range, joints: Counter[Joint]) -> bool:
    """Whether every one of these kernels also runs inside the layers."""
    inside = {token for joint in joints for token in joint.stretch.tokens}
    return all(stretch.tokens[i] in inside for i in positions)
