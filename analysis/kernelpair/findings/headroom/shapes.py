"""Adds one trace's operator calls up by operation and shape."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kernelpair.findings.headroom.calls import Calls, Kind
from kernelpair.kernels.gpus import Gpu
from kernelpair.model.comparison import ComparedTrace
from kernelpair.model.headroom import PairWork, Shape, ShapePair
from kernelpair.model.operator_work import Callers
from kernelpair.model.problems import Side
from kernelpair.support.arrays import Indices, Positions, number_distinct

_LONGEST_START_US = 5


def _is_overcounted(kind: Kind, gpu: Gpu | None) -> bool:
    """A compiled kernel that seems to beat the GPU's bandwidth reads only a part of some tensor."""
    work = kind.work
    if not gpu or work.flops or work.is_settled:
        return False
    return work.bytes * kind.calls / kind.time_us / 1e3 > gpu.bandwidth


def shapes_of(
    side: Side,
    trace: ComparedTrace,
    callers: Callers,
    events: Positions,
    gpu: Gpu | None,
    first_id: int,
) -> tuple[list[Shape], dict[int, PairWork]]:
    """The shapes among these events, the most time first, and the pairs whose work they settle."""
    has_shapes = np.array([bool(x.inputs) for x in callers.calls] + [False])[callers.call[events]]
    if not has_shapes.any():
        return [], {}
    calls, profile = Calls(trace, callers, events[has_shapes]), trace.profile
    alike = defaultdict(list)
    for kind in calls.kinds():
        if not _is_overcounted(kind, gpu):
            alike[kind.work.key, kind.work.dtype, bool(kind.work.flops)].append(kind)
    rows = sorted(alike.values(), key=lambda kinds: -sum(x.time_us for x in kinds))
    row_of_kind = np.full(int(calls.kind.max()) + 1, -1, np.int32)
    for number, kinds in enumerate(rows):
        row_of_kind[[x.number for x in kinds]] = number
    row = row_of_kind[calls.kind[calls.call]]

    def totals(by: Indices, values: NDArray[np.float64]) -> dict[int, dict[int, float]]:
        """For each row, the sums a step by a column of the trace's events, the greatest first."""
        cell, first = number_distinct(row, by[calls.events])
        sums = np.bincount(cell, calls.weight * values)
        order = np.argsort(-sums, kind="stable")
        found: dict[int, dict[int, float]] = defaultdict(dict)
        cells = (x[order].tolist() for x in (row[first], by[calls.events[first]], sums))
        for number, key, value in zip(*cells, strict=True):
            found[number][key] = value
        return found

    busy = totals(trace.pair, profile.time[calls.events] / 1000)
    shares = totals(trace.pair, calls.duration_us / np.maximum(calls.call_us[calls.call], 1e-9))
    sites = totals(profile.site, calls.duration_us)
    # What even the shortest kernels take differs between GPUs, and between profilers.
    shortest_us = float(np.quantile(profile.trace.events.duration[events], 0.05)) / 1000
    device = profile.trace.device
    shapes, parts = [], defaultdict(list)
    for number, kinds in enumerate(rows):
        main, count = max(kinds, key=lambda kind: kind.time_us), sum(x.calls for x in kinds)
        work = replace(
            main.work,
            flops=sum(x.work.flops * x.calls for x in kinds) / count,
            bytes=sum(x.work.bytes * x.calls for x in kinds) / count,
        )
        kernels = main.kernel, *(profile.sites[x].kernel for x in sites[number])
        start_us = min(shortest_us, _LONGEST_START_US)
        shape = Shape(
            id=first_id + number,
            trace=side,
            gpu=gpu.names[0] if gpu and not device.name else device.label,
            work=work,
            call=main.call,
            kernels=tuple(dict.fromkeys(x.short_name for x in kernels)),
            full_name=main.kernel.demangled,
            calls=round(count, 9),
            call_us=sum(x.time_us for x in kinds) / count,
            roofline=gpu.roofline(work, main.kernel, start_us) if gpu else None,
            busy_us=busy[number],
        )
        shapes.append(shape)
        for pair, share in shares[number].items():
            parts[pair].append((shape, share))
    counted = np.zeros(len(events), np.int8)  # 1 in bytes, 2 in arithmetic
    amounts = [2 if x.work.flops else int(x.work.bytes > 0) for x in shapes]
    counted[has_shapes] = np.array([*amounts, 0])[row]
    own = np.flatnonzero(np.isin(trace.pair[events], np.array(list(parts), int)))
    return shapes, dict(_pair_work(trace, events[own], counted[own], parts))


def _pair_work(
    trace: ComparedTrace,
    events: Positions,
    counted: NDArray[np.int8],
    parts: dict[int, list[tuple[Shape, float]]],
) -> Iterator[tuple[int, PairWork]]:
    profile, pair = trace.profile, trace.pair[events]
    kinds = np.array([(x.kernel.is_heavy, bool(x.kernel.helper)) for x in profile.sites])
    is_heavy, is_helper = kinds.take(profile.site[events], axis=0).T
    duration = profile.clock.end[events] - profile.trace.events.start[events]
    time = np.bincount(pair, trace.weight[profile.step[events]] * duration) / 1000
    heavy, heavy_unknown, light_unknown = (
        np.bincount(pair, x)
        for x in (is_heavy, is_heavy & (counted < 2), ~is_helper & (counted < 1))
    )
    for number, own in parts.items():
        unknown = heavy_unknown if heavy[number] else light_unknown
        own = [x for x in own if x[0].work.flops] or [x for x in own if x[0].work.bytes]
        if own and time[number] > 0 and not unknown[number]:
            yield number, PairWork(float(time[number]), tuple(own))


def pair_shapes(a: list[Shape], b: list[Shape]) -> tuple[ShapePair, ...]:
    """Those of one type first; a shape in two types is still the same work."""
    found: list[ShapePair] = []
    for typed in (True, False):
        theirs = {(x.work.key, x.work.dtype * typed): x for x in reversed(b)}
        found += [
            ShapePair(x, other)
            for x in a
            if (other := theirs.pop((x.work.key, x.work.dtype * typed), None))
        ]
        taken = {shape for pair in found for shape in (pair.a, pair.b)}
        a, b = [x for x in a if x not in taken], [x for x in b if x not in taken]
    found += [ShapePair(x, None) for x in a] + [ShapePair(None, x) for x in b]
    return tuple(sorted(found, key=lambda x: (not x.call_ratio, -abs(x.times.gap_us))))
