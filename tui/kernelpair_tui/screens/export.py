"""The export dialog: a format, a scope and a path."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.widget import Widget

from kernelpair import reports
from kernelpair.support.errors import InputError
from kernelpair.support.text import printable
from kernelpair_tui.screens.ask import Choice, Dialog
from kernelpair_tui.widgets.entry import Entry
from kernelpair_tui.widgets.lines import TextPane
from kernelpair_tui.widgets.text import shorten

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison

_FORMATS = list(reports.FORMATS.values())


class Options(TextPane, can_focus=True):
    """A few choices in a row, of which one is taken."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,l,space", "choose(1)"),
        Binding("left,h", "choose(-1)"),
        Binding("down,j", "app.focus_next"),
        Binding("up,k", "app.focus_previous"),
    ]

    class Changed(Message):
        pass

    def __init__(self, names: Sequence[str], *, id: str) -> None:
        super().__init__(self._draw, id=id)
        self._names, self.chosen = names, 0

    def choose(self, index: int) -> None:
        self.chosen = index % len(self._names)
        self.show(self._draw)

    def action_choose(self, direction: int) -> None:
        self.choose(self.chosen + direction)
        self.post_message(self.Changed())

    def watch_has_focus(self, value: bool) -> None:
        super().watch_has_focus(value)
        self.show(self._draw)

    def _draw(self, width: int) -> Text:
        style = "reverse" if self.has_focus else "bold"
        return Text(" ").join(
            Text(f"[{name}]", style) if index == self.chosen else Text(f" {name} ")
            for index, name in enumerate(self._names)
        )


class ExportDialog(Dialog[Path]):
    """Answers with the file that it wrote. A failure leaves it open, to try another path."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "export", priority=True),
        Binding("down", "app.focus_next"),
        Binding("up", "app.focus_previous"),
    ]

    def __init__(self, comparison: Comparison, view: reports.Scope, view_name: str) -> None:
        super().__init__()
        self._comparison, self._view = comparison, view
        self._format = Options([format.name for format in _FORMATS], id="format")
        self._scope = Options(["everything", f"this view: {view_name}"], id="scope")
        self._path = Entry(reports.default_file_name(comparison), id="path")
        self._advice = TextPane(id="advice")
        self._writing = False

    def compose(self) -> ComposeResult:
        def labelled(label: str, field: Widget) -> Widget:
            return Horizontal(TextPane(lambda width: Text(label)).add_class("label"), field)

        yield self.frame(
            "Export",
            [("enter", "write"), ("left/right", "change"), ("tab", "next")],
            labelled("Format", self._format),
            labelled("Scope", self._scope),
            labelled("File", self._path),
            self._advice,
        )

    def on_mount(self) -> None:
        self.set_focus(self._format)
        self._advise()

    def on_options_changed(self) -> None:
        path, format = self._path.value, _FORMATS[self._format.chosen]
        if (old := reports.format_of(path)) and old != format.name:
            suffix = reports.FORMATS[old].suffixes[0]
            stem = path.removesuffix(suffix) if path.endswith(suffix) else path.rpartition(".")[0]
            self._path.reset(stem + format.suffixes[0])
        self._advise()

    def on_input_changed(self) -> None:
        if name := reports.format_of(self._path.value):
            self._format.choose(list(reports.FORMATS).index(name))
        self._advise()

    def action_export(self) -> None:
        if not self._path.value.strip():
            self._advice.show(Text("Type the name of a file.", "bold red"))
        elif not self._writing:
            self._writing = True
            self.run_worker(self._export())

    async def action_dismiss(self, result: Path | None = None) -> None:
        if not self._writing:  # else the file would be written with no message
            await super().action_dismiss(result)

    def _advise(self) -> None:
        format = _FORMATS[self._format.chosen]
        one_table = format.name == "csv" and not self._scope.chosen
        self._advice.show(Text(format.title + (": all kernel pairs" if one_table else ""), "dim"))

    async def _export(self, *, overwrite: bool = False) -> None:
        format, path = _FORMATS[self._format.chosen].name, self._path.value.strip()
        scope = self._view if self._scope.chosen else None
        if not scope and format == "perfetto":
            scope = reports.Scope(phase=self._view.phase)
        self._advice.show("Writing...")
        try:
            written = await asyncio.to_thread(
                reports.export, self._comparison, path, format, scope=scope, overwrite=overwrite
            )
        except reports.FileExists:
            name = shorten(Text(printable(Path(path).name)), 56, middle=True)
            choices = ["Keep it, and choose another name", "Overwrite it"]
            if await self.app.push_screen_wait(Choice(f"{name} exists", choices)) == 1:
                return await self._export(overwrite=True)
            self._advise()
        except InputError as error:
            self._advice.show(Text(printable(str(error)), "bold red"))
        else:
            self.dismiss(written)
            return None
        self._writing = False
        self.set_focus(self._path)
        return None
