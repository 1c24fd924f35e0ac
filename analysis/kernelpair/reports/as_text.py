"""The report as plain text. It adds nothing but ASCII to what the traces hold."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from kernelpair.model.comparison import Comparison
from kernelpair.reports.outline import Notice, Outline, outline
from kernelpair.reports.sections import Section
from kernelpair.support.text import duration, printable, shorten
from kernelpair.tables.core import words
from kernelpair.tables.core.kinds import Style
from kernelpair.tables.core.table import Field, Scope
from kernelpair.tables.ledger import KINDS, bar_cells

WIDTH = 100  # of prose, and of tables where no terminal gives one
_NARROWEST = 18


def write(comparison: Comparison, scope: Scope, width: int | None) -> Iterator[str]:
    for line in _lines(outline(comparison, scope, "text"), width or WIDTH):
        yield printable(line).rstrip() + "\n"


def _lines(report: Outline, width: int) -> Iterator[str]:
    def wrap(text: str, first: str = "", rest: str | None = None) -> list[str]:
        return wrapped(text, width, first, " " * len(first) if rest is None else rest)

    verdict = report.headline.verdict
    yield from (*wrap(report.verdict), *wrap(verdict.caveat), "")
    if lines := bars(report, "#=+.", min(width, WIDTH)):
        yield from (*lines, "")
    for trace in report.traces:
        letter = f"{trace.letter}  " if trace.letter else ""
        yield from wrap(f"{trace.name} on {trace.gpu}", letter)
        yield from wrap(trace.facts, " " * len(letter))
    yield from ("", *wrap(report.subject), *wrap(report.scope))
    for name, text in report.others:
        yield from wrap(f"{name}: {text}", "  ", "    ")
    yield from warning_lines("Warnings", report.alerts, width)
    for section in report.leads:
        yield from section_lines(section, width)
    for part in report.parts:
        yield from ("", f"== {part.title} ==", *wrap(part.note))
        for section in part.sections:
            yield from section_lines(section, width)
    yield from warning_lines("Notes", report.notes, width)


def bars(report: Outline, glyphs: str, width: int) -> list[str]:
    """Each side's wall time as a stacked bar, and the legend. They hold no text from a trace."""
    judged, lines = report.headline, []
    for trace in report.traces if report.has_bars else ():
        cells = bar_cells(judged, trace.side, width - 13)
        bar = "".join(glyph * size for glyph, size in zip(glyphs, cells, strict=True))
        lines.append(f"{trace.letter:2} {bar} {duration(judged.times.wall.of(trace.side))}")
    present = {row.kind for row in judged.ledger}
    legend = (f"{x} {kind}" for x, kind in zip(glyphs, KINDS, strict=True) if kind in present)
    return lines and [*lines, "   " + "  ".join(legend)]


def wrapped(text: str, width: int, first: str, rest: str) -> list[str]:
    return words.wrap(text, max(min(width, WIDTH), len(rest) + 20), first, rest)


def warning_lines(title: str, warnings: list[Notice], width: int) -> Iterator[str]:
    if warnings:
        yield from ("", title)
    for warning in warnings:
        yield f"  {warning.severity} {warning.code}"
        yield from wrapped(f"{warning.message} {warning.suggestion}", width, "    ", "    ")


def section_lines(section: Section, width: int) -> Iterator[str]:
    yield from ("", section.title)
    if not section.rows:
        yield "  None."
        return
    headings = [column.heading for column in section.columns]
    styles = [column.kind.style for column in section.columns]
    widths = _widths([headings, *section.cells], styles, width)
    for row in (headings, *section.cells):
        yield from _row_lines([(row[i], widths[i], styles[i]) for i in widths], width)
        if row is not headings:
            below = [(c, row[i]) for i, c in enumerate(section.columns) if i not in widths]
            yield from _under_row(below, width)
    yield from wrapped(section.note, width, "  ", "  ")


def _row_lines(cells: list[tuple[str, int, Style]], width: int) -> Iterator[str]:
    """One text that is too long for its column takes a line, and the later cells the next."""
    long = [n for n, (text, size, style) in enumerate(cells) if style == "text" and text[size:]]
    if len(long) == 1:
        *before, (text, _, _) = cells[: long[0] + 1]
        if not any("\n" in cell[0] for cell in before):
            start = "  " + "".join(_fit(shorten(x[0], x[1]), *x[1:]) + "  " for x in before)
            lines = words.wrap(text, width, start, " " * (len(start) + 1))
            if max(map(len, lines)) <= width:
                yield from lines
                cells = [("", *x[1:]) if n <= long[0] else x for n, x in enumerate(cells)]
    for line in zip_longest(*(_cell_lines(*cell) for cell in cells), fillvalue=""):
        if any(line):
            yield "  " + "  ".join(_fit(x, *cell[1:]) for x, cell in zip(line, cells, strict=True))


def _under_row(cells: list[tuple[Field, str]], width: int) -> Iterator[str]:
    """Cells that have no column. Those that fit share the first line."""
    lines: list[str] = []
    for column, cell in cells:
        label = "" if column.kind.style == "prose" or not column.heading else f"{column.heading}: "
        text = cell and label + cell.replace("\n", ", ")
        if text and label and len(lines) == 1 and len(lines[0]) + len(text) + 3 <= width:
            lines[0] += f"   {text}"
        else:
            lines += wrapped(text, width, " " * 6, " " * 8)
    yield from lines


def _widths(grid: list[Sequence[str]], styles: list[Style], width: int) -> dict[int, int]:
    """By column. Words give way before numbers. Prose and what has no room go under the row."""
    widths = {
        i: max(len(line) for row in grid for line in row[i].split("\n"))
        for i, style in enumerate(styles)
        if style != "prose"
    }

    def excess() -> int:
        return sum(widths.values()) + 2 * len(widths) - width

    if excess() > 0:  # a column of kernels that does not name the row goes under it
        widths = {i: size for i, size in widths.items() if styles[i] != "names" or i < 2}
    texts = [i for i in widths if styles[i] in ("text", "names")]
    while (
        excess() > 0 and texts and widths[widest := max(texts, key=widths.__getitem__)] > _NARROWEST
    ):
        widths[widest] -= 1
    while len(widths) > 2 and excess() > 0:
        widths.popitem()
    return widths


def _cell_lines(text: str, width: int, style: Style) -> list[str]:
    """Words wrap, and a kernel's name loses its middle."""
    if style == "text" and len(text) > width:
        return textwrap.wrap(text, width, subsequent_indent=" ", break_on_hyphens=False)
    return [shorten(line, width) for line in text.split("\n")]


def _fit(text: str, width: int, style: Style) -> str:
    return text.rjust(width) if style in ("number", "gap") else text.ljust(width)
