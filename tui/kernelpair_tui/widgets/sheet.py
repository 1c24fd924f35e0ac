"""A table's content and the sharing out of its width, apart from any widget."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Generic, TypeVar

from rich.text import Text

from kernelpair_tui.widgets.text import shorten

Row = TypeVar("Row")

_SAMPLE = 60  # rows that are measured to size the columns
_LEAST_BAR, _GREATEST_BAR = 4, 24


@dataclass(frozen=True)
class Column(Generic[Row]):
    """A cell may have several lines; a table that is short of room shows the first."""

    title: str
    cell: Callable[[Row], str | Text]
    number: bool = False  # aligned right, and sorted with the greatest first
    least: int | None = None  # may be shortened to this width
    # In place of cutting its end. The table also spells out such a cell of the current row.
    shorten: Callable[[Text, int], Text] | None = None
    optional: int = 0  # dropped when room is short, the highest number first
    sort: Callable[[Row], float | str] | None = None
    leads: bool = False  # is the first to be sorted by
    brief: Callable[[Row], str | Text] | None = None  # stands for a cell of several lines


@dataclass(frozen=True)
class Sheet(Generic[Row]):
    rows: Sequence[Row] = ()
    columns: Sequence[Column[Row]] = ()
    key: Callable[[Row], Hashable] = id  # keeps the cursor on its row when the rows change
    matches: Callable[[str, Row], bool] | None = None
    # Whether a row is listed, given whether the table is flat: filtered or sorted.
    listed: Callable[[Row, bool], bool] | None = None
    weight: Callable[[Row], float] | None = None  # its gap or time: draws a bar, and guides `n`
    bar_style: Callable[[Row], str] = lambda row: ""
    note: Callable[[Row], Text] | None = None  # a line under the row, where there is room
    empty: str = ""  # said when there are no rows
    header: bool = True
    narrow: Sequence[Column[Row]] = ()  # stand in for `columns` where those would cut names


@dataclass(frozen=True)
class Layout(Generic[Row]):
    columns: Sequence[tuple[Column[Row], int]]
    bar: int
    spacing: int


def cell_lines(column: Column[Row], row: Row, *, tall: bool) -> list[Text]:
    cell = (column.cell if tall else column.brief or column.cell)(row)
    text = Text(cell) if isinstance(cell, str) else cell
    if "\n" not in text.plain:
        return [text]
    return list(text.split("\n", allow_blank=True))[: None if tall else 1]


def measure(sheet: Sheet[Row], *, tall: bool) -> list[int]:
    """The width that each column asks for, judged by a sample of the rows."""
    stride = len(sheet.rows) // (2 * _SAMPLE) + 1
    sample = [*sheet.rows[:8], *sheet.rows[8::stride], *sheet.rows[-1:]]
    widths = []
    for column in sheet.columns:
        lines = (line for row in sample for line in cell_lines(column, row, tall=tall))
        width = max((line.cell_len for line in lines), default=0)
        if stride > 1:  # the sample may miss the widest number, or a column's only text
            width = (
                width + 2 * bool(width)
                if column.number
                else width or (not column.optional and column.least) or 0
            )
        widths.append(width)
    return widths


def least_width(sheet: Sheet[Row], measured: Sequence[int]) -> int:
    """Room for a bar and, unshortened, for the columns that would be dropped last or never."""
    columns = zip(sheet.columns, measured, strict=True)
    return _LEAST_BAR + 2 + sum(size + 1 for column, size in columns if column.optional < 2)


def lay_out(sheet: Sheet[Row], measured: Sequence[int], width: int) -> Layout[Row]:
    spacing = 1 if width < 110 else 2
    wanted = [
        (column, max(size, len(column.title)))
        for column, size in zip(sheet.columns, measured, strict=True)
        if size
    ]
    bar = _LEAST_BAR if sheet.weight else 0

    def least(column: Column[Row], size: int) -> int:
        return min(size, column.least or size)

    def spare(slack: int = 0) -> int:
        used = (min(size, least(column, size) + slack) + spacing for column, size in wanted)
        return width - bar - sum(used) + (0 if bar else spacing)

    # Optional columns go before names are cut to within 8 cells of their least width.
    while spare(slack=8) < 0 and any(column.optional for column, _ in wanted):
        dropped = max(column.optional for column, _ in wanted)
        wanted = [entry for entry in wanted if entry[0].optional != dropped]
    if spare() < 0:
        bar = 0
    sizes, left = [least(column, size) for column, size in wanted], spare()
    while left > 0 and (short := [i for i, (_, size) in enumerate(wanted) if sizes[i] < size]):
        sizes[min(short, key=lambda i: sizes[i] / (wanted[i][0].least or 1))] += 1
        left -= 1
    while left < 0 and (wide := [i for i, (c, _) in enumerate(wanted) if c.least and sizes[i] > 4]):
        sizes[max(wide, key=sizes.__getitem__)] -= 1
        left += 1
    columns = [(column, size) for (column, _), size in zip(wanted, sizes, strict=True)]
    return Layout(columns, min(bar + left, _GREATEST_BAR) if bar else 0, spacing)


def join(layout: Layout[Row], cells: Sequence[Text]) -> Text:
    line = Text()
    for (column, width), cell in zip(layout.columns, cells, strict=True):
        text = (column.shorten or shorten)(cell, width)
        padding = " " * (width - text.cell_len)
        before, after = (padding, "") if column.number else ("", padding)
        line.append(before).append_text(text).append(after + " " * layout.spacing)
    return line


def row_lines(layout: Layout[Row], row: Row, *, tall: bool) -> list[Text]:
    cells = (cell_lines(column, row, tall=tall) for column, _ in layout.columns)
    return [join(layout, line) for line in zip_longest(*cells, fillvalue=Text())] or [Text()]


def cuts_names(sheet: Sheet[Row], measured: Sequence[int], layout: Layout[Row]) -> bool:
    wanted = dict(zip(map(id, sheet.columns), measured, strict=True))
    return any(x.shorten and x.title and size < wanted[id(x)] for x, size in layout.columns)


def names_in_full(layout: Layout[Row], row: Row) -> Text:
    named = [column for column, _ in layout.columns if column.shorten and column.title]
    cells = ((x.title, cell_lines(x, row, tall=False)[0].plain.strip()) for x in named)
    titled = (Text.assemble((f"{title} " * (len(named) > 1), "dim"), x) for title, x in cells if x)
    return Text("  ").join(titled)
