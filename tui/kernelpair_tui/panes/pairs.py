"""The Kernel pairs pane."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from rich.text import Text

from kernelpair.model.problems import SIDES, Side
from kernelpair.tables.core.kinds import number
from kernelpair.tables.core.table import Row
from kernelpair.tables.core.words import brief_names, usual_names
from kernelpair.tables.pairs import MATCH, PAIRS
from kernelpair_tui.panes import look
from kernelpair_tui.panes.columns import abbreviator, idle_column, time_columns, timed_sheet
from kernelpair_tui.panes.names import BETWEEN_SIDES, Abbreviator
from kernelpair_tui.session import Session
from kernelpair_tui.widgets.sheet import Column, Sheet

if TYPE_CHECKING:
    from kernelpair.model.comparison import PhaseComparison
    from kernelpair.model.pairs import Layer, Pair

_MOST_LINES = 4


def pairs_sheet(session: Session, layer: Layer | None) -> Sheet[Pair]:
    def note(pair: Pair) -> Text:
        message = session.phase.note(pair) if session.phase else ""
        return Text(f"└ {message}" if message else "", "green")

    label: Column[Pair] = Column("operation", lambda p: p.label, least=14, sort=lambda p: p.label)
    columns: list[Column[Pair]]
    narrow: list[Column[Pair]] = []
    repeats, names = layer.repeats if layer else 1, abbreviator(session)
    a, *others = time_columns(session, repeats)
    if session.paired:
        b, *gaps = others
        a, b = replace(a, title="A time"), replace(b, title="B time")
        runs = _kernels("a", "A runs", names), _kernels("b", "B runs", names)
        columns = [Column("", mark), label, runs[0], a, runs[1], b, *gaps]
        narrow = [columns[0], label, _both_sides(names), a, b, *gaps]
    else:
        calls: Column[Pair] = Column("calls", _calls, number=True, optional=2)
        columns = [label, _kernels("a", "kernels", names), calls, a, *others]
        columns += idle_column(session, lambda pair: pair.members, repeats)
    sheet = timed_sheet(session, layer.pairs if layer else (), columns, lambda pair: pair.id)
    return replace(
        sheet, narrow=narrow, note=note, matches=lambda text, pair: Row(PAIRS, pair).matches(text)
    )


def mark(pair: Pair) -> Text:
    symbol = MATCH.kind.words(pair.match)
    text = Text.styled(symbol, look.SIDE.get(symbol.lower(), ""))
    return text + Text("?", "bold yellow") if pair.confidence == "low" else text


def pair_caption(phase: PhaseComparison | None, pair: Pair) -> str:
    """One line on why these kernels stand side by side."""
    doubt = "low confidence; " if pair.confidence == "low" else ""
    note = phase.note(pair) if phase else ""
    symbol = f"{mark(pair)} " if pair.a and pair.b else ""  # `A only in A` would stutter
    return f"{symbol}{doubt}{note or look.match_in_words(pair)}"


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
    def lines(pair: Pair) -> Text:
        usual, rare = usual_names(pair, side)
        names = [*map(Text, usual), *(Text.styled(f"or {name}", "dim") for name in rare)]
        if len(names) > _MOST_LINES:
            more = f"and {len(names) - _MOST_LINES + 1} more"
            names[_MOST_LINES - 1 :] = [Text.styled(more, "dim")]
        return Text("\n").join(names) or Text(" ")

    return Column(
        title, lines, least=13, shorten=shorten, brief=lambda pair: brief_names(pair, side) or " "
    )


def _both_sides(shorten: Abbreviator) -> Column[Pair]:
    """One column, in which a kernel that both sides run, or only one, has all the room."""

    def names(pair: Pair) -> str:
        distinct = dict.fromkeys(brief_names(pair, side) for side in SIDES)
        return BETWEEN_SIDES.join(filter(None, distinct))

    return Column(f"A runs{BETWEEN_SIDES}B runs", names, least=26, shorten=shorten.both)
