"""Divides passes that have no head and no embedding between them, as in a pipeline stage."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.structure.layers.stacks import FoundStack
from kernelpair.support.arrays import Indices, run_starts

_LEAST_PASSES = 3
_LEAST_DEPTH = 3  # a hybrid may communicate in every second layer


def split_at_handovers(run: Run, launch: Indices, stack: FoundStack) -> list[FoundStack]:
    """Cut where, at a fixed period, a new graph is launched or activations go to another GPU."""
    if len(stack.layers) < _LEAST_PASSES * _LEAST_DEPTH:
        return [stack]
    starts, stops = np.array(stack.layers).T
    sent = run[stack.start : stack.stop].counts_before(t.SEND_RECEIVE)
    sends = sent[stops - stack.start] - sent[starts - stack.start]
    after_sends = (np.flatnonzero(sends[:-1] > np.median(sends)) + 1).tolist()
    for cuts in (run_starts(launch[(starts + stops) // 2])[1:], after_sends):
        bounds = [0, *cuts, len(starts)]
        first, *depths, last = np.diff(bounds).tolist() if len(cuts) > 1 else (0, 0)
        if len(set(depths)) == 1 and depths[0] >= max(first, last, _LEAST_DEPTH):
            return [
                replace(
                    stack,
                    layers=stack.layers[start:stop],
                    open_start=not start and first < depths[0],
                    open_end=stop == len(starts) and last < depths[0],
                    first_is_cut=not start and stack.first_is_cut,
                    last_is_cut=stop == len(starts) and stack.last_is_cut,
                )
                for start, stop in pairwise(bounds)
            ]
    return [stack]
