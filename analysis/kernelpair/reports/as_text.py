"""The report as plain text. It adds nothing but ASCII to what the traces hold."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from itertools import zip_longest

from kernelpair.model.comparison import Comparison
from kernelpair.model.text import printable
from kernelpair.reports.choices import Scope
from kernelpair.reports.outline import Outline, Section, outline
from kernelpair.reports.rows import Row

_LIMITS = {
    "summary": 6,
    "causes": 8,
    "operations": 12,
    "layers": 12,
    "typical_pairs": 40,
    "fusion": 8,
    "same_kernels": 8,
    "opportunities": 8,
    "ranks": 32,
}
_PROSE_WIDTH = 100
_NARROWEST_NAME = 22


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
    # Before the numbers come the warnings that spoil them; the others can wait.
    grave = [warning for warning in report.warnings if warning["severity"] == "error"]
    others = [warning for warning in report.warnings if warning["severity"] != "error"]
    yield from _warnings("Errors", grave, report, width)
    for part in report.parts:
        yield from ("", f"== {part.title} ==", *wrap(part.note))
        for section in part.sections:
            yield from _section(section, width)
    for section in report.sections:
        yield from _section(section, width)
    yield from _warnings("Warnings", others, report, width)


def _wrap(text: str, width: int | None, first: str, rest: str) -> list[str]:
    return textwrap.wrap(
        text,
        max(min(width or _PROSE_WIDTH, _PROSE_WIDTH), len(rest) + 20),
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _warnings(title: str, warnings: list[Row], report: Outline, width: int | None) -> Iterator[str]:
    if warnings:
        yield from ("", title)
    for warning in warnings:
        side = f" in {warning['trace'].upper()}" if warning["trace"] and report.compares else ""
        yield f"  {warning['severity']} {warning['code']}{side}"
        yield from _wrap(f"{warning['message']} {warning['suggestion']}", width, "    ", "    ")


def _section(section: Section, width: int | None) -> Iterator[str]:
    yield from ("", section.title)
    if not section.rows:
        yield "  None."
        return
    styles = [column.style for column in section.columns]
    grid = [[column.heading for column in section.columns], *section.cells]
    widths = [
        max(len(line) for row in grid for line in row[i].split("\n")) for i in range(len(styles))
    ]
    inline = [i for i, style in enumerate(styles) if style != "prose"]
    names = [i for i in inline if styles[i] == "names"]
    if width and names:
        fixed = sum(widths[i] for i in inline if i not in names) + 2 * len(inline)
        room = width - fixed
        if len(names) > 1 and room < min(sum(widths[i] for i in names), 2 * _NARROWEST_NAME):
            inline = [i for i in inline if i not in names]  # they go under their row instead
        else:
            for left, i in zip(
                range(len(names), 0, -1), sorted(names, key=widths.__getitem__), strict=True
            ):
                widths[i] = min(widths[i], max(room // left, _NARROWEST_NAME))
                room -= widths[i]
    for row in grid:
        for line in zip_longest(*(row[i].split("\n") for i in inline), fillvalue=""):
            cells = (_fit(text, widths[i], styles[i]) for text, i in zip(line, inline, strict=True))
            yield "  " + "  ".join(cells)
        for i, style in enumerate(styles):
            if i not in inline and row is not grid[0]:
                label = f"{grid[0][i][0]}: " if style == "names" else ""
                yield from _wrap(
                    row[i].replace("\n", ", "), width, f"      {label}", " " * (6 + len(label))
                )
    yield from _wrap(f"{section.more} {section.note}".strip(), width, "  ", "  ")


def _fit(text: str, width: int, style: str) -> str:
    if len(text) > width:  # what tells kernels apart is often at the end
        tail = (width - 2) // 3
        text = f"{text[: width - 2 - tail]}..{text[-tail:]}"
    return text.rjust(width) if style in ("number", "gap") else text.ljust(width)
