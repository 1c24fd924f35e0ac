"""Guesses the part that an unclassified kernel plays, from its neighbours and its duration.

The guess serves only the search for layers; the kernel's operation stays `other`.
"""

from __future__ import annotations

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.support.arrays import Indices, Nanoseconds

_SAMPLE = 50_000  # kernels, from the middle of the trace
_HEAVY_FACTOR = 2  # against the usual light kernel
_AHEAD = 3  # a mixer is at most this many GEMMs behind its RoPE or convolution


def with_guesses(sites: Run, site: Indices, duration: Nanoseconds) -> Run:
    """`sites` has one entry for each site; `site` and `duration` one for each event, in order."""
    if not sites.count(t.UNKNOWN):
        return sites
    middle = slice(max(len(site) - _SAMPLE, 0) // 2, (len(site) + _SAMPLE) // 2)
    sample = sites[site[middle]]
    kept = np.flatnonzero((sample.traits & t.HELPER) == 0).astype(np.int32)
    run, duration = sample[kept], duration[middle][kept]
    light = duration[(run.traits & (t.HEAVY | t.UNKNOWN | t.COMMUNICATION)) == 0]
    if not len(light) or not run.count(t.ANY_NORM):
        return sites

    before, after = np.append(0, run.traits[:-1]), np.append(run.traits[1:], 0)
    convolved = (before & t.CAUSAL_CONVOLUTION) != 0
    lacks_mixer = _gemms_to_next_mixer(run) > _AHEAD - convolved
    prepared = convolved | (np.append(0, sample.traits)[kept] & t.SCAN_HELPER != 0)
    as_attention = lacks_mixer & (before & t.POSITIONAL != 0)
    as_scan = lacks_mixer & prepared & (after & (t.NORM | t.MOMENT | t.COPY | t.ACTIVATION) != 0)
    between_gemms = lacks_mixer & (before & after & t.GEMM != 0)

    traits = sites.traits.copy()
    for token in np.unique(run.tokens[(run.traits & t.UNKNOWN) != 0]).tolist():
        own = run.tokens == token
        is_long = np.median(duration[own]) > _HEAVY_FACTOR * np.median(light)
        guesses = {
            t.ATTENTION: as_attention[own].mean() > 0.5,
            t.SSM: as_scan[own].mean() > 0.5,
            t.GEMM: is_long and between_gemms[own].mean() <= 0.5,
        }
        if guess := next((trait for trait, fits in guesses.items() if fits), 0):
            traits[sites.tokens == token] = guess | t.GUESSED
    return Run(sites.tokens, traits)


def _gemms_to_next_mixer(run: Run) -> np.ndarray:
    gemms = np.cumsum((run.traits & t.GEMM) != 0)
    mixers = np.flatnonzero(run.traits & t.MIXER)
    ahead = np.append(gemms[mixers], 2 * len(run) + _AHEAD)
    return np.asarray(ahead[np.searchsorted(mixers, np.arange(len(run)))] - gemms)
