"""Names what made one stretch of runs slower or faster than the stretch before."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean, mode

from kernelpair.runs.readings import Reading, Row
from kernelpair.support.text import duration, shorten

_MOST_NAMED = 3
_ENOUGH = 0.7  # of the change: rows are named until they explain this much
_ALIKE = 0.25  # of the change: what may be left once every kernel is scaled by one factor
_LONGEST_KERNEL = 50


def cause_of(before: Sequence[Reading], after: Sequence[Reading]) -> str:
    rows = list(dict.fromkeys(row for reading in (*before, *after) for row in reading.times))

    def excess(runs: Sequence[Reading], row: Row) -> float:
        # Over the baseline, so that work which was fused or renamed counts by its net change.
        return fmean(x.times.get(row, 0) - x.baseline.get(row, 0) for x in runs)

    shifts = {row: excess(after, row) - excess(before, row) for row in rows}
    total = sum(shifts.values())
    work = {x: fmean(run.times.get(x, 0) for run in before) for x in rows if x[0] != "idle"}
    busy = sum(work.values())
    left = sum(abs(shifts[row] - total * time / (busy or 1)) for row, time in work.items())
    if max(work.values(), default=0) < _ENOUGH * busy and left < _ALIKE * abs(total):
        return "all kernels alike, as with another GPU or clock speed"

    named, explained = [], 0.0
    for row in sorted(rows, key=lambda row: -shifts[row] * total)[:_MOST_NAMED]:
        old, new = (mode(run.kernels.get(row, "") for run in runs) for runs in (before, after))
        kernels = (shorten(name, _LONGEST_KERNEL) for name in (new, old))
        swap = " ({} in place of {})".format(*kernels) if old and new and old != new else ""
        named.append(f"{row[1]} {duration(shifts[row], signed=True)}{swap}")
        explained += shifts[row]
        if abs(explained) >= _ENOUGH * abs(total):
            return ", ".join(named)
    return f"{', '.join(named)}, and {duration(total - explained, signed=True)} elsewhere"
