"""The trend: its headline, a plot, and the runs or the ledger's rows below."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.screen import ModalScreen

from kernelpair import reports
from kernelpair.model.events import RunRead
from kernelpair.model.trend import Run, Trend
from kernelpair.reports.trend.plots import in_characters, lay_out
from kernelpair.support.errors import InputError
from kernelpair.support.text import count, printable
from kernelpair.tables.core import table as declared
from kernelpair.tables.core.table import Row
from kernelpair.tables.trend import RUNS, ledger_by_level, trend_rows
from kernelpair_tui.panes import look
from kernelpair_tui.panes.warnings import about_warning
from kernelpair_tui.screens.ask import Choice, Prompt
from kernelpair_tui.screens.help import keys_of, own_bindings
from kernelpair_tui.screens.page import Page
from kernelpair_tui.widgets.lines import Lines, TextPane
from kernelpair_tui.widgets.sheet import Column, Sheet
from kernelpair_tui.widgets.table import Table
from kernelpair_tui.widgets.text import KEY, Fields, key_hints, shorten

_MARKS = {"@": "bold reverse", "o": look.SIDE["a"], "x": "yellow", "^": "bold yellow"}


class TrendScreen(ModalScreen[None]):
    DEFAULT_CSS = """
    TrendScreen Table { height: 1fr; }
    TrendScreen #trend-plot { height: auto; padding: 0 1; }
    TrendScreen #trend-note { height: 2; padding: 0 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "change(1)", "Next lasting change"),
        Binding("N", "change(-1)", "Previous lasting change"),
        Binding("tab,shift+tab,h,l", "switch", "The runs, or the ledger's rows"),
        Binding("3", "warnings", "Warnings"),
        Binding("e", "export", "Export a report"),
        Binding("?", "help", "Help"),
        Binding("q", "app.leave", "Quit"),
    ]

    @dataclass
    class Chosen(Message):
        runs: Sequence[Run]  # the one before, if any, and the chosen one
        phase: str

    def __init__(self) -> None:
        super().__init__()
        self.trend: Trend | None = None
        self.failed = False
        self._runs: Table[Row] = Table(id="runs")
        self._costs: Table[Row] = Table(id="costs")
        self._costs.display = False
        self._head, self._plot = TextPane(id="headline"), TextPane(id="trend-plot")
        self._note, self._footer = TextPane(id="trend-note"), TextPane(id="footer")

    def compose(self) -> ComposeResult:
        yield from (self._head, self._plot, self._runs, self._costs, self._note, self._footer)

    def on_mount(self) -> None:
        self.set_focus(self._runs)
        self._show_keys()

    def show_progress(self, read: RunRead) -> None:
        self._head.show(f"Read {read.done:,} of {count(read.total, 'run')}")

    def show_error(self, error: InputError) -> None:
        self.failed = True
        self._head.show(Text(printable(str(error)), "bold red"))

    def show(self, trend: Trend) -> None:
        first, self.trend = self.trend is None, trend
        self._head.show(Group(Text(trend.text, "bold"), Text(trend.caveat)))
        self._runs.heading = f"{trend.phase}: {count(len(trend.runs), 'run')}"
        changes = [run for run in trend.runs if run.changed]
        start = max(changes, key=lambda run: abs(run.change or 0), default=trend.runs[-1])
        self._runs.show(
            _sheet(RUNS, trend_rows(trend, RUNS), "path"), start.path if first else None
        )
        table, rows = ledger_by_level(trend)
        self._costs.heading = table.title
        self._costs.show(_sheet(table, rows, "name"))
        self._show_keys()

    def on_resize(self) -> None:
        self._show_row()

    def on_table_moved(self, event: Table.Moved) -> None:
        event.stop()
        self._show_row()

    def on_table_opened(self, event: Table.Opened) -> None:
        event.stop()
        if event.table is self._costs:
            self.action_switch()
        elif self.trend and (row := self._runs.current):
            if row.item.standing == "unreadable":
                self._footer.show("This run cannot be read.")
                return
            earlier = self.trend.runs[: self._number(row)]
            # In a sweep that is repeated, the run before is the last of the same size.
            before = [x for x in earlier if x.wall_us and x.size == row.item.size]
            before = before or [run for run in earlier if run.wall_us]
            self.post_message(self.Chosen([*before[-1:], row.item], self.trend.phase))

    def action_switch(self) -> None:
        self._runs.display, self._costs.display = self._costs.display, self._runs.display
        self.set_focus(self._runs if self._runs.display else self._costs)
        self._show_row()

    def action_change(self, direction: int) -> None:
        if self.trend and (row := self._runs.current):
            runs, here = self.trend.runs, self._number(row)
            order = (runs[(here + direction * n) % len(runs)] for n in range(1, len(runs) + 1))
            if found := next((run for run in order if run.changed), None):
                self._runs.select(found.path)
            else:
                self._footer.show("No lasting change was found.")

    async def action_warnings(self) -> None:
        warnings = self.trend.warnings if self.trend else ()
        page = Group(*(Group(about_warning(x), Text()) for x in warnings)) if warnings else "None."
        await self.app.push_screen(Page("Warnings", lambda width: page))

    async def action_help(self) -> None:
        keys = [("enter", "Compare this run with the one before; Esc or T returns")]
        keys += [
            (keys_of(x), x.description)
            for x in own_bindings(TrendScreen, Lines, Table)
            if x.key != "enter"
        ]
        page = Fields((Text(key, KEY), meaning) for key, meaning in keys)
        await self.app.push_screen(Page("Help", lambda width: page))

    @work
    async def action_export(self) -> None:
        advice = "The extension sets the format: .html, .md, .txt, .json or .csv."
        ask = Prompt("Export the trend", advice, "kernelpair-trend.html", str)
        if not self.trend or not (path := (await self.app.push_screen_wait(ask) or "").strip()):
            return
        write = partial(reports.export, self.trend, path)
        try:
            try:
                written = await asyncio.to_thread(write)
            except reports.FileExists:
                if (
                    await self.app.push_screen_wait(
                        Choice("It exists", ["Keep it", "Overwrite it"])
                    )
                    != 1
                ):
                    return
                written = await asyncio.to_thread(write, overwrite=True)
        except InputError as error:
            self._footer.show(Text(printable(str(error)), "bold red"))
        else:
            self._footer.show(Text.assemble(("Wrote ", "bold green"), printable(str(written))))

    def _number(self, row: Row) -> int:
        return next(
            n for n, run in enumerate(self.trend.runs if self.trend else ()) if run is row.item
        )

    def _show_row(self) -> None:
        if not (trend := self.trend) or not (row := self._runs.current):
            return
        cost = self._costs.current.item if self._costs.display and self._costs.current else None
        layout, height = lay_out(trend, cost), max(min(self.size.height // 4, 14), 3)
        cursor = self._number(row)

        def draw(width: int) -> RenderableType:
            *lines, labels = map(Text, in_characters(layout, width, height, cursor))
            for line in lines:
                for place in range(9, len(line)):
                    line.stylize(_MARKS.get(line.plain[place], "dim"), place, place + 1)
            title = Text.assemble(
                (layout.title, "bold"), (f"   @ this run  {layout.legend}", "dim")
            )
            return Group(Text(), shorten(title, width), *lines, labels)

        self._plot.show(draw)
        self._note.show(" ".join(filter(None, (row["cause"], row["note"]))) * (not cost))
        self._show_keys()

    def _show_keys(self) -> None:
        warnings = len(self.trend.warnings) if self.trend else 0
        keys = [
            *[("enter", "against the run before")] * self._runs.display,
            ("n", "next change"),
            ("tab", "ledger" if self._runs.display else "runs"),
            *[("3", count(warnings, "warning"))] * bool(warnings),
            ("e", "export"),
        ] * bool(self.trend)
        self._footer.show(lambda width: key_hints([*keys, ("?", "help"), ("q", "quit")], width))


def _sheet(table: declared.Table, rows: list[Row], key: str) -> Sheet[Row]:
    columns = [
        Column(
            field.heading,
            field.text,
            number=field.kind.is_number,
            least=None if field.kind.is_number or field.kind.choices else 20,
            optional={"note": 3, "busy_us": 2, "kind": 1}.get(field.name, 0),
            sort=field.sort_key,
        )
        for field in table.shown()
    ]
    return Sheet(rows, columns, key=lambda row: getattr(row.item, key))
