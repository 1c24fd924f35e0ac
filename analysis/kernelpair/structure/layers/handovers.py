"""Divides passes that have no head and no embedding between them, as in a pipeline stage."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.structure.layers.stacks import FoundStack

_LEAST_PASSES = 3
_LEAST_DEPTH = 3  # a hybrid may communicate in every second layer


def split_at_handovers(run: Run, stack: FoundStack) -> list[FoundStack]:
    """Cut where, at a fixed period, activations go to another GPU."""
    sent = run[stack.start : stack.stop].counts_before(t.SEND_RECEIVE)
    if len(stack.layers) < _LEAST_PASSES * _LEAST_DEPTH or not sent[-1]:
        return [stack]
    sends = np.diff(sent[np.array(stack.layers) - stack.start]).ravel()
    bounds = [0, *(np.flatnonzero(sends[:-1] > np.median(sends)) + 1).tolist(), len(sends)]
    first, *depths, last = np.diff(bounds).tolist() if len(bounds) > 3 else (0, 0)
    if len(set(depths)) != 1 or depths[0] < max(first, last, _LEAST_DEPTH):
        return [stack]
    parts = [FoundStack(stack.layers[a:b], stack.source) for a, b in pairwise(bounds)]
    parts[0] = replace(parts[0], open_start=first < depths[0], first_is_cut=stack.first_is_cut)
    parts[-1] = replace(parts[-1], open_end=last < depths[0], last_is_cut=stack.last_is_cut)
    return [part.lowered(stack.confidence, stack.weakness) for part in parts]
