"""Guesses the part that an unclassified kernel plays, from its neighbours and its duration.

The guess serves only the search for layers; the kernel's operation stays `other`.
"""

from __future__ import annotations

import numpy as np

from kernelpair.model.trace import Indices, Nanoseconds
from kernelpair.structure import traits as t
from kernelpair.structure.traits import Run

_SAMPLE = 50_000  # kernels, from the middle of the trace
_HEAVY_FACTOR = 2  # against the usual light kernel
_AHEAD = 3  # a mixer is at most this many GEMMs behind its RoPE or convolution


def with_guesses(sites: Run, site: Indices, duration: Nanoseconds) -> Run:
    """`sites` has one entry for each site; `site` and `duration` one for each event, in order."""
    if not sites.count(t.UNKNOWN):
        return sites
    middle = slice(max(len(site) - _SAMPLE, 0) // 2, (len(site) + _SAMPLE) // 2)
    run, duration = sites[site[middle]], duration[middle]
    kept = np.flatnonzero((run.traits & t.HELPER) == 0).astype(np.int32)
    run, duration = run[kept], duration[kept]
    light = duration[(run.traits & (t.HEAVY | t.UNKNOWN | t.COMMUNICATION)) == 0]
    if not len(light) or not run.count(t.ANY_NORM):
        return sites
    before, after = np.append(0, run.traits[:-1]), np.append(run.traits[1:], 0)
    gemms = np.cumsum((run.traits & t.GEMM) != 0)
    mixers = np.flatnonzero(run.traits & t.MIXER)
    next_mixer = np.append(gemms[mixers], len(run) + _AHEAD)[
        np.searchsorted(mixers, np.arange(len(run)))
    ]
    unserved = next_mixer - gemms > np.where(before & t.CAUSAL_CONVOLUTION, _AHEAD - 1, _AHEAD)
    scan_helper = np.append(0, sites[site[middle]].traits)[kept] & t.SCAN_HELPER

    traits = sites.traits.copy()
    for token in np.unique(run.tokens[(run.traits & t.UNKNOWN) != 0]).tolist():
        own = run.tokens == token

        def mostly(signs: np.ndarray, own: np.ndarray = own) -> bool:
            return bool(np.mean(signs[own] != 0) > 0.5)

        is_long = np.median(duration[own]) > _HEAVY_FACTOR * np.median(light)
        if mostly(unserved * (before & t.POSITIONAL)):
            guess = t.ATTENTION
        elif mostly(
            unserved
            * (scan_helper | before & t.CAUSAL_CONVOLUTION)
            * (after & (t.NORM | t.MOMENT | t.COPY | t.ACTIVATION))
        ):
            guess = t.SSM
        elif is_long and not mostly((before & t.GEMM) * (after & t.GEMM) * unserved):
            guess = t.GEMM
        else:
            continue
        traits[sites.tokens == token] = guess | t.GUESSED
    return Run(sites.tokens, traits)
