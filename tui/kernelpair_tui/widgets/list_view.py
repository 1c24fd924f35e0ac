"""One of the views of `views.catalog`."""

from __future__ import annotations

from typing import Any

from textual.app import ComposeResult
from textual.containers import Vertical

from kernelpair_tui import look
from kernelpair_tui.session import Session
from kernelpair_tui.views.catalog import View
from kernelpair_tui.views.steps import steps_overview
from kernelpair_tui.widgets.lines import TextPane
from kernelpair_tui.widgets.sheet import Sheet
from kernelpair_tui.widgets.table import Table


class ListView(Vertical):
    def __init__(self, view: View) -> None:
        super().__init__(id=f"{view.table}-view", classes="view")
        self.view = view
        self.table: Table[Any] = Table(f"{view.key} {view.title}: {view.heading}", id=view.table)
        self._about = TextPane().add_class("about" if view.about else "plot")
        if view.about:
            self._about.border_subtitle = look.hints([("space", "read in full")])
        self._session = Session()
        self._shown: object = None

    def compose(self) -> ComposeResult:
        yield from (self.table, self._about) if self.view.about else (self._about, self.table)

    def show(self, session: Session) -> None:
        self._session, phase = session, session.phase
        if not phase:
            self.table.show(Sheet(empty="Reading..." if session.loading else ""))
        elif self.view.needs_two and not session.paired:
            self.table.show(Sheet(empty="This needs two traces. Press o to open a second one."))
        elif phase is not self._shown:
            self.table.show(self.view.sheet(session, phase))
        self._shown = phase

    def on_table_moved(self) -> None:
        session, row = self._session, self.table.current
        self.set_class(not self.table.sheet.rows, "-empty")
        comparison, phase = session.comparison, session.phase
        if comparison and phase and not self.view.about:
            height = max(min((self.screen.size.height - 26) // 4, 6), 1)
            self._about.show(lambda width: steps_overview(comparison, phase, row, width, height))
        else:
            about = self.view.about
            self._about.show(about(session, phase, row) if about and phase and row else "")

    def on_resize(self) -> None:
        self.on_table_moved()
