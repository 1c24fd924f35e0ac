"""Gives the pairs of a phase their times, step by step, so that any sum of them has a spread."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
from numpy.typing import ArrayLike

from kernelpair.alignment.explaining import Plan
from kernelpair.alignment.phase import AlignedRow
from kernelpair.alignment.slots import Slots
from kernelpair.findings.noise import Noise, Series
from kernelpair.model.pairs import KernelUse, Layer, Pair, Times, checked
from kernelpair.selection.laps import Selection
from kernelpair.support.arrays import Indices, Positions, number_distinct, numbered
from kernelpair.support.records import as_columns, from_columns, named_tuples

Uses = tuple[KernelUse, ...]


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
        uses: list[list[Uses]] = [[()] * len(plans)] * 2
        both_slots, places, *described = as_columns(plans, len(Plan._fields))
        series = []
        for number, (side, own) in enumerate(zip(self._sides, aligned.slots, strict=True)):
            slots = [both[number] for both in both_slots]
            plan_of_slot = np.zeros(len(own.sites), np.int32)
            sizes = np.fromiter(map(len, slots), np.intp)
            plan_of_slot[list(chain.from_iterable(slots))] = np.arange(len(plans)).repeat(sizes)
            plan_of_event = plan_of_slot.take(own.slot)
            self.pair_of_event[number][own.events] = ids.start + plan_of_event
            of_plans, uses[number] = side.measure(own, plan_of_event, len(plans))
            series.append(of_plans)
        self._rows.append(series)
        numbers, prefix = list(ids), f"{row.key}/"
        keys, members = [prefix + place for place in places], zip(numbers)
        *times, total = self.noise.times([np.vstack([own, own.sum(axis=0)]) for own in series])
        columns = numbers, *described, *uses, times, members, keys
        pairs = tuple(map(checked, from_columns(Pair, len(plans), *columns)))
        return Layer(row.name, row.stack, row.index(0), row.index(1), row.kind, pairs, total)

    def total(self, pair_ids: ArrayLike, *, over: int = 1) -> Times:
        return self.totals([pair_ids], over=over)[0]

    def totals(self, groups: Sequence[ArrayLike], *, over: int = 1) -> list[Times]:
        """Of each group of pairs, which are given by their ids."""
        sums = [np.empty((len(groups), side.shape[1])) for side in self._series]
        for number, ids in enumerate(groups):
            rows = np.asarray(ids, int) - self._first_id
            for side, own in zip(self._series, sums, strict=True):
                own[number] = side[rows].sum(axis=0)
        return self.noise.times([own / over for own in sums])

    @cached_property
    def _series(self) -> list[Series]:
        return [np.concatenate(side) for side in zip(*self._rows, strict=True)]


class _Stopwatch:
    """Adds up one side's events."""

    def __init__(self, selection: Selection) -> None:
        self.selection, self.profile = selection, selection.profile
        self._inputs = numbered(site.inputs for site in self.profile.sites)
        self._names = numbered(site.kernel.name for site in self.profile.sites)

    def measure(self, slots: Slots, group: Indices, groups: int) -> tuple[Series, list[Uses]]:
        """The time of each group of events in each counted step, and each group's kernels."""
        events, steps = slots.events.astype(np.intp), len(self.selection.steps)
        column = self.selection.column_of_step.take(self.profile.step[events])
        time = self.profile.time[events].astype(float)
        totals = np.bincount(group.astype(np.int64) * steps + column, time, groups * steps)
        use, first = number_distinct(slots.slot, self._names.take(self.profile.site[events]))
        uses = self._uses(events, use, first, self.selection.weights.take(column), time)
        order = np.argsort(group[first], kind="stable")
        in_order = tuple(map(uses.__getitem__, order.tolist()))
        bounds = np.searchsorted(group[first][order], np.arange(groups + 1)).tolist()
        of_groups = [in_order[start:stop] for start, stop in pairwise(bounds)]
        return totals.reshape(groups, steps) / 1000, of_groups

    def _uses(
        self, events: Positions, use: Indices, first: Indices, weight: Series, time: Series
    ) -> list[KernelUse]:
        """`use` numbers the events, and `first` is one event of each number."""
        profile, site = self.profile, self.profile.site[events]
        sites = list(map(profile.sites.__getitem__, site[first].tolist()))
        inputs = self._inputs.take(site)
        for varying in set(use[inputs != inputs[first].take(use)].tolist()):
            sites[varying] = replace(sites[varying], inputs=None)
        calls = np.bincount(use, weight)
        columns = (
            calls.round(9),  # ten tenths are one call
            np.bincount(use, weight * time) / 1000,
            np.bincount(use, weight * profile.trace.events.duration[events]) / (1000 * calls),
            events[first],
        )
        return named_tuples(KernelUse, zip(sites, *(x.tolist() for x in columns), strict=True))
