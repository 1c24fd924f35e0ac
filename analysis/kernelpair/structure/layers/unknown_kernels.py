"""Guesses the part that an unclassified kernel plays, from its place and its duration.

The guess serves only the structure; the kernel's operation stays `other`.
"""

from __future__ import annotations

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.structure.layers.from_repetition import is_blind, repeated_stacks
from kernelpair.structure.layers.mixers import MOST_MIXERS, find_mixers
from kernelpair.structure.layers.strays import stray_tokens
from kernelpair.support.arrays import Indices, Integers, Mask, Nanoseconds

_SAMPLE = 50_000  # kernels, from the middle of the trace
_HEAVY_FACTOR = 2  # against the usual light kernel
_AHEAD = 3  # a mixer is at most this many GEMMs behind its RoPE or convolution
_GEMMS_BETWEEN_FFNS = 4  # down, the mixer's input and output, up
_NEARLY_ALL = 0.9


def with_guesses(sites: Run, site: Indices, duration: Nanoseconds) -> Run:
    """`sites` has one entry for each site; `site` and `duration` one for each event, in order."""
    middle = slice(max(len(site) - _SAMPLE, 0) // 2, (len(site) + _SAMPLE) // 2)
    sample, traits = sites[site[middle]], sites.traits.copy()
    for token, guess in _guesses(sample, duration[middle]).items():
        traits[sites.tokens == token] = guess | t.GUESSED
    if sites.count(t.MIXER):  # the graphs between two attention kernels hold a layer's GEMMs
        traits[sites.where(t.OPAQUE)] = t.GEMM | t.GUESSED | t.OPAQUE
    traits[np.isin(sites.tokens, stray_tokens(sample)) & (traits & t.GUESSED == 0)] |= t.STRAY
    return Run(sites.tokens, traits)


def _guesses(sample: Run, duration: Nanoseconds) -> dict[int, int]:
    light = duration[sample.traits & (t.HEAVY | t.UNKNOWN | t.COMMUNICATION | t.HELPER) == 0]
    if not (
        len(light) and sample.count(t.ANY_NORM) and sample.count(t.UNKNOWN | t.CAUSAL_CONVOLUTION)
    ):
        return {}
    times = {
        token: float(np.median(duration[sample.tokens == token]))
        for token in np.unique(sample.tokens[sample.where(t.UNKNOWN)]).tolist()
    }
    unknown = sorted(times, key=times.__getitem__, reverse=True)
    guesses = _prepared_mixers(sample, unknown) or _unprepared_mixer(sample, unknown)
    guesses = guesses or _mixer_in_turn(sample, unknown)
    main, _ = sample.without(t.HELPER)
    # A long kernel between two GEMMs is more likely an activation than a third GEMM.
    between_gemms = np.roll(main.traits, 1) & np.roll(main.traits, -1) & t.GEMM != 0
    between_gemms &= _gemms_to_next(main, t.MIXER) > _AHEAD
    for token in unknown:
        is_long = times[token] > _HEAVY_FACTOR * np.median(light)
        if is_long and between_gemms[main.tokens == token].mean() <= 0.5:
            guesses.setdefault(token, t.GEMM)
    return guesses


def _prepared_mixers(run: Run, unknown: list[int]) -> dict[int, int]:
    """RoPE leads to attention and a causal convolution to a scan: the longest unknown kernel there.

    GEMM, conv, UNKNOWN, GEMM       a hybrid's scan
    GEMM, conv, GEMM                LFM2, where the convolution itself mixes
    """
    mixers = [mixer.start for mixer in find_mixers(run)]
    guesses = {}
    for sign, mixer, gemms in (
        (t.POSITIONAL, t.ATTENTION, 0),
        (t.CAUSAL_CONVOLUTION | t.SCAN_HELPER, t.SSM, 2),  # Mamba-1 projects twice in between
    ):
        source = _latest(run.traits & sign != 0)
        behind = _gemms_to_next(run[::-1], sign)[::-1]
        served = [x for x in mixers if behind[x] <= _AHEAD]
        waiting = (
            (behind <= gemms)
            & (_gemms_to_next(run, t.MIXER) >= _AHEAD)
            & ~np.isin(source, source[served])
        )
        for token in unknown:
            own = run.tokens == token
            if waiting[own].mean() > 0.5:
                guesses[token] = mixer
                waiting &= ~np.isin(source, source[own])
    if t.SSM not in guesses.values() and not run.count(t.SSM | t.SCAN_HELPER):
        alone = (run.traits & t.CAUSAL_CONVOLUTION != 0) & (_gemms_to_next(run, t.MIXER) > _AHEAD)
        guesses |= dict.fromkeys(run.tokens[alone].tolist(), t.SSM)
    return guesses


def _unprepared_mixer(run: Run, unknown: list[int]) -> dict[int, int]:
    """In a model with no mixer in sight, the longest unknown kernel that every layer runs."""
    if not unknown or is_blind(run) or len(find_mixers(run)) > 1:
        return {}
    layers = [run[slice(*layer)] for stack in repeated_stacks(run) for layer in stack.layers[:8]]
    # Where the activation is not known either, the unknown kernel may be just that.
    layers = [x for x in layers if x.count(t.GEMM) > 2 and x.count(t.ACTIVATION | t.MOE)]
    for token in unknown if layers else []:
        calls = [np.count_nonzero(layer.tokens == token) for layer in layers]
        if 0 < np.median(calls) <= MOST_MIXERS:
            return {token: t.ATTENTION}
    return {}


def _mixer_in_turn(run: Run, unknown: list[int]) -> dict[int, int]:
    """The longest unknown kernel that runs between two FFNs just where no known mixer does.

    attention FFN  UNKNOWN FFN  UNKNOWN FFN  attention FFN
    """
    ffns = np.flatnonzero(run.traits & (t.ACTIVATION | t.MOE))
    gemms, mixers, ends = (
        np.diff(run.counts_before(x)[ffns]) for x in (t.GEMM, t.MIXER | t.SOFTMAX, t.PASS_EDGE)
    )
    between = (gemms >= _GEMMS_BETWEEN_FFNS) & (ends == 0)
    served, empty = between & (mixers > 0), between & (mixers == 0)
    for token in unknown if served.any() and empty.sum() >= max(served.sum() / 4, 2) else ():
        calls = np.diff(np.append(0, np.cumsum(run.tokens == token))[ffns])
        if (calls[empty] == 1).mean() > _NEARLY_ALL and not calls[served].any():
            return {token: t.SSM}
    return {}


def _latest(mask: Mask) -> Integers:
    """For each position, the latest one at or before it that `mask` holds, or -1."""
    return np.maximum.accumulate(np.where(mask, np.arange(len(mask)), -1))


def _gemms_to_next(run: Run, traits: int) -> Integers:
    gemms = np.cumsum(run.traits & t.GEMM != 0)
    places = np.flatnonzero(run.traits & traits)
    ahead = np.append(gemms[places], 2 * len(run) + _AHEAD)
    return np.asarray(ahead[np.searchsorted(places, np.arange(len(run)))] - gemms)
