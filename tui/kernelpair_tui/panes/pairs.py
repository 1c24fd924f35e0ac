"""The Kernel pairs pane."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from rich.text import Text

from kernelpair.model.problems import Side
from kernelpair.tables.core.kinds import number
from kernelpair.tables.core.table import Row
from kernelpair.tables.operations import by_time
from kernelpair.tables.pairs import MATCH, PAIRS
from kernelpair_tui.panes import look
from kernelpair_tui.panes.columns import time_columns, timed_sheet
from kernelpair_tui.session import Session
from kernelpair_tui.widgets.sheet import Column, Sheet

if TYPE_CHECKING:
    from kernelpair.model.comparison import PhaseComparison
    from kernelpair.model.pairs import KernelUse, Layer, Pair

_MOST_LINES = 4


def pairs_sheet(session: Session, layer: Layer | None) -> Sheet[Pair]:
    def note(pair: Pair) -> Text:
        message = session.phase.note(pair) if session.phase else ""
        return Text(f"└ {message}" if message else "", "green")

    label: Column[Pair] = Column("operation", lambda p: p.label, least=17, sort=lambda p: p.label)
    columns: list[Column[Pair]]
    a, *others = time_columns(session)
    if session.paired:
        b, *gaps = others
        columns = [Column("", mark), label, _kernels("a", "A runs"), a, _kernels("b", "B runs"), b]
        columns += gaps
    else:
        calls: Column[Pair] = Column("calls", _calls, number=True, optional=1)
        columns = [label, _kernels("a", "kernels"), calls, a]
    sheet = timed_sheet(session, layer.pairs if layer else (), columns, lambda pair: pair.id)
    return replace(sheet, note=note, matches=lambda text, pair: Row(PAIRS, pair).matches(text))


def mark(pair: Pair) -> Text:
    symbol = MATCH.kind.words(pair.match)
    text = Text.styled(symbol, look.SIDE.get(symbol.lower(), ""))
    return text + Text("?", "bold yellow") if pair.confidence == "low" else text


def pair_caption(phase: PhaseComparison | None, pair: Pair) -> str:
    """One line on why these kernels stand side by side."""
    doubt = "low confidence; " if pair.confidence == "low" else ""
    note = phase.note(pair) if phase else ""
    return f"{mark(pair)} {doubt}{note or look.match_in_words(pair)}"


def kernel_names(uses: Sequence[KernelUse]) -> tuple[list[str], list[str]]:
    """Short names (`2x mul`), the most time first: those of most steps, and rare variants."""
    names, calls = by_time(uses), defaultdict[str, float](float)
    for use in uses:
        calls[use.site.kernel.short_name] += use.calls
    usual = [name for name in names if calls[name] >= 0.5] or names[:1]
    counted = [
        name if calls[name] < 1.5 else f"{number(round(calls[name], 1))}x {name}" for name in usual
    ]
    return counted, [name for name in names if name not in usual]


def brief_names(uses: Sequence[KernelUse]) -> str:
    names, _ = kernel_names(uses)
    return "" if not names else names[0] + (f" +{len(names) - 1}" if names[1:] else "")


def pair_as_text(pair: Pair) -> str:
    sides = (("A", pair.a), ("B", pair.b))
    return "\n".join(
        f"{side}\t{use.time_us:.3f} us\t{use.site.kernel.name}"
        for side, uses in sides
        for use in uses
    )


def _calls(pair: Pair) -> str:
    return number(sum(use.calls for use in pair.a))


def _kernels(side: Side, title: str) -> Column[Pair]:
    def uses(pair: Pair) -> Sequence[KernelUse]:
        return pair.a if side == "a" else pair.b

    def lines(pair: Pair) -> Text:
        usual, variants = kernel_names(uses(pair))
        names = [*map(Text, usual), *(Text.styled(f"or {name}", "dim") for name in variants)]
        if len(names) > _MOST_LINES:
            names[_MOST_LINES - 1 :] = [
                Text.styled(f"and {len(names) - _MOST_LINES + 1} more", "dim")
            ]
        return Text("\n").join(names) or Text(" ")

    return Column(
        title, lines, least=13, middle=True, brief=lambda pair: brief_names(uses(pair)) or " "
    )
