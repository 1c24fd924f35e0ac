"""The report as Markdown for a pull request: the verdict first, the detail folded away."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelpair.model.comparison import Comparison
from kernelpair.reports.outline import Notice, Outline, outline
from kernelpair.reports.sections import Section
from kernelpair.support.text import count, printable
from kernelpair.tables.core.table import Scope

_DETAILED_PHASES = 3  # GitHub refuses a comment of over 65,536 characters
# GitHub makes these a link, a mention or an emoji despite backslashes, but not in a code span.
_LIVE_WORD = re.compile(r"@|://|www\.|#\d|(?<![\w:]):[\w+-]+:(?!:)", re.I)
_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")


def write(comparison: Comparison, scope: Scope) -> Iterator[str]:
    blocks = _blocks(outline(comparison, scope, "md"), scope)
    for position, block in enumerate(filter(None, blocks)):
        yield ("\n" if position else "") + block + "\n"


def _blocks(report: Outline, scope: Scope) -> Iterator[str]:
    several = len(report.parts) > 1
    for part in report.parts:
        verdict = part.phase.verdict
        yield "### " + _prose(f"{part.phase.name}: {verdict.text}" if several else verdict.text)
        yield f"> {_prose(verdict.caveat)}" if verdict.caveat else ""
    yield "\n".join(
        f"- {f'**{trace.side}** ' if trace.side else ''}{_code(trace.name)} on "
        + _prose(f"{trace.gpu}: {trace.model}; {trace.steps}")
        for trace in report.traces
    )
    yield _prose(report.scope)
    if report.warnings:
        yield from ("**Warnings**", _warnings(report.warnings))
    for section in report.iteration:
        yield from _section(section)
    for position, part in enumerate(report.parts):
        yield from (f"#### {_prose(part.title)}", _prose(part.note))
        shown = [s for s in part.sections if scope.table or s.table.printed.standing == "leads"]
        for section in shown:
            yield from _section(section)
        if position < _DETAILED_PHASES:
            yield from _folded([s for s in part.sections if s not in shown])
    for section in report.sections:
        yield from _section(section) if scope.table else _folded([section])
    if report.notes:
        yield f"<details><summary>{count(len(report.notes), 'note')}</summary>"
        yield from (_warnings(report.notes), "</details>")


def _folded(sections: list[Section]) -> Iterator[str]:
    if sections:
        titles = dict.fromkeys(section.table.title.lower() for section in sections)
        yield f"<details><summary>{', '.join(titles).capitalize()}</summary>"
        for section in sections:
            yield from _section(section)
        yield "</details>"


def _warnings(warnings: list[Notice]) -> str:
    return "\n".join(
        f"- {w.severity} {_code(w.code)}{w.where}: {_prose(f'{w.message} {w.suggestion}')}"
        for w in warnings
    )


def _section(section: Section) -> Iterator[str]:
    yield f"**{_prose(section.title)}**"
    if not section.rows:
        yield "None."
        return
    styles = [column.kind.style for column in section.columns]
    lines = [
        [column.heading for column in section.columns],
        ["--:" if style in ("number", "gap") else ":--" for style in styles],
        *(list(map(_cell, cells, styles)) for cells in section.cells),
    ]
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    yield _prose(section.note)


def _cell(text: str, style: str) -> str:
    if style == "names":
        return "<br>".join(_code(line, in_table=True) for line in text.split("\n") if line)
    if style in ("number", "gap"):
        return text.replace("<", "&lt;")
    return _prose(text, in_table=True)


def _code(text: str, *, in_table: bool = False) -> str:
    text = printable(text).replace("|", r"\|") if in_table else printable(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _prose(text: str, *, in_table: bool = False) -> str:
    return " ".join(
        _code(word, in_table=in_table) if _LIVE_WORD.search(word) else _SYNTAX.sub(r"\\\g<0>", word)
        for word in printable(text).split()
    )
