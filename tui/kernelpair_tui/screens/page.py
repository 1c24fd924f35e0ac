"""A page of text that fills the screen."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen

from kernelpair_tui.widgets.lines import Drawing, TextPane
from kernelpair_tui.widgets.text import key_hints

SENT = "Sent to the terminal's clipboard (in tmux: set -s set-clipboard on)."


class Page(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,?", "dismiss", "Back"),
        Binding("q", "app.leave", "Quit"),
    ]

    def __init__(self, title: str, drawing: Drawing, keys: Sequence[tuple[str, str]] = ()) -> None:
        super().__init__()
        self.body = TextPane(drawing, id="page")
        self.body.can_focus, self.body.border_title = True, Text(title)
        hints = [("j/k", "scroll"), *keys, ("esc", "back"), ("q", "quit")]
        self.footer = TextPane(lambda width: key_hints(hints, width), id="footer")

    def compose(self) -> ComposeResult:
        yield from (self.body, self.footer)

    def on_mount(self) -> None:
        self.set_focus(self.body)
