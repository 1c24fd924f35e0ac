"""The kernels that both sides run: the cleanest comparison of hardware that two traces hold."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kernelpair.findings.pair_columns import PairColumns, UseColumns, rows_by_class
from kernelpair.findings.places import where
from kernelpair.model.comparison import ComparedTrace, PhaseComparison
from kernelpair.model.findings import SameKernel
from kernelpair.model.kernel import Kernel
from kernelpair.model.pairs import Times
from kernelpair.model.profile import Site
from kernelpair.model.trace import EventKind
from kernelpair.support.arrays import Indices, number_distinct, numbered, used

_AGREEMENT = (True, False, None)


def same_kernels(
    phase: PhaseComparison, columns: PairColumns, a: ComparedTrace, b: ComparedTrace
) -> tuple[SameKernel, ...]:
    """The most time first. Calls that do the same work are compared apart from the rest."""
    uses = columns.uses
    identity = numbered(_identity(site.kernel) for site in uses.sites)[uses.site]
    for side, trace in enumerate((a, b)):
        own = np.flatnonzero(uses.side == side)
        identity[own[trace.profile.trace.events.kind[uses.event[own]] != EventKind.KERNEL]] = -1
    in_pair, _ = number_distinct(uses.row, identity)
    paired = uses.on_both_sides(in_pair) & (identity >= 0)
    apart = uses.on_both_sides(identity) & ~np.isin(identity, identity[paired])
    agreement = _shapes_agree(uses, number_distinct(np.where(paired, uses.row, -1), identity)[0])
    group, _ = number_distinct(identity, paired, agreement)
    found = [
        *_rows(phase, columns, np.where(paired, group, -1), agreement, ""),
        *_rows(
            phase, columns, np.where(apart, group, -1), agreement, "at different places in A and B"
        ),
    ]
    return tuple(sorted(found, key=lambda same: (-same.times.a_us - same.times.b_us, same.name)))


def with_changes(
    found: tuple[SameKernel, ...], changes: dict[int, dict[str, str]]
) -> tuple[SameKernel, ...]:
    """Each with how its launch differs, in the pair with the largest gap where it does."""

    def changed(same: SameKernel) -> SameKernel:
        own = (changes[pair].get(same.name) for pair in same.pairs if pair in changes)
        return replace(same, changes=words) if (words := next(filter(None, own), "")) else same

    return tuple(map(changed, found))


def _identity(kernel: Kernel) -> str:
    # `triton_poi_fused_3` and `triton_poi_fused_7` may be anything.
    return kernel.name if kernel.identity.endswith("_fused") else kernel.identity


def _shapes_agree(uses: UseColumns, group: Indices) -> Indices:
    """For each use, whether A and B have the same shapes in its group; into _AGREEMENT."""
    shapes = numbered([(), *map(_shapes, uses.sites)])[1:][uses.site]
    differs = used(group[~uses.on_both_sides(number_distinct(group, shapes)[0])], len(group))
    return np.where(used(group[shapes == 0], len(group)), 2, differs)[group].astype(np.int32)


def _shapes(site: Site) -> tuple[tuple[int, ...], ...]:
    """Of tensors only: versions of an operator differ in their scalar arguments."""
    return tuple(filter(None, site.inputs.shapes)) if site.inputs else ()


def _rows(
    phase: PhaseComparison, columns: PairColumns, group: Indices, agreement: Indices, place: str
) -> Iterator[SameKernel]:
    """One for each group of uses, other than -1."""
    uses, size = columns.uses, int(group.max(initial=0)) + 1
    calls, raw_us, time_us = (
        uses.totals(x, group, size) for x in (uses.calls, uses.calls * uses.call_us, uses.time_us)
    )
    for number, own in rows_by_class(group, np.flatnonzero(group >= 0)):
        rows = columns.by_gap[np.unique(columns.gap_rank[uses.row[own]])]
        first, ids = own[uses.side[own].argmin()], columns.ids(rows)
        kernel = uses.sites[uses.site[first]].kernel
        (calls_a, calls_b), (raw_a, raw_b), (a_us, b_us) = (
            x[number] for x in (calls, raw_us, time_us)
        )
        yield SameKernel(
            name=kernel.short_name,
            op=kernel.op,
            calls_a=calls_a,
            calls_b=calls_b,
            call_a_us=raw_a / calls_a,
            call_b_us=raw_b / calls_b,
            shapes_agree=_AGREEMENT[agreement[first]],
            where=place or where(phase, ids),
            times=Times(a_us, b_us, within_noise=bool(columns.within_noise[rows].all())),
            pairs=ids,
        )
