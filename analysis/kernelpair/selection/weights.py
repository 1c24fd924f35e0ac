"""Weighs the laps of two traces so that both stand for one mix of batch sizes."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from dataclasses import replace

from kernelpair.selection.laps import Lap

NEAR_TOKENS = 1.02  # sizes that count as equal
NEIGHBOURS = 1.5  # the ratio of two sizes between which a cost is taken to be linear


def under_common_weights(sides: list[list[Lap]]) -> list[list[Lap]]:
    """The laps of each size that both traces have, or have on either side of it.

    The mix is that of both traces together. Where they have no size in common, all laps stay.
    """
    sizes = _sizes(sides)
    if len(sides) == 1 or not sizes:
        return sides
    counts = [Counter[int]() for _ in sides]
    for laps, own, count in zip(sides, sizes, counts, strict=True):
        for lap, size in zip(laps, own, strict=True):
            count[size] += lap.first.stands_for
    ranked = [sorted(own) for own in counts]
    weights: list[dict[int, float]] = [dict.fromkeys(own, 0.0) for own in counts]
    for size in sorted(counts[0] | counts[1]):
        blends = [_blend(size, own) for own in ranked]
        if all(blends):
            share = sum(own[size] / own.total() for own in counts)
            for weight, blend in zip(weights, blends, strict=True):
                for neighbour, part in blend.items():
                    weight[neighbour] += share * part
    if not any(weights[0].values()):
        return sides
    return [
        [
            replace(lap, weight=lap.weight * weight[size] / count[size])
            for lap, size in zip(laps, own, strict=True)
            if weight[size]
        ]
        for laps, own, weight, count in zip(sides, sizes, weights, counts, strict=True)
    ]


def _sizes(sides: list[list[Lap]]) -> list[list[int]]:
    """Requests in decoding, where engines count draft tokens differently; else tokens."""
    options = [[[lap.tokens for lap in laps] for laps in sides]]
    if sides[0][0].first.phase == "decode":
        options.insert(0, [[lap.first.batch for lap in laps] for laps in sides])
    for option in options:
        if all(map(all, option)):
            return [list(filter(None, own)) for own in option]
    return []


def _blend(size: int, ranked: list[int]) -> dict[int, float]:
    """The sizes of one trace that together stand for `size`, with their parts."""
    above = bisect_left(ranked, size)
    around = ranked[max(above - 1, 0) : above + 1]
    nearest = min(around, key=lambda x: abs(x - size))
    if nearest == size:
        return {size: 1}
    if len(around) == 2 and around[1] <= max(NEIGHBOURS * around[0], around[0] + 2):
        part = (size - around[0]) / (around[1] - around[0])
        return {around[0]: 1 - part, around[1]: part}
    return {nearest: 1} if max(nearest, size) <= NEAR_TOKENS * min(nearest, size) else {}
