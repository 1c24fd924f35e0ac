"""A line of input."""

from __future__ import annotations

from textual.widgets import Input


class Entry(Input):
    def __init__(self, value: str = "", *, placeholder: str = "", id: str | None = None) -> None:
        super().__init__(value, placeholder, id=id, compact=True, select_on_focus=False)
        self.cursor_blink = False  # a blink is a redraw, and over SSH a packet

    def reset(self, value: str) -> None:
        """Replace the text without announcing it, and put the cursor at its end."""
        with self.prevent(Input.Changed):
            self.value = value
        self.cursor_position = len(value)
