"""Keeps the host calls that can explain why a GPU was idle."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from kernelpair.model.host import LONG_CALL_NS, LONG_FRAME_NS, HostKind
from kernelpair.model.trace import SpanKind
from kernelpair.readers.assembly.nesting import holding, in_order, parents
from kernelpair.readers.recording import Columns, Pool, rows
from kernelpair.support.arrays import Indices, Mask, lookup, used

MOST_FRAMES = 1_000_000  # past that the shortest are dropped
_MOST_UNCLOSED_DEPTH = 20
_COLUMNS = ("start", "end", "name", "kind", "thread")
_ROUNDING_NS = 2000
_OF_SPAN = {
    SpanKind.OPERATOR: HostKind.OPERATOR,
    SpanKind.MODULE: HostKind.MODULE,
    SpanKind.ANNOTATION: HostKind.ANNOTATION,
}
_OF_CALL = (
    (r"(cu|hip)\w*Synchronize", HostKind.SYNC),
    (r"(cu(da)?|hip)Memcpy\w*Async", HostKind.COPY_CALL),
    # Also hipMemcpyWithStream, which is how `.item()` waits on ROCm.
    (r"(cu(da)?|hip)Memcpy", HostKind.SYNC),
    (r"(__)?(cu(da)?|hip)[A-Z]", HostKind.RUNTIME),
)
# What differs between runs of the same code: Nsight's `_v3020`, and Python's addresses.
_INCIDENTAL = re.compile(r"^((?:cu|hip)\w+?)(?:_pt[sd][sz])?_v[0-9]{4,5}$| at 0x[0-9a-f]+(?=>)")


def host_calls(calls: Columns, spans: Columns, frames: Columns, names: Pool[str]) -> Columns:
    """The columns of HostCalls, from one process's runtime calls, spans and Python frames."""
    calls = calls | {"kind": _per_name(calls, names, _call_kind)}
    spans = spans | {"kind": lookup([_OF_SPAN[k] for k in sorted(_OF_SPAN)], spans["kind"])}
    frames = frames | {"kind": np.full(len(frames["start"]), HostKind.PYTHON)}
    is_sync = calls["kind"] == HostKind.SYNC
    syncs = rows(calls, is_sync)
    syncs = in_order(syncs, syncs["kind"])
    is_needed = holding(spans, syncs["start"], syncs["thread"])
    is_needed |= spans["kind"] == HostKind.ANNOTATION
    parts = (
        rows(calls, is_sync | (calls["kind"] >= 0) & _lasts(calls, LONG_CALL_NS)),
        rows(spans, is_needed | _lasts(spans, LONG_CALL_NS)),
        _longest(rows(frames, _lasts(frames, LONG_FRAME_NS))),
    )
    host = {name: np.concatenate([part[name] for part in parts]) for name in _COLUMNS}
    host["kind"] = host["kind"].astype(np.uint8)
    host["end"] = np.maximum(host["end"], host["start"])
    host["name"] = _per_name(host, names, lambda name: names[_INCIDENTAL.sub(r"\1", name)])
    host = _without_unclosed(in_order(host, host["kind"]))
    return host | {"parent": parents(host)}


def _call_kind(name: str) -> int:
    return next((kind for pattern, kind in _OF_CALL if re.match(pattern, name)), -1)


def _per_name(calls: Columns, names: Pool[str], work: Callable[[str], int]) -> Indices:
    texts, results = list(names), np.zeros(len(names), np.int32)
    for name in np.flatnonzero(used(calls["name"], len(texts))).tolist():
        results[name] = work(texts[name])
    return lookup(results, calls["name"])


def _lasts(calls: Columns, nanoseconds: int) -> Mask:
    return calls["end"] - calls["start"] >= nanoseconds


def _longest(frames: Columns) -> Columns:
    if len(frames["start"]) <= MOST_FRAMES:
        return frames
    return rows(frames, np.argpartition(frames["start"] - frames["end"], MOST_FRAMES)[:MOST_FRAMES])


def _without_unclosed(host: Columns) -> Columns:
    """Drop the calls that outlast their caller: the profiler missed their end, and made one up.

    Annotations are exempt, and operators are held only to operators: `record_function` starts
    inside the frame of its `__enter__`, and rightly outlasts it.
    """
    keep = np.ones(len(host["start"]), np.bool_)
    for kinds in ((HostKind.PYTHON, HostKind.MODULE), (HostKind.OPERATOR,)):
        mine = np.flatnonzero(np.isin(host["kind"], kinds))
        for _ in range(_MOST_UNCLOSED_DEPTH):  # one unclosed call can hide another inside it
            calls = rows(host, mine)
            caller = parents(calls, calls["start"] + _ROUNDING_NS)
            unclosed = (caller >= 0) & (calls["end"] > calls["end"][caller] + _ROUNDING_NS)
            if not unclosed.any():
                break
            keep[mine[unclosed]] = False
            mine = mine[~unclosed]
    return rows(host, keep)
