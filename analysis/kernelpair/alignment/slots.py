"""Cuts one side's counted steps into rows. A slot is a place in a row, the same in every step."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from kernelpair.alignment.overlay import overlay
from kernelpair.alignment.rows import BlockKey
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
        parts = defaultdict(list)
        for number, start, stop in sorted(x for key in keys for x in self._blocks.get(key, ())):
            parts[number].append(slice(start, stop))
        variants = defaultdict(list)
        for number, spans in parts.items():
            own = spans[0] if len(spans) == 1 else np.r_[tuple(spans)]
            sites = self.selection.sequences[number][0].sites[own]
            variants[sites.tobytes()].append(self._events[number][:, own])
        if not variants:
            return Slots((), np.zeros(0, np.int32), np.zeros(0, np.int32))
        order = tuple(sorted(variants, key=lambda key: -sum(map(len, variants[key]))))
        if order not in self._overlays:
            listed = [np.frombuffer(key, np.int32) for key in order]
            self._overlays[order] = overlay(listed, self.profile.sites, self.run.tokens)
        usual, places = self._overlays[order]
        pieces = [
            (x, place) for key, place in zip(order, places, strict=True) for x in variants[key]
        ]
        return Slots(
            usual,
            np.concatenate([events.ravel() for events, _ in pieces]),
            np.concatenate([place for events, place in pieces for _ in range(len(events))]),
        )

    def units(self, slots: Slots, place: Place) -> list[Unit]:
        sites = [self.profile.sites[site] for site in slots.sites]
        # A geometric mean, which one runaway call hardly moves.
        logs = np.log(np.maximum(self.profile.trace.events.duration[slots.events], 1) / 1000)
        us = np.exp(np.bincount(slots.slot, logs) / np.bincount(slots.slot)) if sites else logs
        return gather(sites, self.run[np.array(slots.sites, np.int32)], us.tolist(), place)
