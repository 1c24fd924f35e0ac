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
from kernelpair.support.arrays import Indices, numbered, ranges

_SITE = np.int32().itemsize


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
        for number, (sequence, _) in enumerate(selection.sequences):
            for block in sequence.blocks:
                self._blocks[block.stack, block.layer].append((number, block.start, block.stop))
        # Steps may all differ, so their sequences are kept in forms that are quick to cut.
        self._sites = [sequence.sites.tobytes() for sequence, _ in selection.sequences]
        events = [sequence.events[rows] for sequence, rows in selection.sequences]
        self._events = np.concatenate(events, axis=None)
        self._steps, self._length = np.array([own.shape for own in events]).T
        self._first = np.cumsum(self._steps * self._length) - self._steps * self._length
        self._overlays: dict[tuple[bytes, ...], tuple[tuple[int, ...], Indices]] = {}

    def has(self, keys: list[BlockKey]) -> bool:
        return any(key in self._blocks for key in keys)

    def slots(self, keys: list[BlockKey]) -> Slots:
        blocks = sorted(x for key in keys for x in self._blocks.get(key, ()))
        if not blocks:
            return Slots((), np.zeros(0, np.int32), np.zeros(0, np.int32))
        variants: dict[int, bytes] = defaultdict(bytes)
        before = []  # each block's start in its variant
        for number, start, stop in blocks:
            before.append(len(variants[number]) // _SITE)
            variants[number] += self._sites[number][_SITE * start : _SITE * stop]
        sequence, starts, stops = np.array(blocks).T
        variant, steps = numbered(variants[x[0]] for x in blocks), self._steps[sequence]
        by_use = np.argsort(-np.bincount(variant, steps * np.equal(before, 0)), kind="stable")
        distinct = list(dict.fromkeys(variants.values()))
        order = tuple(distinct[x] for x in by_use.tolist())
        lengths = np.array(list(map(len, order))) // _SITE
        if order not in self._overlays:
            kernels = np.frombuffer(b"".join(order), np.int32)
            self._overlays[order] = overlay(kernels, lengths, self.profile.sites, self.run.tokens)
        usual, places = self._overlays[order]
        # Each block once for each step, those of the usual variant first.
        variant = np.argsort(by_use).astype(np.int32)[variant]
        block = np.argsort(variant, kind="stable")
        step, block = ranges(0 * steps, steps[block]), np.repeat(block, steps[block])
        sequence, sizes = sequence[block], (stops - starts)[block]
        first_event = self._first[sequence] + step * self._length[sequence] + starts[block]
        first_place = ((np.cumsum(lengths) - lengths)[variant] + before)[block]
        return Slots(
            usual, self._events[ranges(first_event, sizes)], places[ranges(first_place, sizes)]
        )

    def units(self, slots: Slots, place: Place) -> list[Unit]:
        sites = [self.profile.sites[site] for site in slots.sites]
        # A geometric mean, which one runaway call hardly moves.
        logs = np.log(np.maximum(self.profile.trace.events.duration[slots.events], 1) / 1000)
        us = np.exp(np.bincount(slots.slot, logs) / np.bincount(slots.slot)) if sites else logs
        return gather(sites, self.run[np.array(slots.sites, np.int32)], us.tolist(), place)
