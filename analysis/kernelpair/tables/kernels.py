from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING

from kernelpair.support.text import shorten
from kernelpair.tables.core.common import OP, TRACE
from kernelpair.tables.core.kinds import KERNEL, NUMBER, PROSE, TEXT, TIME, maybe
from kernelpair.tables.core.lookalikes import told_apart
from kernelpair.tables.core.table import Excerpt, Field, Listing, Printed, Row, Table

if TYPE_CHECKING:
    from kernelpair.model.pairs import KernelUse

_LONGEST_NAME = 700  # holds a Tensile solution; some templates run to thousands of characters


def _rows(of: Listing) -> Iterator[Row]:
    for side in of.comparison.traces:
        found: dict[tuple[str, str], list[KernelUse]] = defaultdict(list)
        for layer in of.phase.layers:
            for use in chain.from_iterable(map(attrgetter(side), layer.pairs)):
                found[use.site.kernel.name, use.site.kernel.op].append(use)
        rows, marked = [], told_apart(uses[0].site.kernel for uses in found.values())
        for uses in found.values():
            time, calls = sum([use.time_us for use in uses]), sum([use.calls for use in uses])
            mean = sum([use.calls * use.call_us for use in uses]) / calls if calls else None
            kernel = uses[0].site.kernel
            label = marked.get(kernel.name, kernel.short_name)
            values = {"time_us": time, "calls": calls, "call_us": mean}
            rows.append(of.row(kernel, trace=side, label=label, **values))
        yield from sorted(rows, key=lambda row: -row["time_us"])


def _excerpts(of: Listing, rows: list[Row], limit: int) -> list[Excerpt]:
    """Each trace has its share of the rows."""
    sides = of.comparison.traces
    own = ([row for row in rows if row["trace"] == side] for side in sides)
    shown = [row for each in own for row in each[: limit // len(sides)]]
    return [Excerpt(of.table.title, shown, len(rows) - len(shown))]


def _in_full(row: Row) -> str:
    name = row.item.demangled
    return shorten(name, _LONGEST_NAME) if name != row["name"] else ""


KERNELS = Table(
    "kernels",
    "Kernels",
    "distinct kernel of each trace, most time first",
    _rows,
    fields=(
        TRACE,
        Field(
            "name", KERNEL, "Its short name.", "kernel", get="short_name", words=itemgetter("label")
        ),
        OP,
        Field("library", TEXT, "Empty where unknown.", "library"),
        Field("time_us", TIME, "Busy time a step.", "time"),
        Field("calls", NUMBER, "Launches a step.", "calls"),
        Field("call_us", maybe(TIME), "Mean raw duration of a launch.", "per call"),
        Field("full_name", TEXT, "Its name as in the file.", "in the file", get="name"),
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
