"""Lays the variants of one row over each other, so that a kernel keeps its place in every step.

A kernel variant takes the slot of the kernel that it replaces, and a kernel that only some steps
run gets a slot of its own. In serving traffic no two steps are alike, so many are laid at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kernelpair.alignment.paths import WINDOW, best_paths
from kernelpair.alignment.scoring import Linker
from kernelpair.alignment.units import Unit
from kernelpair.model.profile import Site
from kernelpair.support.arrays import Indices, Positions, numbered, ranges

_FIRST_BATCH = 32  # variants; about as quick to align as one
_MOST_CELLS = 500_000  # of the alignments that are worked out at once


def overlay(
    kernels: Indices, lengths: Positions, sites: Sequence[Site], tokens: Indices
) -> tuple[tuple[int, ...], Indices]:
    """The slots' sites in running order, and each kernel's slot.

    `kernels` holds the variants one after another, the usual one first, as indices into `sites`
    and into `tokens`, which are equal for one name.
    """
    if len(lengths) == 1:
        return tuple(kernels.tolist()), np.arange(len(kernels), dtype=np.int32)
    starts, names = np.cumsum(lengths) - lengths, tokens.take(kernels)
    text, bounds = names.tobytes(), np.append(starts, len(kernels)) * names.itemsize
    alike = numbered(text[start:stop] for start, stop in pairwise(bounds.tolist()))
    distinct = np.unique(alike, return_index=True)[1]
    known = kernels[ranges(starts[distinct], lengths[distinct])]
    row = _Row(kernels[: lengths[0]], np.unique(known), sites, tokens)
    places, longest = np.arange(len(kernels), dtype=np.int32), int(lengths.max())
    waiting, size = distinct[1:], _FIRST_BATCH
    while len(waiting):
        batch, slots = waiting[: min(size, row.capacity(longest))], len(row.sites)
        own = ranges(starts[batch], lengths[batch])
        laid, found = row.lay(kernels[own], lengths[batch])
        places[own[: len(found)]] = found
        waiting, size = waiting[laid:], _FIRST_BATCH if len(row.sites) > slots else 8 * size
    rank = np.argsort(row.running).astype(np.int32)
    usual = tuple(row.sites[row.running].tolist())
    return usual, rank[places[ranges(starts[distinct[alike]], lengths)]]


class _Row:
    def __init__(
        self, first: Indices, known: Indices, sites: Sequence[Site], tokens: Indices
    ) -> None:
        self.sites = first  # in the order in which the slots were made
        self.running = np.arange(len(first))
        self._known, self._tokens = known, tokens
        self._units = {site: _lone_unit(sites[site]) for site in known.tolist()}
        self._scores = None
        if len(known) <= WINDOW:
            units, every = list(self._units.values()), np.arange(len(known))
            # A last row of zeros stands for the padding of shorter variants.
            self._scores = np.pad(Linker(units, units).scores(every, every), (0, 1))

    def capacity(self, longest: int) -> int:
        """How many variants can be aligned at once."""
        if self._scores is None or max(longest, len(self.sites)) > WINDOW:
            return 1
        return max(_MOST_CELLS // (longest * len(self.sites)), 1)

    def lay(self, kernels: Indices, lengths: Positions) -> tuple[int, Positions]:
        """How many variants were laid, and their kernels' slots.

        It ends with the first that needs new slots, since the rest were linked without those.
        """
        usual, variant = self.sites[self.running], np.repeat(np.arange(len(lengths)), lengths)
        links = self._links(kernels, lengths, usual)
        positions = _with_moved(links, variant, self._tokens[kernels], self._tokens[usual])
        places = self.running[positions]
        if not len(new := np.flatnonzero(positions < 0)):
            return len(lengths), places
        last = int(variant[new[0]])
        start, stop = np.searchsorted(variant, [last, last + 1])
        new = new[new < stop]
        behind = np.maximum.accumulate(links[start:stop])[new - start] + 1
        places[new] = len(self.sites) + np.arange(len(new))
        self.running = np.insert(self.running, behind, places[new])
        self.sites = np.append(self.sites, kernels[new])
        return last + 1, places[:stop]

    def _links(self, kernels: Indices, lengths: Positions, usual: Indices) -> Indices:
        """Each kernel's position among the slots, or -1."""
        if self._scores is None or max(lengths.max(), len(usual)) > WINDOW:
            a, b = ([self._units[site] for site in own.tolist()] for own in (kernels, usual))
            found = dict(Linker(a, b).links(np.arange(len(a)), np.arange(len(b))))
            return np.array([found.get(index, -1) for index in range(len(kernels))], np.int32)
        padded = np.full((len(lengths), lengths.max()), len(self._known))
        filled = np.arange(padded.shape[1]) < lengths[:, None]
        padded[filled] = np.searchsorted(self._known, kernels)
        return best_paths(self._scores[:, np.searchsorted(self._known, usual)][padded])[filled]


def _with_moved(links: Indices, variant: Positions, names: Indices, usual: Indices) -> Indices:
    """A kernel with no link takes the next free slot of its name: it ran in another order."""
    is_free = np.ones((variant[-1] + 1, len(usual) + 1), np.bool_)
    is_free[variant, links] = False
    owner, free = is_free[:, :-1].nonzero()
    lone = np.flatnonzero(links < 0)
    offered, wanted = owner << 32 | usual[free], variant[lone] << 32 | names[lone]
    by_offer, by_want = (np.argsort(keys, kind="stable") for keys in (offered, wanted))
    offered, wanted = np.append(offered[by_offer], -1), wanted[by_want]
    turn = np.arange(len(wanted)) - np.searchsorted(wanted, wanted)
    place = np.minimum(np.searchsorted(offered[:-1], wanted) + turn, len(free))
    fits, positions = offered[place] == wanted, links.copy()
    positions[lone[by_want[fits]]] = free[by_offer[place[fits]]]
    return positions


def _lone_unit(site: Site) -> Unit:
    kernel = site.kernel
    primitives = ("memset",) if kernel.helper else kernel.primitives
    return Unit([], site, primitives, kernel.is_heavy, kernel.identity)
