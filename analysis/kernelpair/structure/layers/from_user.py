"""Applies what the user knows about the layers: `--layer-marker` and `--layers`."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import replace
from itertools import pairwise
from statistics import median_low

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.model.profile import Site
from kernelpair.structure.layers.confidence import CONTRADICTED
from kernelpair.structure.layers.stacks import Extent, FoundStack
from kernelpair.support.arrays import Mask

MARKER_SOURCE = "--layer-marker"
COUNT_SOURCE = "--layers"
_UNEVEN = 5  # the longest layer of a stack against the shortest, at most


def marker_tokens(sites: tuple[Site, ...], run: Run, pattern: str | None) -> Mask | None:
    """For each token, whether `--layer-marker` matches it. `run` has an entry for each site."""
    if pattern is None:
        return None
    matches = np.zeros(len(sites), bool)
    for site, token in zip(sites, run.tokens.tolist(), strict=True):
        names = site.kernel.name, site.kernel.demangled, site.kernel.short_name
        matches[token] = any(re.search(pattern, name) for name in names)
    return matches


def marked_stacks(run: Run, markers: list[int], found: list[FoundStack]) -> list[FoundStack]:
    """One layer for each marker. It starts where a found layer does, or else at the marker."""
    if len(markers) < 2:
        return []
    known = sorted(layer for stack in found for layer in stack.layers)
    known_starts = [start for start, _ in known]
    usual = median_low(b - a for a, b in pairwise(markers))
    stack_starts = [stack.start for stack in found]
    groups: list[list[int]] = [[markers[0]]]
    for previous, marker in pairwise(markers):
        new_stack = bisect_right(stack_starts, previous) != bisect_right(stack_starts, marker)
        if new_stack or (marker - previous > usual and run[previous:marker].count(t.SAMPLING)):
            groups.append([])
        groups[-1].append(marker)

    def around(marker: int) -> Extent | None:
        index = bisect_right(known_starts, marker) - 1
        return known[index] if index >= 0 and marker < known[index][1] else None

    stacks: list[FoundStack] = []
    ceilings = [*(group[0] for group in groups[1:]), len(run)]
    for group, ceiling in zip(groups, ceilings, strict=True):
        layers = [around(marker) for marker in group]
        starts = [layer[0] for layer in layers if layer]
        if len(set(starts)) == len(group):
            end = next(s.stop for s in found if s.start <= group[-1] < s.stop)
            stop = max(layers[-1][1] if layers[-1] else 0, min(starts[-1] + usual, end))
            stop = next(b for _, b in known if b >= stop)
        else:
            starts, stop = group, min(group[-1] + usual, ceiling)
        if stacks and starts[0] < stacks[-1].stop:
            starts = [stacks[-1].stop, *starts[1:]]
        if len(group) > 1:
            shared = len({layer for layer in layers if layer}) < sum(map(bool, layers))
            stack = FoundStack(tuple(pairwise([*starts, stop])), MARKER_SOURCE)
            why = "--layer-marker matches more than once in what looks like one layer"
            stacks.append(stack.lowered(CONTRADICTED, why) if shared else stack)
    return stacks


def evenly_spaced(run: Run, layers: int) -> list[int]:
    """The places of a kernel that runs once in each of `layers` layers, pass after pass."""
    counts = np.bincount(run.tokens)
    fitting = np.flatnonzero((counts >= layers) & (counts % layers == 0))
    best: tuple[float, ...] = ()
    places: list[int] = []
    for token in fitting[np.argsort(counts[fitting], kind="stable")][:64].tolist():
        found = np.flatnonzero(run.tokens == token)
        spacing = np.diff(found[:layers])
        rank = (np.median(spacing) - spacing.std(), -found[0]) if len(spacing) else ()
        if rank > best:
            best, places = rank, found.tolist()
    return places


def with_depth(
    run: Run, stacks: list[FoundStack], depth: int, *, one_pass: bool
) -> list[FoundStack]:
    """Join or divide stacks to give `depth` layers. Those that cannot be made to fit stay."""
    fitted: list[FoundStack] = []
    index = 0
    while index < len(stacks):
        stack, count, stop = stacks[index], len(stacks[index].layers), index + 1
        while count < depth and stop < len(stacks):
            count, stop = count + len(stacks[stop].layers), stop + 1
        joined = run[stack.stop : stacks[stop - 1].start]
        if count == depth and stop > index + 1 and not joined.count(t.SAMPLING):
            starts = [start for part in stacks[index:stop] for start, _ in part.layers]
            layers = tuple(pairwise([*starts, stacks[stop - 1].stop]))
            fitted.append(FoundStack(layers, COUNT_SOURCE))
            index = stop
            continue
        times, rest = divmod(len(stack.layers), depth)
        if rest or times == 1:
            fitted.append(stack if rest else replace(stack, confidence=1))
        elif one_pass:
            firsts, lasts = stack.layers[::times], stack.layers[times - 1 :: times]
            layers = tuple((a[0], b[1]) for a, b in zip(firsts, lasts, strict=True))
            fitted.append(FoundStack(layers, COUNT_SOURCE))
        else:
            fitted += [
                FoundStack(stack.layers[first : first + depth], COUNT_SOURCE)
                for first in range(0, len(stack.layers), depth)
            ]
        index += 1
    if any(len(stack.layers) == depth for stack in fitted):
        return fitted
    deepest = max(len(stack.layers) for stack in fitted)
    return [_recut(run, x, depth) if len(x.layers) == deepest else x for x in fitted]


def _recut(run: Run, stack: FoundStack, depth: int) -> FoundStack:
    """Cut a stack anew at a kernel that it runs `depth` times, as near its ends as there is one."""
    tokens = run.tokens[stack.start : stack.stop]
    options = []
    for token in np.flatnonzero(np.bincount(tokens) == depth):
        places = np.flatnonzero(tokens == token)
        if np.diff(places).min() * _UNEVEN >= np.diff(places).max():
            lead, tail = int(places[0]), len(tokens) - int(places[-1])
            options += [(lead, (places[1:] - lead).tolist()), (tail, (places[:-1] + tail).tolist())]
    inner = min(options)[1] if options else [0]
    if not 0 < inner[0] <= inner[-1] < len(tokens):
        return stack
    recut = FoundStack(tuple(pairwise([0, *inner, len(tokens)])), COUNT_SOURCE).moved(stack.start)
    why = f"--layers {depth} is obeyed, but the kernels show {len(stack.layers)} layers"
    return recut if stack.doubt else recut.lowered(CONTRADICTED, why)
