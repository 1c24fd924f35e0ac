"""Recognizes a Mamba mixer in plain PyTorch, as Transformers runs it without mamba_ssm.

    GEMM | convolution, SiLU | GEMM, GEMM | softplus, exp, ... | SiLU, multiply | GEMM
                               Mamba-1's    the scan             its gate

The scan is dozens of light kernels in Mamba-2, and a matrix product for each token in Mamba-1.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.support.arrays import Integers

_PROJECTIONS = 2  # between the convolution and the scan, at most


def with_spelled_scans(run: Run) -> Run:
    """The softplus stands for each scan, as a fused kernel would, and the rest are helpers."""
    starts = np.flatnonzero(run.traits & (t.SOFTPLUS | t.BACKWARD) == t.SOFTPLUS)
    if not len(starts) or not run.count(t.ANY_NORM):
        return run

    def places(traits: int) -> Integers:
        return np.flatnonzero(run.traits & traits)

    def count(traits: int, after: Integers, before: Integers) -> Integers:
        own = places(traits)
        return np.searchsorted(own, before) - np.searchsorted(own, after, "right")

    convolution = _before(places(t.CONVOLUTION), starts)
    projection = _before(places(t.HEAVY), convolution)
    # Mamba-2 clamps its step size first, and a clamp runs the kernel of a ReLU.
    decay = _after(places(t.EXPONENTIAL), starts)
    gate = _after(places(t.ACTIVATION), decay)
    found = (
        (np.min([projection, decay, gate], axis=0) >= 0)
        & (run.traits[projection] & t.GEMM != 0)
        & (count(t.GEMM, convolution, starts) <= _PROJECTIONS)
        & (count(t.MIXER | t.PASS_EDGE, convolution, gate) == 0)
        & (count(t.GEMM | t.ANY_NORM, starts, decay) == 0)
        & (count(t.GEMM | t.TOTAL, decay, gate) > 0)
    )
    if not found.any():
        return run
    traits = run.traits.copy()
    for first, start, stop in zip(convolution[found], starts[found], gate[found], strict=True):
        traits[first:start] &= ~t.ACTIVATION
        traits[first], traits[start] = t.CAUSAL_CONVOLUTION, t.SSM
        traits[start + 1 : stop] = t.HELPER
    return replace(run, traits=traits)


def _before(places: Integers, positions: Integers) -> Integers:
    """The last of the places before each position, or -1."""
    return np.asarray(np.append(-1, places)[np.searchsorted(places, positions)])


def _after(places: Integers, positions: Integers) -> Integers:
    return np.asarray(np.append(places, -1)[np.searchsorted(places, positions, "right")])
