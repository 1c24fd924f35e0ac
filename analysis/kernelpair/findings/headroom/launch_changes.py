"""Why the same kernel takes another time: how its launch differs between the traces."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np

from kernelpair.model.comparison import ComparedTrace, PairedLayers
from kernelpair.model.pairs import KernelUse
from kernelpair.model.trace import Geometry
from kernelpair.support.arrays import Positions, number_distinct, numbered

Numbers = tuple[int, ...]
Strides = tuple[tuple[Numbers, Numbers], ...]


class _Launches:
    def __init__(self, trace: ComparedTrace, events: Positions) -> None:
        self._trace = trace.profile.trace
        recorded = self._trace.events
        # For each event, the most frequent geometry of its kernel in its pair, or -1.
        self.usual = np.full(len(recorded), -1, np.int32)
        if self._trace.geometries:
            kernel, kernels = number_distinct(trace.pair[events], recorded.name[events])
            kind, first = number_distinct(kernel, recorded.geometry[events])
            first = first[np.argsort(np.bincount(kind), kind="stable")]
            usual = np.empty(len(kernels), np.int32)
            usual[kernel[first]] = recorded.geometry[events[first]]
            self.usual[events] = usual[kernel]

    def geometry(self, index: int) -> Geometry | None:
        return self._trace.geometries[index] if index >= 0 else None

    def strides(self, use: KernelUse) -> Strides:
        """Each tensor's shape and strides, less those of axes of size 1, which mean nothing."""
        trace = self._trace
        if not (use.site.inputs and trace.arguments):
            return ()
        given = trace.spans.arguments[trace.launches.span[trace.events.launch[use.event]]]
        strides = trace.arguments[given].strides if given >= 0 else ()
        return tuple(
            (shape, tuple(x for x, size in zip(own, shape, strict=False) if size > 1))
            for shape, own in zip(use.site.inputs.shapes, strides, strict=False)
            if shape and own
        )


def launch_changes(
    phase: PairedLayers, traces: list[ComparedTrace], events: list[Positions]
) -> dict[int, dict[str, str]]:
    """By pair, and by the kernel's short name in A."""
    if not all(x.profile.trace.geometries or x.profile.trace.arguments for x in traces):
        return {}
    a, b = map(_Launches, traces, events)

    @cache
    def in_words(in_a: int, in_b: int, ours: Strides, theirs: Strides) -> str:
        return _in_words(a.geometry(in_a), b.geometry(in_b), ours, theirs)

    pairs = [pair for layer in phase.layers for pair in layer.pairs]
    if not all(x.profile.trace.arguments for x in traces):  # only they hold strides
        mixed = _with_several_geometries(traces, events)
        pairs = [pair for pair in pairs if pair.id in mixed]
    found: dict[int, dict[str, str]] = {}
    for pair in pairs:
        theirs = {use.site.kernel.identity: use for use in reversed(pair.b)}
        for use in pair.a:
            if other := theirs.pop(use.site.kernel.identity, None):
                geometries = a.usual.item(use.event), b.usual.item(other.event)
                if words := in_words(*geometries, a.strides(use), b.strides(other)):
                    found.setdefault(pair.id, {})[use.site.kernel.short_name] = words
    return found


def _with_several_geometries(traces: list[ComparedTrace], events: list[Positions]) -> set[int]:
    """The pairs whose launches, in A and B together, are not all alike."""
    a, b = (x.profile.trace for x in traces)
    # None comes last for each, where an event with no geometry, -1, finds it.
    common = numbered([*a.geometries, None, *b.geometries, None])
    of_a, of_b = np.split(common, [len(a.geometries) + 1])
    geometry = np.r_[of_a[a.events.geometry[events[0]]], of_b[b.events.geometry[events[1]]]]
    pair = np.concatenate([x.pair[own] for x, own in zip(traces, events, strict=True)])
    _, first = number_distinct(pair, geometry)
    return set(np.flatnonzero(np.bincount(pair[first]) > 1).tolist())


def _in_words(a: Geometry | None, b: Geometry | None, ours: Strides, theirs: Strides) -> str:
    def sizes(numbers: Numbers) -> str:
        return "x".join(map(str, numbers))

    def facts() -> Iterator[tuple[str, object, object]]:
        if a and b:
            yield "grid", sizes(a.grid), sizes(b.grid)
            yield "block", sizes(a.block), sizes(b.block)
            yield "registers", a.registers, b.registers
            yield "bytes of shared memory", a.shared_memory, b.shared_memory
        for (shape, one), (same, other) in zip(ours, theirs, strict=False):
            if shape == same:
                yield f"strides of {list(shape)}", list(one), list(other)

    differing = (x for x in facts() if None not in x and x[1] != x[2])
    return "; ".join(dict.fromkeys(f"{what} {x} in A, {y} in B" for what, x, y in differing))
