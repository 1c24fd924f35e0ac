"""Says in words where in the model some pairs are."""

from __future__ import annotations

from collections.abc import Iterable

from kernelpair.model.comparison import PairedLayers


def where(phase: PairedLayers, pair_ids: Iterable[int]) -> str:
    """`in all 24 layers`, `in 3 of 24 layers`, `in layer 7`, `after layers`."""
    rows = {id(found[0]): found[0] for pair in pair_ids if (found := phase.find(pair))}.values()
    layers = [row for row in rows if row.stack is not None]
    outside = [row.name for row in rows if row.stack is None]
    if not layers:
        if outside == ["whole step"]:
            return "in the step"
        return outside[0] if len(outside) == 1 else "outside the layers"
    stacks = {layer.stack for layer in layers}
    peers = [layer for layer in phase.layers if layer.stack in stacks]
    shared = [x for x in peers if x.index_a is not None and x.index_b is not None]
    if len(layers) == 1:
        text = f"in layer {layers[0].name}"
    elif len(layers) == len(peers):
        text = f"in all {len(layers)} layers"
    elif len(shared) < len(peers) and {id(x) for x in layers} <= {id(x) for x in shared}:
        some = "all" if len(layers) == len(shared) else f"{len(layers)} of"
        text = f"in {some} {len(shared)} shared layers"
    else:
        text = f"in {len(layers)} of {len(peers)} layers"
    if len(stacks) == 1 < len(phase.stacks):
        text += f" of {phase.stacks[layers[0].stack or 0].name}"
    return f"{text}, and outside the layers" if outside else text
