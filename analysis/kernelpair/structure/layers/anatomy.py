"""Takes one layer apart. Its kind, and the roles of its kernels, both follow from this.

norm, GEMMs | attention | GEMM | norm, GEMM, activation, GEMM
  inputs       mixer      outputs           FFN
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.structure.layers.mixers import Mixer, find_mixers

# All but the copies, casts and arithmetic that come and go from layer to layer.
TELLS_THE_KIND = ~(t.ARITHMETIC | t.ADD | t.PRODUCT | t.COPY | t.HELPER | t.UNKNOWN | t.IN_AUTOGRAD)


@dataclass(frozen=True)
class Sublayer:
    inputs: range
    mixer: Mixer
    outputs: range  # up to the last output projection; empty if there is none


@dataclass(frozen=True)
class Anatomy:
    sublayers: list[Sublayer]
    ffn: range  # all that follows them


def parse_layer(layer: Run) -> Anatomy:
    mixers = find_mixers(layer)
    sublayers = []
    start = 0
    for mixer, stop in zip(mixers, [*(x.start for x in mixers[1:]), len(layer)], strict=False):
        outputs = range(mixer.stop, mixer.stop + _output_length(layer[mixer.stop : stop]))
        sublayers.append(Sublayer(range(start, mixer.start), mixer, outputs))
        start = outputs.stop
    return Anatomy(sublayers, range(start, len(layer)))


def _output_length(rest: Run) -> int:
    gemms = rest.where(t.GEMM)
    if not gemms:
        return 0
    norm = next((i for i in rest.where(t.ANY_NORM) if i >= gemms[0]), 0)
    outputs = [i for i in gemms if i < norm]
    # Three GEMMs before the next norm include an FFN that runs beside the mixer, as in GPT-J.
    return (outputs[1] if len(outputs) == 2 else gemms[0]) + 1


def layer_kind(layer: Run, *, backward: bool = False) -> str:
    """`attn+mlp`, `ssm`, `attn+attn+moe`: the mixers and the FFN."""
    if backward:
        layer = layer[::-1]
    mixers = [x.mixer for x in parse_layer(layer).sublayers]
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
