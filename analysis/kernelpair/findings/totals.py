"""Adds pairs up: by operation, by cause, and into the typical layer of each stack."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import compress
from statistics import median

import numpy as np

from kernelpair.alignment.explaining import SPELLED_OUT
from kernelpair.findings.pair_columns import PairColumns, rows_by_class
from kernelpair.findings.pair_times import PairTimes
from kernelpair.model.comparison import KernelTotal, Total
from kernelpair.model.kernel import LIGHT
from kernelpair.model.pairs import KernelUse, Layer, Pair, Stack, checked
from kernelpair.model.problems import SIDES
from kernelpair.selection.outliers import stand_out
from kernelpair.support.arrays import Indices, groups, number_distinct, numbered
from kernelpair.support.text import count

_LEAST_EXCESS = 0.15
# As a cause, `copy` or `elementwise` alone would read as the total of that operation.
_VAGUE = LIGHT - {"add", "memset"}


class Totals:
    def __init__(self, measured: PairTimes, columns: PairColumns, *, alone: bool) -> None:
        self._measured, self._columns, self._alone = measured, columns, alone
        self._layers = columns.layers

    def operations(self) -> tuple[Total, ...]:
        return self._totals(lambda _, pair: pair.op)

    def causes(self) -> tuple[Total, ...]:
        surplus = Counter(x.index_a is None for x in self._layers if self._is_surplus(x))
        has_layers = any(layer.stack is not None for layer in self._layers)

        def name(layer: Layer, pair: Pair) -> str:
            if self._is_surplus(layer):
                in_b = layer.index_a is None
                return f"{count(surplus[in_b], 'layer')} only in {'B' if in_b else 'A'}"
            outside = has_layers and layer.stack is None and pair.role != "head"
            return _cause(pair) + " outside layers" * outside

        return self._totals(name)

    def kernels(self) -> tuple[KernelTotal, ...]:
        uses = self._columns.uses
        name = numbered((x.kernel.name, x.kernel.op) for x in uses.sites)[uses.site]
        group, first = number_distinct(uses.side, name)
        calls, time_us, raw_us = (
            np.bincount(group, x) for x in (uses.calls, uses.time_us, uses.calls * uses.call_us)
        )
        order = np.lexsort((first, -time_us, uses.side[first]))
        columns = uses.side[first], uses.site[first], calls, time_us, raw_us
        return tuple(
            KernelTotal(SIDES[side], uses.sites[site].kernel, n, time, raw / n if n else None)
            for side, site, n, time, raw in zip(*(x[order].tolist() for x in columns), strict=True)
        )

    def _is_surplus(self, layer: Layer) -> bool:
        return not self._alone and layer.stack is not None and not layer.is_shared

    def _totals(self, name: Callable[[Layer, Pair], str]) -> tuple[Total, ...]:
        columns, uses = self._columns, self._columns.uses
        labels, group = columns.classes(name)
        calls = uses.totals(uses.calls, group[uses.row], len(labels))
        times = self._measured.totals([columns.id[rows] for _, rows in groups(group)])
        names = _names_by_time(columns, group)
        totals = []
        for number, rows in rows_by_class(group, columns.by_gap):
            a, b = (x or 0 for x in calls[number])
            own = tuple(names[number, 0]), tuple(names[number, 1])
            totals.append(Total(labels[number], a, b, times[number], columns.ids(rows), *own))
        return tuple(sorted(totals, key=lambda x: (-abs(x.times.gap_us), x.name)))

    def stacks(self) -> tuple[Stack, ...]:
        members = defaultdict(list)
        for layer in self._layers:
            if layer.stack is not None:
                members[layer.stack].append(layer)
        stacks = []
        for number in range(max(members, default=-1) + 1):
            layers = members[number]
            common = [layer for layer in layers if not self._is_surplus(layer)] or layers
            by_kind = defaultdict(list)
            for layer in common:
                by_kind[layer.kind].append(layer)
            stacks.append(
                Stack(
                    f"stack {number + 1}",
                    sum(layer.index_a is not None for layer in layers),
                    sum(layer.index_b is not None for layer in layers),
                    tuple(
                        self._typical(x, some=len(common) < len(layers)) for x in by_kind.values()
                    ),
                    self._measured.total([pair.id for layer in layers for pair in layer.pairs]),
                )
            )
        return tuple(stacks)

    def _typical(self, layers: list[Layer], *, some: bool) -> Layer:
        places: dict[Hashable, list[tuple[float, Pair]]] = defaultdict(list)
        for layer in layers:
            seen: Counter[Hashable] = Counter()
            for position, pair in enumerate(layer.pairs):
                # The first layer has no residual to add yet, but its norm is the same step.
                lone = "" if pair.a and pair.b else (pair.a or pair.b)[0].site.kernel.identity
                key = pair.op.removeprefix("add+"), pair.role, bool(pair.a), lone * (not pair.role)
                seen[key] += 1
                places[key, seen[key]].append((position / len(layer.pairs), pair))
        pairs = []
        for found in sorted(places.values(), key=lambda found: median(x for x, _ in found)):
            members = [pair for _, pair in found]
            usual = Counter((x.op, x.match, x.reason) for x in members).most_common(1)[0][0]
            pairs.append(
                replace(
                    next(x for x in members if (x.op, x.match, x.reason) == usual),
                    a=_mean_uses([pair.a for pair in members], len(layers)),
                    b=_mean_uses([pair.b for pair in members], len(layers)),
                    times=self._measured.total([pair.id for pair in members], over=len(layers)),
                    members=tuple(pair.id for pair in members),
                )
            )
        times = self._measured.total(
            [pair.id for layer in layers for pair in layer.pairs], over=len(layers)
        )
        first = layers[0]
        name = f"{len(layers)} shared layers" if some else f"all {len(layers)} layers"
        name = name if len(layers) > 1 else f"layer {first.name}"
        return Layer(
            name,
            first.stack,
            None,
            None,
            first.kind,
            tuple(map(checked, pairs)),
            times,
            repeats=len(layers),
        )


def _names_by_time(columns: PairColumns, group: Indices) -> dict[tuple[int, int], list[str]]:
    """By a group of pairs and a side: its kernels' short names. Larger gaps break ties."""
    uses = columns.uses
    order = np.argsort(columns.gap_rank[uses.row], kind="stable")
    group, side, site = group[uses.row[order]], uses.side[order], uses.site[order]
    names = [x.kernel.short_name for x in uses.sites]
    cell, first = number_distinct(group, side, numbered(names)[site])
    first = first[np.lexsort((first, -np.bincount(cell, uses.time_us[order])))]
    found = defaultdict(list)
    for number, own, index in zip(*(x[first].tolist() for x in (group, side, site)), strict=True):
        found[number, own].append(names[index])
    return found


