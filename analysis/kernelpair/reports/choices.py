"""What a report can be asked for: its format, its table and its scope."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kernelpair.support.errors import InputError
from kernelpair.support.paths import FilePath

if TYPE_CHECKING:
    from kernelpair.model.pairs import Layer


@dataclass(frozen=True)
class Format:
    name: str
    title: str
    suffixes: tuple[str, ...]  # the usual one first

    @property
    def suffix(self) -> str:
        return self.suffixes[0]


FORMATS = {
    each.name: each
    for each in (
        Format("md", "Markdown, for a pull request", (".md", ".markdown")),
        Format("html", "HTML, with charts", (".html", ".htm")),
        Format("text", "Text", (".txt",)),
        Format("json", "JSON", (".json",)),
        Format("csv", "CSV, one table", (".csv",)),
        Format("perfetto", "Timeline, for Perfetto", (".perfetto.json", ".trace.json")),
    )
}

TABLES = (
    "summary",
    "causes",
    "operations",
    "layers",
    "pairs",
    "typical_pairs",
    "fusion",
    "same_kernels",
    "opportunities",
    "kernels",
    "steps",
    "ranks",
    "warnings",
    "launches",
)


@dataclass(frozen=True, kw_only=True)
class Scope:
    """The part of a comparison to report. The verdict and the warnings always come with it."""

    phase: str | None = None
    table: str | None = None
    layer: Layer | None = None  # list only this layer's pairs; it may be a typical layer
    filter: str = ""  # words that a row must hold


def format_of(path: FilePath) -> str | None:
    """The format that a file name's extension stands for."""
    name = os.fspath(path).lower()
    fits = [(len(s), f.name) for f in FORMATS.values() for s in f.suffixes if name.endswith(s)]
    return max(fits)[1] if fits else None


def check_choices(format: str, table: str | None) -> None:
    if format not in FORMATS:
        raise InputError(format, "There is no such format.", f"Use one of {', '.join(FORMATS)}.")
    if table is None:
        return
    if table not in TABLES:
        raise InputError(table, "There is no such table.", f"Use one of {', '.join(TABLES)}.")
    if table == "launches" and format != "csv":
        raise InputError(
            table, "This table has a row for every GPU event, so it is CSV only.", "Ask for csv."
        )
