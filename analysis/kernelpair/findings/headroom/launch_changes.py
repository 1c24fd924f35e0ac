"""Why the same kernel takes another time: how its launch differs between the traces."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from kernelpair.model.comparison import ComparedTrace, PairedLayers
from kernelpair.model.pairs import KernelUse
from kernelpair.model.trace import Geometry
from kernelpair.support.arrays import Positions, number_distinct

Numbers = tuple[int, ...]


class _Launches:
    def __init__(self, trace: ComparedTrace, events: Positions) -> None:
        self._trace = trace.profile.trace
        self._usual: dict[tuple[int, int], int] = {}
        if self._trace.geometries:
            recorded = self._trace.events
            columns = trace.pair[events], recorded.name[events], recorded.geometry[events]
            kind, first = number_distinct(*columns)
            first = first[np.argsort(np.bincount(kind), kind="stable")]
            pair, name, geometry = (x[first].tolist() for x in columns)
            self._usual = dict(zip(zip(pair, name, strict=True), geometry, strict=True))

    def geometry(self, pair: int, use: KernelUse) -> Geometry | None:
        """The most frequent."""
        index = self._usual.get((pair, int(self._trace.events.name[use.event])), -1)
        return self._trace.geometries[index] if index >= 0 else None

    def strides(self, use: KernelUse) -> tuple[tuple[Numbers, Numbers], ...]:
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
    found: dict[int, dict[str, str]] = {}
    for pair in (pair for layer in phase.layers for pair in layer.pairs):
        theirs = {use.site.kernel.identity: use for use in reversed(pair.b)}
        for use in pair.a:
            if other := theirs.pop(use.site.kernel.identity, None):
                geometries = a.geometry(pair.id, use), b.geometry(pair.id, other)
                if words := _in_words(*geometries, a.strides(use), b.strides(other)):
                    found.setdefault(pair.id, {})[use.site.kernel.short_name] = words
    return found


@lru_cache(1024)
def _in_words(
    a: Geometry | None,
    b: Geometry | None,
    ours: tuple[tuple[Numbers, Numbers], ...],
    theirs: tuple[tuple[Numbers, Numbers], ...],
) -> str:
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
