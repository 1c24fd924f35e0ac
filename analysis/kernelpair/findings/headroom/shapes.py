"""Adds one trace's operator calls up by operation and shape."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kernelpair.findings.headroom.contexts import contexts
from kernelpair.kernels.gpus import Gpu
from kernelpair.kernels.work import count_work, family
from kernelpair.kernels.work.attention import Context
from kernelpair.model.comparison import ComparedTrace
from kernelpair.model.headroom import PairWork, Shape, ShapePair
from kernelpair.model.kernel import Kernel
from kernelpair.model.operator_work import Callers, OperatorCall, OperatorWork
from kernelpair.model.problems import Side
from kernelpair.support.arrays import Indices, Positions, number_distinct, numbered

_LONGEST_START_US = 5
_ANY_HEAVY_FIRST = 1 << 50  # nanoseconds


@dataclass(frozen=True, eq=False)
class _Kind:
    """Calls with the same arguments and the same longest kernel."""

    work: OperatorWork
    call: OperatorCall
    kernel: Kernel
    calls: float
    time_us: float
    number: int


class Calls:
    """Some GPU events that have shapes, gathered into the calls that launched them."""

    def __init__(self, trace: ComparedTrace, callers: Callers, events: Positions) -> None:
        profile = trace.profile
        self.trace, self._callers, self.events = trace, callers, events
        use, first = number_distinct(callers.call[events], profile.site[events])
        kernels = [profile.sites[x].kernel for x in profile.site[events[first]].tolist()]
        families = [
            family(callers.calls[x], kernel)
            for x, kernel in zip(callers.call[events[first]].tolist(), kernels, strict=True)
        ]
        is_heavy = np.array([x.is_heavy for x in kernels])[use]
        step = profile.step[events]
        whole, _ = number_distinct(step, callers.instance[events], numbered(families)[use])
        of_experts = np.array([x == "moe_gemm" for x in families])[use] & is_heavy
        part = _first_or_second(whole, of_experts)
        self.call, _ = number_distinct(whole, part)

        duration = profile.clock.end[events] - profile.trace.events.start[events]
        self.duration_us = duration / 1000
        self.call_us = np.bincount(self.call, self.duration_us).astype(float)
        self.weight = trace.weight[step]
        main = _greatest(self.call, duration + _ANY_HEAVY_FIRST * is_heavy)
        self._main, self._part, self._weight = events[main], part[main], self.weight[main]

        attends = np.flatnonzero(np.array([x == "attention" for x in families])[use[main]])
        self._context, self._windowed = np.zeros((len(main), 2)), np.zeros(len(main), bool)
        if len(attends):
            found = contexts(profile, self._main[attends], self.call_us[attends])
            self._context[attends], self._windowed[attends] = found
        self.kind, self._examples = number_distinct(
            use[main], self._part, self._windowed * 1, (self._context[:, 0] > 0) * 1
        )

    def kinds(self) -> Iterator[_Kind]:
        profile = self.trace.profile
        calls, time, keys, scores = (
            np.bincount(self.kind, self._weight * x).tolist()
            for x in (np.ones_like(self.call_us), self.call_us, *self._context.T)
        )
        for n, example in enumerate(self._examples.tolist()):
            event, part = self._main[example], int(self._part[example])
            call = self._callers.calls[self._callers.call[event]]
            kernel = profile.sites[profile.site[event]].kernel
            context = None
            if keys[n]:
                windowed = bool(self._windowed[example])
                context = Context(keys[n] / calls[n], scores[n] / calls[n], windowed)
            if time[n] > 0 and (
                work := count_work(call, kernel, context, None if part < 0 else part)
            ):
                yield _Kind(work, call, kernel, calls[n], time[n], n)


def _is_overcounted(kind: _Kind, gpu: Gpu | None) -> bool:
    """A compiled kernel that seems to beat the GPU's bandwidth reads only a part of some tensor."""
    work = kind.work
    if not gpu or work.flops or work.is_settled:
        return False
    return work.bytes * kind.calls / kind.time_us / 1e3 > gpu.bandwidth


