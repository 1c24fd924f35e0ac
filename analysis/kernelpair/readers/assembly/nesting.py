"""Which span lies inside which, thread by thread."""

from __future__ import annotations

import numpy as np

from kernelpair.model.trace import SpanKind
from kernelpair.readers.recording import Columns, rows
from kernelpair.support.arrays import Indices, Mask, Nanoseconds, Positions, groups, lookup

# Of two spans with the same times, an annotation holds a module and a module holds an operator.
_DEPTH = np.array([2, 1, 0, 3], np.uint8)


def nest(spans: Columns, start: Nanoseconds, thread: Indices) -> tuple[Columns, Indices]:
    """The spans worth keeping, sorted and given parents, and the span around each launch.

    `start` and `thread` describe the launches, in order of time.
    """
    launches = dict(groups(thread))
    spans = rows(spans, (spans["kind"] >= SpanKind.ANNOTATION) | _hold(spans, start, launches))
    spans = rows(spans, np.lexsort((_DEPTH[spans["kind"]], -spans["end"], spans["start"])))
    spans["parent"] = np.full(len(spans["start"]), -1, np.int32)
    around = np.full(len(start), -1, np.int32)
    for key, mine in groups(spans["thread"]):
        if spans["kind"][mine[0]] == SpanKind.GPU_ANNOTATION:
            continue
        begin, end = spans["start"][mine], spans["end"][mine]
        # Rounding lets a child outlast its parent, or a sibling start early: go by the middle.
        parent = np.arange(len(mine)) - 1
        _climb(parent, begin + (end - begin) // 2, parent, end)
        spans["parent"][mine] = lookup(mine, parent)
        if key in launches:
            times = start[launches[key]]
            inner = np.searchsorted(begin, times, "right") - 1
            _climb(inner, times, parent, end)
            around[launches[key]] = lookup(mine, inner)
    return spans, around


def _hold(spans: Columns, start: Nanoseconds, launches: dict[int, Positions]) -> Mask:
    holds = np.zeros(len(spans["start"]), np.bool_)
    for key, mine in groups(spans["thread"]):
        if key in launches:
            times = start[launches[key]]
            before = np.searchsorted(times, spans["start"][mine])
            holds[mine] = np.searchsorted(times, spans["end"][mine]) > before
    return holds


def _climb(at: Positions, times: Nanoseconds, parent: Positions, end: Nanoseconds) -> None:
    """Move each of `at` outward until its span is still open at its time."""
    moving = np.flatnonzero(at >= 0)
    while len(moving := moving[end[at[moving]] <= times[moving]]):
        at[moving] = parent[at[moving]]
        moving = moving[at[moving] >= 0]
