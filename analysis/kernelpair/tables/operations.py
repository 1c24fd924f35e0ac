from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from kernelpair.tables.core.common import (
    CALLS,
    EVIDENCE,
    REMARKS,
    SOURCE,
    TIME_COLUMNS,
    TIMES,
    kernel_names,
)
from kernelpair.tables.core.kinds import TEXT
from kernelpair.tables.core.table import Field, Listing, Printed, Row, Table
from kernelpair.tables.core.words import calls_by_time

if TYPE_CHECKING:
    from kernelpair.model.comparison import Total


def total_rows(of: Listing, totals: Iterable[Total]) -> Iterator[Row]:
    for total in totals:
        pairs = [found[1] for found in map(of.phase.find, total.pairs) if found]
        a, b = (use for pair in pairs for use in pair.a), (use for pair in pairs for use in pair.b)
        ours, theirs = list(calls_by_time(a)), list(calls_by_time(b))
        source = of.phase.headroom.source(total.pairs)
        yield of.row(total, a_kernels=ours, b_kernels=theirs, source=source)


OPERATIONS = Table(
    "operations",
    "By operation",
    "operation, largest gap first",
    lambda of: total_rows(of, of.phase.operations),
    fields=(
        Field("name", TEXT, "What is added up over all layers.", "operation"),
        *TIMES,
        *CALLS,
        *(kernel_names(side, "most time first") for side in "ab"),
        SOURCE,
        EVIDENCE,
    ),
    columns=("name", *TIME_COLUMNS, *CALLS, REMARKS),
    searched=("name",),
    printed=Printed(6, 10, 100),
    lesser=("remarks", "a_calls b_calls", "ratio"),
)
