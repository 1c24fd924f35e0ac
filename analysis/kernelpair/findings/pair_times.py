"""Gives the pairs of a phase their times, step by step, so that any sum of them has a spread."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from kernelpair.alignment.explaining import Plan
from kernelpair.alignment.phase import AlignedRow
from kernelpair.alignment.slots import Slots
from kernelpair.findings.noise import Noise, Series
from kernelpair.model.pairs import KernelUse, Layer, Pair, Times, checked
from kernelpair.selection.laps import Selection
from kernelpair.support.arrays import Indices, number_distinct, numbered


class PairTimes:
    """Measure every row first, then ask for totals."""

    def __init__(self, selections: list[Selection], first_id: int) -> None:
        self.noise = Noise(selections)
        # For each side and GPU event: its pair, or -1.
        self.pair_of_event = [np.full(len(x.profile.site), -1, np.int32) for x in selections]
        self._sides = [_Stopwatch(selection) for selection in selections]
        self._first_id = self._next_id = first_id
        self._rows: list[list[Series]] = []

    def measure(self, aligned: AlignedRow) -> Layer:
        row, plans = aligned.row, aligned.plans
        ids = range(self._next_id, self._next_id + len(plans))
        self._next_id = ids.stop
        uses: list[list[list[KernelUse]]] = [[], []]
        series = []
        for number, (side, own) in enumerate(zip(self._sides, aligned.slots, strict=True)):
            plan_of_slot = np.zeros(len(own.sites), np.int32)
            for index, plan in enumerate(plans):
                for slot in plan.slots[number]:
                    plan_of_slot[slot] = index
            plan_of_event = plan_of_slot[own.slot]
            self.pair_of_event[number][own.events] = ids.start + plan_of_event
            series.append(side.series(own.events, plan_of_event, len(plans)))
            uses[number] = side.uses(own)
        self._rows.append(series)

        def pair(number: int, plan: Plan, times: Times) -> Pair:
            a, b = (tuple(x for slot in plan.slots[i] for x in uses[i][slot]) for i in (0, 1))
            described = plan.op, plan.role, plan.match, plan.confidence, plan.reason
            key = f"{row.key}/{plan.key}"
            return checked(Pair(number, *described, a, b, times, members=(number,), key=key))

        pairs = tuple(map(pair, ids, plans, self.noise.times(series)))
        total = self.noise.total(series)
        return Layer(row.name, row.stack, row.index(0), row.index(1), row.kind, pairs, total)

    def total(self, pairs: Sequence[Pair], *, over: int = 1) -> Times:
        rows = [pair.id - self._first_id for pair in pairs]
        return self.noise.total([side[rows] for side in self._series], over=over)

    @cached_property
    def _series(self) -> list[Series]:
        return [np.concatenate(side) for side in zip(*self._rows, strict=True)]


class _Stopwatch:
    """Adds up one side's events."""

    def __init__(self, selection: Selection) -> None:
        self.selection, self.profile = selection, selection.profile
        self._inputs = numbered(site.inputs for site in self.profile.sites)
        self._names = numbered(site.kernel.name for site in self.profile.sites)

    def series(self, events: Indices, group: Indices, groups: int) -> Series:
        """The time of each group of events in each counted step."""
        steps = len(self.selection.steps)
        column = self.selection.column_of_step[self.profile.step[events]]
        cells = group.astype(np.int64) * steps + column
        totals = np.bincount(cells, self.profile.time[events], groups * steps)
        return totals.reshape(groups, steps) / 1000

    def uses(self, slots: Slots) -> list[list[KernelUse]]:
        """For each slot, the kernels that ran in it."""
        profile, selection = self.profile, self.selection
        weight = selection.weights[selection.column_of_step[profile.step[slots.events]]]
        site = profile.site[slots.events]
        use, first = number_distinct(slots.slot, self._names[site])
        calls = np.bincount(use, weight)
        inputs = self._inputs[site]
        columns = (
            slots.slot[first],
            site[first],
            np.bincount(use, inputs != inputs[first][use]) > 0,
            calls.round(9),  # ten tenths are one call
            np.bincount(use, weight * profile.time[slots.events]) / 1000,
            np.bincount(use, weight * profile.trace.events.duration[slots.events]) / (1000 * calls),
            slots.events[first],
        )
        found: list[list[KernelUse]] = [[] for _ in slots.sites]
        for slot, index, varies, *numbers in zip(*(x.tolist() for x in columns), strict=True):
            own = replace(profile.sites[index], inputs=None) if varies else profile.sites[index]
            found[slot].append(KernelUse(own, *numbers))
        return found
