"""Small questions: one of a few choices, or a line of text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input

from kernelpair.support.errors import InputError
from kernelpair_tui.widgets.entry import Entry
from kernelpair_tui.widgets.lines import TextPane
from kernelpair_tui.widgets.sheet import Column, Sheet
from kernelpair_tui.widgets.table import Table
from kernelpair_tui.widgets.text import hints

Answer = TypeVar("Answer")

# For a list under a line of input, which keeps the focus.
LIST_KEYS: list[BindingType] = [
    Binding("down,ctrl+n", "move(1)"),
    Binding("up", "move(-1)"),
    Binding("pagedown", "move(10)"),
    Binding("pageup", "move(-10)"),
]


class Dialog(ModalScreen[Answer]):
    """Its answer is None after Esc."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Cancel")]

    def frame(self, title: str, keys: Sequence[tuple[str, str]], *content: Widget) -> Widget:
        box = Vertical(*content, id="dialog")
        box.border_title = Text(title)
        box.border_subtitle = hints([*keys, ("esc", "cancel")])
        return box


class Choice(Dialog[int]):
    """With `search`, typing narrows the choices."""

    BINDINGS: ClassVar[list[BindingType]] = LIST_KEYS

    def __init__(
        self, title: str, choices: Sequence[str], current: int = 0, *, search: bool = False
    ) -> None:
        super().__init__()
        self._question, self._choices, self._current = title, choices, current
        self._table: Table[int] = Table(id="choices")
        self._table.can_focus, self._table.styles.height = not search, len(choices)
        self._content: list[Widget] = [Entry(), self._table] if search else [self._table]

    def compose(self) -> ComposeResult:
        yield self.frame(self._question, [("enter", "choose")], *self._content)

    def on_mount(self) -> None:
        self._show(range(len(self._choices)), self._current)
        self.set_focus(self._content[0])

    def _show(self, rows: Sequence[int], current: int | None) -> None:
        column: Column[int] = Column("", self._choices.__getitem__, least=20)
        self._table.show(
            Sheet(rows, [column], int, empty="Nothing matches.", header=False), current
        )

    def action_move(self, rows: int) -> None:
        self._table.action_move(rows)

    def on_input_changed(self, event: Input.Changed) -> None:
        words, choices = event.value.casefold().split(), enumerate(self._choices)
        rows = [n for n, text in choices if all(word in text.casefold() for word in words)]
        self._show(rows, next(iter(rows), None))

    def on_input_submitted(self) -> None:
        self._table.action_open()

    def on_table_opened(self, event: Table.Opened) -> None:
        event.stop()
        self.dismiss(self._table.current)


class Prompt(Dialog[str]):
    """`check` raises InputError to keep the dialog open and have its message shown."""

    def __init__(self, title: str, advice: str, value: str, check: Callable[[str], object]) -> None:
        super().__init__()
        self._question, self._check = title, check
        self._entry, self._advice = Entry(value), TextPane(lambda width: Text(advice), id="advice")

    def compose(self) -> ComposeResult:
        yield self.frame(self._question, [("enter", "apply")], self._entry, self._advice)

    def on_mount(self) -> None:
        self.set_focus(self._entry)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            self._check(event.value)
        except InputError as error:
            self._advice.show(Text(f"{error.cause} {error.remedy}", "bold red"))
        else:
            self.dismiss(event.value)
