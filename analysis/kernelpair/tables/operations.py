from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from kernelpair.tables.core.common import (
    CALLS,
    EVIDENCE,
    REMARKS,
    TIME_COLUMNS,
    TIMES,
    kernel_names,
)
from kernelpair.tables.core.kinds import TEXT
from kernelpair.tables.core.table import Field, Listing, Printed, Row, Table

if TYPE_CHECKING:
    from kernelpair.model.comparison import Total
    from kernelpair.model.pairs import KernelUse


def total_rows(of: Listing, totals: Iterable[Total]) -> Iterator[Row]:
    for total in totals:
        pairs = [found[1] for found in map(of.phase.find, total.pairs) if found]
        a, b = (use for pair in pairs for use in pair.a), (use for pair in pairs for use in pair.b)
        yield of.row(total, a_kernels=by_time(a), b_kernels=by_time(b))


def by_time(uses: Iterable[KernelUse]) -> list[str]:
    """Short names, the one with the most time first."""
    times: dict[str, float] = {}
    for use in uses:
        name = use.site.kernel.short_name
        times[name] = times.get(name, 0) + use.time_us
    return sorted(times, key=times.__getitem__, reverse=True)


OPERATIONS = Table(
    "operations",
    "By operation",
    "operation, largest gap first",
    lambda of: total_rows(of, of.phase.operations),
    fields=(
        Field("name", TEXT, "What is added up over all layers.", "operation"),
        *TIMES,
        *CALLS,
        *(kernel_names(side, "most time first", 2) for side in "ab"),
        EVIDENCE,
    ),
    columns=("name", *TIME_COLUMNS, *CALLS, REMARKS),
    searched=("name",),
    printed=Printed(6, 10, 100),
    lesser=("remarks", "a_calls b_calls", "ratio"),
)
