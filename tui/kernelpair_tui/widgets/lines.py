"""The base of every pane: lines that are drawn when they are first seen, and the keys to move."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import ClassVar

from rich.console import RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.strip import Strip
from textual.widget import Widget

Drawing = Callable[[int], RenderableType]  # takes the width

_END = 10**9
_PLAIN = Style()
_WAITING = Text("Measuring...", "dim")


class Lines(Widget):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "move(1)", "Down"),
        Binding("k,up", "move(-1)", "Up"),
        Binding("g,home", f"move({-_END})", "First row"),
        Binding("G,end", f"move({_END})", "Last row"),
        Binding("pagedown", "page(1)", "A page down"),
        Binding("pageup", "page(-1)", "A page up"),
        Binding("ctrl+d", "page(0.5)", "Half a page down"),
        Binding("ctrl+u", "page(-0.5)", "Half a page up"),
    ]

    def action_move(self, rows: int) -> None:
        raise NotImplementedError

    def action_page(self, pages: float) -> None:
        self.action_move(round(pages * max(self.size.height - 1, 2)))

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)

    def strip(self, line: Text | list[Segment]) -> Strip:
        segments = line.render(self.app.console) if isinstance(line, Text) else line
        styled = (each if each.style else Segment(each.text, _PLAIN) for each in segments)
        return Strip(styled).adjust_cell_length(self.size.width, _PLAIN)


class TextPane(Lines):
    """Shows a drawing. It is made at the next repaint, so a held key skips the ones between."""

    def __init__(self, drawing: Drawing | None = None, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._drawing = drawing
        self._lines: dict[int, list[list[Segment]]] = {}
        self._top = 0
        self.is_slow = False  # then a thread makes the drawing, so that no key waits for it
        self._thread_is_free = asyncio.Lock()

    def show(self, drawing: Drawing | RenderableType) -> None:
        content = Text(drawing) if isinstance(drawing, str) else drawing
        self._drawing = content if callable(content) else lambda width: content
        self._lines, self._top = {}, 0
        width, height = self.size
        self.refresh(
            layout=self.styles.auto_dimensions and (not width or len(self.lines(width)) != height)
        )

    def lines(self, width: int) -> list[list[Segment]]:
        if width not in self._lines and self._drawing and width > 0:
            if self.is_slow:
                self.run_worker(self._draw_in_thread(self._drawing, width))
            self._keep(_WAITING if self.is_slow else self._drawing(width), width)
        return self._lines.get(width, [])

    async def _draw_in_thread(self, drawing: Drawing, width: int) -> None:
        async with self._thread_is_free:
            made = await asyncio.to_thread(drawing, width) if drawing is self._drawing else ""
        if drawing is self._drawing:
            self._keep(made, width)
            self.refresh()

    def _keep(self, made: RenderableType, width: int) -> None:
        console = self.app.console
        options = console.options.update(width=width, height=None, overflow="fold")
        self._lines[width] = console.render_lines(made, options, pad=False)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.lines(width))

    def action_move(self, rows: int) -> None:
        hidden = len(self.lines(self.size.width)) - self.size.height
        self._top = max(min(self._top + rows, hidden), 0)
        self.refresh()

    def on_resize(self) -> None:
        if self._top:
            self.action_move(0)

    def render_line(self, y: int) -> Strip:
        lines, (width, height) = self.lines(self.size.width), self.size
        line = self.strip(lines[self._top + y] if self._top + y < len(lines) else [])
        if y == height - 1 and self._top + height < len(lines):
            more = Text(" ↓ more" if self.can_focus else "…", "dim")
            room = width - more.cell_len
            return Strip.join([line.crop(0, room), self.strip(more).crop(0, more.cell_len)])
        return line
