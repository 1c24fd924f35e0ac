"""Names the part that each kernel plays in its layer."""

from __future__ import annotations

from itertools import pairwise

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.structure.layers.mixers import find_mixers

FFN_ACTIVATION = "in FFN"
EXPERTS = "experts"


def layer_roles(run: Run) -> list[str]:
    """A role for each kernel of one forward layer; empty where there is nothing to say."""
    traits: list[int] = run.traits.tolist()
    roles = [""] * len(traits)
    mixers = find_mixers(run)
    start = 0
    for number, mixer in enumerate(mixers):
        if number:
            start = _output(traits, roles, start, mixer.start)
        cross = "cross " if number and run[start : mixer.start].count(t.ANY_NORM) else ""
        projection = "input" if mixer.kind == "ssm" else f"{cross}qkv"
        projected = False
        for position in range(start, mixer.start):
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
        start = mixer.stop
    if mixers:
        start = _output(traits, roles, start, len(traits))
    if not run.count(t.CONVOLUTION):
        _ffn(traits, roles, start)
    return roles


def head_roles(run: Run) -> list[str]:
    """After the layers, the last GEMM before any sampling is the model's head."""
    roles = [""] * len(run)
    sampling = min(run.where(t.SAMPLING | t.LOSS), default=len(run))
    if 0 < len(gemms := run[:sampling].where(t.GEMM)) <= 2:
        roles[gemms[-1]] = "head"
    return roles


def _output(traits: list[int], roles: list[str], start: int, stop: int) -> int:
    """Name the output projection, and give the position after it."""
    gemms = [i for i in range(start, stop) if traits[i] & t.GEMM]
    if not gemms:
        return start
    norm = next((i for i in range(gemms[0], stop) if traits[i] & t.ANY_NORM), gemms[0] + 1)
    outputs = [i for i in gemms if i < norm]
    if len(outputs) > 2:  # an FFN that runs beside the mixer has no norm of its own
        outputs = outputs[:1]
    for position in range(start, outputs[-1] + 1):
        if traits[position] & t.GEMM:
            roles[position] = "output"
        elif traits[position] & t.ANY_NORM:
            roles[position] = "gated"
    for position in range(outputs[-1] + 1, max(norm, outputs[-1] + 1)):
        if traits[position] & t.COMMUNICATION:
            roles[position] = "output"
    return outputs[-1] + 1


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
        # A gate's multiply follows the up projection alone; between experts lies other work.
        if len(gap) == 1 or gemms or any(traits[i] & t.ACTIVATION for i in gap):
            for position in gap:
                if activates and traits[position] & (t.ACTIVATION | t.ARITHMETIC):
                    roles[position] = roles[position] or FFN_ACTIVATION
