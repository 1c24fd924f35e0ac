"""Names the part that each kernel plays in its layer."""

from __future__ import annotations

from itertools import pairwise

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.structure.layers.anatomy import parse_layer

FFN_ACTIVATION = "in FFN"
EXPERTS = "experts"


def layer_roles(run: Run) -> list[str]:
    """A role for each kernel of one forward layer; empty where there is nothing to say."""
    traits: list[int] = run.traits.tolist()
    roles = [""] * len(traits)
    anatomy = parse_layer(run)
    for number, sublayer in enumerate(anatomy.sublayers):
        start, mixer = sublayer.inputs.start, sublayer.mixer
        cross = "cross " if number and run[start : mixer.start].count(t.ANY_NORM) else ""
        projection = "input" if mixer.kind == "ssm" else f"{cross}qkv"
        projected = False
        for position in sublayer.inputs:
            if traits[position] & t.CAUSAL_CONVOLUTION:
                projection = "scan parameters"
            elif traits[position] & t.GEMM:
                roles[position], projected = projection, True
            elif traits[position] & t.ANY_NORM:
                roles[position] = "qk" if projected else f"{cross}input"
        if mixer.stop - mixer.start > 1 and traits[mixer.start] & t.GEMM:
            roles[mixer.start], roles[mixer.stop - 1] = "scores", "values"
        elif cross:
            roles[mixer.start] = "cross"
        _outputs(traits, roles, sublayer.outputs)
    if not run.count(t.CONVOLUTION):
        _ffn(traits, roles, anatomy.ffn.start)
    return roles


def head_roles(run: Run) -> list[str]:
    """After the layers, the last GEMM before any sampling is the model's head."""
    roles = [""] * len(run)
    sampling = min(run.where(t.SAMPLING | t.LOSS), default=len(run))
    if 0 < len(gemms := run[:sampling].where(t.GEMM)) <= 2:
        roles[gemms[-1]] = "head"
    return roles


def _outputs(traits: list[int], roles: list[str], outputs: range) -> None:
    for position in outputs:
        if traits[position] & (t.GEMM | t.ANY_NORM):
            roles[position] = "output" if traits[position] & t.GEMM else "gated"
    following = range(outputs.stop, len(traits) if outputs else 0)
    norm = next((i for i in following if traits[i] & t.ANY_NORM), 0)
    for position in range(outputs.stop, norm):
        if traits[position] & t.COMMUNICATION:
            roles[position] = "output"


def _ffn(traits: list[int], roles: list[str], start: int) -> None:
    gemms = [i for i in range(start, len(traits)) if traits[i] & t.GEMM]
    if len(gemms) < 2:
        return
    for position in range(start, len(traits)):
        if traits[position] & t.ANY_NORM:
            roles[position] = "ffn" if position < gemms[-1] else "final"
        elif traits[position] & t.COMMUNICATION and position > gemms[-1]:
            roles[position] = "ffn"
    activates = any(traits[i] & t.ACTIVATION for i in range(gemms[0], gemms[-1]))
    experts = [i for i in gemms if traits[i] & t.MOE]
    routing = next(
        (i for i in range(gemms[0], gemms[-1] + 1) if traits[i] & (t.MOE | t.SORT)), None
    )
    if routing is not None:
        for position in gemms:
            roles[position] = "shared expert" if experts or position < routing else EXPERTS
        if before := [i for i in gemms if i < routing]:
            roles[before[-1]] = "router"
        gemms = experts
    for position in gemms:
        roles[position] = EXPERTS if len(gemms) == 1 else "down" if position == gemms[-1] else "up"
    looped = [i for i, role in enumerate(roles) if role == EXPERTS]
    for first, second in pairwise(gemms or looped):
        gap = range(first + 1, second)
        # In a loop over experts, gathers and scatters lie between the GEMMs too.
        if len(gap) == 1 or gemms or any(traits[i] & t.ACTIVATION for i in gap):
            for position in gap:
                if activates and traits[position] & (t.ACTIVATION | t.ARITHMETIC):
                    roles[position] = roles[position] or FFN_ACTIVATION
