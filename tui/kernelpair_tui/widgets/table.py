"""The one table: a cursor, a filter and a sort order over rows of which it draws only a few."""

from __future__ import annotations

import asyncio
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from kernelpair_tui.widgets.arranging import BATCH, Arrangement
from kernelpair_tui.widgets.lines import Lines
from kernelpair_tui.widgets.sheet import (
    Column,
    Layout,
    Row,
    Sheet,
    cell_lines,
    cuts_names,
    join,
    lay_out,
    least_width,
    measure,
    names_in_full,
    row_lines,
)
from kernelpair_tui.widgets.text import gauge, shorten

_NO_ROW = object()
_NARROW = 90  # below this width, a sheet's narrow columns are used
_TALL = 14  # from this height on, rows may take several lines


class Table(Lines, Generic[Row], can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open the row, or go to its evidence"),
        Binding("s", "sort", "Sort by the next column"),
        Binding("S", "reverse", "Reverse the order"),
    ]

    @dataclass
    class Moved(Message):
        table: Table[Any]

    @dataclass
    class Opened(Message):
        table: Table[Any]

    def __init__(self, heading: str = "", *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.heading = heading
        self.sheet: Sheet[Row] = Sheet()
        self._newest = self.sheet  # becomes `sheet` when its rows are filtered and sorted
        self._arranged: Arrangement[Row] = Arrangement()
        self.filter = ""
        self.cursor = 0
        self._sorted_by: str | None = None
        self._reversed = False
        self.chosen: Hashable = _NO_ROW  # the selected key; kept if its row goes and returns
        self._top = 0
        self._jumped = False  # a row that is jumped to is shown with the rows around it
        self._from_top = False
        self._caption = Text()
        self._measured: dict[tuple[bool, bool], list[int]] = {}
        self._drawn: list[tuple[int | None, Text]] | None = None
        self._retitle()

    @property
    def rows(self) -> Sequence[Row]:
        """Filtered and sorted."""
        return self._arranged.rows

    @property
    def current(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def is_flat(self) -> bool:
        return bool(self.filter or self._sort_column(self.sheet))

    def show(
        self, sheet: Sheet[Row], select: Hashable | None = None, *, from_top: bool = False
    ) -> None:
        """The cursor goes to the row with the key `select`, or else stays with its own row.

        With `from_top` the first rows stay in view, and the cursor too if `select` is out of it.
        """
        self._from_top = from_top
        if select is not None:
            self.chosen, self._jumped = select, True
        self._newest, arranging = sheet, self._arrange(sheet)
        self.workers.cancel_node(self)
        if len(sheet.rows) <= BATCH:
            for _ in arranging:
                pass
        else:
            self.run_worker(_in_turns(arranging))

    def set_caption(self, caption: Text) -> None:
        """Words about the current row, in the bottom border."""
        self._caption = caption
        self._retitle()

    def row_as_text(self) -> str:
        row = self.rows[self.cursor]
        cells = (cell_lines(column, row, tall=False)[0].plain for column in self.sheet.columns)
        return "\t".join(filter(None, cells))

    def set_filter(self, text: str) -> None:
        self.filter = text
        self.show(self._newest)

    def select(self, key: Hashable) -> None:
        """Go to a row, and drop the filter if it hides that row."""
        if key in self._arranged.places and self.sheet is self._newest:
            self._jumped = True
            self.move_to(self._arranged.places[key])
        else:
            self.filter = ""
            if self.sheet.listed:  # sorting may hide it too
                self._sorted_by = None
            self.show(self._newest, key)

    def move_to(self, index: int) -> None:
        if self.rows:
            self._from_top = False
            self._place(max(min(index, len(self.rows) - 1), 0))
            self.chosen = self.sheet.key(self.rows[self.cursor])

    def next_heaviest(self, direction: int, *, start: bool) -> None:
        """Go to the row with the next largest weight, or the largest."""
        if not self._arranged.weights:
            return
        ranking = sorted(
            range(len(self.rows)), key=self._arranged.weights.__getitem__, reverse=True
        )
        first = start and ranking[0] != self.cursor
        rank = 0 if first else (ranking.index(self.cursor) + direction) % len(ranking)
        self.move_to(ranking[rank])

    def get_content_width(self, container: Size, viewport: Size) -> int:
        return least_width(self.sheet, measure(self.sheet, tall=False)) + 2

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return max(len(self.rows), 1) + self.sheet.header

    def action_move(self, rows: int) -> None:
        self.move_to(self.cursor + rows)

    def action_page(self, pages: float) -> None:
        seen = len({index for index, _ in self._lines() if index is not None})
        self.action_move(round(pages * max(seen, 2)))

    def action_open(self) -> None:
        if self.rows:
            self.post_message(self.Opened(self))

    def action_sort(self) -> None:
        # After the column that leads come the other numbers, and then names.
        columns = [column for column in self.sheet.columns if column.sort]
        columns.sort(key=lambda column: (not column.leads, not column.number))
        titles = [None, *(column.title for column in columns)]
        now = titles.index(self._sorted_by) if self._sorted_by in titles else 0
        self._sorted_by, self._reversed = titles[(now + 1) % len(titles)], False
        self.show(self._newest, select=_NO_ROW)

    def action_reverse(self) -> None:
        self._reversed = not self._reversed
        self.show(self._newest, select=_NO_ROW)

    def on_click(self, event: events.Click) -> None:
        offset, lines = event.get_content_offset(self), self._lines()
        if offset and offset.y < len(lines) and (index := lines[offset.y][0]) is not None:
            self.move_to(index)
            if event.chain == 2:
                self.action_open()

    def on_resize(self) -> None:
        # A pane that grows shows its first rows again, if the cursor stays in view.
        if self.cursor + 2 < self.size.height < _TALL:
            self._top = 0
        self._redraw()

    def watch_has_focus(self, value: bool) -> None:
        super().watch_has_focus(value)
        self._redraw()

    def render_line(self, y: int) -> Strip:
        lines = self._lines()
        return self.strip(lines[y][1] if y < len(lines) else Text())

    def _arrange(self, sheet: Sheet[Row]) -> Iterator[None]:
        arranged: Arrangement[Row] = Arrangement()
        by = self._sort_column(sheet)
        yield from arranged.fill(sheet, self.filter, by, reverse=self._reversed)
        if sheet is not self.sheet:
            self._measured = {}
        self.sheet, self._arranged = sheet, arranged
        # The row under the cursor also keeps its line on the screen.
        cursor = arranged.places.get(self.chosen, 0)
        self._top = max(cursor - (self.cursor - self._top), 0) if self.cursor else 0
        self._place(cursor)
        if self.styles.auto_dimensions:
            self.refresh(layout=True)

    def _place(self, cursor: int) -> None:
        self.cursor = cursor
        self._redraw()
        self.post_message(self.Moved(self))

    def _sort_column(self, sheet: Sheet[Row]) -> Column[Row] | None:
        return next((c for c in sheet.columns if c.sort and c.title == self._sorted_by), None)

    def _redraw(self) -> None:
        self._drawn = None
        self._retitle()
        self.refresh()

    def _retitle(self) -> None:
        title = Text(self.heading)
        if self.filter:
            title.append(f" /{self.filter}: {len(self.rows):,} of {len(self.sheet.rows):,}")
        if self._sort_column(self.sheet):
            title.append(f" · by {self._sorted_by}")
        self.border_title = title.append(" · reversed" if self._reversed else "")
        place = Text(f"{self.cursor + 1:,}/{len(self.rows):,}" if self.rows else "")
        room = self.size.width - len(place) - 7
        if self._caption and place and room > 8:
            caption = shorten(self._caption, room)
            place = Text.assemble(caption, f" {'─' * (room - caption.cell_len + 1)} ", place)
        self.border_subtitle = place

    def _lines(self) -> list[tuple[int | None, Text]]:
        if self._drawn is None:
            self._drawn = self._draw()
        return self._drawn

    def _draw(self) -> list[tuple[int | None, Text]]:
        sheet, (width, height) = self.sheet, self.size
        if not self.rows:
            words = Text("Nothing matches. Esc clears the filter." if sheet.rows else sheet.empty)
            wrapped = words.wrap(self.app.console, max(width - 4, 1))
            return [(None, Text("  ") + line) for line in wrapped]
        tall = height >= _TALL
        layout, cuts = self._lay_out(tall=tall, narrow=False)
        if cuts and sheet.narrow and width < _NARROW:
            layout, cuts = self._lay_out(tall=tall, narrow=True)
        header: list[tuple[int | None, Text]] = []
        if sheet.header and height > 1:
            titles = [Text(column.title, "dim") for column, _ in layout.columns]
            header = [(None, Text("  ") + join(layout, titles))]
        spells = height > 5 and cuts
        room, drawn = height - len(header) - spells, dict[int, list[Text]]()

        def lines(index: int) -> list[Text]:
            if index not in drawn:
                drawn[index] = self._draw_row(layout, index, tall=tall)
            return drawn[index]

        def first_above(last: int, room: int = room) -> int:
            used = len(lines(last))
            while last and (used := used + len(lines(last - 1))) <= room:
                last -= 1
            return last

        if self._from_top and height:
            self._from_top, self._top = False, 0
            if first_above(self.cursor):
                self.move_to(0)
                drawn.clear()
        if self._jumped and not first_above(self.cursor) <= self._top <= self.cursor:
            self._top = first_above(self.cursor, room // 2 + 1)
        self._jumped = False
        if self._top + room > len(self.rows):
            self._top = min(self._top, first_above(len(self.rows) - 1))
        self._top = max(min(self._top, self.cursor), first_above(self.cursor))
        body: list[tuple[int | None, Text]] = []
        for index in range(self._top, len(self.rows)):
            if len(body) >= room:
                break
            body += [(index, line) for line in lines(index)]
        if spells:
            line = Text("  ") + names_in_full(layout, self.rows[self.cursor])
            body = [*body[:room], (None, shorten(line, width))]
        return header + body

    def _lay_out(self, *, tall: bool, narrow: bool) -> tuple[Layout[Row], bool]:
        """And whether it cuts names."""
        sheet = replace(self.sheet, columns=self.sheet.narrow) if narrow else self.sheet
        if (tall, narrow) not in self._measured:
            self._measured[tall, narrow] = measure(sheet, tall=tall)
        layout = lay_out(sheet, self._measured[tall, narrow], self.size.width - 2)
        return layout, cuts_names(sheet, self._measured[tall, narrow], layout)

    def _draw_row(self, layout: Layout[Row], index: int, *, tall: bool) -> list[Text]:
        row, sheet = self.rows[index], self.sheet
        lines = [Text("  ") + line for line in row_lines(layout, row, tall=tall)]
        if index == self.cursor:
            lines[0] = Text(">") + lines[0][1:]
            if self.has_focus or not self.can_focus:
                lines[0] = Text.assemble((lines[0].plain[:-1], "reverse"), " ")
            else:
                lines[0].stylize("bold")
        if layout.bar and self._arranged.heaviest:
            share = self._arranged.weights[index] / self._arranged.heaviest
            lines[0].append_text(gauge(share, layout.bar, sheet.bar_style(row)))
        if tall and sheet.note and (note := sheet.note(row)):
            lines.append(shorten(Text("     ") + note, self.size.width))
        return lines


async def _in_turns(work: Iterator[None]) -> None:
    for _ in work:
        await asyncio.sleep(0)
