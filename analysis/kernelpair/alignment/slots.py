"""Lays one side's steps over each other, so that a kernel keeps its place from step to step.

A slot is a place in a row. A kernel variant takes the slot of the kernel that it replaces, and a
kernel that only some steps run gets a slot of its own.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from kernelpair.alignment.rows import BlockKey
from kernelpair.alignment.scoring import link
from kernelpair.alignment.units import Place, Unit, gather
from kernelpair.kernels.traits import run_of
from kernelpair.selection.laps import Selection
from kernelpair.support.arrays import Indices


@dataclass(frozen=True, eq=False)
class Slots:
    sites: tuple[int, ...]  # the usual site of each slot
    events: Indices  # every counted event of the row
    slot: Indices  # for each of them


class CountedSteps:
    """One trace's counted steps of one phase, ready to be cut into rows."""

    def __init__(self, selection: Selection) -> None:
        self.selection, self.profile = selection, selection.profile
        self.run = run_of(self.profile.sites)
        self._blocks: dict[BlockKey, list[tuple[int, int, int]]] = defaultdict(list)
        self._events = [sequence.events[rows] for sequence, rows in selection.sequences]
        for number, (sequence, _) in enumerate(selection.sequences):
            for block in sequence.blocks:
                self._blocks[block.stack, block.layer].append((number, block.start, block.stop))
        self._overlays: dict[tuple[bytes, ...], tuple[tuple[int, ...], list[Indices]]] = {}

    def has(self, keys: list[BlockKey]) -> bool:
        return any(key in self._blocks for key in keys)

    def slots(self, keys: list[BlockKey]) -> Slots:
        columns = defaultdict(list)
        for number, start, stop in sorted(x for key in keys for x in self._blocks.get(key, ())):
            columns[number].append(np.arange(start, stop))
        variants = defaultdict(list)
        for number, parts in columns.items():
            own = np.concatenate(parts)
            sites = self.selection.sequences[number][0].sites[own]
            variants[sites.tobytes()].append(self._events[number][:, own])
        if not variants:
            return Slots((), np.zeros(0, np.int32), np.zeros(0, np.int32))
        order = tuple(sorted(variants, key=lambda key: -sum(map(len, variants[key]))))
        if order not in self._overlays:
            self._overlays[order] = self._overlay([np.frombuffer(key, np.int32) for key in order])
        usual, places = self._overlays[order]
        pieces = [
            (x, place) for key, place in zip(order, places, strict=True) for x in variants[key]
        ]
        return Slots(
            usual,
            np.concatenate([events.ravel() for events, _ in pieces]),
            np.concatenate([np.tile(place, len(events)) for events, place in pieces]),
        )

    def _overlay(self, variants: list[Indices]) -> tuple[tuple[int, ...], list[Indices]]:
        """The slots' sites in running order, and each variant's slots."""
        sites: list[int] = variants[0].tolist()  # in the order in which the slots were made
        running = list(range(len(sites)))
        places = [list(running)]
        by_names = {self.run.tokens[variants[0]].tobytes(): places[0]}
        for variant in variants[1:]:
            names = self.run.tokens[variant].tobytes()
            if names not in by_names:
                by_names[names], running = self._lay_over(variant.tolist(), sites, running)
            places.append(by_names[names])
        rank = np.argsort(running).astype(np.int32)
        return tuple(sites[slot] for slot in running), [rank[place] for place in places]

    def _lay_over(
        self, variant: list[int], sites: list[int], running: list[int]
    ) -> tuple[list[int], list[int]]:
        links = dict(link(self._lone_units(variant), self._lone_units([sites[x] for x in running])))
        taken = set(links.values())
        free = defaultdict(list)
        for position, slot in enumerate(running):
            if position not in taken:
                free[self.run.tokens[sites[slot]]].append(slot)
        added = defaultdict(list)
        place, behind = [], 0
        for index, site in enumerate(variant):
            if index in links:
                behind = links[index] + 1
                place.append(running[links[index]])
            elif free[self.run.tokens[site]]:  # the same kernel, in another order
                place.append(free[self.run.tokens[site]].pop(0))
            else:
                place.append(len(sites))
                added[behind].append(len(sites))
                sites.append(site)
        merged = [x for position, slot in enumerate(running) for x in (*added[position], slot)]
        return place, merged + added[len(running)]

    def _lone_units(self, sites: list[int]) -> list[Unit]:
        own = [self.profile.sites[site] for site in sites]
        return [
            Unit([], x, ("memset",) if x.kernel.helper else x.kernel.primitives, "") for x in own
        ]

    def units(self, slots: Slots, place: Place) -> list[Unit]:
        sites = [self.profile.sites[site] for site in slots.sites]
        # A geometric mean, which one runaway call hardly moves.
        logs = np.log(np.maximum(self.profile.trace.events.duration[slots.events], 1) / 1000)
        us = np.exp(np.bincount(slots.slot, logs) / np.bincount(slots.slot)) if sites else logs
        return gather(sites, self.run[np.array(slots.sites, np.int32)], us.tolist(), place)
