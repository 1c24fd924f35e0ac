"""The joints between the layers of one stack, and where in each the boundary lies."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from kernelpair.kernels import traits as t
from kernelpair.structure.layers.mixers import Mixer
from kernelpair.structure.layers.stretch import Stretch

_GRADIENT_KERNELS = 4


class Joint(NamedTuple):
    """A stretch between two layers of one stack."""

    stretch: Stretch
    left: str  # the kinds of the two mixers
    right: str
    gap: int  # holds the boundary


class Joints:
    """Iterating gives each distinct joint once."""

    def __init__(
        self,
        mixers: list[Mixer],
        between: list[Stretch],
        lead: Stretch,
        tail: Stretch,
        *,
        backward: bool,
    ) -> None:
        self.in_order = _joints(mixers, between)
        self._counts = Counter(self.in_order)
        self._boundaries: dict[Joint, int] = {}
        self.backward = backward
        self.post_norm = (
            not backward and mixers[0].kind == "attn" and self._is_post_norm(lead, tail)
        )

    def __iter__(self) -> Iterator[Joint]:
        return iter(self._counts)

    def usual(self, candidates: list[Joint]) -> Joint:
        """The most common of these; of all, if there are none."""
        return max(candidates or self._counts, key=self._counts.__getitem__)

    def boundary(self, joint: Joint) -> int:
        if joint not in self._boundaries:
            position = joint.stretch.boundary(joint.gap, post_norm=self.post_norm)
            if self.backward:
                position = with_gradient_sums(joint.stretch, position)
            self._boundaries[joint] = position
        return self._boundaries[joint]

    def entry(self, lead: Stretch, kind: str) -> tuple[Joint, int]:
        """A joint that leads to such a mixer, and the gap of `lead` in which the stack begins."""
        alike = [joint for joint in self if joint.right == kind]
        model = self.usual(alike)
        norms = [gap for gap, traits in enumerate(lead.gap_traits[:-1]) if traits & t.ANY_NORM]
        if alike or not norms:
            return model, len(lead.gemms) - (len(model.stretch.gemms) - model.gap)
        # No other layer has this mixer. Its projections follow the embedding's gap, or a norm's.
        edges = [gap for gap, traits in enumerate(lead.gap_traits[:-1]) if traits & t.PASS_EDGE]
        return model, next((gap for gap in norms if edges and gap >= edges[-1]), norms[-1])

    def _is_post_norm(self, lead: Stretch, tail: Stretch) -> bool:
        """Inside a stack, pre- and post-norm layers run the same kernels; only its ends differ."""
        model, gap = self.entry(lead, "attn")
        inside = model.stretch
        norms = inside.having(t.NORM, inside.gap(model.gap))
        if gap < 0 or not norms or inside.all_traits & t.POSITIONAL:
            return False
        lookups = lead.having(t.LOOKUP, lead.gap(gap))
        fed = range(lookups[-1], lead.gap(gap).stop) if lookups else lead.gap(gap)
        if not lead.traits_in(fed) & (t.ANY_NORM | t.UNKNOWN | t.REDUCTION):
            # The first layer has no norm before it, unless the recording begins just there.
            inner = {token for joint in self for token in joint.stretch.tokens}
            return any(lead.tokens[i] not in inner for i in fed)

        own = lead.having(t.NORM, fed)
        has_patches = lead.traits_in(range(fed.stop)) & t.CONVOLUTION
        if (
            len(own) != 1
            or not inside.traits[norms[-1]] & t.LAYER_NORM
            or (has_patches and not lookups)
        ):
            return False
        # That one norm is the embedding's if the attention mask is built after it, if it follows
        # three embeddings, or if the model ends in a dense layer and an activation.
        builds_mask = _after(lead, own[0], gap) > _after(inside, norms[-1], model.gap) + 1
        return builds_mask or len(lookups) >= 3 or (not has_patches and _pools(tail, model.gap))


def _after(stretch: Stretch, position: int, gap: int) -> int:
    """How many kernels of a gap follow a position, helpers aside."""
    rest = range(position + 1, stretch.gap(gap).stop)
    return len(rest) - len(stretch.having(t.HELPER, rest))


def _pools(tail: Stretch, gap: int) -> bool:
    """Whether a GEMM and an activation follow the stack, as the pooler of a BERT does."""
    if gap >= len(tail.gemms) or (tail.gap_traits[gap] | tail.gap_traits[gap + 1]) & t.PASS_EDGE:
        return False
    return bool((tail.traits[tail.gemms[gap]] | tail.gap_traits[gap + 1]) & t.ACTIVATION)


def with_gradient_sums(stretch: Stretch, start: int) -> int:
    """The gradient of a norm takes several kernels, and that of the residual is added last."""
    floor = max(start - _GRADIENT_KERNELS, 0)
    while start > floor and stretch.traits[start - 1] & (t.NORM | t.ADD | t.HELPER):
        start -= 1
    return start


def _joints(mixers: list[Mixer], between: list[Stretch]) -> list[Joint]:
    """Stretches with as many GEMMs share the most common boundary, so a lost norm moves none."""
    kinds = [(left.kind, right.kind) for left, right in pairwise(mixers)]
    counts = Counter(zip(kinds, between, strict=True))
    votes: dict[object, Counter[int]] = defaultdict(Counter)
    for (kind, stretch), count in counts.items():
        if (gap := stretch.parsed[1]) is not None:
            votes[kind, len(stretch.gemms)][gap] += count
    made = {}
    for kind, stretch in counts:
        ballot = votes[kind, len(stretch.gemms)]
        own = stretch.parsed[1]
        gap = max(ballot, key=lambda g: (ballot[g], g == own), default=len(stretch.gemms) - 1)
        made[kind, stretch] = Joint(stretch, *kind, max(gap, 0))
    return [made[key] for key in zip(kinds, between, strict=True)]
