from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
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

if TYPE_CHECKING:
    from kernelpair.model.comparison import Total


def total_rows(of: Listing, totals: Iterable[Total]) -> Iterator[Row]:
    return (of.row(total, source=of.phase.headroom.source(total.pairs)) for total in totals)


OPERATIONS = Table(
    "operations",
    "By operation",
    "operation, largest gap first",
    lambda of: total_rows(of, of.phase.operations),
    fields=(
        Field("name", TEXT, "What is added up over all layers.", "operation"),
        *TIMES,
        *CALLS,
        *(replace(kernel_names(x, "most time first"), get=f"kernels_{x}") for x in "ab"),
        SOURCE,
        EVIDENCE,
    ),
    columns=("name", *TIME_COLUMNS, *CALLS, REMARKS),
    searched=("name",),
    printed=Printed(6, 10, 100),
    lesser=("remarks", "a_calls b_calls", "ratio"),
)
