"""What the user knows better. Each entry is a table of kernelpair.toml. Imports nothing heavy."""

from __future__ import annotations

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import ClassVar, TypeVar

FILE_NAME = "kernelpair.toml"


@dataclass(frozen=True)
class KernelIs:
    table: ClassVar = "kernels"
    name: str  # as in the trace
    op: str


@dataclass(frozen=True)
class Pin:
    """Two kernels are a pair, or are none. Each comes with the key of the pair that it is in."""

    table: ClassVar = "pairs"
    together: bool
    a: str
    a_at: str
    b: str
    b_at: str


@dataclass(frozen=True)
class PhaseName:
    table: ClassVar = "phases"
    found: str
    name: str
    trace: str = "*"
    first_step: int | None = None
    last_step: int | None = None


@dataclass(frozen=True)
class LayerMarker:
    table: ClassVar = "layers"
    marker: str
    trace: str = "*"


Entry = KernelIs | Pin | PhaseName | LayerMarker
Kind = TypeVar("Kind", KernelIs, Pin, PhaseName, LayerMarker)


def is_for(entry: PhaseName | LayerMarker, path: str) -> bool:
    """`trace` is a pattern for the name of the file, or of its folder."""
    return any(fnmatchcase(name, entry.trace) for name in Path(path).parts[-2:])


@dataclass(frozen=True)
class Corrections:
    path: str = FILE_NAME
    rules: str = ""  # the file's text, where it holds rules too
    saved: tuple[Entry, ...] = ()
    unsaved: tuple[Entry, ...] = ()

    def of(self, kind: type[Kind]) -> dict[str, Kind]:
        """By their names in warnings, such as `[[pairs]] 2 of kernelpair.toml`."""
        entries = (x for x in (*self.saved, *self.unsaved) if isinstance(x, kind))
        return {f"[[{x.table}]] {n} of {self.path}": x for n, x in enumerate(entries, 1)}

    def plus(self, entry: Entry) -> Corrections:
        return replace(self, unsaved=(*self.unsaved, entry))

    @property
    def of_traces(self) -> tuple[object, ...]:
        """What bears on a single trace. With the same, a Profile need not be made again."""
        entries = (x for x in (*self.saved, *self.unsaved) if not isinstance(x, Pin))
        return *filter(None, [self.rules]), *sorted(entries, key=lambda entry: entry.table)
