"""Pairs the kernels of one phase, row by row."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kernelpair.alignment.explaining import Plan, explain
from kernelpair.alignment.groups import find_groups
from kernelpair.alignment.noise import Noise, Series
from kernelpair.alignment.rows import Row, find_rows
from kernelpair.alignment.selection import Selection
from kernelpair.alignment.slots import Side, Slots
from kernelpair.alignment.units import Place, gather
from kernelpair.model.pairs import KernelUse, Layer, Pair
from kernelpair.model.trace import Indices, Mask


class PhaseAlignment:
    """Iterate over `layers()` to do the work; the series of every pair are kept for totals."""

    def __init__(
        self, selections: list[Selection], pair_of_event: list[Indices], first_id: int
    ) -> None:
        a, b = selections[0], selections[1] if len(selections) > 1 else None
        self.noise = Noise(a, b)
        self.first_id = self._next_id = first_id
        self._sides = [Side(selection) for selection in selections]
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

    def _layer(self, row: Row) -> Layer:
        slots = [side.slots(keys) for side, keys in zip(self._sides, row.keys, strict=False)]
        plans = self._plan(slots, row.place, in_layer=row.stack is not None)
        uses: list[list[list[KernelUse]]] = [[], []]
        series = [np.zeros((len(plans), 0)), np.zeros((len(plans), 0))]
        for number, (side, own) in enumerate(zip(self._sides, slots, strict=True)):
            plan_of_slot = np.zeros(len(own.sites), np.int32)
            for index, plan in enumerate(plans):
                for slot in plan.slots[number]:
                    plan_of_slot[slot] = index
            plan_of_event = plan_of_slot[own.slot]
            self._pair_of_event[number][own.events] = self._next_id + plan_of_event
            steps = len(side.selection.steps)
            column = side.selection.column_of_step[side.profile.step[own.events]]
            cells = plan_of_event.astype(np.int64) * steps + column
            totals = np.bincount(cells, side.profile.time[own.events], len(plans) * steps)
            series[number] = totals.reshape(len(plans), steps) / 1000
            uses[number] = side.uses(own)
        pairs = []
        for plan, times in zip(plans, self.noise.times(*series), strict=True):
            a, b = (tuple(x for slot in plan.slots[i] for x in uses[i][slot]) for i in (0, 1))
            identity = self._next_id + len(pairs)
            pairs.append(
                Pair(identity, plan.op, plan.role, plan.match, plan.confidence, plan.reason, a, b, times, (identity,))
            )  # fmt: skip
        self._next_id += len(pairs)
        for kept, own_series in zip(self._series, series, strict=True):
            kept.append(own_series)
        total = self.noise.total(*series)
        return Layer(row.name, row.stack, row.index(0), row.index(1), row.kind, tuple(pairs), total)

    def _plan(self, slots: list[Slots], place: Place, *, in_layer: bool) -> list[Plan]:
        key = (place, in_layer, *(own.sites for own in slots))
        if key not in self._plans:
            a, b, *_ = [
                gather(
                    [side.profile.sites[i] for i in own.sites],
                    side.run[np.array(own.sites, np.int32)],
                    place,
                )
                for side, own in zip(self._sides, slots, strict=True)
            ] + [[]]
            plans = [explain(group) for group in find_groups(a, b, in_layer=in_layer)]
            if len(slots) == 1:
                plans = [replace(x, confidence="high", reason="one trace alone") for x in plans]
            elif in_layer and not (a and b):
                plans = [
                    replace(x, confidence="high", reason="the other trace lacks this layer")
                    for x in plans
                ]
            self._plans[key] = plans
        return self._plans[key]
