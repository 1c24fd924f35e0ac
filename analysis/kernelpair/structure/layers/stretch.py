"""Reads the kernels between two mixers: the end of one layer and the start of the next.

    mixer | output GEMM | norm, FFN | norm, input GEMMs | mixer
                                    ^ the boundary

Positions are found by counting GEMMs, which stay while lighter kernels come and go. Gap `g` is
what lies between GEMM `g - 1` and GEMM `g`.
"""

from __future__ import annotations

from collections import Counter
from functools import cached_property, reduce
from operator import or_

from kernelpair.kernels import traits as t
from kernelpair.kernels.idioms import norm_start
from kernelpair.kernels.traits import Run

_OUTLINED = t.GEMM | t.MOE | t.ANY_NORM | t.ACTIVATION | t.POSITIONAL | t.CAUSAL_CONVOLUTION


class Stretch:
    def __init__(self, run: Run) -> None:
        self.tokens: list[int] = run.tokens.tolist()
        self.traits: list[int] = run.traits.tolist()
        self.all_traits = reduce(or_, self.traits, 0)
        self.gemms = [i for i, traits in enumerate(self.traits) if traits & t.GEMM]
        self.outer_gemms = {self.tokens[i] for i in self.gemms[:1] + self.gemms[-1:]}

    def __len__(self) -> int:
        return len(self.tokens)

    def gap(self, index: int) -> range:
        start = self.gemms[index - 1] + 1 if index else 0
        return range(start, self.gemms[index] if index < len(self.gemms) else len(self))

    def having(self, traits: int, positions: range) -> list[int]:
        return [i for i in positions if self.traits[i] & traits]

    def traits_in(self, positions: range) -> int:
        return reduce(or_, self.traits[positions.start : positions.stop], 0)

    @cached_property
    def gap_traits(self) -> list[int]:
        return [self.traits_in(self.gap(index)) for index in range(len(self.gemms) + 1)]

    @cached_property
    def norms(self) -> int:
        return sum(bool(traits & t.ANY_NORM) for traits in self.traits)

    @cached_property
    def light(self) -> Counter[int]:
        """The kernels that do not change with tile sizes and shapes."""
        pairs = zip(self.tokens, self.traits, strict=True)
        return Counter(token for token, traits in pairs if not traits & (t.GEMM | t.HELPER))

    @cached_property
    def outline(self) -> tuple[int, ...]:
        """Its kinds of work in the order of their first kernels, whatever side streams add."""
        work = (traits & _OUTLINED for traits in self.traits)
        return (*dict.fromkeys(x for x in work if x), self.norms)

    def residual_gaps(self, *, to_the_end: bool = False) -> list[int]:
        """The gaps in which a sublayer may begin."""
        gaps = range(1, len(self.gemms) + to_the_end)
        # Compiled and fused norms can hide behind a name that only says "reduction" or "add".
        for sign in (t.ANY_NORM, t.REDUCTION, t.ADD | t.COMMUNICATION, t.UNKNOWN):
            if found := [g for g in gaps if self.gap_traits[g] & sign and not self._is_inner(g)]:
                return found
        return []

    def _is_inner(self, gap: int) -> bool:
        """Whether the norm in this gap is of queries and keys, or lies inside an FFN."""
        traits = self.gap_traits[gap]
        if traits & t.ANY_NORM and not traits & (t.ADD | t.LAYER_NORM | t.PASS_EDGE):
            # A model whose layers open with LayerNorm has other norms only for queries and keys.
            others = (x for g, x in enumerate(self.gap_traits) if g != gap)
            if traits & t.POSITIONAL or any(x & t.LAYER_NORM and x & t.ADD for x in others):
                return True
        return self._gated(gap)

    def _gated(self, gap: int) -> bool:
        """Whether the norm in this gap follows an activation, as it does inside an FFN."""
        for position in self.gap(gap):
            if self.traits[position] & (t.ANY_NORM | t.ADD):
                return False
            if self.traits[position] & t.ACTIVATION:
                return gap > 1 and not self.gap_traits[gap] & (t.ADD | t.LOOKUP | t.PASS_EDGE)
        return False

    def parse(self, *, to_the_end: bool = False) -> tuple[int | None, int | None]:
        """The gap in which the FFN begins, and the gap in which the next layer does.

        With `to_the_end`, no mixer follows, so the last gap can hold the boundary.
        """
        gaps = self.residual_gaps(to_the_end=to_the_end)
        if not gaps or self.gap_traits[0] & t.CAUSAL_CONVOLUTION:
            return None, None
        ffn, entry = None, gaps[0]
        for following in gaps[1:]:
            if following == entry + 1 and self.gap_traits[following] == t.UNKNOWN and not ffn:
                continue  # an unknown kernel after the FFN's first GEMM is its activation
            if not self._is_ffn(entry, following, sure_only=ffn is not None):
                break
            ffn, entry = ffn or entry, following
            if to_the_end:  # another FFN would be the model's head
                break
        if ffn is None and (end := self._ffn_end(entry, to_the_end)):
            return entry, end
        return ffn, self._before_modulation(ffn, entry)

    def _is_ffn(self, first: int, following: int, *, sure_only: bool) -> bool:
        inside = self.traits_in(range(self.gemms[first], self.gemms[following - 1] + 1))
        if inside & t.MOE:
            return True
        if following - first < 2 or inside & (t.CAUSAL_CONVOLUTION | t.POSITIONAL):
            return False
        if inside & t.CONVOLUTION and following - first > 2:
            return False
        return bool(inside & t.ACTIVATION) or not sure_only

    def _ffn_end(self, first: int, to_the_end: bool) -> int | None:
        """Where an FFN ends when no norm marks the place."""
        last = len(self.gemms) - (not to_the_end)
        experts = [g + 1 for g in range(first, last) if self.traits[self.gemms[g]] & t.MOE]
        if experts:
            return experts[-1]
        for gap in range(first + 1, last):
            if self.gap_traits[gap] & (t.CAUSAL_CONVOLUTION | t.POSITIONAL):
                return None
            if (self.gap_traits[gap] | self.traits[self.gemms[gap - 1]]) & t.ACTIVATION:
                for end in range(gap + 1, min(gap + 2, last) + 1):
                    if self.gap_traits[end] & (t.ADD | t.COMMUNICATION | t.UNKNOWN | t.REDUCTION):
                        return end
                return gap + 1 if to_the_end else None
        return None

    def _before_modulation(self, ffn: int | None, entry: int) -> int:
        """A diffusion block opens with an activation and a GEMM that scale its first norm."""
        if self.all_traits & (t.MOE | t.SORT):
            return entry
        norm_follows = self.sublayer_start(entry) == self.gap(entry).start
        for gap in range(max(entry - 2, ffn + 2 if ffn else 1), entry):
            if self._activates(gap):
                after_ffn = ffn and (
                    self._activates(gap - 1) or self.traits[self.gemms[gap - 2]] & t.ACTIVATION
                )
                after_residual = (
                    norm_follows
                    and self.gap_traits[gap] & t.ADD
                    and self.traits[self.gemms[gap] - 1] & t.ACTIVATION
                )
                if after_ffn or after_residual:
                    return gap
        return entry

    def _activates(self, gap: int) -> bool:
        """Whether it holds an activation that a compiler has not fused into a norm."""
        return any(self.traits[i] & (t.ACTIVATION | t.NORM) == t.ACTIVATION for i in self.gap(gap))

    @cached_property
    def parsed(self) -> tuple[int | None, int | None]:
        return self.parse()

    @cached_property
    def ffn(self) -> str:
        """`mlp`, `moe`, or empty where no FFN follows the mixer."""
        first, entry = self.parsed
        if first is None or entry is None:
            return ""
        inside = self.traits_in(range(self.gemms[first], self.gemms[entry - 1] + 1))
        return "moe" if inside & (t.MOE | t.SORT) else "mlp"

    @cached_property
    def repeated_ffn(self) -> int | None:
        """The gap in which the FFN's GEMMs run a second time, after a norm of their own."""
        first, entry = self.parsed
        if first is None or entry is None or (entry - first) % 2:
            return None
        middle, own = (first + entry) // 2, [self.tokens[i] for i in self.gemms[first:entry]]
        twice = len(own) >= 4 and own[: len(own) // 2] * 2 == own
        return middle if twice and middle in self.residual_gaps() else None

    @cached_property
    def halves(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The GEMMs and norms that close a layer, and those that open the next."""
        entry = self.parsed[1] or 0
        closing = sum(bool(x & t.ANY_NORM) for x in self.traits[: self.gap(entry).start])
        return (entry, closing), (len(self.gemms) - entry, self.norms - closing)

    def sublayer_start(self, gap: int) -> int | None:
        """The first kernel of the last norm in a gap, or None if it has no norm."""
        positions = self.gap(gap)
        for sign in (t.ANY_NORM, t.REDUCTION):
            if found := self.having(sign, positions):
                last = found[-1]
                is_spelled_out = self.traits[last] & t.ANY_NORM == t.ROOT
                return norm_start(self.traits, last, positions.start) if is_spelled_out else last
        return None

    def boundary(self, gap: int, *, post_norm: bool) -> int:
        """The first kernel of the layer whose first GEMM is number `gap`."""
        positions = self.gap(gap)
        closing = t.ADD | t.COMMUNICATION | t.MOE | (t.ANY_NORM if post_norm else 0)
        after = max((i + 1 for i in positions if self.traits[i] & closing), default=None)
        if not post_norm and (start := self.sublayer_start(gap)) is not None:
            return positions.stop if self._norms_then_adds(positions, start) else start
        if activations := self.having(t.ACTIVATION, positions):
            return max(activations[-1], after or 0)
        if after is None and not gap and self.gemms:
            return max(positions.stop - 1, 0)  # unknown kernels did all that follows the mixer
        if after is None:
            return next((i for i in positions if not self.traits[i] & t.HELPER), positions.stop)
        if post_norm and self.traits[after - 1] & t.ROOT and not self.traits[after - 1] & t.NORM:
            return positions.stop  # the scaling of a spelled-out norm is still to come
        return after

    def _norms_then_adds(self, gap: range, norm: int) -> bool:
        """A norm that comes before the residual add, not after it, closes its layer."""
        adds = self.having(t.ADD, gap)
        means = sum(bool(self.traits[i] & t.REDUCTION) for i in gap)
        return adds == [gap.stop - 1] and adds[0] > norm and means < 2
