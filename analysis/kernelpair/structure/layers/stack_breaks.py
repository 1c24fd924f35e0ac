"""Tells the stretches that end a stack from those that only join two layers.

The end of a stack holds work that its neighbours lack: a final norm, a head, sampling, the next
embedding. Each sign is weighed, because stray kernels can fake any single one.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from statistics import median_low

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.structure.layers.mixers import Mixer
from kernelpair.structure.layers.stretch import Stretch

_PEERS = 3  # stretches on each side to compare with; their median outvotes another break
_REACH = 24
_MANY_NEW_KERNELS = 6
_OTHER_WIDTH = 1.25  # a ratio of GEMM times that one stack does not show


class Break(IntEnum):
    NONE = 0
    WEAK = 1
    CERTAIN = 2


def find_breaks(run: Run, mixers: Sequence[Mixer], stretches: Sequence[Stretch]) -> list[Break]:
    """One verdict for each stretch; `stretches[i]` lies between mixers `i` and `i + 1`."""
    shapes = [(mixers[i].kind, mixers[i + 1].kind, x.ffn) for i, x in enumerate(stretches)]
    plain = [
        i
        for i in range(len(stretches))
        if _turns_the_pass(stretches, i) or _changes_design(stretches, i)
    ]
    known: dict[tuple[object, ...], Break] = {}
    verdicts: list[Break] = []
    # Peers are sought within the stacks on either side, as far as those are known.
    for stop in [*plain, len(stretches)]:
        start = len(verdicts)
        for i in range(start, stop):
            low, high = max(i - _REACH, start), min(i + _REACH + 1, stop)
            adjacent = _adjacent(stretches, i)
            key = (i - low, *adjacent, *stretches[low:high])
            if key not in known:
                left, right = (
                    [stretches[j] for j in side if shapes[j] == shapes[i]][:_PEERS]
                    for side in (range(i - 1, low - 1, -1), range(i + 1, high))
                )
                known[key] = _judge(stretches[i], left, right, adjacent)
            verdicts.append(known[key])
            if known[key] is Break.CERTAIN:
                start = i + 1
        verdicts.append(Break.CERTAIN)
    verdicts.pop()
    if Break.WEAK in verdicts:
        _settle_weak(run, mixers, stretches, verdicts)
    return verdicts


def _adjacent(stretches: Sequence[Stretch], index: int) -> list[Stretch]:
    return [*stretches[max(index - 1, 0) : index], *stretches[index + 1 : index + 2]]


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
    entry = stretch.parsed[1]
    return any(
        sum(stretch.tokens[i] in other.light for other in around) <= (len(around) + 1) // 2
        for i in range(stretch.gap(entry).start if entry else 0, len(stretch))
        # A compiler may repeat the embedding's look-up inside the first layers' norms.
        if stretch.traits[i] & t.PASS_EDGE and not stretch.traits[i] & (t.NORM | t.CONVOLUTION)
    )


def _judge(
    stretch: Stretch, left: list[Stretch], right: list[Stretch], adjacent: list[Stretch]
) -> Break:
    if not adjacent:
        return Break.NONE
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


def _settle_weak(
    run: Run, mixers: Sequence[Mixer], stretches: Sequence[Stretch], verdicts: list[Break]
) -> None:
    """Decide a weak break by GEMM time: two stacks, such as two encoders, differ in width."""

    def gemm_time(index: int) -> int:
        part = run[mixers[index].stop : mixers[index + 1].start]
        return 1 if part.durations is None else int(part.durations[part.where(t.GEMM)].sum()) + 1

    others_are_sure = Break.CERTAIN in verdicts
    for i in range(1, len(stretches) - 1):
        if verdicts[i] is Break.WEAK:
            low, high = sorted(gemm_time(j) for j in (i - 1, i + 1))
            if high > _OTHER_WIDTH * low:
                verdicts[i] = Break.CERTAIN
            elif others_are_sure and stretches[i - 1].tokens == stretches[i + 1].tokens:
                verdicts[i] = Break.NONE
