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
    rows = list(of.rows())
    excerpts = table.excerpts(of, rows, limit) if table.excerpts else [Excerpt(table.title, rows)]
    for excerpt in (each for each in excerpts if each.rows or of.asked):
        rows = excerpt.rows[:limit]
        texts = {each: cells for each in shown if any(cells := [each.text(row) for row in rows])}
        notes = [table.note, *(each.legend for each in texts)] if excerpt is excerpts[-1] else []
        if left_out := len(excerpt.rows) - len(rows) + excerpt.left_out:
            name = table.part_of or table.name
            notes.insert(0, f"{count(left_out, 'more row')}; --table {name} lists all.")
        columns = [replace(f, heading=f.alone) if of.alone and f.alone else f for f in texts]
        cells_by_row = list(zip(*texts.values(), strict=True))
        note = " ".join(filter(None, notes))
        yield Section(table, excerpt.title, note, columns, rows, cells_by_row)
