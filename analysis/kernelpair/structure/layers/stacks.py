"""A stack of layers as found in a run of kernels, whatever the evidence."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.structure.layers.mixers import find_mixers

REPETITION = "repetition"
Extent = tuple[int, int]  # start and stop


@dataclass(frozen=True)
class FoundStack:
    layers: tuple[Extent, ...]  # in running order
    source: str
    doubt: str = ""  # why it is a weak guess
    open_start: bool = False  # the run begins inside the stack
    open_end: bool = False
    first_is_cut: bool = False  # ... and even inside its first layer
    last_is_cut: bool = False

    @property
    def start(self) -> int:
        return self.layers[0][0]

    @property
    def stop(self) -> int:
        return self.layers[-1][1]

    def moved(self, offset: int) -> FoundStack:
        if not offset:
            return self
        return replace(self, layers=tuple((a + offset, b + offset) for a, b in self.layers))

    def mirrored(self, length: int) -> FoundStack:
        """The same stack in the reversed run."""
        return replace(
            self,
            layers=tuple((length - b, length - a) for a, b in reversed(self.layers)),
            open_start=self.open_end,
            open_end=self.open_start,
            first_is_cut=self.last_is_cut,
            last_is_cut=self.first_is_cut,
        )


def layer_kind(layer: Run, *, backward: bool = False) -> str:
    """`attn+mlp`, `ssm`, `attn+attn+moe`: the mixers and the FFN."""
    if backward:
        layer = layer[::-1]
    mixers = find_mixers(layer)
    parts = [mixers[0].kind] if mixers else []
    for before, mixer in pairwise(mixers):
        between = layer[before.stop : mixer.start]
        continues = between.count(t.CAUSAL_CONVOLUTION) or not between.count(t.ANY_NORM)
        if mixer.kind != before.kind or not (continues or backward):
            parts.append(mixer.kind)
    rest = layer[mixers[-1].stop :] if mixers else layer
    if layer.count(t.MOE) or (rest.count(t.SORT) and rest.count(t.GEMM) > 3):
        parts.append("moe")
    elif rest.count(t.GEMM) >= (2 + bool(mixers)) * (1 + backward):
        parts.append("mlp")
    return "+".join(parts) or ("conv" if layer.count(t.CONVOLUTION) else "block")
