"""The report as plain text. It adds nothing but ASCII to what the traces hold."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from itertools import zip_longest

from kernelpair.model.comparison import Comparison
from kernelpair.model.text import printable
from kernelpair.reports.choices import Scope
from kernelpair.reports.layouts import Style
from kernelpair.reports.outline import Notice, Outline, outline
from kernelpair.reports.sections import Section

_LIMITS = {
    "summary": 6,
    "causes": 6,
    "operations": 6,
    "layers": 16,
    "typical_pairs": 14,
    "fusion": 5,
    "throughput": 5,
    "same_kernels": 5,
    "opportunities": 5,
    "ranks": 32,
}
_PROSE_WIDTH = 100
_NARROWEST_NAME = 18


def write(comparison: Comparison, scope: Scope, width: int | None) -> Iterator[str]:
    for line in _lines(outline(comparison, scope, _LIMITS), width):
        yield printable(line).rstrip() + "\n"


def _lines(report: Outline, width: int | None) -> Iterator[str]:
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
    for part in report.parts:
        yield from ("", f"== {part.title} ==", *wrap(part.note))
        for section in part.sections:
            yield from _section(section, width)
    for section in report.sections:
        yield from _section(section, width)
    yield from _warnings("Notes", report.notes, width)


def _wrap(text: str, width: int | None, first: str, rest: str) -> list[str]:
    return textwrap.wrap(
        printable(text),
        max(min(width or _PROSE_WIDTH, _PROSE_WIDTH), len(rest) + 20),
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _warnings(title: str, warnings: list[Notice], width: int | None) -> Iterator[str]:
    if warnings:
        yield from ("", title)
    for warning in warnings:
        yield f"  {warning.severity} {warning.code}{warning.where}"
        yield from _wrap(f"{warning.message} {warning.suggestion}", width, "    ", "    ")


def _section(section: Section, width: int | None) -> Iterator[str]:
    yield from ("", section.title)
    if not section.rows:
        yield "  None."
        return
    headings = [column.heading for column in section.columns]
    styles = [column.style for column in section.columns]
    widths = _widths([headings, *section.cells], styles, width)
    for row in (headings, *section.cells):
        for line in zip_longest(*(row[i].split("\n") for i in widths), fillvalue=""):
            cells = zip(line, widths, strict=True)
            yield "  " + "  ".join(_fit(text, widths[i], styles[i]) for text, i in cells)
        for i, text in enumerate(row):
            if i not in widths and row is not headings:
                label = f"{headings[i]}: " if headings[i] and styles[i] != "prose" else ""
                yield from _wrap(text.replace("\n", ", "), width, f"      {label}", " " * 8)
    yield from _wrap(f"{section.more} {section.note}".strip(), width, "  ", "  ")


def _widths(grid: list[list[str]], styles: list[Style], width: int | None) -> dict[int, int]:
    """By column. Prose, and what the terminal has no room for, is left to go under its row."""
    widths = {
        i: max(len(line) for row in grid for line in row[i].split("\n"))
        for i, style in enumerate(styles)
        if style != "prose"
    }
    if width is None:
        return widths
    names = sorted((i for i in widths if styles[i] == "names"), key=widths.__getitem__)
    room = width - sum(widths[i] for i in widths if i not in names) - 2 * len(widths)
    if room < sum(min(widths[i], _NARROWEST_NAME) for i in names) and 0 not in names:
        widths = {i: size for i, size in widths.items() if i not in names}
    else:
        for done, i in enumerate(names):
            widths[i] = min(widths[i], max(room // (len(names) - done), _NARROWEST_NAME))
            room -= widths[i]
    while len(widths) > 2 and sum(widths.values()) + 2 * len(widths) > width:
        widths.popitem()
    return widths


def _fit(text: str, width: int, style: str) -> str:
    if len(text) > width:  # what tells kernels apart is often at the end
        tail = (width - 2) // 3
        text = f"{text[: width - 2 - tail]}..{text[-tail:]}"
    return text.rjust(width) if style in ("number", "gap") else text.ljust(width)
