"""The ledger's rows for the time in which the GPU ran something."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernelpair.findings.ledger.tiles import Tiles
from kernelpair.findings.noise import Series
from kernelpair.findings.pair_columns import PairColumns
from kernelpair.findings.places import where
from kernelpair.model.comparison import PairedLayers, Total
from kernelpair.model.ledger import LedgerKind
from kernelpair.model.pairs import Pair
from kernelpair.support.arrays import (
    Indices,
    Integers,
    Nanoseconds,
    lookup,
    number_distinct,
    numbered,
)


@dataclass(frozen=True)
class Work:
    name: str
    where: str
    pairs: tuple[int, ...] = ()


Key = tuple[LedgerKind, Work]


def split_by_shape(
    paired: PairedLayers, columns: PairColumns, causes: Sequence[Total]
) -> list[Work]:
    """A mean over two shapes would hide the GEMM that loses behind the one that wins."""
    words, classes = columns.classes(lambda _, pair: _shape(pair))
    shape_of = dict(zip(columns.id.tolist(), classes.tolist(), strict=True))
    found = []
    for cause in causes:
        shapes = defaultdict(list)
        for pair in cause.pairs:
            shapes[words[shape_of[pair]]].append(pair)
        for shape, pairs in shapes.items():
            name = f"{cause.name} {shape}".strip() if len(shapes) > 1 else cause.name
            found.append(Work(name, where(paired, pairs), tuple(pairs)))
    return found


def as_a_whole(causes: Sequence[Total]) -> list[Work]:
    """Where graph replays hide their kernels, only the sum can be compared."""
    pairs = tuple(pair for cause in causes for pair in cause.pairs)
    return [Work("all kernels", "the profiler hid those of graph replays", pairs)]


def _shape(pair: Pair) -> str:
    """`[16,5185,64] x [16,64,5185]`, for the longest heavy kernel whose shapes were recorded."""
    heavy = [x.site.inputs for x in pair.a + pair.b if x.site.inputs and x.site.kernel.is_heavy]
    shapes = [[s for s in inputs.shapes if len(s) > 1][:2] for inputs in heavy]
    # The greatest, so that swapping A and B changes nothing.
    return " x ".join(f"[{','.join(map(str, shape))}]" for shape in max(shapes, default=[]))


def work_of_events(tiles: Tiles, works: Sequence[Work], events: Integers) -> Indices:
    """Each event's index into `works`; -1 where it has no pair among them."""
    pairs = [pair for work in works for pair in work.pairs]
    table = np.full(max(max(pairs, default=0), int(tiles.pair.max())) + 1, -1)
    table[pairs] = np.repeat(np.arange(len(works)), [len(work.pairs) for work in works])
    return lookup(table, tiles.pair[events])


def work_series(
    tiles: Tiles, works: Sequence[Work], waiting: Nanoseconds, evidence: str
) -> dict[Key, Series]:
    """`waiting` is the part of each event's time in which it waited for other ranks."""
    profile, events = tiles.profile, tiles.events
    work = work_of_events(tiles, works, events)
    # Copies are told apart by their name, and kernels with no pair by their phase.
    copies, unpaired = np.flatnonzero(tiles.is_copy), np.flatnonzero(work < 0)
    key = work + len(profile.steps)
    key[unpaired] = numbered(x.phase for x in profile.steps)[profile.step[events[unpaired]]]
    key[copies] = numbered(x.kernel.short_name for x in profile.sites)[tiles.site[copies]]
    group, examples = number_distinct(tiles.is_copy, key, tiles.communicates)
    found: dict[Key, Series] = {}
    working = tiles.busy(group, len(examples), profile.time - waiting)
    for example, series in zip(examples.tolist(), working, strict=True):
        kind: LedgerKind = "communication" if tiles.communicates[example] else "compute"
        if tiles.is_copy[example]:
            kernel = profile.sites[tiles.site[example]].kernel
            found["copy", Work(kernel.short_name, "copies and fills")] = series
        elif work[example] >= 0:
            found[kind, works[work[example]]] = series
        else:
            phase = profile.steps[profile.step[events[example]]].phase
            found[kind, Work(phase, "its kernels are not paired")] = series
    if evidence:
        waited = tiles.busy(np.zeros(len(events), np.int32), 1, waiting)[0]
        found["communication", Work("waiting for other ranks", evidence)] = waited
    where = "other steps' work that ran in this one's time, less the reverse"
    found["compute", Work("overlap with other steps", where)] = tiles.borrowed()
    return found
