"""Where in the layers a finding can be seen. Imports nothing heavy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kernelpair.model.comparison import PhaseComparison
    from kernelpair.model.pairs import Layer, Pair


def typical_layers(phase: PhaseComparison) -> list[Layer]:
    """The typical layers of all stacks, the one that stands for the most time first."""
    layers = [layer for stack in phase.stacks for layer in stack.typical if layer.repeats > 1]
    return sorted(layers, key=lambda layer: -layer.repeats * (layer.times.a_us + layer.times.b_us))


def evidence(phase: PhaseComparison, pair_ids: Sequence[int]) -> list[tuple[Layer, Pair]]:
    """These pairs, the largest gap first.

    Where most layers of a kind have the pair, their typical pair stands for them all.
    """
    wanted = set(pair_ids)
    typical = {
        member: (layer, pair)
        for layer in typical_layers(phase)
        for pair in layer.pairs
        if 2 * len(wanted.intersection(pair.members)) > max(len(pair.members), 2)
        for member in pair.members
    }
    places = (typical.get(pair_id) or phase.find(pair_id) for pair_id in pair_ids)
    distinct = {id(place[1]): place for place in places if place}.values()
    return sorted(distinct, key=lambda place: -place[0].repeats * abs(place[1].times.gap_us))


def example_layer(phase: PhaseComparison, layer: Layer, pair: Pair) -> Layer:
    """`layer`, or in place of a typical layer the real one with `pair` and the median time."""
    if layer.repeats == 1:
        return layer
    places = (phase.find(member) for member in pair.members)
    layers = sorted(
        (place[0] for place in places if place),
        key=lambda layer: layer.times.a_us + layer.times.b_us,
    )
    return layers[len(layers) // 2] if layers else layer
