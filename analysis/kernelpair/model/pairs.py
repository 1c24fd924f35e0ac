"""Kernel pairs and the layers that hold them. Times are microseconds a step."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from kernelpair.model.problems import Side
from kernelpair.model.profile import Site

# `regrouped`: the same work in a different number of kernels, helpers aside.
Match = Literal["same", "counterpart", "regrouped", "only_a", "only_b"]
Confidence = Literal["high", "medium", "low"]
_LARGE_RATIO = 1.1


@dataclass(frozen=True, slots=True)
class Times:
    """Mean time a step on each side, with its standard deviation over the steps."""

    a_us: float
    b_us: float
    a_spread_us: float | None = None  # None: too few steps to tell
    b_spread_us: float | None = None
    within_noise: bool = False
    margin_us: float | None = None  # of repeated runs: half the 95% interval of the gap

    @property
    def gap_us(self) -> float:
        return self.a_us - self.b_us

    @property
    def ratio(self) -> float:
        if self.b_us:
            return self.a_us / self.b_us
        return math.inf if self.a_us else 1.0

    @property
    def is_too_noisy(self) -> bool:
        """Whether noise could hide a gap that anyone would care about."""
        is_wide = (self.margin_us or 0) > 2 * (_LARGE_RATIO - 1) * self.a_us
        return self.within_noise and (is_wide or not 1 / _LARGE_RATIO < self.ratio < _LARGE_RATIO)

    @property
    def interval(self) -> str:
        """Of the change from A to B, in words. Empty but for repeated runs."""
        if self.margin_us is None or not self.a_us:
            return ""
        low, high = ((x * self.margin_us - self.gap_us) / self.a_us for x in (-1, 1))
        return f"{max(low, -1):+.1%} to {high:+.1%} with 95% confidence"

    def of(self, side: Side) -> float:
        return self.a_us if side == "a" else self.b_us


class KernelUse(NamedTuple):
    """One kernel of one side of a pair."""

    site: Site
    calls: float  # a step
    time_us: float  # busy time a step
    call_us: float  # mean raw duration of a call
    event: int  # one of its GPU events


@dataclass(frozen=True, slots=True)
class Pair:
    """Kernels of A and kernels of B that do the same work, each in running order."""

    id: int
    op: str
    role: str  # `qkv`, `output`, `up`, `down`, `router`...; empty where unknown
    match: Match
    confidence: Confidence
    reason: str
    a: tuple[KernelUse, ...]
    b: tuple[KernelUse, ...]
    times: Times
    members: tuple[int, ...]  # the pairs that it stands for: itself, or one in each layer
    key: str = ""  # its place in the model, in any comparison: `stack 1/attn+mlp/gemm qkv/1`

    @property
    def label(self) -> str:
        return f"{self.op} {self.role}".strip()


def first_known(words: Mapping[int, str], pair: Pair) -> str:
    """What `words` say of the first of its members that they have; else empty."""
    for member in pair.members:
        if member in words:
            return words[member]
    return ""


def checked(pair: Pair) -> Pair:
    """Turns `same` into `counterpart` where any kernel differs, even a helper or in one layer."""
    if pair.match != "same":
        return pair
    if len(pair.a) == len(pair.b) == 1 and pair.a[0].site.kernel.name == pair.b[0].site.kernel.name:
        return pair
    a, b = (
        {use.site.kernel.identity for use in side if not use.site.kernel.runtime}
        for side in (pair.a, pair.b)
    )
    if a == b:
        return pair
    return replace(pair, match="counterpart", reason=f"{pair.reason}, but other kernels beside it")


@dataclass(frozen=True)
class Layer:
    """A layer of the model, a stretch of work outside the layers, or a typical layer."""

    name: str  # `12`, `before layers`, `all 24 layers`
    stack: int | None  # into PhaseComparison.stacks; None outside layers
    index_a: int | None  # None outside layers, in a typical layer, or where that side lacks it
    index_b: int | None
    kind: str
    pairs: tuple[Pair, ...]
    times: Times
    outlier: bool = False  # its time stands out from the layers of its kind
    repeats: int = 1  # a typical layer is the mean of this many layers

    @property
    def is_shared(self) -> bool:
        """Whether both sides have this layer of the model."""
        return self.index_a is not None and self.index_b is not None


@dataclass(frozen=True)
class Stack:
    name: str  # `stack 1`
    layers_a: int
    layers_b: int
    typical: tuple[Layer, ...]  # one for each kind, over the layers that both sides have
    times: Times
