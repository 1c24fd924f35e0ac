"""Pairs the kernels of one phase, row by row."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kernelpair.alignment.explaining import Plan, explain
from kernelpair.alignment.groups import find_groups
from kernelpair.alignment.noise import Noise, Series
from kernelpair.alignment.rows import MatchedBlocks, find_rows
from kernelpair.alignment.slots import CountedSteps, Slots
from kernelpair.alignment.units import Place
from kernelpair.model.pairs import KernelUse, Layer, Pair, Times
from kernelpair.selection.choice import Selection
from kernelpair.support.arrays import Indices, Mask


class PhaseAlignment:
    """Iterate over `layers()` to do the work; the series of every pair are kept for totals."""

    def __init__(
        self, selections: list[Selection], pair_of_event: list[Indices], first_id: int
    ) -> None:
        a, b = selections[0], selections[1] if len(selections) > 1 else None
        self.noise = Noise(a, b)
        self.first_id = self._next_id = first_id
        self._sides = [CountedSteps(selection) for selection in selections]
        self._pair_of_event = pair_of_event
        self._plans: dict[tuple[object, ...], list[Plan]] = {}
        self._series: tuple[list[Series], list[Series]] = ([], [])
        rows = find_rows(a, b, backward=a.phase == "backward")
        self.rows = [
            row for row in rows if any(x.has(row.keys[i]) for i, x in enumerate(self._sides))
        ]

    def layers(self) -> Iterator[Layer]:
        for row in self.rows:
            yield self._layer(row)

    def paired(self, side: int) -> Mask:
        return self._pair_of_event[side] >= self.first_id

    def series(self) -> tuple[Series, Series]:
        """For each side, [pair id less `first_id`, step] -> microseconds."""
        return np.concatenate(self._series[0]), np.concatenate(self._series[1])

    def _layer(self, row: MatchedBlocks) -> Layer:
        slots = [side.slots(keys) for side, keys in zip(self._sides, row.keys, strict=False)]
        plans = self._plan(slots, row.place, in_layer=row.stack is not None)
        ids = range(self._next_id, self._next_id + len(plans))
        self._next_id = ids.stop
        uses: list[list[list[KernelUse]]] = [[], []]
        series = [np.zeros((len(plans), 0))] * 2
        for number, (side, own) in enumerate(zip(self._sides, slots, strict=True)):
            plan_of_slot = np.zeros(len(own.sites), np.int32)
            for index, plan in enumerate(plans):
                for slot in plan.slots[number]:
                    plan_of_slot[slot] = index
            plan_of_event = plan_of_slot[own.slot]
            self._pair_of_event[number][own.events] = ids.start + plan_of_event
            series[number] = side.series(own.events, plan_of_event, len(plans))
            uses[number] = side.uses(own)
        for kept, own_series in zip(self._series, series, strict=True):
            kept.append(own_series)

        def pair(number: int, plan: Plan, times: Times) -> Pair:
            a, b = (tuple(x for slot in plan.slots[i] for x in uses[i][slot]) for i in (0, 1))
            described = plan.op, plan.role, plan.match, plan.confidence, plan.reason
            return Pair(number, *described, a, b, times, members=(number,))

        pairs = tuple(map(pair, ids, plans, self.noise.times(*series)))
        total = self.noise.total(*series)
        return Layer(row.name, row.stack, row.index(0), row.index(1), row.kind, pairs, total)

    def _plan(self, slots: list[Slots], place: Place, *, in_layer: bool) -> list[Plan]:
        key = (place, in_layer, *(own.sites for own in slots))
        if key not in self._plans:
            units = [side.units(own, place) for side, own in zip(self._sides, slots, strict=True)]
            a, b = units[0], units[1] if len(units) > 1 else []
            plans = explain(find_groups(a, b, in_layer=in_layer))
            if len(units) == 1 or (in_layer and not (a and b)):
                reason = (
                    "one trace alone" if len(units) == 1 else "the other trace lacks this layer"
                )
                plans = [replace(plan, confidence="high", reason=reason) for plan in plans]
            self._plans[key] = plans
        return self._plans[key]
