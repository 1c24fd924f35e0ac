"""The Kernel pairs pane."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from rich.text import Text

from kernelpair.model.problems import Side
from kernelpair.tables.core.kinds import number
from kernelpair.tables.core.table import Row
from kernelpair.tables.core.words import brief_names, calls_by_time, with_calls
from kernelpair.tables.pairs import MATCH, PAIRS
from kernelpair_tui.panes import look
from kernelpair_tui.panes.columns import abbreviator, idle_column, time_columns, timed_sheet
from kernelpair_tui.panes.names import Abbreviator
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

    label: Column[Pair] = Column("operation", lambda p: p.label, least=14, sort=lambda p: p.label)
    columns: list[Column[Pair]]
    repeats, names = layer.repeats if layer else 1, abbreviator(session)
    a, *others = time_columns(session, repeats)
    if session.paired:
        b, *gaps = others
        a, b = replace(a, title="A time"), replace(b, title="B time")
        runs = _kernels("a", "A runs", names), _kernels("b", "B runs", names)
        columns = [Column("", mark), label, runs[0], a, runs[1], b, *gaps]
    else:
        calls: Column[Pair] = Column("calls", _calls, number=True, optional=2)
        columns = [label, _kernels("a", "kernels", names), calls, a, *others]
        columns += idle_column(session, lambda pair: pair.members, repeats)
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


def pair_as_text(pair: Pair) -> str:
    sides = (("A", pair.a), ("B", pair.b))
    return "\n".join(
        f"{side}\t{use.time_us:.3f} us\t{use.site.kernel.name}"
        for side, uses in sides
        for use in uses
    )


def _calls(pair: Pair) -> str:
    return number(sum(use.calls for use in pair.a))


def _kernels(side: Side, title: str, shorten: Abbreviator) -> Column[Pair]:
    def uses(pair: Pair) -> Sequence[KernelUse]:
        return pair.a if side == "a" else pair.b

    def lines(pair: Pair) -> Text:
        calls = calls_by_time(uses(pair))
        usual = [name for name in calls if calls[name] >= 0.5] or list(calls)[:1]
        names = [Text(with_calls(name, max(calls[name], 1))) for name in usual]
        names += [Text.styled(f"or {name}", "dim") for name in calls if name not in usual]
        if len(names) > _MOST_LINES:
            names[_MOST_LINES - 1 :] = [
                Text.styled(f"and {len(names) - _MOST_LINES + 1} more", "dim")
            ]
        return Text("\n").join(names) or Text(" ")

    return Column(
        title, lines, least=13, shorten=shorten, brief=lambda pair: brief_names(uses(pair)) or " "
    )
