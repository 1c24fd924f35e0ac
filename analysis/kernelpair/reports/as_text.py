"""The report as plain text. It adds nothing but ASCII to what the traces hold."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from kernelpair.model.comparison import Comparison
from kernelpair.reports.outline import Notice, Outline, outline
from kernelpair.reports.sections import Section
from kernelpair.support.text import printable
from kernelpair.tables.core.kinds import Style
from kernelpair.tables.core.table import Field, Scope

_WIDTH = 100  # of prose, and of tables where no terminal gives one
_NARROWEST_NAME = 18


def write(comparison: Comparison, scope: Scope, width: int | None) -> Iterator[str]:
    for line in _lines(outline(comparison, scope, "text"), width or _WIDTH):
        yield printable(line).rstrip() + "\n"


def _lines(report: Outline, width: int) -> Iterator[str]:
    def wrap(text: str, first: str = "", rest: str | None = None) -> list[str]:
        return _wrap(text, width, first, " " * len(first) if rest is None else rest)

    for part in report.parts:
        label = f"{part.phase.name}: " if len(report.parts) > 1 else ""
        yield from wrap(part.phase.verdict.text, label)
        yield from wrap(part.phase.verdict.caveat, " " * len(label))
    yield ""
    for trace in report.traces:
        side = f"{trace.side}  " if trace.side else ""
        yield from wrap(f"{trace.name} on {trace.gpu}", side)
        yield from wrap(f"{trace.model}; {trace.steps}", " " * len(side))
    if report.scope:
        yield from ("", *wrap(report.scope))
    yield from _warnings("Warnings", report.warnings, width)
    for section in report.iteration:
        yield from _section(section, width)
    for part in report.parts:
        yield from ("", f"== {part.title} ==", *wrap(part.note))
        for section in part.sections:
            yield from _section(section, width)
    for section in report.sections:
        yield from _section(section, width)
    yield from _warnings("Notes", report.notes, width)


def _wrap(text: str, width: int, first: str, rest: str) -> list[str]:
    return textwrap.wrap(
        printable(text),
        max(min(width, _WIDTH), len(rest) + 20),
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _warnings(title: str, warnings: list[Notice], width: int) -> Iterator[str]:
    if warnings:
        yield from ("", title)
    for warning in warnings:
        yield f"  {warning.severity} {warning.code}{warning.where}"
        yield from _wrap(f"{warning.message} {warning.suggestion}", width, "    ", "    ")


def _section(section: Section, width: int) -> Iterator[str]:
    yield from ("", section.title)
    if not section.rows:
        yield "  None."
        return
    headings = [column.heading for column in section.columns]
    styles = [column.kind.style for column in section.columns]
    widths = _widths([headings, *section.cells], styles, width)
    for row in (headings, *section.cells):
        for line in zip_longest(*(row[i].split("\n") for i in widths), fillvalue=""):
            cells = zip(line, widths, strict=True)
            yield "  " + "  ".join(_fit(text, widths[i], styles[i]) for text, i in cells)
        if row is not headings:
            below = [(c, row[i]) for i, c in enumerate(section.columns) if i not in widths]
            yield from _under_row(below, width)
    yield from _wrap(section.note, width, "  ", "  ")


def _under_row(cells: list[tuple[Field, str]], width: int) -> Iterator[str]:
    """Cells that have no column, on one line if they fit."""
    texts = [
        ("" if column.kind.style == "prose" or not column.heading else f"{column.heading}: ")
        + text.replace("\n", ", ")
        for column, text in cells
        if text
    ]
    together = "      " + "   ".join(texts)
    if texts and len(together) <= width:
        yield together
    else:
        for text in texts:
            yield from _wrap(text, width, " " * 6, " " * 8)


def _widths(grid: list[Sequence[str]], styles: list[Style], width: int) -> dict[int, int]:
    """By column. Prose, and what there is no room for, is left to go under its row."""
    widths = {
        i: max(len(line) for row in grid for line in row[i].split("\n"))
        for i, style in enumerate(styles)
        if style != "prose"
    }

    def excess() -> int:
        return sum(widths.values()) + 2 * len(widths) - width

    if excess() > 0:
        for i in [i for i in widths if styles[i] == "names"]:
            if i > 1:
                del widths[i]
            else:  # it names the row, so it is shortened instead
                widths[i] = min(widths[i], max(widths[i] - excess(), _NARROWEST_NAME))
    while len(widths) > 2 and excess() > 0:
        widths.popitem()
    return widths


def _fit(text: str, width: int, style: str) -> str:
    if len(text) > width:  # what tells kernels apart is often at the end
        tail = (width - 2) // 3
        text = f"{text[: width - 2 - tail]}..{text[-tail:]}"
    return text.rjust(width) if style in ("number", "gap") else text.ljust(width)
