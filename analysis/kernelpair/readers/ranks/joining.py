"""Joins the parts of one GPU's recording, one after another: their summaries, and their Traces."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np

from kernelpair.model.collectives import RankCollectives
from kernelpair.model.trace import Part, Trace
from kernelpair.readers.ranks.folder import file_name
from kernelpair.readers.ranks.summary import GpuSummary
from kernelpair.readers.recording import Columns, Pool, rows
from kernelpair.support.arrays import Indices, lookup

Whole = TypeVar("Whole", Trace, RankCollectives)
_GAP_NS = 10**6  # between files whose clocks overlap
_TOTALS = ("kernels", "kernel_ns", "compute_ns", "communication_ns", "idle_ns", "host_events")
_TABLES = ("events", "launches", "spans", "host")
# What each column of indices points into. A `parent` points into its own table.
_TRACE_POOLS = {
    "name": "names",
    "thread": "threads",
    "geometry": "geometries",
    "inputs": "inputs",
    "arguments": "arguments",
    "collective": "collectives",
}
_TRACE_ROWS = {"launch": "launches", "span": "spans"}
_RANK_POOLS = {
    "name": "names",
    "longest_kernel": "names",
    "host_call": "names",
    "record": "records",
}


def joined_summary(parts: Sequence[GpuSummary]) -> GpuSummary:
    """Files keep their own times where these do not overlap. Else they go in the order given."""
    if len(parts) == 1:
        return parts[0]
    by_time = sorted(parts, key=lambda gpu: gpu.extent)
    if all(first.extent[1] <= second.extent[0] for first, second in pairwise(by_time)):
        parts = by_time
    shifts = [0]
    for before, gpu in pairwise(parts):
        overlap = before.extent[1] + shifts[-1] - gpu.extent[0]
        shifts.append(overlap + _GAP_NS if overlap > 0 else 0)
    totals: dict[str, Any] = {name: sum(getattr(gpu, name) for gpu in parts) for name in _TOTALS}
    return replace(
        parts[0],
        **totals,
        is_whole=all(gpu.is_whole for gpu in parts),
        kernel_names=np.unique(np.concatenate([gpu.kernel_names for gpu in parts])),
        collectives=_joined_collectives([gpu.collectives for gpu in parts], shifts),
        parts=tuple(zip(parts, shifts, strict=True)),
    )


def joined_trace(gpu: GpuSummary, traces: Sequence[Trace]) -> Trace:
    """`traces` are those of `gpu.parts`."""
    pools, numbers = _pooled(traces, _TRACE_POOLS)
    firsts = {
        table: [0, *accumulate(len(getattr(trace, table)) for trace in traces)] for table in _TABLES
    }
    parts = [
        Part(trace.path, own.extent[0] + shift, shift)
        for trace, (own, shift) in zip(traces, gpu.parts, strict=True)
    ]

    def moved(table: str, index: int) -> Columns:
        columns, part = _renumbered(getattr(traces[index], table), numbers[index]), parts[index]
        for name, target in (_TRACE_ROWS | {"parent": table}).items():
            if name in columns:
                columns[name] = _plus(columns[name], firsts[target][index], columns[name] >= 0)
        if table == "events":  # a time of 0 is a lost one, and stays so
            is_timed = (columns["start"] != 0) | (columns["duration"] != 0)
            return columns | {"start": _plus(columns["start"], part.shift_ns, is_timed)}
        times = {n: np.maximum(columns[n] + part.shift_ns, part.start_ns) for n in ("start", "end")}
        return columns | times

    tables: dict[str, Any] = {}
    for table in _TABLES:
        columns = _stacked([moved(table, index) for index in range(len(traces))])
        if table == "events":
            columns = rows(columns, np.argsort(columns["start"], kind="stable"))
        tables[table] = type(getattr(traces[0], table))(**columns)
    warnings = tuple(
        replace(warning, message=f"{file_name(trace.path)}: {warning.message}")
        for trace in traces
        for warning in trace.warnings
    )
    return replace(
        traces[0],
        **pools,
        **tables,
        has_python_stacks=any(trace.has_python_stacks for trace in traces),
        warnings=warnings,
        parts=tuple(parts),
    )


def _joined_collectives(parts: Sequence[RankCollectives], shifts: Sequence[int]) -> RankCollectives:
    pools, numbers = _pooled(parts, _RANK_POOLS)
    moved = []
    for part, renumbering, shift in zip(parts, numbers, shifts, strict=True):
        launched = _plus(part.launched, shift, part.launched >= 0)
        moved.append(
            _renumbered(part, renumbering) | {"start": part.start + shift, "launched": launched}
        )
    return RankCollectives(**pools, **_stacked(moved))


def _pooled(
    parts: Sequence[Whole], pool_of: Mapping[str, str]
) -> tuple[dict[str, Any], list[dict[str, Indices]]]:
    """The united pools, and for each part and column the new number of each old one."""
    pools: dict[str, Pool[Hashable]] = {name: Pool() for name in pool_of.values()}
    numbers = [
        {column: pools[name].indices(getattr(part, name)) for column, name in pool_of.items()}
        for part in parts
    ]
    return {name: tuple(pool) for name, pool in pools.items()}, numbers


def _renumbered(table: object, numbers: Mapping[str, Indices]) -> Columns:
    return {
        name: lookup(numbers[name], column) if name in numbers else column
        for name, column in vars(table).items()
        if isinstance(column, np.ndarray)
    }


def _plus(column: Any, amount: int, where: Any) -> Any:
    return np.where(where, column + amount, column)


def _stacked(parts: Sequence[Columns]) -> dict[str, Any]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
