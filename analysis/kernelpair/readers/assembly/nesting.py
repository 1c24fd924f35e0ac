"""Which span lies inside which, thread by thread."""

from __future__ import annotations

import numpy as np

from kernelpair.model.trace import SpanKind
from kernelpair.readers.recording import Columns, rows
from kernelpair.support.arrays import (
    Indices,
    Integers,
    Mask,
    Nanoseconds,
    groups,
    lookup,
)

# Of two spans with the same times, an annotation holds a module and a module holds an operator.
_DEPTH = np.array([2, 1, 0, 3], np.uint8)
_NEVER = np.iinfo(np.int64).max


def nest(spans: Columns, start: Nanoseconds, thread: Indices) -> tuple[Columns, Indices]:
    """The spans worth keeping, sorted and given parents, and the span around each launch.

    `start` and `thread` describe the launches, in order of time.
    """
    spans = rows(spans, (spans["kind"] >= SpanKind.ANNOTATION) | holding(spans, start, thread))
    spans = in_order(spans, _DEPTH[spans["kind"]])
    spans["parent"] = parents(spans)
    spans["parent"][spans["kind"] == SpanKind.GPU_ANNOTATION] = -1
    return spans, innermost(spans, thread, start, start)


def innermost(spans: Columns, thread: Indices, start: Nanoseconds, end: Nanoseconds) -> Indices:
    """For each stretch of a thread's time, the innermost span that covers all of it."""
    around = np.full(len(start), -1, np.int32)
    own = dict(groups(spans["thread"]))
    for key, asked in groups(thread):
        if (mine := own.get(key)) is not None:
            latest = np.searchsorted(spans["start"][mine], start[asked], "right") - 1
            around[asked] = lookup(mine, latest)
    _climb(around, end, spans["parent"], spans["end"])
    return around


def in_order(spans: Columns, depth: Integers) -> Columns:
    """By start, with each span before those inside it. `depth` orders spans of the same times."""
    return rows(spans, np.lexsort((depth, -spans["end"], spans["start"])))


def parents(spans: Columns, moments: Nanoseconds | None = None) -> Indices:
    """For each of the sorted spans, the innermost earlier one that is open at its moment."""
    if moments is None:
        # Rounding lets a child outlast its parent, or a sibling start early: go by the middle.
        moments = spans["start"] + (spans["end"] - spans["start"]) // 2
    parent = np.full(len(moments), -1, np.int32)
    for _, mine in groups(spans["thread"]):
        parent[mine[1:]] = mine[:-1]
    _climb(parent, moments, parent, spans["end"])
    return parent


def holding(spans: Columns, start: Nanoseconds, thread: Indices) -> Mask:
    """The spans in which one of these calls starts. `start` ascends."""
    holds = np.zeros(len(spans["start"]), np.bool_)
    calls = dict(groups(thread))
    for key, mine in groups(spans["thread"]):
        if key in calls:
            times = start[calls[key]]
            following = np.append(times, _NEVER).take(np.searchsorted(times, spans["start"][mine]))
            holds[mine] = following < spans["end"][mine]
    return holds


def _climb(at: Indices, times: Nanoseconds, parent: Indices, end: Nanoseconds) -> None:
    """Move each of `at` outward until its span is still open at its time."""
    moving = np.flatnonzero(at >= 0)
    while len(moving := moving[end[at[moving]] <= times[moving]]):
        at[moving] = parent[at[moving]]
        moving = moving[at[moving] >= 0]
