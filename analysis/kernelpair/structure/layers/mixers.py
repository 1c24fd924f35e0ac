"""Finds the mixers, the attention or scan at the heart of each layer."""

from __future__ import annotations

from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.idioms import attentions
from kernelpair.kernels.traits import Run

MOST_MIXERS = 3  # in one layer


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
    if run.count(t.ANY_NORM):
        found += [Mixer(start, stop, "attn") for start, stop, _ in attentions(run)]
    for mixer in sorted(found):
        if (
            mixers
            and gemms
            and bisect_left(gemms, mixers[-1].stop) >= bisect_left(gemms, mixer.start)
        ):
            mixers[-1] = mixers[-1]._replace(stop=mixer.stop)
        else:
            mixers.append(mixer)
    return mixers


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
