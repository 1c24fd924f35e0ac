"""Finds stacks of layers by the general search, for models with no attention or scan in sight.

What is known of the kernels only narrows the search: which pieces may be layers, and which kernels
are variants of one another.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.structure.layers.blocks import Blocks, find_blocks, finest
from kernelpair.structure.layers.stacks import REPETITION, FoundStack
from kernelpair.structure.repeats import Search, common_start, find_loop

_NEVER_IN_A_LAYER = t.SAMPLING | t.LOSS | t.OPTIMIZER
_MOSTLY_UNKNOWN = 0.4
_LEAST_COVERED = 0.25  # of the kernels, by all stacks together
_MOST_DEPTHS = 8


def is_blind(run: Run) -> bool:
    """Whether too few of its kernels are known for their absence to mean anything."""
    return run.count(t.UNKNOWN) > _MOSTLY_UNKNOWN * len(run)


def repeated_stacks(run: Run, backward: bool = False) -> list[FoundStack]:
    main, kept = run.without(t.HELPER)
    # Gradients of convolutions are summed at other places than the ends of blocks.
    if not len(main) or (backward and _convolves(main)):
        return []
    found = _stages(main) if _convolves(main) else _blocks(main, 2 + 2 * backward)
    # Chance also makes a few pieces alike, here and there and in runs of any length.
    covered = sum(x.bounds[-1] - x.bounds[0] for x in found) / len(main)
    if covered < _LEAST_COVERED or len({len(x.bounds) for x in found}) > _MOST_DEPTHS:
        return []
    # Most helpers run before the kernel that they serve, so a boundary lies just behind a main one.
    places = np.concatenate([[0], kept + 1]).tolist()
    return [
        FoundStack(tuple(pairwise(places[bound] for bound in blocks.bounds)), REPETITION)
        for blocks in found
    ]


def _blocks(run: Run, least_heavy: int) -> list[Blocks]:
    """Where a faint head hides the ends of the stacks, each turn of the outer loop is searched."""
    if (found := _search(run, least_heavy)) or not (loop := find_loop(run.tokens)):
        return found
    known: dict[bytes, list[Blocks]] = {}
    for start, stop in pairwise(loop.bounds):
        turn = run[start:stop]
        if turn.key not in known:
            known[turn.key] = _search(turn, least_heavy)
        if not any(known.values()) and len(known) > 2:
            break
        found += [Blocks(tuple(start + x for x in own.bounds)) for own in known[turn.key]]
    return found


def _search(run: Run, least_heavy: int) -> list[Blocks]:
    """A layer has a norm and two GEMMs at least. Each GEMM has two gradients."""
    heavy, norms, edges = (
        run.counts_before(traits)
        for traits in (t.HEAVY | t.UNKNOWN, t.ANY_NORM | t.REDUCTION | t.UNKNOWN, _NEVER_IN_A_LAYER)
    )
    return find_blocks(
        Search(run.tokens, run.durations),
        lambda x: (
            (np.diff(heavy[x]) >= least_heavy) & (np.diff(norms[x]) > 0) & (np.diff(edges[x]) == 0)
        ),
    )


def _convolves(run: Run) -> bool:
    return not is_blind(run) and 4 * run.count(t.CONVOLUTION) > run.count(t.HEAVY)


def _stages(run: Run) -> list[Blocks]:
    """A convolutional block ends with its residual add. One with a convolution more begins a stage.

    conv conv conv add | conv conv conv SHORTCUT add | conv conv conv add       ResNet
    conv gemm gemm add | DOWNSAMPLE conv gemm gemm add | conv gemm gemm add     ConvNeXt
    """
    # Each shape of a convolution or of a batch norm has a kernel of its own.
    tokens = np.where(run.traits & t.HEAVY, -1, np.where(run.traits & t.NORM, 0, run.tokens + 1))
    search, heavy = Search(tokens), run.counts_before(t.HEAVY)
    adds = [np.flatnonzero(tokens == x) for x in np.unique(tokens[run.where(t.ADD)])]
    choice = finest([(search.cut(x), np.diff(heavy[x]) >= 2) for x in adds if len(x) > 2])
    if not choice:
        return []
    anchors = choice[0].anchors
    activates = np.append(run.traits, 0)[anchors + 1] & t.ACTIVATION != 0
    bounds = np.append(0, anchors + 1 + activates)
    sizes = np.diff(heavy[bounds]).tolist()
    size = int(np.percentile(sizes[1:], 25, method="lower"))  # half may begin a stage
    usual = tokens[slice(*bounds[sizes.index(size, 1) :][:2])]
    firsts = [i for i, own in enumerate(sizes) if not i or own > size]
    stages = []
    for first, stop in pairwise([*firsts, len(sizes)]):
        starts = range(max(bounds[first], bounds[first + 1] - 2 * len(usual)), bounds[first + 1])
        start = max(starts, key=lambda i: common_start(tokens[i:], usual))
        stages.append(Blocks((start, *bounds[first + 1 : stop + 1].tolist())))
    return stages
