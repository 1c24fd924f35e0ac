"""Tells the stretches that end a stack from those that only join two layers.

The end of a stack holds work that its neighbours lack: a final norm, a head, sampling, the next
embedding. Each sign is weighed, because stray kernels can fake any single one.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from statistics import median_low

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.structure.layers.blocks import joints
from kernelpair.structure.layers.from_repetition import is_blind
from kernelpair.structure.layers.mixers import Mixer
from kernelpair.structure.layers.stretch import Stretch

_MOSTLY = 0.85  # of the GEMM time
_STRAYS = 3  # light kernels by which a stretch may be longer than its neighbours
_PEERS = 3  # stretches on each side to compare with; their median outvotes another break
_REACH = 24
_MANY_NEW_KERNELS = 6
_LONGEST_PATTERN = 8  # layers, after which a model may run an odd one again
_OTHER_WIDTH = 1.25  # a ratio of GEMM times that one stack does not show


class Break(IntEnum):
    NONE = 0
    WEAK = 1
    CERTAIN = 2


def find_breaks(
    run: Run, mixers: Sequence[Mixer], stretches: Sequence[Stretch], *, backward: bool
) -> list[Break]:
    """One verdict for each stretch; `stretches[i]` lies between mixers `i` and `i + 1`."""
    shapes = [(mixers[i].kind, mixers[i + 1].kind, x.ffn) for i, x in enumerate(stretches)]
    longer = joints(run.tokens, np.array([mixer.start for mixer in mixers]))
    wraps = {i for i, x in longer.items() if x.wraps}
    if is_blind(run):  # no rule may know the head, and a cut recording shows neither end of a pass
        wraps |= _at_one_period([i for i, x in longer.items() if x.new_pairs >= _STRAYS])
    wraps = {i for i in wraps if mixers[i].kind == mixers[i + 1].kind}
    plain = [
        i
        for i in range(len(stretches))
        if _turns_the_pass(stretches, i)
        or _changes_design(stretches, i)
        or (i in wraps and not backward)
        or (_looks_up(stretches, i) and not _same_on_both_sides(run, mixers, i))
    ]
    verdicts: list[Break] = []
    # Peers are sought within the stacks on either side, as far as those are known.
    for stop in [*plain, len(stretches)]:
        start = len(verdicts)
        for i in range(start, stop):
            adjacent = _adjacent(stretches, i)
            if all(_holds_no_more(stretches[i], other) for other in adjacent):
                verdicts.append(Break.NONE)
                continue
            low, high = max(i - _REACH, start), min(i + _REACH + 1, stop)
            left, right = (
                [stretches[j] for j in side if shapes[j] == shapes[i]][:_PEERS]
                for side in (range(i - 1, low - 1, -1), range(i + 1, high))
            )
            verdicts.append(_judge(stretches[i], left, right, adjacent))
            if verdicts[-1] is Break.CERTAIN:
                start = i + 1
        verdicts.append(Break.CERTAIN)
    verdicts.pop()
    _keep_irregular_stacks_whole(run, mixers, verdicts, set(plain), backward=backward)
    return verdicts


def _at_one_period(places: list[int]) -> set[int]:
    periods = set(np.diff(places).tolist())
    return set(places) if len(periods) == 1 and min(periods) > _LONGEST_PATTERN else set()


def _adjacent(stretches: Sequence[Stretch], index: int) -> list[Stretch]:
    return [*stretches[max(index - 1, 0) : index], *stretches[index + 1 : index + 2]]


def _holds_no_more(stretch: Stretch, other: Stretch) -> bool:
    is_alike = (len(stretch.gemms), stretch.norms) == (len(other.gemms), other.norms)
    return is_alike and len(stretch) <= len(other) + _STRAYS


def _turns_the_pass(stretches: Sequence[Stretch], index: int) -> bool:
    """Whether it samples, embeds or convolves, as most stretches around it do not."""
    stretch = stretches[index]
    if not stretch.all_traits & t.PASS_EDGE:
        return False
    # Some encoders convolve in every layer.
    neighbours = [other.all_traits & t.CONVOLUTION for other in _adjacent(stretches, index)]
    if stretch.all_traits & t.CONVOLUTION and neighbours and not any(neighbours):
        return True
    around = stretches[max(index - _REACH, 0) : index + _REACH + 1]
    # A look-up with no more GEMMs or norms than a plain stretch has is part of its layer.
    plain = {(len(x.gemms), x.norms) for x in around if not x.all_traits & t.PASS_EDGE}
    if (
        stretch.all_traits & t.PASS_EDGE == t.EMBEDDING
        and (len(stretch.gemms), stretch.norms) in plain
    ):
        return False
    entry = stretch.parsed[1]
    return any(
        sum(stretch.tokens[i] in other.light for other in around) <= (len(around) + 1) // 2
        for i in range(stretch.gap(entry).start if entry else 0, len(stretch))
        # A compiler may repeat the embedding's look-up inside the first layers' norms.
        if stretch.traits[i] & t.PASS_EDGE and not stretch.traits[i] & (t.NORM | t.CONVOLUTION)
    )


def _looks_up(stretches: Sequence[Stretch], index: int) -> bool:
    """Whether it alone gathers rows, as the embedding of a second tower does."""
    if stretches[index].all_traits & (t.LOOKUP | t.MOE | t.SORT) != t.LOOKUP:
        return False
    around = stretches[max(index - _PEERS, 0) : index + _PEERS + 1]
    return sum(bool(x.all_traits & t.LOOKUP) for x in around) == 1 and len(around) > _PEERS + 1


def _judge(
    stretch: Stretch, left: list[Stretch], right: list[Stretch], adjacent: list[Stretch]
) -> Break:
    new = {
        stretch.tokens[i]: stretch.traits[i]
        for i in _middle(stretch)
        if stretch.tokens[i] in stretch.light
        and not any(stretch.tokens[i] in other.light for other in adjacent)
    }
    sides = [side for side in (left, right) if side] or [[stretch]]
    # Were this no break, it would hold the end of a layer like those before it, and the start of
    # a layer like those after it. Count the GEMMs and norms beyond that.
    gemms, norms = (
        median_low(x.halves[0][k] for x in sides[0]) + median_low(x.halves[1][k] for x in sides[-1])
        for k in (0, 1)
    )
    extra_gemms, extra_norms = len(stretch.gemms) - gemms, stretch.norms - norms
    signs = (extra_gemms > 0) + (extra_norms > 0) + (len(new) >= 2)
    signs += len(new) >= _MANY_NEW_KERNELS
    if extra_norms > 0 and any(traits & t.LOOKUP for traits in new.values()):
        return Break.CERTAIN
    if left and right and signs:
        before, after = left[0].light.keys(), right[0].light.keys()
        signs += 2 * len(before & after) < len(before | after)
    if signs >= 3:
        return Break.CERTAIN
    return Break.WEAK if signs == 2 else Break.NONE


def _middle(stretch: Stretch) -> range:
    """From the end of the FFN to the last input projection: where a head and an embedding lie."""
    _, entry = stretch.parsed
    if entry is None:
        return range(len(stretch))
    later = [g for g in stretch.residual_gaps() if g >= entry]
    return range(stretch.gap(entry).start, stretch.gap(max(later, default=entry)).stop)


def _changes_design(stretches: Sequence[Stretch], index: int) -> bool:
    """Whether two designs of layer meet here with nothing between, as in a diffusion model."""
    around = stretches[max(index - 2, 0) : index + 3]
    if (
        index < 2
        or len(around) < 5
        or around[1] is around[3]
        or any(x.ffn == "moe" for x in around)
    ):
        return False
    earlier, before, own, after, later = ((len(x.gemms), x.norms) for x in around)
    steady = earlier == before and after == later and own not in (before, after)
    return steady and abs(before[0] - after[0]) >= 2 and before[1] != after[1]


def _keep_irregular_stacks_whole(
    run: Run, mixers: Sequence[Mixer], verdicts: list[Break], plain: set[int], *, backward: bool
) -> None:
    """Parts that run the same GEMMs at the same speed are passes, or else one stack.

    Most passes have one depth, so `6 + 4` is a stack with a skip connection or an odd block.
    A backward pass holds no other passes, though a compiler may deal its work out in pairs.
    """
    breaks = [i for i, verdict in enumerate(verdicts) if verdict]
    firm = [
        i
        for i in breaks
        if (i in plain and not backward) or not _same_on_both_sides(run, mixers, i)
    ]
    for i in firm:
        verdicts[i] = Break.CERTAIN
    for before, after in pairwise([-1, *firm, len(verdicts)]):
        inner = breaks[bisect_right(breaks, before) : bisect_left(breaks, after)]
        depths = np.diff([before, *inner, after]).tolist()
        deepest = max(depths)
        if before < 0 and not run[: mixers[0].start].count(t.PASS_EDGE | t.LOOKUP):
            depths[0] = deepest  # the recording may have cut it
        if after == len(verdicts) and not run[mixers[-1].stop :].count(t.PASS_EDGE):
            depths[-1] = deepest
        if backward or 2 * depths.count(deepest) <= len(depths):
            verdicts[before + 1 : after] = [Break.NONE] * (after - before - 1)
        elif len(inner) > 1:  # three passes of one depth are no chance
            for i in inner:
                verdicts[i] = Break.CERTAIN


def _same_on_both_sides(run: Run, mixers: Sequence[Mixer], index: int) -> bool:
    """Whether one side's GEMMs are the other's, at the same speed. Two stacks differ in width."""
    first, last = max(index - _PEERS, 0), min(index + 1 + _PEERS, len(mixers) - 1)
    left, right = (
        _gemm_times(run[mixers[a].stop : mixers[b].start])
        for a, b in ((first, index), (index + 1, last))
    )
    alike = {
        token
        for token in left.keys() & right.keys()
        if 1 / _OTHER_WIDTH < (max(left[token]) + 1) / (max(right[token]) + 1) < _OTHER_WIDTH
    }
    return any(
        sum(sum(side[token]) for token in alike) >= _MOSTLY * sum(map(sum, side.values()))
        for side in (left, right)
    )


def _gemm_times(run: Run) -> dict[int, list[int]]:
    times = defaultdict(list)
    for i in run.where(t.GEMM):
        times[int(run.tokens[i])].append(1 if run.durations is None else int(run.durations[i]))
    return times
