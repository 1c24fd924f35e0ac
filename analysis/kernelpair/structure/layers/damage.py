"""Reads damaged stretches by the pattern of the intact ones.

A kernel that is lost, stray or renamed in one layer leaves a rare stretch that is nearly a common
one. The search for layers then sees the common one, and positions are carried back.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise, product

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.structure.layers.mixers import Mixer
from kernelpair.structure.layers.stacks import Design, FoundStack
from kernelpair.structure.layers.stretch import Stretch

_PATTERNS = 8
_RARITY = 2  # a pattern is at least this many times as common as what it mends
_MOST_EDITS = 3
_CHANGES = sorted(product(range(_MOST_EDITS + 1), repeat=2), key=lambda x: (max(x), sum(x)))[1:]
_OVERLAP = 4  # kernels beyond a lost mixer that must fit the pattern too


class Stretches:
    """The stretches of one run. Equal ones are one object, which is read once."""

    def __init__(self, run: Run, mixers: Sequence[Mixer]) -> None:
        self.run = run
        self._tokens = run.tokens.tobytes()
        self._known: dict[bytes, Stretch] = {}
        self._mended: dict[Stretch, tuple[Stretch, list[int]]] = {}
        self._between = [self.at(a.stop, b.start) for a, b in pairwise(mixers)]
        self._counts = Counter(self._between)
        self._patterns = [x for x, n in self._counts.most_common(_PATTERNS) if n > 1 and x.gemms]

    def at(self, start: int, stop: int) -> Stretch:
        size = self.run.tokens.itemsize
        key = self._tokens[start * size : stop * size]
        if key not in self._known:
            self._known[key] = Stretch(self.run[start:stop])
        return self._known[key]

    def between(self, mixers: Sequence[Mixer]) -> list[Stretch]:
        """The stretch between each two mixers, or the pattern that mends it."""
        return [self._mend(self.at(a.stop, b.start))[0] for a, b in pairwise(mixers)]

    def position(self, left: Mixer, right: Mixer, offset: int) -> int:
        """Where in the run an offset into the mended stretch between two mixers lies."""
        _, places = self._mend(self.at(left.stop, right.start))
        return left.stop + (places[offset] if places else offset)

    def _mend(self, stretch: Stretch) -> tuple[Stretch, list[int]]:
        if stretch not in self._mended:
            self._mended[stretch] = stretch, []
            fewest = _MOST_EDITS + 1
            for pattern in self._patterns:  # the most common first
                if fewest == 1 or self._counts[pattern] < _RARITY * self._counts[stretch]:
                    break
                found = pattern is not stretch and _edits(pattern, stretch)
                if found and found[0] < fewest:
                    fewest, self._mended[stretch] = found[0], (pattern, found[1])
        return self._mended[stretch]

    def with_lost_mixers(self, mixers: list[Mixer]) -> list[Mixer]:
        """Add a mixer wherever a common stretch ends and another begins with none between."""
        if not self._patterns:
            return mixers
        width = max(mixer.stop - mixer.start for mixer in mixers)
        kinds = {
            x: (a.kind, b.kind) for x, (a, b) in zip(self._between, pairwise(mixers), strict=True)
        }
        starts = [0, *(mixer.stop for mixer in mixers)]
        stops = [*(mixer.start for mixer in mixers), len(self.run)]
        known: dict[Stretch, Mixer | None] = {}
        found = list(mixers)
        for start, stop in zip(starts, stops, strict=True):
            stretch = self.at(start, stop)
            if stretch not in known:
                known[stretch] = self._lost_mixer(stretch, width, kinds)
            if lost := known[stretch]:
                found.append(Mixer(start + lost.start, start + lost.stop, lost.kind))
        return sorted(found)

    def _lost_mixer(
        self, stretch: Stretch, width: int, kinds: dict[Stretch, tuple[str, str]]
    ) -> Mixer | None:
        for pattern in self._patterns:
            is_rare = self._counts[pattern] >= _RARITY * self._counts[stretch]
            if len(stretch.gemms) <= len(pattern.gemms) or not is_rare:
                continue
            size = len(pattern)
            for step in (1, -1):  # from the front, then from the back
                tokens, traits = stretch.tokens[::step], stretch.traits[::step]
                if tokens[:size] != pattern.tokens[::step]:
                    continue
                fits = [
                    (_fit(tokens[size + skip :], other.tokens[::step]), -skip)
                    for other in self._patterns
                    for skip in range(width + 1)
                    if not any(x & t.PASS_EDGE for x in traits[size : size + skip + _OVERLAP])
                ]
                fit, skip = max(fits, default=(0, 0))
                if fit >= 0.75:
                    start = size if step > 0 else len(stretch) - size + skip
                    return Mixer(start, start - skip, kinds[pattern][step > 0])
        return None


def _fit(tokens: list[int], pattern: list[int]) -> float:
    return SequenceMatcher(None, tokens[: min(_OVERLAP, len(pattern))], pattern[:_OVERLAP]).ratio()


def with_damage_undone(run: Run, stack: FoundStack, kinds: list[str]) -> Design:
    """A rare kind that only lacks one heavy kernel of a common layer is that layer's kind."""
    counts = Counter(kinds)
    for index, kind in enumerate(kinds):
        if counts[kind] * 4 > len(kinds):
            continue
        own = Stretch(run[slice(*stack.layers[index])])
        for other in range(max(index - _PATTERNS, 0), min(index + _PATTERNS, len(kinds))):
            if counts[kinds[other]] >= _RARITY * counts[kind]:
                whole = Stretch(run[slice(*stack.layers[other])])
                if own.light <= whole.light and len(own) < len(whole) and _edits(whole, own):
                    kinds[index] = kinds[other]
                    break
    return tuple(kinds)


def _edits(pattern: Stretch, stretch: Stretch) -> tuple[int, list[int]] | None:
    """How many kernels differ, and where each position of the pattern lies; None if too many."""
    ours, theirs = pattern.tokens, stretch.tokens
    if (
        abs(len(ours) - len(theirs)) > _MOST_EDITS
        or (len(pattern.gemms) > 1 and pattern.outer_gemms.isdisjoint(stretch.outer_gemms))
        or stretch.all_traits & ~pattern.all_traits & (t.PASS_EDGE | t.LOOKUP)
    ):
        return None
    count = landmarks = at = 0
    places: list[int] = []
    while (first := len(places)) < len(ours) or at < len(theirs):
        if ours[first : first + 1] == theirs[at : at + 1]:
            places.append(at)
            at += 1
            continue
        for lost, added in _CHANGES:  # the smallest after which both go on alike
            if ours[first + lost :][:2] == theirs[at + added :][:2]:
                break
        else:
            return None
        count += max(lost, added)
        landmarks += max(
            sum(bool(x & (t.GEMM | t.ANY_NORM)) for x in traits)
            for traits in (pattern.traits[first : first + lost], stretch.traits[at : at + added])
        )
        # A second GEMM or norm may be a head, or a layer of another design.
        if count > _MOST_EDITS or landmarks > 1:
            return None
        places += [at + min(offset, added) for offset in range(lost)]
        at += added
    return count, [*places, len(stretch)]
