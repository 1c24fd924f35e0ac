"""Finds the kernels that turn up anywhere among the others, such as those of a side stream.

With them no two layers are alike. Without them most are, and each distinct one is read once.
"""

from __future__ import annotations

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.support.arrays import Integers, number_distinct

_LANDMARKS = t.HEAVY | t.ANY_NORM | t.PASS_EDGE | t.LOOKUP | t.MOE | t.ADD | t.SOFTMAX
_FEWEST_PLACES = 6
_MOST = 0.2  # of all kernels; with more, there is no order for them to stray from
_INSERTED = 0.7  # of a kernel's calls


def stray_tokens(run: Run) -> Integers:
    """A stray runs in many places, between two kernels that more often follow each other."""
    tokens = run.tokens.astype(np.int64)
    if len(tokens) < 3:
        return tokens[:0]
    before, own, after = tokens[:-2], tokens[1:-1], tokens[2:]
    pair, _ = number_distinct(np.append(before, before), np.append(own, after))
    adjacent, bridged = np.split(pair, 2)
    place, examples = number_distinct(bridged, own)
    is_inserted = (
        np.bincount(adjacent, minlength=pair.max() + 1)[bridged] > np.bincount(place)[place]
    )
    is_inserted &= run.traits[1:-1] & _LANDMARKS == 0
    calls = np.bincount(own)
    inserted = np.bincount(own, is_inserted, len(calls))
    places = np.bincount(own[examples], is_inserted[examples], len(calls))
    strays = np.flatnonzero((inserted > _INSERTED * calls) & (places >= _FEWEST_PLACES))
    return strays if calls[strays].sum() < _MOST * len(own) else strays[:0]
