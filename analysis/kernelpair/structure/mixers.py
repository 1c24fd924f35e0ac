"""Finds the mixers, the attention or scan at the heart of each layer."""

from __future__ import annotations

from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kernelpair.structure import traits as t
from kernelpair.structure.traits import Run

MOST_MIXERS = 3  # in one layer
# Beside these, a softmax routes experts or samples tokens.
_NOT_IN_ATTENTION = t.MOE | t.SORT | t.SAMPLING | t.LOSS | t.ANY_NORM | t.MIXER


class Mixer(NamedTuple):
    start: int
    stop: int
    kind: str  # `attn`, `ssm`, or `mixer` for a kernel that no rule knows


def find_mixers(run: Run) -> list[Mixer]:
    """Mixer kernels with no GEMM between them, as in a mixed batch, are one mixer."""
    gemms = run.where(t.GEMM)
    fused = np.flatnonzero(run.traits & t.MIXER)
    found = [
        Mixer(position, position + 1, "ssm" if traits & t.SSM else "attn")
        for position, traits in zip(fused.tolist(), run.traits[fused].tolist(), strict=True)
    ]
    mixers: list[Mixer] = []
    # With no norm anywhere, a softmax between two GEMMs is chance.
    for mixer in sorted(found + unfused_attention(run)) if run.count(t.ANY_NORM) else found:
        if (
            mixers
            and gemms
            and bisect_left(gemms, mixers[-1].stop) >= bisect_left(gemms, mixer.start)
        ):
            mixers[-1] = mixers[-1]._replace(stop=mixer.stop)
        else:
            mixers.append(mixer)
    return mixers


def unfused_attention(run: Run) -> list[Mixer]:
    """Each stretch from a QK^T GEMM, through a softmax, to the PV GEMM."""
    gemms = np.flatnonzero(run.traits & t.GEMM)
    candidates = np.flatnonzero(run.traits & (t.SOFTMAX | t.EXPONENTIAL))
    found = []
    for after in sorted(set(np.searchsorted(gemms, candidates).tolist())):
        if not 0 < after < len(gemms) - 1:
            continue
        scores, values, output = gemms[after - 1 : after + 2].tolist()
        inside = int(np.bitwise_or.reduce(run.traits[scores : values + 1]))
        behind = int(np.bitwise_or.reduce(run.traits[values:output]))
        has_softmax = inside & t.SOFTMAX or (inside & t.EXPONENTIAL and inside & t.REDUCTION)
        # An exponential beside an activation discretizes an SSM; a GEMM before one is an MLP's.
        if has_softmax and not (inside | behind) & _NOT_IN_ATTENTION and not behind & t.ACTIVATION:
            found.append(Mixer(scores, values + 1, "attn"))
    return found


def guess_mixers(run: Run) -> list[Mixer]:
    """An unclassified kernel that recurs among norms and GEMMs the way that a mixer does."""
    unknown = run.tokens[(run.traits & t.UNKNOWN) != 0]
    gemms = np.cumsum((run.traits & t.GEMM) != 0)
    norms = np.cumsum((run.traits & t.ANY_NORM) != 0)
    counts = np.bincount(unknown)
    for token in sorted(dict.fromkeys(unknown.tolist()), key=lambda token: -counts[token])[:16]:
        places = np.flatnonzero(run.tokens == token)
        if len(places) >= 2 and all(
            gemms[b] - gemms[a] >= 2 and norms[b] > norms[a] for a, b in pairwise(places.tolist())
        ):
            return [Mixer(place, place + 1, "mixer") for place in places.tolist()]
    return []