def _first_or_second(call: Indices, chosen: NDArray[np.bool_]) -> Indices:
    """0 or 1 for the chosen events of a call that has just two of them; else -1."""
    part = np.full(len(call), -1, np.int32)
    own = np.flatnonzero(chosen)
    own = own[np.bincount(call[own])[call[own]] == 2]
    part[own[np.argsort(call[own], kind="stable")]] = np.arange(len(own)) % 2
    return part


def _greatest(group: Indices, values: NDArray[np.int64]) -> Positions:
    """For each group, the position of its greatest value."""
    best = np.zeros(int(group.max()) + 1, np.int64)
    np.maximum.at(best, group, values)
    at = np.flatnonzero(values >= best[group])
    found = np.zeros(len(best), np.intp)
    found[group[at]] = at
    return found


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

    busy, shares, names = (defaultdict[int, dict[int, float]](dict) for _ in range(3))
    share = calls.duration_us / np.maximum(calls.call_us[calls.call], 1e-9)
    for totals, column, values in (
        (busy, trace.pair, profile.time[calls.events] / 1000),
        (shares, trace.pair, share),
        (names, profile.site, calls.duration_us),
    ):
        cell, first = number_distinct(row, column[calls.events])
        sums = np.bincount(cell, calls.weight * values)
        order = np.argsort(-sums, kind="stable")
        cells = (x[order].tolist() for x in (row[first], column[calls.events[first]], sums))
        for number, key, value in zip(*cells, strict=True):
            totals[number][key] = value

    # What even the shortest kernels take differs between GPUs, and between profilers.
    start_us = min(
        float(np.quantile(profile.trace.events.duration[events], 0.05)) / 1000, _LONGEST_START_US
    )
    shapes, parts = [], defaultdict(list)
    for number, kinds in enumerate(rows):
        kernels: Counter[str] = Counter()
        for site, time in names[number].items():
            kernels[profile.sites[site].kernel.short_name] += round(1000 * time)
        label = (
            gpu.names[0] if gpu and not profile.trace.device.name else profile.trace.device.label
        )
        shape = _shape(
            side, label, kinds, gpu, start_us, tuple(x for x, _ in kernels.most_common())
        )
        shapes.append(replace(shape, id=first_id + number, busy_us=busy[number]))
        for pair, count in shares[number].items():
            parts[pair].append((shapes[-1], count))
    counted = np.zeros(len(events), np.int8)  # 1 in bytes, 2 in arithmetic
    amounts = [2 if x.work.flops else int(x.work.bytes > 0) for x in shapes]
    counted[has_shapes] = np.array([*amounts, 0])[row]
    return shapes, dict(_pair_work(trace, events, counted, parts))


def _shape(
    side: Side,
    label: str,
    kinds: list[_Kind],
    gpu: Gpu | None,
    start_us: float,
    kernels: tuple[str, ...],
) -> Shape:
    main, calls = max(kinds, key=lambda kind: kind.time_us), sum(x.calls for x in kinds)
    work = replace(
        main.work,
        flops=sum(x.work.flops * x.calls for x in kinds) / calls,
        bytes=sum(x.work.bytes * x.calls for x in kinds) / calls,
    )
    return Shape(
        trace=side,
        gpu=label,
        work=work,
        call=main.call,
        kernels=tuple(dict.fromkeys((main.kernel.short_name, *kernels))),
        full_name=main.kernel.demangled,
        calls=round(calls, 9),
        call_us=sum(x.time_us for x in kinds) / calls,
        roofline=gpu.roofline(work, main.kernel, start_us) if gpu else None,
        busy_us={},
    )


def _pair_work(
    trace: ComparedTrace,
    events: Positions,
    counted: NDArray[np.int8],
    parts: dict[int, list[tuple[Shape, float]]],
) -> Iterator[tuple[int, PairWork]]:
    profile, pair = trace.profile, trace.pair[events]
    is_heavy, is_helper = np.array(
        [(x.kernel.is_heavy, bool(x.kernel.helper)) for x in profile.sites]
    )[profile.site[events]].T
    duration = (profile.clock.end - profile.trace.events.start)[events]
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
