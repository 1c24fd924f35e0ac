"""Says what changed between the runs: the system, the workload, shapes, types and kernels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from kernelpair.model.changes import Change, ChangeKind
from kernelpair.model.pairs import Layer, Pair, Times
from kernelpair.model.profile import Profile, Site
from kernelpair.model.trace import EventKind
from kernelpair.selection.laps import Selection
from kernelpair.support.text import count

_MOSTLY = 0.9  # of a step's kernels are replayed, or are not
_OTHER_GRID = 1.2  # times as many blocks

Worded = tuple[str, str] | None  # how A and B have it; None where that is not known of both


def changes(
    selections: list[Selection], layers: Sequence[Layer], *, with_system: bool
) -> tuple[Change, ...]:
    """`with_system`: what holds for every phase is said of the first."""
    if len(selections) == 1:
        return ()
    a, b = selections
    system = _system_changes(a.profile, b.profile) if with_system else ()
    return (*system, *_phase_changes(a, b, layers))


def _system_changes(a: Profile, b: Profile) -> Iterator[Change]:
    for name, ours, theirs in (
        ("GPU", a.trace.device.label, b.trace.device.label),
        ("runtime", a.trace.device.runtime, b.trace.device.runtime),
    ):
        if ours and theirs and ours != theirs:
            yield Change("system", name, ours, theirs)


def _phase_changes(a: Selection, b: Selection, layers: Sequence[Layer]) -> Iterator[Change]:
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
    if len(set(depths := layer_counts(layers))) > 1:
        yield Change("model", "layers", str(depths[0]), str(depths[1]))
    pairs = [pair for layer in layers for pair in layer.pairs]
    found = [*input_changes(pairs, "shape")[0], *input_changes(pairs, "type")[0]]
    # Another GPU cuts the same work into other blocks.
    is_one_gpu = a.profile.trace.device.label == b.profile.trace.device.label
    if is_one_gpu and not any(change.kind == "shape" for change in found):
        found += grid_changes(a, b)[0]
    # Two vendors share hardly a kernel, which the GPU's row says in fewer words.
    if len({x.profile.trace.device.vendor for x in (a, b)} - {""}) < 2:
        found += _kernel_changes(pairs)
    yield from sorted(found, key=lambda x: (x.kind == "kernel", -_time(x)))


def span(selection: Selection, field: str) -> str:
    """`8`, or `8 to 63`; empty where it is not known."""
    values = {getattr(step, field) for step in selection.steps} - {None}
    return " to ".join(f"{x:,}" for x in sorted({min(values), max(values)})) if values else ""


def layer_counts(layers: Sequence[Layer]) -> tuple[int, int]:
    return sum(x.index_a is not None for x in layers), sum(x.index_b is not None for x in layers)


def input_changes(pairs: list[Pair], kind: ChangeKind) -> tuple[list[Change], float]:
    """Of heavy one-to-one pairs, the longest first; and their share of the time that is known."""
    found: dict[tuple[str, str, str], list[Pair]] = defaultdict(list)
    known = 0.0
    for pair in pairs:
        a = [x.site for x in pair.a if x.site.kernel.is_heavy]
        b = a and [x.site for x in pair.b if x.site.kernel.is_heavy]
        if len(a) == len(b) == 1 and (words := (_shapes if kind == "shape" else _types)(*a, *b)):
            known += pair.times.a_us + pair.times.b_us
            if words[0] != words[1]:
                found[(pair.label, *words)].append(pair)
    changes = [
        Change(kind, *key, _total([x.times for x in own]), tuple(x.id for x in own))
        for key, own in found.items()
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


def _total(times: list[Times]) -> Times:
    return Times(sum(x.a_us for x in times), sum(x.b_us for x in times))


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


def _kernel_changes(pairs: list[Pair]) -> Iterator[Change]:
    """The kernels that only one side runs."""
    uses: dict[str, list[tuple[int, float, float, int]]] = defaultdict(list)
    for pair in pairs:
        for side, own in enumerate((pair.a, pair.b)):
            for use in own:
                if not use.site.kernel.runtime:
                    uses[use.site.kernel.short_name].append((side, use.calls, use.time_us, pair.id))
    for name, found in uses.items():
        sides, calls, times, ids = zip(*found, strict=True)
        if len(set(sides)) == 1:
            total, time = round(sum(calls), 2), sum(times)
            made, own_pairs = f"{total:,g} call{'s' * (total != 1)}", tuple(dict.fromkeys(ids))
            if sides[0]:
                yield Change("kernel", name, "none", made, Times(0, time), own_pairs)
            else:
                yield Change("kernel", name, made, "none", Times(time, 0), own_pairs)
