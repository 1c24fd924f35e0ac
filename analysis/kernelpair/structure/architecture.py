"""Names the model's architecture from the kernels that it runs."""

from __future__ import annotations

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.model.profile import Architecture, Site


def find_architecture(
    sites: tuple[Site, ...], run: Run, time: np.ndarray, layer_kinds: set[str]
) -> Architecture:
    """`run` and `time` have one entry for each site."""

    def witness(traits: int) -> tuple[str, ...]:
        found = run.where(traits)
        return (sites[max(found, key=time.__getitem__)].kernel.short_name,) if found else ()

    parts = {part for kind in layer_kinds for part in kind.split("+")}
    attention = witness(t.ATTENTION) or (witness(t.SOFTMAX) if "attn" in parts else ())
    scan = witness(t.SSM)
    experts = witness(t.MOE) or (witness(t.SORT) if "moe" in parts else ())
    attends = attention or "attn" in parts  # a layer's kind also knows of guessed mixers
    if scan or "ssm" in parts:
        name = "hybrid" if attends else "SSM"
    elif experts:
        name = "MoE"
    else:
        name = "transformer" if attends else "unknown"
    return Architecture(name, (*attention, *scan, *experts))
