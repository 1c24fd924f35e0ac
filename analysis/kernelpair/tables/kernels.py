from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

from kernelpair.support.text import shorten
from kernelpair.tables.core.common import OP, TRACE
from kernelpair.tables.core.kinds import KERNEL, NUMBER, PROSE, TEXT, TIME, maybe
from kernelpair.tables.core.lookalikes import told_apart
from kernelpair.tables.core.table import Excerpt, Field, Listing, Printed, Row, Table

_LONGEST_NAME = 700  # holds a Tensile solution; some templates run to thousands of characters


def _rows(of: Listing) -> Iterator[Row]:
    for side in of.comparison.traces:
        own = [total for total in of.phase.kernels if total.trace == side]
        marked = told_apart(total.kernel for total in own)
        for total in own:
            yield of.row(total, label=marked.get(total.kernel.name, total.kernel.short_name))


def _excerpts(of: Listing, rows: list[Row], limit: int) -> list[Excerpt]:
    """Each trace has its share of the rows."""
    sides = of.comparison.traces
    own = ([row for row in rows if row["trace"] == side] for side in sides)
    shown = [row for each in own for row in each[: limit // len(sides)]]
    return [Excerpt(of.table.title, shown, len(rows) - len(shown))]


def _in_full(row: Row) -> str:
    name = row.item.kernel.demangled
    return shorten(name, _LONGEST_NAME) if name != row["name"] else ""


KERNELS = Table(
    "kernels",
    "Kernels",
    "distinct kernel of each trace, most time first",
    _rows,
    fields=(
        TRACE,
        Field(
            "name",
            KERNEL,
            "Its short name.",
            "kernel",
            get="kernel.short_name",
            words=itemgetter("label"),
        ),
        replace(OP, get="kernel.op"),
        Field("library", TEXT, "Empty where unknown.", "library", get="kernel.library"),
        Field("time_us", TIME, "Busy time a step.", "time"),
        Field("calls", NUMBER, "Launches a step.", "calls"),
        Field("call_us", maybe(TIME), "Mean raw duration of a launch.", "per call"),
        Field("full_name", TEXT, "Its name as in the file.", "in the file", get="kernel.name"),
    ),
    columns=(
        *("trace", "name", "op", "time_us", "calls", "call_us"),
        Field("in_full", PROSE, heading="full name", words=_in_full),
    ),
    searched=("name", "op"),
    printed=Printed(0, 6, 1000, "appendix"),
    excerpts=_excerpts,
    group="kernels",
    tab="All kernels",
    bar="time_us",
    details=("library", "full_name"),
)
