"""The main screen's jumps: from a row, a warning or a gap to its evidence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from rich.console import Group
from rich.text import Text
from textual.binding import Binding, BindingType

from kernelpair.inspection.evidence import evidence, ranked_causes
from kernelpair.model.problems import TraceWarning
from kernelpair.model.warnings import CODES
from kernelpair.support.text import duration
from kernelpair.tables.steps import STEPS
from kernelpair_tui.panes import look
from kernelpair_tui.panes.list_view import about, row_key
from kernelpair_tui.panes.pairs import pair_as_text
from kernelpair_tui.panes.steps import step_page
from kernelpair_tui.panes.views import PANES
from kernelpair_tui.panes.warnings import about_warning, traces_page
from kernelpair_tui.screens.page import SENT, Page
from kernelpair_tui.screens.pane_screen import PaneScreen
from kernelpair_tui.widgets.table import Table
from kernelpair_tui.widgets.text import hints


class Browser(PaneScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "next_gap(1)", "Next largest gap"),
        Binding("N", "next_gap(-1)", "Previous largest gap"),
        Binding("space", "read", "Read all that is known of the row"),
        Binding("y", "copy", "Copy the row; of a pair, its full names"),
        Binding("i", "about", "About the traces"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._walk: tuple[object, int] = (None, 0)  # what `n` last went through, and how far

    async def action_next_gap(self, direction: int) -> None:
        phase, (walked, rank) = self.session.phase, self._walk
        if not phase or not phase.causes:
            return
        if self.pane.id not in PANES:
            self.pane.next_heaviest(direction, start=walked is not self.pane.sheet)
            self._walk = self.pane.sheet, 0
            return
        if not (causes := ranked_causes(phase)):
            self.say("No gaps are given, since the verdict is withheld.")
            return
        rank = (rank + direction) % len(causes) if walked is phase else 0
        self._walk, cause = (phase, rank), causes[rank]
        await self._show_pairs(cause.pairs, remember=False)
        paired = self.session.paired
        size = look.gap_in_words(cause.times) if paired else duration(cause.times.a_us)
        place = f"{'Gap' if paired else 'Time'} {rank + 1} of {len(causes)}: "
        keys = hints([("n", "next"), ("enter", "details")])
        self.say(Text.assemble((place, "bold"), f"{cause.name}, ", size, " a step  ", keys))

    def action_copy(self) -> None:
        if (row := self.pane.current) is not None:
            is_pair = self.pane is self.layers_view.pairs_table
            self.app.copy_to_clipboard(pair_as_text(row) if is_pair else self.pane.row_as_text())
            self.say(f"{SENT} To save to a file, press e.")

    async def action_read(self) -> None:
        row, view = self.pane.current, self.view
        if row is not None and self.pane is self.warnings:
            await self._read_warning(row)
        elif row and view and view.name != "steps" and (page := about(self.session, row)):
            await self.app.push_screen(Page(view.title, lambda width: page))
        elif not view or view.name == "steps":
            self.pane.action_open()

    async def action_about(self) -> None:
        await self.app.push_screen(Page("The traces", lambda width: traces_page(self.session)))

    async def on_table_opened(self, event: Table.Opened) -> None:
        row: Any = event.table.current
        comparison, phase = self.session.comparison, self.session.phase
        layer = self.layers_view.current_layer
        match event.table.id:
            case "layers":
                await self.go("pairs")
            case "warnings":
                await self._open_warning(row)
            case _ if not comparison or not phase:
                self.say("Details come when all layers are aligned.")
            case "pairs" if comparison and phase and layer:
                from kernelpair_tui.screens.details import DetailsPage  # imports numpy

                await self.app.push_screen(DetailsPage(comparison, phase, layer, row))
            case "steps" if comparison:
                page = step_page(comparison.traces[row["trace"]].profile, row)
                title = f"Step {row['step']} of {row['trace'].upper()}"
                await self.app.push_screen(Page(title, lambda width: page))
            case "ranks":
                return  # the app reads that rank
            case _ if row.get("pairs"):
                await self._show_pairs(row["pairs"], remember=True)
            case _:
                await self.action_read()
        event.stop()

    async def _show_pairs(self, pair_ids: Sequence[int], *, remember: bool) -> None:
        if not (phase := self.session.phase_of(pair_ids)):
            return
        if phase is not self.session.phase:
            self.session.phase_name = phase.name
            self.show(self.session)
        await self.go("pairs", remember=remember)
        self.layers_view.go_to(*evidence(phase, pair_ids)[0])

    async def _open_warning(self, warning: TraceWarning) -> None:
        comparison, side = self.session.comparison, warning.trace or "a"
        step, pair = warning.step, -1
        if comparison and warning.event is not None:
            trace = comparison.traces[side]
            step, pair = int(trace.profile.step[warning.event]), int(trace.pair[warning.event])
        leads_to = CODES[warning.code].evidence if warning.code in CODES else "traces"
        if self.session.phase_of([pair]):
            await self._show_pairs([pair], remember=True)
        elif comparison and step is not None and step >= 0:
            await self.go("steps", remember=True)
            rows = (row for row in self.session.rows(STEPS) if row["trace"] == side)
            self.pane.select(next((row_key(row) for row in rows if row["step"] == step), None))
        elif comparison and leads_to != "traces":
            await self.go(leads_to, remember=True)
        else:
            await self._read_warning(warning)

    async def _read_warning(self, warning: TraceWarning) -> None:
        page = Group(about_warning(warning), Text(), traces_page(self.session))
        await self.app.push_screen(Page("Warning", lambda width: page))
