"""Pairs the kernels of one phase, row by row."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from kernelpair.alignment.explaining import Plan, explain
from kernelpair.alignment.groups import find_groups
from kernelpair.alignment.keys import pair_keys
from kernelpair.alignment.pins import Pins
from kernelpair.alignment.rows import MatchedBlocks, find_rows
from kernelpair.alignment.slots import CountedSteps, Slots
from kernelpair.model.corrections import Corrections
from kernelpair.selection.laps import Selection


@dataclass(frozen=True, eq=False)
class AlignedRow:
    row: MatchedBlocks
    slots: list[Slots]  # of each side
    plans: list[Plan]


class PhaseAlignment:
    """Iterating does the work. Rows that run the same kernels are aligned once."""

    def __init__(self, selections: list[Selection], pins: Pins | None = None) -> None:
        self._pins = pins or Pins(Corrections())
        a, b = selections[0], selections[1] if len(selections) > 1 else None
        self._sides = [CountedSteps(selection) for selection in selections]
        self._plans: dict[tuple[object, ...], list[Plan]] = {}
        rows = find_rows(a, b, backward=a.phase == "backward")
        self._rows = [
            row for row in rows if any(x.has(row.keys[i]) for i, x in enumerate(self._sides))
        ]

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[AlignedRow]:
        for row in self._rows:
            slots = [side.slots(keys) for side, keys in zip(self._sides, row.keys, strict=False)]
            plans = self._plan(slots, row)
            yield AlignedRow(row, slots, plans)

    def _plan(self, slots: list[Slots], row: MatchedBlocks) -> list[Plan]:
        place, in_layer = row.place, row.stack is not None
        key = (place, in_layer, bool(self._pins.matched) and row.key, *(own.sites for own in slots))
        if key not in self._plans:
            units = [side.units(own, place) for side, own in zip(self._sides, slots, strict=True)]
            a, b = units[0], units[1] if len(units) > 1 else []
            groups = find_groups(a, b, in_layer=in_layer, whole_step=place == "whole step")
            plans = explain(groups, pair_keys(groups, units))
            if len(units) == 1 or (in_layer and not (a and b)):
                reason = (
                    "one trace alone" if len(units) == 1 else "the other trace lacks this layer"
                )
                plans = [plan._replace(confidence="high", reason=reason) for plan in plans]
            self._plans[key] = self._pins.apply(row.key, plans, units)
        return self._plans[key]
