"""Finds the mixers, the attention or scan at the heart of each layer."""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.idioms import attentions
from kernelpair.kernels.traits import Run

MOST_MIXERS = 3  # in one layer


class Mixer(NamedTuple):
    start: int
    stop: int
    kind: str  # `attn` or `ssm`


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
