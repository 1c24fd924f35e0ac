"""Finds the launches among a file's host calls, and each GPU event's launch."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.trace import EventKind, LaunchKind
from kernelpair.readers.recording import Columns, rows
from kernelpair.support.arrays import Indices, Mask, Nanoseconds, groups, lookup, used


class _Call(IntEnum):
    """Calls that launch nothing. Numbered after LaunchKind, since both share one column."""

    BEGIN_CAPTURE = 3
    END_CAPTURE = 4
    OTHER = 5


_CALLS = (
    (re.compile(r"GraphLaunch"), LaunchKind.GRAPH),
    (re.compile(r"StreamBeginCapture"), _Call.BEGIN_CAPTURE),
    (re.compile(r"StreamEndCapture"), _Call.END_CAPTURE),
    (re.compile(r"Graph|HostFunc|Attribute|Config|Params"), _Call.OTHER),
    (re.compile(r"^(cu|hip)\w*Launch"), LaunchKind.KERNEL),
    (re.compile(r"^(cu|hip)\w*Mem(cpy|set)"), LaunchKind.COPY),
)


def _kind(name: str) -> int:
    return next((kind for pattern, kind in _CALLS if pattern.search(name)), _Call.OTHER)


def launches_kernels(call: str) -> bool:
    return _kind(call) in (LaunchKind.KERNEL, LaunchKind.GRAPH)


def join(calls: Columns, events: Columns, names: Sequence[str]) -> tuple[Columns, Indices, int]:
    """The launches by start, each event's launch, and how many events have an ambiguous id.

    Both tables have a `process` column; an event's is -1 where the file does not say.
    """
    calls = rows(calls, np.lexsort((-calls["end"], calls["start"])))
    kinds = np.full(len(names), _Call.OTHER, np.uint8)
    for name in np.flatnonzero(used(calls["name"], len(names))).tolist():
        kinds[name] = _kind(names[name])
    kind = calls["kind"] = kinds[calls["name"]]
    is_launch = kind <= LaunchKind.COPY
    outermost = _outermost(calls, is_launch)

    # cuLaunchKernel inside cudaLaunchKernel may share its id, and must not count as a repeat.
    duplicates = (outermost != np.arange(len(kind))) & (
        calls["correlation"] == calls["correlation"][outermost]
    )
    call = np.full(len(events["start"]), -1, np.int32)
    ambiguous = np.zeros(len(call), np.bool_)
    # An event whose id matches no known launch call is joined to any other call with that id.
    for eligible in (is_launch & ~duplicates, kind == _Call.OTHER):
        _match(calls, eligible & (calls["correlation"] > 0), events, call, ambiguous)
    call = lookup(outermost, call)

    has_events = used(call, len(kind))
    kernels = np.bincount(call[events["kind"] == EventKind.KERNEL] + 1, minlength=len(kind) + 1)[1:]
    shared = np.append((kind == LaunchKind.KERNEL) & (kernels > 1), False)
    ambiguous |= shared[call]
    by_effect = np.select(
        [kernels > 1, kernels == 1], [LaunchKind.GRAPH, LaunchKind.KERNEL], LaunchKind.COPY
    )
    keep = has_events | (is_launch & (outermost == np.arange(len(kind))) & ~_captured(calls))
    calls["kind"] = np.where(is_launch, kind, by_effect).astype(np.uint8)
    return rows(calls, keep), lookup(np.cumsum(keep) - 1, call), int(ambiguous.sum())


def _outermost(calls: Columns, is_launch: Mask) -> NDArray[np.intp]:
    """For each launch, itself or the one that wraps it: a runtime call around a driver call."""
    outermost = np.arange(len(is_launch))
    launches = np.flatnonzero(is_launch)
    for _, positions in groups(calls["thread"][launches]):
        mine = launches[positions]
        start, end = calls["start"][mine], calls["end"][mine]
        reach = np.maximum.accumulate(end)
        outer = mine[np.searchsorted(reach, reach)]
        same = {
            column: calls[column][outer] == calls[column][mine]
            for column in ("name", "kind", "correlation")
        }
        recorded_twice = same["correlation"] & (calls["correlation"][mine] > 0)
        wrapped = (start < end) & same["kind"] & (~same["name"] | recorded_twice)
        outermost[mine[wrapped]] = outer[wrapped]
    return outermost


def _match(calls: Columns, eligible: Mask, events: Columns, call: Indices, ambiguous: Mask) -> None:
    """Fill in `call` for the events that lack one."""
    open_events = np.flatnonzero((call < 0) & (events["correlation"] > 0)).astype(np.int32)
    for process, positions in groups(events["process"][open_events]):
        mine = open_events[positions]
        theirs = np.flatnonzero(eligible & ((calls["process"] == process) | (process < 0)))
        if not len(theirs):
            continue
        theirs = theirs[np.argsort(calls["correlation"][theirs], kind="stable")]
        ids, wanted = calls["correlation"][theirs], events["correlation"][mine]
        first = np.searchsorted(ids[:-1], wanted)
        found = ids[first] == wanted
        if (repeated := found & np.append(ids[1:] == ids[:-1], False)[first]).any():
            ambiguous[mine[repeated]] = True
            first[repeated] = _latest_before(
                ids, calls["start"][theirs], first[repeated], events["start"][mine[repeated]]
            )
        call[mine] = np.where(found, theirs.astype(np.int32)[first], -1)


def _latest_before(
    ids: NDArray[np.int64], start: Nanoseconds, first: NDArray[np.intp], times: Nanoseconds
) -> NDArray[np.intp]:
    """Among the calls that share the id at `first`, the last to start by each time."""
    moments = np.sort(start)
    scale = len(moments) + 1
    keys = np.searchsorted(ids, ids) * scale + np.searchsorted(moments, start, "right")
    wanted = first * scale + np.searchsorted(moments, times, "right")
    latest: NDArray[np.intp] = np.maximum(np.searchsorted(keys, wanted, "right") - 1, first)
    return latest


def _captured(calls: Columns) -> Mask:
    """Calls made while their process was capturing a graph: they run nothing."""
    change = (calls["kind"] == _Call.BEGIN_CAPTURE).astype(np.int32)
    change -= calls["kind"] == _Call.END_CAPTURE
    captured = np.zeros(len(change), np.bool_)
    if change.any():
        for _, mine in groups(calls["process"]):
            depth = np.cumsum(change[mine])
            captured[mine] = depth > min(depth.min(), 0)  # recording may begin mid-capture
    return captured
