"""The file picker: type a path, or walk through folders."""

from __future__ import annotations

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from kernelpair.support.text import printable
from kernelpair_tui.screens.ask import LIST_KEYS, Dialog
from kernelpair_tui.widgets.entry import Entry
from kernelpair_tui.widgets.lines import TextPane
from kernelpair_tui.widgets.sheet import Column, Sheet
from kernelpair_tui.widgets.table import Table
from kernelpair_tui.widgets.text import file_size, shorten


@dataclass(frozen=True)
class _Item:
    path: Path
    label: str
    size: int | None = None
    enters: bool = False  # a folder to look into, rather than something to open


_COLUMNS: list[Column[_Item]] = [
    Column(
        "",
        lambda item: Text(item.label, "bold" if item.enters else ""),
        least=20,
        shorten=partial(shorten, middle=True),
    ),
    Column("", lambda item: "" if item.size is None else file_size(item.size), number=True),
]


class Picker(Dialog[Path]):
    """Lists every file, since a trace is known by its content and not by its name."""

    BINDINGS: ClassVar[list[BindingType]] = [*LIST_KEYS, Binding("tab", "complete")]

    def __init__(self, title: str, folder: Path) -> None:
        super().__init__()
        self._question, self._folder = title, folder.absolute()
        self._entry = Entry(placeholder="type part of a name, or a path")
        self._where = TextPane(id="advice")
        self._table: Table[_Item] = Table(id="files")
        self._table.can_focus = False
        self._listed: tuple[Path, str] | None = None

    def compose(self) -> ComposeResult:
        keys = [("↑↓", "move"), ("tab", "complete"), ("enter", "open")]
        yield self.frame(self._question, keys, self._where, self._entry, self._table)

    def on_mount(self) -> None:
        self.set_focus(self._entry)
        self.on_input_changed()

    def on_input_changed(self) -> None:
        self.run_worker(self._list, exclusive=True)  # type: ignore[arg-type]

    async def action_move(self, rows: int) -> None:
        await self._list()
        self._table.action_move(rows)

    async def action_complete(self) -> None:
        await self._list()
        if item := self._table.current:
            self._folder = item.path if item.enters else item.path.parent
            self._entry.reset("" if item.enters else item.path.name)
            await self._list()

    async def on_input_submitted(self) -> None:
        await self._list()
        item = self._table.current
        if item and item.enters:
            await self.action_complete()
        elif item:
            self.dismiss(item.path)

    async def on_table_opened(self, event: Table.Opened) -> None:
        event.stop()
        await self.on_input_submitted()

    def _typed(self) -> tuple[Path, str]:
        folder, name = os.path.split(os.path.expanduser(self._entry.value))  # noqa: PTH111
        return Path(os.path.normpath(self._folder / folder)), name

    async def _list(self) -> None:
        folder, name = typed = self._typed()
        if typed == self._listed:
            return
        try:
            # Off the event loop: a folder on a network file system may take seconds.
            items, empty = await asyncio.to_thread(_items, folder, name), "No name matches."
        except (OSError, ValueError) as error:
            items, empty = [], f"This folder cannot be read: {getattr(error, 'strerror', error)}."
        if typed == self._typed() != self._listed:
            self._listed = typed
            self._where.show(Text(printable(str(folder)), "dim"))
            sheet = Sheet(items, _COLUMNS, key=lambda item: item, empty=empty, header=False)
            first = next((item for item in items if item.path.parent == folder), None)
            self._table.show(sheet, first or next(iter(items), None))


def _items(folder: Path, name: str) -> list[_Item]:
    items = []
    for path in folder.iterdir():
        if name.casefold() in path.name.casefold() and (name or not path.name.startswith(".")):
            with suppress(OSError):  # a dangling link, or a file that has just gone
                enters = path.is_dir()
                label = printable(path.name) + "/" * enters
                items.append(_Item(path, label, None if enters else path.stat().st_size, enters))
    items.sort(key=lambda item: (item.path.name != name, not item.enters, item.label.casefold()))
    if name in ("", "..") and folder.parent != folder:
        items.insert(0, _Item(folder.parent, "../", enters=True))
    if name in ("", "."):
        items.append(_Item(folder, "(this whole folder, as the ranks of one run)"))
    return items
