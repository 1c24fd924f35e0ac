"""Finds stacks of repeated blocks in a sequence, with no knowledge of what any kernel does."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kernelpair.structure.repeats import Cutting, Positions, Search, common_start
from kernelpair.support.arrays import Integers, Mask

Fits = Callable[[Positions], Mask]  # which of the pieces between these anchors may be a block

_FEWEST_KERNELS = 4
_DEEPEST = 200  # more blocks in a row are the turns of a loop
_LEAST_SHARE = 0.08  # of the sequence, for the stacks of one anchor
_EVEN = 0.8  # the usual ratio of the lengths of two blocks in a row, at least
_FINER = 0.4  # of the best anchor's score, for a finer one: a hybrid's `SSSA` repeats in half
_FINER_IN_LONG_RUNS = 0.15  # one of several stacks in a pass
_SUPPORT = 3  # pairs of kernels that run as often as an anchor show that its count is no accident
_LONGEST_CYCLE = 8  # blocks before a hybrid runs one of its odd kind again
_EXTRA = 3  # kernels by which the work between two stacks makes a piece longer
_MANY_NEW_PAIRS = 7
_MODELS = 12  # pieces at each end of a stack that show how the ends go on


@dataclass(frozen=True)
class Blocks:
    """One stack. Block `i` runs from `bounds[i]` to `bounds[i + 1]`."""

    bounds: tuple[int, ...]
    is_loop: bool = False  # nothing comes before it, or the sequence ends with a whole block


def find_blocks(search: Search, fits: Fits) -> list[Blocks]:
    """The finest repeats that explain much of the sequence, and that other work surrounds."""
    cuttings = [
        (x, fits(x.anchors) & (np.diff(x.anchors) >= _FEWEST_KERNELS))
        for x in map(search.cut, search.anchors())
        if x.repeats.any() and np.median(x.evenness[x.repeats]) >= _EVEN
    ]
    taken = np.zeros(len(search.tokens), bool)
    found: list[Blocks] = []
    while True:
        before = np.append(0, np.cumsum(taken))
        free = [(x, fit & (np.diff(before[x.anchors]) == 0)) for x, fit in cuttings]
        if not (choice := finest(free)):
            return sorted(found, key=lambda stack: stack.bounds)
        cutting, usable = choice
        stacks = _stacks(search, list(_groups(search, cutting, usable)), taken)
        taken[cutting.anchors[0] : cutting.anchors[-1]] |= np.repeat(
            usable & cutting.repeats, np.diff(cutting.anchors)
        )
        # With nothing before it or nothing after it, a lone repeat is a loop over steps.
        if len(stacks) > 1 or not any(x.is_loop for x in stacks):
            found += [x for x in stacks if len(x.bounds) <= _DEEPEST]


def finest(cuttings: list[tuple[Cutting, Mask]]) -> tuple[Cutting, Mask] | None:
    """Of the anchors that explain enough, the one that gives the most pieces of one size."""
    repeats = [x.repeats & usable & np.roll(usable, 1) for x, usable in cuttings]
    scores = [
        (x.sizes * x.likeness)[own].sum() for (x, _), own in zip(cuttings, repeats, strict=True)
    ]
    votes = {}
    for index, ((cutting, usable), own) in enumerate(zip(cuttings, repeats, strict=True)):
        runs = np.count_nonzero(own[1:] & ~own[:-1])
        needed = _FINER_IN_LONG_RUNS if own.sum() >= 3 * runs else _FINER
        if scores[index] >= max(needed * max(scores), _LEAST_SHARE):
            even = usable & _of_usual_size(cutting, own)
            beside = usable & ~even & (np.roll(even, 1) | np.roll(even, -1))
            votes[index] = even.sum() - beside.sum()
    # A norm that also runs before the head gives a piece too many, but no other kernel does.
    close = [i for i in votes if votes[i] >= max(votes.values()) - abs(max(votes.values())) / 3]
    best = max(
        close,
        key=lambda i: (min(cuttings[i][0].support, _SUPPORT), votes[i], scores[i]),
        default=None,
    )
    return None if best is None else cuttings[best]


def _of_usual_size(cutting: Cutting, repeats: Mask) -> Mask:
    lengths = np.diff(cutting.anchors)
    usual = np.median(lengths[repeats])
    return np.asarray(
        repeats | np.roll(repeats, -1) | (lengths >= usual / 2) & (lengths < usual * 1.8)
    )


def _groups(search: Search, cutting: Cutting, usable: Mask) -> Iterator[Positions]:
    """The anchors of each stack."""
    repeats = cutting.repeats & usable
    inside = usable & _of_usual_size(cutting, repeats)
    found = joints(search.tokens, cutting.anchors)
    counts = Counter(found.values())
    for piece, joint in found.items():
        nearby = (found.get(piece + x) for x in range(-_LONGEST_CYCLE, _LONGEST_CYCLE + 1) if x)
        # A head and an embedding are many new kernels, or a few that come again and again.
        is_new = joint.new_pairs >= (_EXTRA if counts[joint] > 2 else _MANY_NEW_PAIRS)
        if joint.holds_an_end or (is_new and joint not in nearby):
            inside[piece] = False
    cuts = [-1, *np.flatnonzero(~inside).tolist(), len(inside)]
    for before, after in pairwise(cuts):
        if repeats[before + 2 : after].any():
            yield cutting.anchors[before + 1 : after + 1]


@dataclass(frozen=True)
class Joint:
    new_pairs: int  # of neighbouring kernels, that the pieces on either side lack
    holds_an_end: bool  # it runs all that begins the whole sequence, or all that ends it
    wraps: bool  # and something new from both: a head and an embedding


def joints(tokens: Integers, anchors: Positions) -> dict[int, Joint]:
    """The pieces that hold more work than both their neighbours, by number."""
    lengths = np.diff(anchors)
    padded = np.concatenate([[0], lengths, [0]])
    longer = lengths >= np.maximum(padded[:-2], padded[2:]) + _EXTRA
    lead, tail = _pairs(tokens[: anchors[0] + 1]), _pairs(tokens[anchors[-1] :])
    found = {}
    for piece in np.flatnonzero(longer).tolist() if len(lengths) > 1 else []:
        start, stop = anchors[piece : piece + 2]
        first, last = anchors[max(piece - 2, 0)], anchors[min(piece + 3, len(lengths))]
        own = _pairs(tokens[start : stop + 1])
        new = own - _pairs(tokens[first : start + 1]) - _pairs(tokens[stop : last + 1])
        beside = [
            _pairs(tokens[a : b + 1]) for a, b in pairwise(anchors[max(piece - 1, 0) : piece + 3])
        ]
        holds_a_block = any(len(x - own) <= max(2, len(x) / 5) for x in beside if x != own)
        holds_an_end = bool(new) and holds_a_block and (lead <= own or tail <= own)
        found[piece] = Joint(
            len(new), holds_an_end, bool(holds_an_end and new & lead and new & tail)
        )
    return found


def _pairs(tokens: Integers) -> set[tuple[int, int]]:
    return set(pairwise(tokens.tolist()))


def _stacks(search: Search, groups: list[Positions], taken: Mask) -> list[Blocks]:
    """Extend each group beyond its anchors, and mark it as taken."""
    tokens = search.tokens
    reaches = [
        (_reach(tokens[::-1], len(tokens) - 1 - x[::-1]) - 1, _reach(tokens, x)) for x in groups
    ]
    # How far behind its anchor a block ends. Stacks of the same blocks vote, as some may be cut.
    votes: dict[bytes, Counter[int]] = defaultdict(Counter)
    for anchors, (before, after) in zip(groups, reaches, strict=True):
        piece = _usual_piece(tokens, anchors)
        votes[piece.tobytes()][min(after, max(len(piece) - before, 0))] += 1
    stacks = []
    for anchors, (before, after) in zip(groups, reaches, strict=True):
        piece = _usual_piece(tokens, anchors)
        offset = votes[piece.tobytes()].most_common(1)[0][0]
        first, last = int(anchors[0]), int(anchors[-1])
        bounds = [_boundary(tokens[a:b], piece, offset) + a for a, b in pairwise(anchors.tolist())]
        # What lies beyond the outermost boundaries is a block if it is most of one.
        if 2 * (before + offset) > len(piece):
            bounds.insert(0, first - min(before, len(piece) - offset))
        if 2 * (after + len(piece) - offset) > len(piece):
            bounds.append(last + min(after, offset))
        middle = bounds[len(bounds) // 2]  # an earlier stack may have reached into either end
        floor = bounds[0] + max(np.flatnonzero(taken[bounds[0] : middle]) + 1, default=0)
        ceiling = middle + min(np.flatnonzero(taken[middle : bounds[-1]]), default=len(tokens))
        bounds = np.unique(np.clip(bounds, floor, ceiling)).tolist()
        taken[bounds[0] : bounds[-1]] = True
        ends_whole = last + after == len(tokens) and (before + after) % len(piece) == 0
        if len(bounds) > 2:
            stacks.append(Blocks(tuple(bounds), before == first or ends_whole))
    return stacks


def _usual_piece(tokens: Integers, anchors: Positions) -> Integers:
    pieces = Counter(tokens[a:b].tobytes() for a, b in pairwise(anchors[:_MODELS].tolist()))
    return np.frombuffer(pieces.most_common(1)[0][0], tokens.dtype)


def _reach(tokens: Integers, anchors: Positions) -> int:
    """How many kernels, from the last anchor on, continue the pattern. One odd kernel may pass."""
    known = _pairs(tokens[anchors[-_MODELS:][0] : anchors[-1] + 1])
    longest = np.diff(anchors[-_MODELS:]).max()
    reach = 1
    for offset, pair in enumerate(pairwise(tokens[anchors[-1] :][:longest].tolist())):
        if pair in known:
            reach = offset + 2
        elif offset > reach:
            break
    return reach


def _boundary(piece: Integers, usual: Integers, offset: int) -> int:
    """`offset` is counted from whichever end of the piece runs as usual."""
    if common_start(piece, usual) >= offset:
        return offset
    return max(len(piece) - (len(usual) - offset), 0)
