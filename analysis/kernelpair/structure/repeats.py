"""Finds approximate repeats in a sequence of kernels, with no knowledge of what any of them does.

A kernel that runs once in every repetition, the anchor, cuts the sequence into pieces:

    embed  norm qkv ATTN out mlp  norm qkv ATTN out mlp  norm qkv ATTN out mlp  head
                    |------ piece --------||------ piece --------|

An anchor is scored by how much of the sequence lies in pieces that are like the piece before.
Steps and layers are both such repeats, one inside the other. An anchor costs linear time.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kernelpair.support.arrays import Integers, number_distinct

Positions = NDArray[np.intp]
Shares = NDArray[np.float64]

ALIKE = 0.65  # the halves of a layer stay below this; layers with another attention kernel do not
_COUNTS = 24  # anchors are tried for this many different numbers of calls
_LOOP = 0.6  # of a sequence, that a loop must explain


@dataclass(frozen=True, eq=False)
class Cutting:
    """A sequence cut at one anchor. Piece `i` runs from `anchors[i]` to `anchors[i + 1]`."""

    anchors: Positions
    sizes: Shares  # of the whole sequence, for each piece
    likeness: Shares  # of each piece to the one before, from 0 to 1
    support: int  # how many different kernels are called as often as the anchor

    @cached_property
    def repeats(self) -> NDArray[np.bool_]:
        return self.likeness >= ALIKE

    @cached_property
    def evenness(self) -> Shares:
        return _evenness(np.diff(self.anchors))


def _evenness(lengths: Positions) -> Shares:
    """Each piece's length against that of the one before, the shorter over the longer.

    Long pieces of a few kernels are alike by chance, but not of one length too.
    """
    before = np.roll(lengths, 1)
    return np.asarray(np.minimum(lengths / before, before / lengths))


@dataclass(frozen=True)
class Loop:
    bounds: tuple[int, ...]  # repetition `i` runs from `bounds[i]` to `bounds[i + 1]`
    explained: float  # the share of the sequence that repeats


class Search:
    """One sequence. Kernels of one name have one token."""

    def __init__(self, tokens: Integers, durations: Integers | None = None) -> None:
        self.tokens, _ = number_distinct(tokens)
        # Neighbouring kernels say far more than single ones: one GEMM kernel serves many places.
        self._pairs, _ = number_distinct(self.tokens, np.append(self.tokens[1:], -1))
        self._earlier = _earlier(self.tokens), _earlier(self._pairs)
        self._support = Counter(np.bincount(self._pairs).tolist())
        # Half by count and half by time; a name's mean time, so that a stall changes nothing.
        weights = np.full(len(tokens), 1 / max(len(tokens), 1))
        if durations is not None and durations.any():
            means = np.bincount(self.tokens, durations) / np.bincount(self.tokens)
            weights = (weights + means[self.tokens] / durations.sum()) / 2
        self._weights = weights
        self._share_before = np.append(0, np.cumsum(weights))

    def cut(self, anchors: Positions) -> Cutting:
        """Two pieces are alike as far as they have the same kernels, in order, and one size."""
        starts, lengths = anchors[:-1], np.diff(anchors)
        inside, offsets = slice(anchors[0], anchors[-1]), starts - anchors[0]
        own, before = (np.repeat(x, lengths) for x in (starts, np.append(starts[0], starts[:-1])))

        def overlap(earlier: Integers, weights: Shares | int) -> Shares:
            first_calls = (earlier < own) * weights
            distinct = np.add.reduceat(first_calls, offsets)
            shared = np.add.reduceat(first_calls * (earlier >= before), offsets)
            return np.asarray(2 * shared[1:] / (distinct[1:] + distinct[:-1]))

        kernels, pairs = (x[inside] for x in self._earlier)
        likeness = (overlap(kernels, self._weights[inside]) + overlap(pairs, 1)) / 2
        sizes = np.diff(self._share_before[anchors])
        likeness *= (np.minimum(sizes[1:], sizes[:-1]) / np.maximum(sizes[1:], sizes[:-1])) ** 0.25
        return Cutting(anchors, sizes, np.append(0, likeness), self._support[len(anchors)])

    def anchors(self, *, rarest: bool = False) -> Iterator[Positions]:
        """The calls of those whose number of calls most kernels share, or else of the rarest."""
        for symbols, each in ((self.tokens, 3), (self._pairs, 1)):
            counts = np.bincount(symbols)
            numbers, names = np.unique(counts[counts > 1], return_counts=True)
            ranked = numbers if rarest else numbers[np.argsort(-numbers * names, kind="stable")]
            for number in ranked[:_COUNTS]:
                alike = np.flatnonzero(counts == number)
                for symbol in alike[:: -(-len(alike) // each)]:
                    yield np.flatnonzero(symbols == symbol)

    def agree_after(self, first: int, second: int) -> int:
        """For how many kernels the sequence runs the same from both places, up to the second."""
        return common_start(self.tokens[first:second], self.tokens[second:])

    def agree_before(self, first: int, second: int) -> int:
        return common_start(self.tokens[:first][::-1], self.tokens[first:second][::-1])


def _earlier(symbols: Integers) -> Integers:
    """For each position, the last one before it with the same symbol, or -1."""
    order = np.argsort(symbols, kind="stable")
    again = symbols[order[1:]] == symbols[order[:-1]]
    earlier = np.full(len(symbols), -1, np.intp)
    earlier[order[1:][again]] = order[:-1][again]
    return earlier


def common_start(a: Integers, b: Integers) -> int:
    """The length of the start that two sequences share."""
    size = min(len(a), len(b))
    return int(np.argmin(np.append(a[:size] == b[:size], False)))


def find_loop(tokens: Integers) -> Loop | None:
    """The repeat that explains most of the sequence, down to one kernel called again and again.

    It begins as early as it can. Set-up work, and a last repetition that is cut, lie outside.
    """
    search = Search(tokens)
    hopeful = (x for x in search.anchors(rarest=True) if _most_explained(x) >= _LOOP * len(tokens))
    loops = [_loop(search, search.cut(anchors)) for anchors in hopeful]
    best = max(loops, key=lambda x: (round(x.explained, 3), len(x.bounds)), default=None)
    return best if best and best.explained >= _LOOP and len(best.bounds) > 2 else None


def _most_explained(anchors: Positions) -> float:
    """A bound on the kernels that `_loop` explains: the even pieces, the first, and both ends."""
    lengths = np.diff(anchors)
    return float(lengths @ _evenness(lengths) + 3 * lengths.max())


def _loop(search: Search, cutting: Cutting) -> Loop:
    anchors, likeness = cutting.anchors, cutting.likeness * cutting.repeats * cutting.evenness
    if len(alike := np.flatnonzero(cutting.repeats)):  # set-up work may call the anchor too
        pieces = slice(alike[0] - 1, alike[-1] + 1)
        anchors, likeness = anchors[pieces.start : pieces.stop + 1], likeness[pieces]
    (first, second), (before_last, last) = anchors[:2].tolist(), anchors[-2:].tolist()
    lead = min(search.agree_before(first, second), int(np.diff(anchors).min()) - 1)
    tail = search.agree_after(before_last, last)
    rest = last - before_last - lead
    bounds = (anchors - lead).tolist() + [last + rest] * (tail >= rest)
    # The first piece has no piece before it, so the ends or the second piece must vouch for it.
    vouched = likeness[1] if len(alike) else (lead + tail) / (second - first) * (tail >= rest)
    inside = np.diff(anchors)[1:] @ likeness[1:] + (second - first) * min(vouched, 1)
    return Loop(tuple(bounds), float(inside + lead + tail) / len(search.tokens))
