"""The app for `kernelpair trend`: the trend lies over the usual screen, which compares two runs."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import ClassVar

from textual import events, work
from textual.binding import Binding, BindingType

from kernelpair.model.events import RunRead, TrendFound
from kernelpair.model.options import Options, TraceInput
from kernelpair.pipeline.run import following, in_turns
from kernelpair.support.errors import InputError
from kernelpair_tui.app.application import KernelpairApp, as_bug
from kernelpair_tui.screens.trend import TrendScreen
from kernelpair_tui.session import Session, Slot


class TrendApp(KernelpairApp):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("T", "trend", "Back to the trend")]

    def __init__(
        self, runs: Sequence[TraceInput], options: Options, *, ascii_only: bool = False
    ) -> None:
        super().__init__(options=options, ascii_only=ascii_only)
        self._runs, self._options = runs, options

    @property
    def failed(self) -> bool:
        return self.trend_screen.failed

    def on_mount(self) -> None:
        self.trend_screen = TrendScreen()
        self.install_screen(self.trend_screen, "trend")
        self.push_screen("trend")

    def on_ready(self, event: events.Ready) -> None:  # type: ignore[override]
        event.prevent_default()  # the usual app would open the file picker
        self._follow()

    def action_trend(self) -> None:
        self.push_screen("trend")
        if self.session.slots and self.session.options.corrections != self._options.corrections:
            self._options = replace(self._options, corrections=self.session.options.corrections)
            self._follow()

    def on_pane_screen_left(self) -> None:
        self.action_trend()

    def on_trend_screen_chosen(self, event: TrendScreen.Chosen) -> None:
        self.pop_screen()
        slots = [Slot(run.source) for run in event.runs]
        self.load(Session.of(slots, self._options, event.phase))
        self.browser.say("Esc or T returns to the trend.")

    @work(exclusive=True, group="trend")
    async def _follow(self) -> None:
        try:
            async with aclosing(in_turns(following(self._runs, self._options))) as coming:
                async for event in coming:
                    if isinstance(event, RunRead):
                        self.trend_screen.show_progress(event)
                    elif isinstance(event, TrendFound):
                        self.trend_screen.show(event.trend)
        except Exception as error:
            self.trend_screen.show_error(error if isinstance(error, InputError) else as_bug(error))
