"""The report as Markdown for a pull request: the verdict first, the detail folded away."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from html import escape

from kernelpair.model.comparison import Comparison
from kernelpair.reports.as_text import bars
from kernelpair.reports.outline import Notice, Outline, outline
from kernelpair.reports.sections import Section
from kernelpair.support.text import count, printable
from kernelpair.tables.core.table import Scope

_DETAILED_PHASES = 3  # GitHub refuses a comment of over 65,536 characters
# GitHub makes these a link, a mention or an emoji despite backslashes, but not in a code span.
_LIVE_WORD = re.compile(r"@|://|www\.|#\d|(?<![\w:]):[\w+-]+:(?!:)", re.I)
_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")


def write(comparison: Comparison, scope: Scope) -> Iterator[str]:
    return joined(_blocks(outline(comparison, scope, "md"), folds=not scope.table))


def joined(blocks: Iterable[str]) -> Iterator[str]:
    for position, block in enumerate(filter(None, blocks)):
        yield ("\n" if position else "") + block + "\n"


def _blocks(report: Outline, *, folds: bool) -> Iterator[str]:
    verdict = report.headline.verdict
    yield "## " + " against ".join(_code(trace.name) for trace in report.traces)
    yield f"**{prose(report.verdict)}**"
    yield prose(verdict.caveat)
    if lines := bars(report, "█▓▒░", 72):
        yield "\n".join(("```text", *lines, "```"))
    yield "\n".join(
        f"- {f'**{trace.letter}** ' if trace.letter else ''}{_code(trace.name)} on "
        + prose(f"{trace.gpu}: {trace.facts}")
        for trace in report.traces
    )
    yield from (prose(report.subject), prose(report.scope))
    yield "\n".join(f"- {prose(f'{name}: {text}')}" for name, text in report.others)
    if report.alerts:
        yield from ("### Warnings", warning_list(report.alerts))
    for section in report.leads:
        yield from section_blocks(section, "###")
    for position, part in enumerate(report.parts):
        heading = [f"### {prose(part.title)}", prose(part.note)]
        blocks = [*heading, *(x for each in part.sections for x in section_blocks(each, "####"))]
        if not folds:
            yield from blocks
        elif position < _DETAILED_PHASES or not part.phase:
            name = part.phase.name if part.phase else "the whole recording"
            yield from _folded(f"Details of {name}", blocks)
    if report.notes:
        yield from _folded(count(len(report.notes), "note"), [warning_list(report.notes)])


def _folded(summary: str, blocks: Iterable[str]) -> list[str]:
    return [f"<details><summary>{escape(summary)}</summary>", *blocks, "</details>"]


def warning_list(warnings: list[Notice]) -> str:
    return "\n".join(
        f"- {prose(f'{w.message} {w.suggestion}')} ({w.severity} {_code(w.code)})" for w in warnings
    )


def section_blocks(section: Section, level: str) -> Iterator[str]:
    yield f"{level} {prose(section.title)}"
    if not section.rows:
        yield "None."
        return
    styles = [column.kind.style for column in section.columns]
    lines = [
        [prose(column.heading, in_table=True) for column in section.columns],
        ["--:" if style in ("number", "gap") else ":--" for style in styles],
        *(list(map(_cell, cells, styles)) for cells in section.cells),
    ]
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    yield prose(section.note)


def _cell(text: str, style: str) -> str:
    if style == "names":
        return "<br>".join(_code(line, in_table=True) for line in text.split("\n") if line)
    if style in ("number", "gap"):
        return text.replace("<", "&lt;")
    return prose(text, in_table=True)


def _code(text: str, *, in_table: bool = False) -> str:
    text = printable(text).replace("|", r"\|") if in_table else printable(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def prose(text: str, *, in_table: bool = False) -> str:
    return " ".join(
        _code(word, in_table=in_table) if _LIVE_WORD.search(word) else _SYNTAX.sub(r"\\\g<0>", word)
        for word in printable(text).split()
    )
