"""Says in words where in the model some pairs are."""

from __future__ import annotations

from collections.abc import Iterable

from kernelpair.model.comparison import PairedLayers


def where(phase: PairedLayers, pair_ids: Iterable[int]) -> str:
    """`in all 24 layers`, `in 3 of 24 layers`, `in layer 7`, `after layers`."""
    rows = phase.layers_of(pair_ids)
    layers = [row for row in rows if row.stack is not None]
    outside = [row.name for row in rows if row.stack is None]
    if not layers:
        if outside == ["whole step"]:
            return "in the step"
        return outside[0] if len(outside) == 1 else "outside the layers"
    stacks = {layer.stack for layer in layers}
    shared = sum(phase.depths[stack, True] for stack in stacks)
    peers = shared + sum(phase.depths[stack, False] for stack in stacks)
    if len(layers) == 1:
        text = f"in layer {layers[0].name}"
    elif len(layers) == peers:
        text = f"in all {len(layers)} layers"
    elif shared < peers and all(layer.is_shared for layer in layers):
        some = "all" if len(layers) == shared else f"{len(layers)} of"
        text = f"in {some} {shared} shared layers"
    else:
        text = f"in {len(layers)} of {peers} layers"
    if len(stacks) == 1 < len(phase.stacks):
        text += f" of {phase.stacks[layers[0].stack or 0].name}"
    return f"{text}, and outside the layers" if outside else text
