"""How far the layers can be trusted: how much they explain, and whether two sources agree."""

from __future__ import annotations

from bisect import bisect_left

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.structure.layers.from_repetition import is_blind, repeated_stacks
from kernelpair.structure.layers.mixers import find_mixers
from kernelpair.structure.layers.stacks import REPETITION, FoundStack

# Each source lowers a stack's confidence from 1 by such factors. One of 0.6 alone makes it weak.
CONTRADICTED = 0.5
UNCHECKED = 0.6
_ENOUGH = 0.6  # of the GEMMs and mixers; heads, projectors and decoders hold the rest
_SAMPLE = 20_000  # kernels that the second source reads


class Judge:
    """Weighs the stacks of one trace. The second source is asked once for each set of depths."""

    def __init__(self) -> None:
        self._opinions: dict[tuple[int, ...], list[tuple[float, str]]] = {}

    def weigh(self, run: Run, stacks: list[FoundStack], *, backward: bool) -> list[FoundStack]:
        if not stacks:
            return []
        if is_blind(run) and not run.count(t.MIXER):
            return [x.lowered(UNCHECKED, "no rule knows most of the kernels") for x in stacks]
        before = run.counts_before(t.GEMM | t.MIXER)
        share = sum(before[x.stop] - before[x.start] for x in stacks) / max(before[-1], 1)
        factors = []
        if share < _ENOUGH and before[-1] > run.count(t.CONVOLUTION):
            factors.append((share / _ENOUGH, f"they hold only {share:.0%} of the heavy kernels"))
        depths = tuple(len(stack.layers) for stack in stacks)
        if depths not in self._opinions and not backward:
            self._opinions[depths] = _second_opinion(run, stacks)
        for factor, why in factors + self._opinions.get(depths, []):
            stacks = [stack.lowered(factor, why) for stack in stacks]
        return stacks


def _second_opinion(run: Run, stacks: list[FoundStack]) -> list[tuple[float, str]]:
    """What repetition alone has against the stacks.

    It often sees only the period of a hybrid, so it is no objection that it counts fewer layers.
    """
    size = stacks[0].start + _SAMPLE
    blocks = [block for stack in repeated_stacks(run[:size]) for block in stack.layers]
    middles = [(start + stop) // 2 for start, stop in blocks]
    # The two halves of an eager layer can be alike too, but each has only one norm.
    whole = [(a + b) // 2 for a, b in blocks if run[a:b].count(t.ANY_NORM) > 1]
    for stack in (x for x in stacks if x.stop <= size):
        own, depth = run[stack.start : stack.stop], len(stack.layers)
        count, layers = (
            bisect_left(x, stack.stop) - bisect_left(x, stack.start) for x in (middles, whole)
        )
        if layers > 1.25 * max(depth, len(find_mixers(own))) + 1:
            return [(CONTRADICTED, f"the kernels repeat {layers} times in a stack of {depth}")]
        guessed = stack.source == REPETITION and np.any(own.traits[own.where(t.MIXER)] & t.GUESSED)
        if guessed and count != depth:
            return [(UNCHECKED, "they rest on a kernel that no rule knows")]
    return []
