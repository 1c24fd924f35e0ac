"""What a report can be asked for: its format, its table and its scope."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kernelpair.support.errors import InputError
from kernelpair.support.paths import FilePath
from kernelpair.tables import REGISTRY, TABLES
from kernelpair.tables.core.table import Listing, Scope

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison, PhaseComparison


@dataclass(frozen=True)
class Format:
    name: str
    title: str
    suffixes: tuple[str, ...]  # the usual one first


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


def phases_in(comparison: Comparison, scope: Scope) -> list[PhaseComparison]:
    phases = [phase for phase in comparison.phases if scope.phase in (None, phase.name)]
    if not phases:
        names = ", ".join(phase.name for phase in comparison.phases)
        raise InputError(scope.phase, "No such phase was compared.", f"Use one of {names}.")
    return phases


def iteration_listings(comparison: Comparison, scope: Scope) -> list[Listing]:
    """The tables of a whole training iteration, which a report of one phase leaves out."""
    parts = [phase for phase in comparison.phases if phase.in_iteration and not scope.phase]
    tables = (table for table in REGISTRY if table.iteration and parts)
    return [Listing(table, comparison, parts[0], scope, of_iteration=True) for table in tables]
