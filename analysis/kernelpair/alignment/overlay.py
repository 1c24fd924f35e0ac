"""Lays the variants of one row over each other, so that a kernel keeps its place in every step.

A kernel variant takes the slot of the kernel that it replaces, and a kernel that only some steps
run gets a slot of its own. In serving traffic no two steps are alike, so many are laid at once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from kernelpair.alignment.paths import WINDOW, best_paths
from kernelpair.alignment.scoring import link, scorer
from kernelpair.alignment.units import Unit
from kernelpair.model.profile import Site
from kernelpair.support.arrays import Indices

_FIRST_BATCH = 32  # variants; about as quick to align as one
_MOST_CELLS = 500_000  # of the alignments that are worked out at once


def overlay(
    variants: Sequence[Indices], sites: Sequence[Site], tokens: Indices
) -> tuple[tuple[int, ...], list[Indices]]:
    """The slots' sites in running order, and each variant's slots. The first is the usual one.

    A variant holds indices into `sites` and into `tokens`, which are equal for one name.
    """
    names = [tokens.take(variant).tobytes() for variant in variants]
    distinct = dict(zip(reversed(names), reversed(variants), strict=True))
    waiting = [distinct[name] for name in dict.fromkeys(names)]
    row = _Row(waiting, sites, tokens)
    places = [list(row.running)]
    batch = _FIRST_BATCH
    while len(places) < len(waiting):
        slots, next_ones = len(row.sites), waiting[len(places) : len(places) + batch]
        batch *= 8
        for variant, links in zip(next_ones, row.links(next_ones), strict=False):
            places.append(row.lay(variant.tolist(), links))
            if len(row.sites) > slots:  # the links of the rest were found without the new slots
                batch = _FIRST_BATCH
                break
    rank = np.argsort(row.running).astype(np.int32)
    ranked = {
        name: rank.take(place) for name, place in zip(dict.fromkeys(names), places, strict=True)
    }
    return tuple(row.sites[slot] for slot in row.running), [ranked[name] for name in names]


class _Row:
    def __init__(self, variants: list[Indices], sites: Sequence[Site], tokens: Indices) -> None:
        self.sites: list[int] = variants[0].tolist()  # in the order in which the slots were made
        self.running = list(range(len(self.sites)))
        self._known = np.unique(np.concatenate(variants)) if variants[1:] else variants[0][:0]
        self._units = {site: _lone_unit(sites[site]) for site in self._known.tolist()}
        self._token = dict(zip(self._known.tolist(), tokens[self._known].tolist(), strict=True))
        self._longest = max(map(len, variants))
        self._scores = None
        if variants[1:] and len(self._known) <= WINDOW:
            units, every = list(self._units.values()), slice(0, len(self._known))
            # A last row of zeros stands for the padding of shorter variants.
            self._scores = np.pad(scorer(units, units)[0](every, every), (0, 1))

    def links(self, variants: list[Indices]) -> list[list[int]]:
        """For as many as fit in memory: each kernel's position among the slots, or -1."""
        usual = [self.sites[slot] for slot in self.running]
        if self._scores is None or max(self._longest, len(usual)) > WINDOW:
            a, b = ([self._units[site] for site in x] for x in (variants[0].tolist(), usual))
            found = dict(link(a, b))
            return [[found.get(index, -1) for index in range(len(variants[0]))]]
        variants = variants[: max(_MOST_CELLS // (self._longest * len(usual)), 1)]
        lengths = np.array([len(variant) for variant in variants])
        padded = np.full((len(variants), lengths.max()), len(self._known))
        filled = np.arange(padded.shape[1]) < lengths[:, None]
        padded[filled] = np.searchsorted(self._known, np.concatenate(variants))
        scores = self._scores[:, np.searchsorted(self._known, usual)]
        paths = best_paths(scores[padded]).tolist()
        return [path[:n] for path, n in zip(paths, lengths.tolist(), strict=True)]

    def lay(self, variant: list[int], links: list[int]) -> list[int]:
        """The variant's slots. A kernel that fits none gets a new one."""
        running, taken = self.running, set(links)
        place = [running[position] for position in links]
        if -1 not in taken:
            return place
        free = defaultdict(list)
        for position, slot in enumerate(running):
            if position not in taken:
                free[self._token[self.sites[slot]]].append(slot)
        added = defaultdict(list)
        behind = 0
        for index, position in enumerate(links):
            if position >= 0:
                behind = position + 1
            elif others := free[self._token[variant[index]]]:  # the same kernel, in another order
                place[index] = others.pop(0)
            else:
                place[index] = len(self.sites)
                added[behind].append(len(self.sites))
                self.sites.append(variant[index])
        if added:
            merged = [x for position, slot in enumerate(running) for x in (*added[position], slot)]
            self.running = merged + added[len(running)]
        return place


def _lone_unit(site: Site) -> Unit:
    return Unit([], site, ("memset",) if site.kernel.helper else site.kernel.primitives, "")
