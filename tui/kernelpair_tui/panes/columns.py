"""A table's fields as the screen draws them. The words are those of the reports."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from rich.text import Text

from kernelpair.support.text import duration
from kernelpair.tables.core.common import TIME_COLUMNS
from kernelpair.tables.core.kinds import SIDE
from kernelpair.tables.core.table import Field, Row, Table
from kernelpair.tables.pairs import PAIRS
from kernelpair_tui.panes import look
from kernelpair_tui.panes.names import Abbreviator
from kernelpair_tui.session import Session
from kernelpair_tui.widgets.sheet import Column, Sheet

if TYPE_CHECKING:
    from kernelpair.model.profile import Profile

_LEAST_IDLE_US = 0.005  # less would read `0.00 us`
_LEAST_TEXT = 15  # twice that in the first column, which names the row


def columns(table: Table, session: Session) -> dict[Field, Column[Row]]:
    """Prose goes under the table, and the gap goes last, beside its bar."""
    fields = table.shown(not session.paired, session.withheld)
    fields.sort(key=lambda field: field.kind.style == "gap")
    names = abbreviator(session)
    dropped = {n: turn for turn, names in enumerate(table.lesser[::-1], 1) for n in names.split()}
    return {
        field: Column(
            field.heading if session.paired else field.alone or field.heading,
            partial(_cell, field),
            number=field.kind.is_number,
            least=None
            if field.kind.is_number or field.kind.choices
            else _LEAST_TEXT * (1 + (field is fields[0])),
            shorten=names if field.kind.style == "names" else None,
            optional=dropped.get(field.name, 0),
            sort=field.sort_key if field.heading else None,
            leads=field.name == table.bar,
        )
        for field in fields
        if field.kind.style != "prose"
    }


def time_columns(session: Session, repeats: int = 1) -> list[Column[Any]]:
    """Times, gap and share as far as they apply, for rows that are anything with `times`."""

    wall_us = session.phase.times.wall.a_us if session.phase else 0

    def of_item(read: Callable[[Row], Any]) -> Callable[[Any], Any]:
        return lambda item: read(Row(PAIRS, item, {"repeats": repeats}, wall_us=wall_us))

    shown = ((f, column) for f, column in columns(PAIRS, session).items() if f in TIME_COLUMNS)
    return [
        replace(c, cell=of_item(c.cell), sort=of_item(f.sort_key), optional=3 * (f.name == "ratio"))
        for f, c in shown
    ]


def idle_column(
    session: Session, pairs: Callable[[Any], Sequence[int]], repeats: int = 1
) -> list[Column[Any]]:
    """For one trace alone: how long the GPU waits before the row's kernels."""
    if session.paired or not session.comparison or not session.phase:
        return []
    from kernelpair.inspection.gaps import idle_before  # imports numpy

    idle = idle_before(session.comparison.a, session.phase)

    def time(row: Any) -> float:
        return sum(idle.get(pair, 0) for pair in pairs(row)) / repeats

    def cell(row: Any) -> str:
        return duration(time(row)) if time(row) >= _LEAST_IDLE_US else ""

    return [Column("idle before", cell, number=True, optional=1, sort=time)]


def abbreviator(session: Session) -> Abbreviator:
    return _abbreviator(*(slot.profile for slot in session.slots.values() if slot.profile))


@lru_cache(maxsize=1)
def _abbreviator(*profiles: Profile) -> Abbreviator:
    return Abbreviator(site.kernel.short_name for profile in profiles for site in profile.sites)


def timed_sheet(
    session: Session, rows: Sequence[Any], shown: list[Column[Any]], key: Callable[[Any], Hashable]
) -> Sheet[Any]:
    """Its bars show the gap, which for one trace alone is its time."""
    return Sheet(
        rows,
        shown,
        key=key,
        weight=None if session.withheld else lambda row: abs(row.times.gap_us),
        bar_style=lambda row: look.gap_style(row.times.gap_us, row.times.within_noise),
    )


def _cell(field: Field, row: Row) -> Text:
    text = field.text(row).replace("\n", ", ")
    if field.kind is SIDE:
        return look.side_name(row[field.name])
    if field.kind.style == "gap":
        gap, noise = row[field.name], bool(row.get("within_noise"))
        return Text(look.NOISE * (noise and gap != 0) + text, look.gap_style(gap, noise))
    return Text(text, "dim" if field.kind.is_number and not row[field.name] else "")
