"""Recognizes an operation that is spelled out in several kernels, so that it can match one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.model.kernel import Kernel

_ENDS_A_SUBLAYER = t.ADD | t.ANY_NORM | t.COMMUNICATION
_LONGEST_NORM = 6  # kernels of a spelled-out norm before its rsqrt
_MOVES = frozenset({"copy", "cast"})
# Beside these, a softmax routes experts or samples tokens.
_NOT_IN_ATTENTION = t.MOE | t.SORT | t.SAMPLING | t.LOSS | t.ANY_NORM | t.MIXER


class Chain(NamedTuple):
    start: int
    stop: int
    op: str


def find_chains(kernels: Sequence[Kernel], run: Run) -> list[Chain]:
    """Chains among `kernels`, which hold no helpers. They never overlap."""
    steps = [kernel.arithmetic for kernel in kernels]
    found = [
        *attentions(run),
        *_norms(steps, run),
        *_ropes(steps),
        *_softmaxes(steps),
        *_routing(kernels),
    ]
    chains: list[Chain] = []
    for chain in sorted(found, key=lambda x: (x.start, -x.stop)):
        between = steps[chains[-1].stop : chain.start] if chains else []
        if chains and chain.op == chains[-1].op == "rope" and between in ([], [{"cat"}]):
            chains[-1] = chains[-1]._replace(stop=chain.stop)  # queries, then keys
        elif not chains or chain.start >= chains[-1].stop:
            chains.append(chain)
        elif chain.stop - chains[-1].stop > 2:
            chains.append(chain._replace(start=chains[-1].stop))
    return chains


def attentions(run: Run) -> list[Chain]:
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
        # Mamba also runs exp and sum between GEMMs, but an activation follows; so in an MLP.
        if has_softmax and not (inside | behind) & _NOT_IN_ATTENTION and not behind & t.ACTIVATION:
            found.append(Chain(scores, values + 1, "attention"))
    return found


def _take(steps: list[frozenset[str]], at: int, wanted: Sequence[Set[str]]) -> int:
    """The position after those of the `wanted` steps that follow in order."""
    for functions in wanted:
        if at < len(steps) and steps[at] & functions:
            at += 1
    return at


def norm_start(traits: Sequence[int], root: int, floor: int) -> int:
    """The first kernel of the spelled-out norm whose rsqrt is at `root`; not before `floor`.

    add | cast, pow, mean, add, rsqrt, mul      RMSNorm after a residual add
    add | mean, add, mul, mean, add, rsqrt      LayerNorm: ATen subtracts with its add kernel
    """
    start = root
    for position in range(root - 1, max(floor, root - _LONGEST_NORM) - 1, -1):
        own, before = traits[position], traits[position - 1] if position > floor else 0
        squares = own & t.PRODUCT and start == position + 1 and traits[start] & t.TOTAL
        if own & t.MOMENT or squares or (own & t.TOTAL and start == root):
            start = position
        elif own & _ENDS_A_SUBLAYER and start < root and not before & t.MOMENT:
            break
    return start - (start > floor and bool(traits[start - 1] & t.COPY))


def is_rms_norm(functions: Sequence[str]) -> bool:
    return {"pow", "mean", "rsqrt"} <= set(functions) and "sub" not in functions


def _norms(steps: list[frozenset[str]], run: Run) -> Iterator[Chain]:
    traits = run.traits.tolist()
    floor = 0
    for root, functions in enumerate(steps):
        if not functions:
            floor = root + 1
        elif traits[root] & t.ROOT:
            start = norm_start(traits, root, floor)
            if means := run[start:root].count(t.TOTAL):
                ending = [{"reciprocal"}, {"mul", "div"}, _MOVES, {"mul"}, *[{"add"}] * (means > 1)]
                stop = _take(steps, root + 1, ending)
                # A norm that widened its input and has not narrowed it yet does so last.
                if steps[start] & _MOVES and not any(x & _MOVES for x in steps[root:stop]):
                    stop = _take(steps, stop, [_MOVES])
                yield Chain(start, stop, "norm")


def _ropes(steps: list[frozenset[str]]) -> Iterator[Chain]:
    for negation, functions in enumerate(steps[:-1]):
        if "neg" not in functions:
            continue
        start = negation - (negation > 0 and "mul" in steps[negation - 1])
        if "cat" in steps[negation + 1]:
            yield Chain(start, _take(steps, negation + 2, [{"mul"}, {"add"}]), "rope")
        elif _take(steps, negation + 1, [_MOVES] * 2) == negation + 3:
            # `cat` and `stack` copy each half by itself where the halves are strided.
            product = _take(steps, negation + 3, [_MOVES])
            total = _take(steps, product, [{"mul"}, {"mul"}])
            if total > product and _take(steps, total, [{"add"}]) > total:
                widens = start > 0 and "cast" in steps[start - 1]
                yield Chain(start - widens, total + 1, "rope")


def _softmaxes(steps: list[frozenset[str]]) -> Iterator[Chain]:
    for power, functions in enumerate(steps[:-2]):
        if "exp" in functions and "sum" in steps[power + 1] and steps[power + 2] & {"div", "mul"}:
            shifted = power > 1 and "max" in steps[power - 2]
            yield Chain(power - 2 * shifted, power + 3, "softmax")


def _routing(kernels: Sequence[Kernel]) -> Iterator[Chain]:
    """Libraries divide routing differently, so its kernels correspond only as a whole."""
    start = 0
    for stop, kernel in enumerate([*kernels, None]):
        if kernel is None or kernel.op != "moe_routing":
            if stop - start > 1:
                yield Chain(start, stop, "moe_routing")
            start = stop + 1
