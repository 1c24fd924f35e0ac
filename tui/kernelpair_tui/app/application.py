"""The app: it runs the pipeline, hands what that says to the screen, and opens the dialogs."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.filter import LineFilter
from textual.screen import Screen

import kernelpair
from kernelpair import reports
from kernelpair.model.events import Finished
from kernelpair.model.options import Options, TraceInput
from kernelpair.reports.corrections import save
from kernelpair.support.errors import InputError
from kernelpair.support.text import count, printable
from kernelpair.tables.core.table import Row
from kernelpair_tui.app import questions
from kernelpair_tui.app.correcting import Corrector
from kernelpair_tui.app.terminal import THEME, AsciiFilter
from kernelpair_tui.app.typeahead import OrderedKeysApp
from kernelpair_tui.panes.views import views_with_rows
from kernelpair_tui.screens.ask import Choice
from kernelpair_tui.screens.browser import Browser
from kernelpair_tui.screens.export import ExportDialog
from kernelpair_tui.screens.help import help_page, keys_of, own_bindings
from kernelpair_tui.screens.page import Page
from kernelpair_tui.screens.pane_screen import PaneScreen
from kernelpair_tui.screens.timeline_keys import TIMELINE_KEYS
from kernelpair_tui.session import Further, Session, Slot, Stream, import_for_views
from kernelpair_tui.widgets.lines import Lines
from kernelpair_tui.widgets.table import Table

_REDRAW_S = 0.1  # events that come within this time are drawn together


class KernelpairApp(OrderedKeysApp):
    TITLE = "kernelpair"
    CSS_PATH = "app.tcss"
    ALLOW_SELECT = False
    ENABLE_COMMAND_PALETTE = False  # Textual's crashes on PageDown while its list is being filled
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("e", "export", "Export a report"),
        Binding("R", "reproduce", "Write a script that times the shape"),
        Binding("p", "phase", "Next phase"),
        Binding("r", "steps", "Choose a range of steps"),
        Binding("d", "rank", "Choose a rank or a GPU"),
        Binding("c", "correct", "Correct a kernel, a pair, a phase or the layers"),
        Binding("x", "swap", "Swap A and B"),
        Binding("o", "open", "Open or replace a trace"),
        Binding("ctrl+p", "commands", "Search the commands"),
        Binding("?", "help", "Help"),
        Binding("ctrl+z", "suspend_process", "Suspend to the shell"),
        Binding("q", "leave", "Quit"),
        Binding("ctrl+c", "quit", "Quit, from anywhere", priority=True),
    ]

    def __init__(
        self,
        a: TraceInput | None = None,
        b: TraceInput | None = None,
        options: Options | None = None,
        *,
        further: Further = ((), ()),
        stream: Stream = kernelpair.stream,
        ascii_only: bool = False,
    ) -> None:
        super().__init__()
        self.register_theme(THEME)
        self.theme, self.animation_level = THEME.name, "none"
        slots = [Slot(x, repeats=runs) for x, runs in zip((a, b), further, strict=True) if x]
        self.session = Session.of(slots, options or Options())
        self._stream, self._ascii = stream, [AsciiFilter()] * ascii_only
        self._last_result: Session | None = None
        self._redraw_due = False

    @property
    def failed(self) -> bool:
        return self.session.failed

    def get_default_screen(self) -> Screen[None]:
        self.browser = Browser()
        return self.browser

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    def on_mount(self) -> None:
        self.browser.show(self.session)

    def on_ready(self) -> None:
        # Started after the first frame, which the pipeline's imports would delay.
        if self.session.slots:
            self._run(self.session)
        else:
            self.action_open()

    def before_key(self) -> None:
        self.browser.unsay()

    def load(self, session: Session | None) -> None:
        if session:
            self.session = session
            self.browser.show_error(None)
            self.browser.show(session)
            self._run(session)

    @work(exclusive=True, group="pipeline")
    async def _run(self, session: Session) -> None:
        try:
            async with aclosing(session.run(self._stream)) as coming:
                async for event in coming:
                    if isinstance(event, Finished):
                        await import_for_views()
                        session.views = await asyncio.to_thread(views_with_rows, event.comparison)
                    session.apply(event)
                    if isinstance(event, Finished):
                        self._last_result = session
                    elif not self._redraw_due:
                        self._redraw_due = True
                        self.set_timer(_REDRAW_S, self._redraw)
        except Exception as error:
            session.error = error if isinstance(error, InputError) else as_bug(error)
            self.session = self._last_result or session
            self.browser.show(self.session)
            self.browser.show_error(session.error)
        else:
            self.browser.show(session)
        self._redraw_due = False

    def _redraw(self) -> None:
        if self._redraw_due:
            self._redraw_due = False
            self.browser.show_progress()

    def _has_result(self) -> bool:
        if not self.session.comparison:
            self.browser.say(
                "Still reading." if self.session.loading else "Press o to open a trace."
            )
        return self.session.comparison is not None

    def action_phase(self) -> None:
        session = self.session
        if not self._has_result() or not session.comparison or not session.phase:
            return
        phases = session.comparison.phases
        if session.options.phase:
            self.load(session.again(options=replace(session.options, phase=None)))
            self.browser.say("Now comparing every phase; p goes to the next.")
        elif len(phases) == 1:
            self.browser.say(f"There is one phase to show: {session.phase.name}.")
        else:
            session.phase_name = phases[(phases.index(session.phase) + 1) % len(phases)].name
            self.browser.show(session)

    def action_swap(self) -> None:
        if not self.session.paired:
            self.browser.say("There is nothing to swap. Press o to open a second trace.")
        elif self._has_result():
            self.load(self.session.swapped())

    @work
    async def action_open(self) -> None:
        self.load(await questions.traces(self, self.session))

    @work
    async def action_steps(self) -> None:
        if self._has_result():
            self.load(await questions.steps(self, self.session))

    async def action_rank(self) -> None:
        if self._has_result():
            await self.browser.go("ranks", remember=True)

    @work
    async def action_correct(self) -> None:
        if not self._has_result():
            return
        view, session = self.browser.layers_view, self.session
        corrector = Corrector(self, session, view.current_layer, view.pairs_table.current)
        try:
            corrections = await corrector.ask()
        except InputError as error:
            self.browser.show_error(error)
            return
        if corrections:
            self.load(session.again(options=replace(session.options, corrections=corrections)))
            unsaved = len(corrections.unsaved)
            self.browser.say(
                f"{count(unsaved, 'unsaved correction')}. c saves or undoes."
                if unsaved
                else "Nothing is unsaved."
            )

    @work
    async def action_leave(self) -> None:
        corrections = self.session.options.corrected_by
        if corrections.unsaved:
            title = (
                f"{count(len(corrections.unsaved), 'correction is', 'corrections are')} not saved"
            )
            choices = [f"Save to {printable(corrections.path)}, and quit", "Quit without saving"]
            if (place := await self.push_screen_wait(Choice(title, choices))) is None:
                return
            try:
                if place == 0:
                    save(corrections)
            except InputError as error:
                self.browser.show_error(error)
                return
        self.exit()

    @work
    async def action_commands(self) -> None:
        browser = self.browser
        owners: dict[type[DOMNode], DOMNode] = {Browser: browser, PaneScreen: browser}
        owners = {KernelpairApp: self, **owners, Table: browser.pane}
        commands: list[tuple[str, str, DOMNode]] = [
            (f"{binding.description} ({keys_of(binding)})", binding.action, target)
            for owner, target in owners.items()
            for binding in own_bindings(owner)
            if binding.key not in ("ctrl+p", "ctrl+c")
        ]
        for view in (view for view in browser.views if not view.digit):
            commands.append((view.title(self.session), f"pane('{view.name}')", browser))
        labels = [label for label, _, _ in commands]
        place = await self.push_screen_wait(Choice("Commands", labels, search=True))
        if place is not None:
            await self.run_action(*commands[place][1:])

    def on_table_opened(self, event: Table.Opened) -> None:
        row = event.table.current
        if event.table.id == "ranks" and row and not row["chosen"]:
            self.load(self.session.with_rank(row["trace"], row.item))

    async def action_export(self) -> None:
        comparison, phase, pane = self.session.comparison, self.session.phase, self.browser.pane
        if self._has_result() and comparison and phase:
            layer = self.browser.layers_view.current_layer if pane.id == "pairs" else None
            view = reports.Scope(phase=phase.name, table=pane.id, layer=layer, filter=pane.filter)
            if (shown := self.browser.view) and shown.name == pane.id:
                table = shown.table.part_of or shown.table.name
                view = replace(view, table=table, phase=None if shown.of_iteration else phase.name)
            name = str(pane.id).replace("_", " ") + (f" /{pane.filter}" if pane.filter else "")
            await self.push_screen(ExportDialog(comparison, view, name), self._exported)

    @work
    async def action_reproduce(self) -> None:
        row, comparison = self.browser.pane.current, self.session.comparison
        if comparison and isinstance(row, Row) and (shape := row.get("reproducible")):
            self._exported(await questions.reproducer_file(self, comparison, shape))
        else:
            self.browser.say("Choose a GEMM, dense attention or convolution in Shapes, under f.")

    def _exported(self, path: Path | None) -> None:
        if path:
            self.browser.say(Text.assemble(("Wrote ", "bold green"), printable(str(path))))

    async def action_help(self) -> None:
        sections = {
            "Explore": list(own_bindings(Browser, Table)),
            "Compare": list(own_bindings(KernelpairApp)),
            "Move": list(own_bindings(Lines)),
            "Panes and views": list(own_bindings(PaneScreen)),
            "In the timeline": TIMELINE_KEYS,
        }
        if self.screen is not self.browser:
            sections = {"In the timeline": TIMELINE_KEYS} | sections
        await self.push_screen(Page("Help", partial(help_page, sections)))


def as_bug(error: Exception) -> InputError:
    cause = f"The analysis failed with {type(error).__name__}: {error}."
    return InputError("kernelpair", cause, "This is a bug. Please report it, with this message.")
