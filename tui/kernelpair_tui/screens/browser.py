"""The main screen's jumps: from a row, a warning or a gap to its evidence."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from rich.console import Group
from rich.text import Text
from textual.binding import Binding, BindingType

from kernelpair.inspection.evidence import evidence
from kernelpair.model.problems import Side, TraceWarning
from kernelpair.model.warnings import CODES
from kernelpair.tables.core.table import Row
from kernelpair.tables.fixes import FIXES
from kernelpair.tables.ledger import CAUSE, LEDGER
from kernelpair.tables.steps import STEPS
from kernelpair_tui.panes.headline import cause_size
from kernelpair_tui.panes.list_view import about, row_key
from kernelpair_tui.panes.pairs import pair_as_text
from kernelpair_tui.panes.steps import step_page
from kernelpair_tui.panes.views import PANES, View
from kernelpair_tui.panes.warnings import about_warning, traces_page
from kernelpair_tui.screens.page import SENT, Page
from kernelpair_tui.screens.pane_screen import PaneScreen
from kernelpair_tui.widgets.table import Table
from kernelpair_tui.widgets.text import hints, shorten

if TYPE_CHECKING:
    from kernelpair.inspection.whole_run import WholeRun


class Browser(PaneScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "next_gap(1)", "Next largest cause"),
        Binding("N", "next_gap(-1)", "Previous largest cause"),
        Binding("space", "read", "Read the row in full; open or close a fold"),
        Binding("z", "whole_run", "Timeline of the whole run"),
        Binding("y", "copy", "Copy the row; of a pair, its full names"),
        Binding("i", "about", "About the traces"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._walk: tuple[object, int] = (None, 0)  # what `n` last went through, and how far
        self._walked_to: object = None  # the ledger's row that it went to
        self._run: WholeRun | None = None
        self._shared: object = None  # the pair that the panes and the timeline last agreed on

    async def action_next_gap(self, direction: int) -> None:
        session, (walked, rank), row = self.session, self._walk, self.pane.current
        if not session.judged:
            return
        if self.pane.id not in PANES and not (row and row.item is self._walked_to):
            self.pane.next_heaviest(direction, start=walked is not self.pane.sheet)
            self._walk = self.pane.sheet, 0
            return
        if not (causes := session.causes):
            self.say("No causes are given without a verdict." if session.withheld else "No gaps.")
            return
        rank = (rank + direction) % len(causes) if walked is session.judged else 0
        self._walk, cause = (session.judged, rank), causes[rank]
        self._walked_to = cause.item
        if cause["pairs"]:
            await self._show_pairs(cause["pairs"], remember=False)
        else:
            await self._show_ledger(cause, remember=False)
        keys = hints([("n", "next"), ("enter", "details" if cause["pairs"] else "timeline")])
        place = (f"{rank + 1} of {len(causes)}: ", "bold")
        words = Text.assemble(place, cause_size(cause), f", {CAUSE.text(cause)}")
        self.say(shorten(words, self.size.width - len(keys) - 4) + "  " + keys)

    async def action_whole_run(self, cause: Row | None = None) -> None:
        """It opens on `cause`, or else on a pair that was chosen since it was last open."""
        if not (comparison := self.session.comparison):
            self.say("The timeline comes when the traces are compared.")
            return
        if comparison.needs_events:
            self.say(comparison.needs_events)
            return
        from kernelpair.inspection.whole_run import WholeRun  # these import numpy
        from kernelpair_tui.screens import timeline

        if not self._run or self._run.comparison is not comparison:
            self.say("Laying out the timeline...")
            self._run = await asyncio.to_thread(WholeRun, comparison)
            self.unsay()
        if self.session.comparison is not comparison or self.app.screen is not self:
            return
        run, pair = self._run, self.layers_view.pairs_table.current
        if cause:
            timeline.show_cause(run, cause)
        elif pair and self.pane is self.layers_view.pairs_table and pair is not self._shared:
            timeline.show_pair(run, pair)
        opened_on = run.side, run.event

        async def closed(focus: bool | None) -> None:
            moved = (run.side, run.event) != opened_on and not self.view
            if (focus or moved) and self.session.phase_of([run.pair]):
                await self._show_pairs([run.pair], remember=bool(self.view))
            self._shared = self.layers_view.pairs_table.current

        await self.app.push_screen(timeline.TimelineScreen(self.session, run, cause), closed)

    def action_copy(self) -> None:
        if (row := self.pane.current) is not None:
            is_pair = self.pane is self.layers_view.pairs_table
            self.app.copy_to_clipboard(pair_as_text(row) if is_pair else self.pane.row_as_text())
            self.say(f"{SENT} To save to a file, press e.")

    async def action_read(self) -> None:
        row, view = self.pane.current, self.view
        if row is not None and self.pane is self.warnings:
            await self._read_warning(row)
        elif self.pane.id == "layers" and self.layers_view.toggle_fold():
            return
        elif row and view and view.name != "steps" and (page := about(self.session, row)):
            await self.app.push_screen(Page(view.title(self.session), lambda width: page))
        elif not view or view.name == "steps":
            self.pane.action_open()

    async def action_about(self) -> None:
        await self.app.push_screen(Page("The traces", lambda width: traces_page(self.session)))

    async def on_table_opened(self, event: Table.Opened) -> None:
        row: Any = event.table.current
        comparison, phase = self.session.comparison, self.session.phase
        layer = self.layers_view.current_layer
        match event.table.id:
            case "layers" if row.role == "idle":
                await self._show_idle(None)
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
            case _ if row.table is FIXES:
                named = (x for x in self.session.causes if x["name"] == row["what"])
                await self._show_ledger(next(named, None), remember=True)
            case _ if row.table is LEDGER and (row.item.longest_gaps or row["kind"] == "copy"):
                await self.action_whole_run(row)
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

    async def _show_ledger(self, row: Row | None, *, remember: bool) -> None:
        whole = self.session.judged is not self.session.phase
        await self.go(View(LEDGER, whole).name, remember=remember)
        if row:
            self.pane.select(row_key(row))

    async def _show_idle(self, side: Side | None) -> None:
        """The largest idle row of one side, or the one with the largest gap."""
        rows = [row for row in self.session.causes if row["kind"] == "idle"]
        rows.sort(key=lambda row: -row.item.times.of(side) if side else 0)
        await self._show_ledger(next(iter(rows), None), remember=True)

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
        elif comparison and leads_to == "ledger":
            await self._show_idle(warning.trace)
        elif comparison and leads_to != "traces":
            await self.go(leads_to, remember=True)
        else:
            await self._read_warning(warning)

    async def _read_warning(self, warning: TraceWarning) -> None:
        page = Group(about_warning(warning), Text(), traces_page(self.session))
        await self.app.push_screen(Page("Warning", lambda width: page))
