"""The tables of a trend. They are not a comparison's, so the registry does not list them."""

from __future__ import annotations

from dataclasses import replace
from types import SimpleNamespace
from typing import TYPE_CHECKING

from kernelpair.tables.core.kinds import (
    FLAG,
    KERNEL,
    NUMBER,
    PROSE,
    TEXT,
    TIME,
    Kind,
    maybe,
    one_of,
)
from kernelpair.tables.core.table import Field, Row, Table
from kernelpair.tables.warnings import WARNINGS

if TYPE_CHECKING:
    from kernelpair.model.trend import Trend

_MOST_LEVELS = 6
_CHANGE = Kind("number", "{:+.1%}".format, "number", nullable=True)
_STANDING = one_of("lone", "other", "untrusted", "unreadable", counted="")
_SIZE = Field("size", maybe(NUMBER), "In a sweep: its batch size, tokens or context.", "size")
_COST = (
    Field("kind", TEXT, "compute, communication, copy or idle.", "kind"),
    Field("name", TEXT, "The work, or why the GPU waited.", "name"),
)

RUNS = Table(
    "runs",
    "Runs",
    "run, in the order given",
    lambda of: (),
    fields=(
        Field("run", KERNEL, "Its file.", "run", get="path", words=lambda row: row.item.name),
        Field("wall_us", maybe(TIME), "Null where it cannot be read or trusted.", "wall time"),
        Field("changed", FLAG, "A lasting change begins with it."),
        Field("cause", PROSE, "The ledger's rows that made that change.", "cause"),
        Field("change", _CHANGE, "Its size: 0.05 is 5% slower.", "change"),
        Field("level_us", maybe(TIME), "The mean of its stretch between two changes."),
        Field("busy_us", maybe(TIME), "GPU busy time.", "busy"),
        _SIZE,
        Field("standing", _STANDING, "Whether it has a part in a level, or why not.", "remark"),
        Field("note", PROSE, "That in words.", "note"),
    ),
    columns=("run", "size", "wall_us", "busy_us", "change", "standing", "cause", "note"),
)
LEDGER = Table(
    "ledger",
    "Ledger",
    "part of each run's wall time",
    lambda of: (),
    fields=(Field("run", TEXT, "Its file."), _SIZE, *_COST, Field("time_us", TIME, "Its time.")),
)
TREND_TABLES = {table.name: table for table in (RUNS, LEDGER, WARNINGS)}


def trend_rows(trend: Trend, table: Table) -> list[Row]:
    if table is not LEDGER:
        return [Row(table, item) for item in (trend.runs if table is RUNS else trend.warnings)]
    return [
        Row(table, SimpleNamespace(run=run.path, size=run.size, time_us=time, **vars(cost)))
        for number, run in enumerate(trend.runs)
        for cost in trend.costs
        if (time := cost.times_us[number])
    ]


def ledger_by_level(trend: Trend) -> tuple[Table, list[Row]]:
    """For people: a row for each cost, and a column for each stretch of runs or each size."""
    last = len(trend.levels) - 1
    shown = min(last, _MOST_LEVELS - 1)
    levels = (
        Field(
            f"level_{n}",
            TIME,
            heading=("at " if trend.sweep else "from " * bool(last))
            + (trend.levels[n] if last else "mean"),
            get=lambda cost, n=n: cost.levels_us[n],  # type: ignore[misc]
        )
        for n in sorted({round(place * last / (shown or 1)) for place in range(shown + 1)})
    )
    title = (
        f"Ledger by {trend.sweep}"
        if trend.sweep
        else "Ledger, between the changes"
        if last
        else "Ledger"
    )
    table = replace(LEDGER, title=title, fields=(*_COST, *levels))
    return table, [Row(table, cost) for cost in trend.costs]