def _cause(pair: Pair) -> str:
    if pair.role in SPELLED_OUT.values():
        return f"{pair.role.removeprefix('in ')} (unfused)"
    if pair.role or pair.op not in _VAGUE:
        return pair.label
    names = [use.site.kernel.short_name for use in pair.a + pair.b if not use.site.kernel.helper]
    return min(names, default="") or pair.op


def _mean_uses(sides: list[tuple[KernelUse, ...]], layers: int) -> tuple[KernelUse, ...]:
    alike = defaultdict(list)
    for uses in sides:
        seen: Counter[str] = Counter()
        for use in uses:
            seen[use.site.kernel.name] += 1
            alike[use.site.kernel.name, seen[use.site.kernel.name]].append(use)
    merged = []
    for uses_of_kernel in alike.values():
        first, calls = uses_of_kernel[0], sum(x.calls for x in uses_of_kernel)
        one_shape = all(x.site.inputs == first.site.inputs for x in uses_of_kernel)
        merged.append(
            KernelUse(
                first.site if one_shape else replace(first.site, inputs=None),
                calls / layers,
                sum(x.time_us for x in uses_of_kernel) / layers,
                sum(x.call_us * x.calls for x in uses_of_kernel) / calls,
                first.event,
            )
        )
    return tuple(merged)


def flag_outliers(layers: Sequence[Layer]) -> tuple[Layer, ...]:
    """Mark the layers whose time, on either side, stands out from those of their kind."""
    alike = defaultdict(list)
    for index, layer in enumerate(layers):
        if layer.stack is not None:
            alike[layer.stack, layer.kind].append(index)
    flagged = set()
    for indices in alike.values():
        for side in ("a_us", "b_us"):
            times = {i: time for i in indices if (time := getattr(layers[i].times, side))}
            if len(times) >= 4:
                odd = set(compress(times, stand_out(np.array([*times.values()]), _LEAST_EXCESS)))
                flagged |= odd if 4 * len(odd) <= len(times) else set()
    return tuple(replace(x, outlier=True) if i in flagged else x for i, x in enumerate(layers))
