"""A table as a report prints it: the rows that fit, and the columns that say anything."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from kernelpair.support.text import count
from kernelpair.tables.core.table import Excerpt, Field, Listing, Row, Table


@dataclass(frozen=True)
class Section:
    table: Table
    title: str
    note: str
    columns: list[Field]
    rows: list[Row]
    cells: list[tuple[str, ...]]


def sections(of: Listing, limit: int) -> Iterator[Section]:
    table = of.table
    shown = [f for f in table.shown(of.alone, of.withheld) if f.name not in table.screen_only]
    if not shown or not limit or not (of.asked or of.offered):
        return
    columns = [replace(f, heading=f.alone) if of.alone and f.alone else f for f in shown]
    rows = list(of.rows())
    excerpts = table.excerpts(of, rows, limit) if table.excerpts else [Excerpt(table.title, rows)]
    for excerpt in (each for each in excerpts if each.rows or of.asked):
        left_out = len(excerpt.rows[limit:]) + excerpt.left_out
        cut = Excerpt(excerpt.title, excerpt.rows[:limit], left_out)
        yield section(table, columns, cut, with_notes=excerpt is excerpts[-1])


def section(
    table: Table, columns: list[Field], excerpt: Excerpt, *, with_notes: bool = True
) -> Section:
    """Without the columns that are empty in every row."""
    rows = excerpt.rows
    texts = {each: cells for each in columns if any(cells := [each.text(row) for row in rows])}
    notes = [table.note, *(each.legend for each in texts)] if with_notes else []
    if excerpt.left_out:
        name = table.part_of or table.name
        notes.insert(0, f"{count(excerpt.left_out, 'more row')}; --table {name} lists all.")
    note, cells_by_row = " ".join(filter(None, notes)), list(zip(*texts.values(), strict=True))
    return Section(table, excerpt.title, note, list(texts), rows, cells_by_row)
