"""Says what changed between the runs: the system, the workload, shapes, types and kernels."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from kernelpair.findings.pair_columns import PairColumns, rows_by_class
from kernelpair.model.changes import Change, ChangeKind
from kernelpair.model.pairs import Layer, Pair, Times
from kernelpair.model.profile import Profile, Site
from kernelpair.model.trace import EventKind
from kernelpair.selection.laps import Selection
from kernelpair.support.arrays import Mask, numbered
from kernelpair.support.text import count

_MOSTLY = 0.9  # of a step's kernels are replayed, or are not
_OTHER_GRID = 1.2  # times as many blocks

Worded = tuple[str, str] | None  # how A and B have it; None where that is not known of both


def changes(
    selections: list[Selection], columns: PairColumns, *, with_system: bool
) -> tuple[Change, ...]:
    """`with_system`: what holds for every phase is said of the first."""
    if len(selections) == 1:
        return ()
    a, b = selections
    system = _system_changes(a.profile, b.profile) if with_system else ()
    return (*system, *_phase_changes(a, b, columns))


def _system_changes(a: Profile, b: Profile) -> Iterator[Change]:
    for name, ours, theirs in (
        ("GPU", a.trace.device.label, b.trace.device.label),
        ("runtime", a.trace.device.runtime, b.trace.device.runtime),
    ):
        if ours and theirs and ours != theirs:
            yield Change("system", name, ours, theirs)


def _phase_changes(a: Selection, b: Selection, columns: PairColumns) -> Iterator[Change]:
    """The changes that bear on everything come first, then the others by their time."""
    facts: list[tuple[ChangeKind, str, Callable[[Selection], str]]] = [
        ("system", "graphs", _graphs),
        ("workload", "phase", lambda x: x.phase),
        ("workload", "requests", lambda x: span(x, "batch")),
        ("workload", "tokens", lambda x: span(x, "tokens")),
        ("workload", "cached tokens", lambda x: span(x, "context")),
    ]
    for kind, name, word in facts:
        if (ours := word(a)) and (theirs := word(b)) and ours != theirs:
            yield Change(kind, name, ours, theirs)
    if a.is_opaque or b.is_opaque:
        return
    if len(set(depths := layer_counts(columns.layers))) > 1:
        yield Change("model", "layers", str(depths[0]), str(depths[1]))
    every = np.ones(len(columns.pairs), bool)
    found = [*input_changes(columns, every, "shape")[0], *input_changes(columns, every, "type")[0]]
    # Another GPU cuts the same work into other blocks.
    is_one_gpu = a.profile.trace.device.label == b.profile.trace.device.label
    if is_one_gpu and not any(change.kind == "shape" for change in found):
        found += grid_changes(a, b)[0]
    # Two vendors share hardly a kernel, which the GPU's row says in fewer words.
    if len({x.profile.trace.device.vendor for x in (a, b)} - {""}) < 2:
        found += _kernel_changes(columns)
    yield from sorted(found, key=lambda x: (x.kind == "kernel", -_time(x)))


def span(selection: Selection, field: str) -> str:
    """`8`, or `8 to 63`; empty where it is not known."""
    values = {getattr(step, field) for step in selection.steps} - {None}
    return " to ".join(f"{x:,}" for x in sorted({min(values), max(values)})) if values else ""


def layer_counts(layers: Sequence[Layer]) -> tuple[int, int]:
    return sum(x.index_a is not None for x in layers), sum(x.index_b is not None for x in layers)


def input_changes(
    columns: PairColumns, among: Mask, kind: ChangeKind
) -> tuple[list[Change], float]:
    """Of heavy one-to-one pairs, the longest first; and their share of the time that is known."""

    def described(_: Layer, pair: Pair) -> tuple[str, str, str] | None:
        a, b = ([x.site for x in uses if x.site.kernel.is_heavy] for uses in (pair.a, pair.b))
        words = len(a) == len(b) == 1 and (_shapes if kind == "shape" else _types)(*a, *b)
        return (pair.label, *words) if words else None

    keys, classes = columns.classes(described)
    rows = np.flatnonzero(among & np.array([key is not None for key in keys], bool)[classes])
    known = sum((columns.a_us + columns.b_us)[rows].tolist())
    changes = [
        Change(kind, *key, columns.total(own), columns.ids(own))
        for number, own in rows_by_class(classes, rows)
        if (key := keys[number]) and key[1] != key[2]
    ]
    return sorted(changes, key=_time, reverse=True), sum(map(_time, changes)) / (known or 1)


def grid_changes(
    a: Selection, b: Selection, factor: float = _OTHER_GRID
) -> tuple[list[Change], float]:
    """Kernels that run more blocks a call on one side, and their share of the time of all."""
    ours, theirs = _grids(a), _grids(b)
    changes, known = [], 0.0
    for name in sorted(ours.keys() & theirs.keys()):
        x, y = ours[name], theirs[name]
        known += x.time_us + y.time_us
        if max(x.blocks, y.blocks) > factor * min(x.blocks, y.blocks):
            words = (count(round(own.blocks), "block") for own in (x, y))
            changes.append(
                Change("grid", x.short_name, next(words), next(words), Times(x.time_us, y.time_us))
            )
    return sorted(changes, key=_time, reverse=True), sum(map(_time, changes)) / (known or 1)


def _time(change: Change) -> float:
    return change.times.a_us + change.times.b_us if change.times else 0


def _graphs(selection: Selection) -> str:
    trace = selection.profile.trace
    counted = selection.column_of_step[selection.profile.step] >= 0
    launch = trace.events.launch[counted & (trace.events.kind == EventKind.KERNEL)]
    if np.mean(launch >= 0) < _MOSTLY:
        return ""
    share = np.mean(trace.launches.are_graphs(launch))
    return "on" if share > _MOSTLY or selection.is_opaque else "in part" if share else "off"


def _shapes(a: Site, b: Site) -> Worded:
    if not (a.inputs and b.inputs and a.inner_operator == b.inner_operator):
        return None
    ours, theirs = (
        " ".join(["x".join(map(str, shape)) for shape in x.shapes if shape][:3])
        for x in (a.inputs, b.inputs)
    )
    return ours, theirs


def _types(a: Site, b: Site) -> Worded:
    if a.kernel.dtypes and b.kernel.dtypes:
        return a.kernel.dtypes, b.kernel.dtypes
    if a.inputs and b.inputs and a.inputs.dtypes and b.inputs.dtypes and _shapes(a, b):
        return a.inputs.dtypes[0], b.inputs.dtypes[0]
    return None


@dataclass(frozen=True)
class _Grid:
    short_name: str
    blocks: float  # in the mean call
    time_us: float  # a step


def _grids(selection: Selection) -> dict[str, _Grid]:
    """By kernel name. A compiler gives one name to different kernels, so its are left out."""
    profile, events = selection.profile, selection.profile.trace.events
    column = selection.column_of_step[profile.step]
    own = np.flatnonzero((column >= 0) & (events.geometry >= 0))
    blocks = np.array([float(prod(x.grid)) for x in profile.trace.geometries])
    weight, size = selection.weights[column[own]], len(profile.trace.names)
    calls, total, time = (
        np.bincount(events.name[own], weight * x, size)
        for x in (1, blocks[events.geometry[own]], profile.time[own] / 1000)
    )
    kernels = {site.kernel.name: site.kernel for site in profile.sites}
    return {
        kernel.name: _Grid(kernel.short_name, total[name] / calls[name], float(time[name]))
        for name in np.flatnonzero(total).tolist()
        if (kernel := kernels[profile.trace.names[name]]).library != "Inductor"
    }


def _kernel_changes(columns: PairColumns) -> Iterator[Change]:
    """The kernels that only one side runs."""
    uses = columns.uses
    name = numbered(site.kernel.short_name for site in uses.sites)[uses.site]
    name[np.array([site.kernel.runtime for site in uses.sites], bool)[uses.site]] = -1
    calls, times = (uses.totals(x, name, len(uses.sites)) for x in (uses.calls, uses.time_us))
    for number, own in rows_by_class(name, np.flatnonzero((name >= 0) & ~uses.on_both_sides(name))):
        total = round(sum(calls[number]), 2)
        made = f"{total:,g} call{'s' * (total != 1)}"
        a, b = ("none", made) if uses.side[own[0]] else (made, "none")
        a_us, b_us = (0, times[number][1]) if a == "none" else (times[number][0], 0)
        short_name = uses.sites[uses.site[own[0]]].kernel.short_name
        pairs = tuple(dict.fromkeys(columns.ids(uses.row[own])))
        yield Change("kernel", short_name, a, b, Times(a_us, b_us), pairs)
