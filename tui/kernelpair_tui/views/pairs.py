"""The Kernel pairs pane."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from rich.text import Text

from kernelpair.model.problems import Side
from kernelpair_tui import look
from kernelpair_tui.views.columns import gap_columns, time_column, timed_sheet
from kernelpair_tui.widgets.sheet import Column, Sheet

if TYPE_CHECKING:
    from kernelpair.model.comparison import PhaseComparison
    from kernelpair.model.pairs import KernelUse, Layer, Pair

_MOST_LINES = 4


def pairs_sheet(phase: PhaseComparison | None, layer: Layer | None, paired: bool) -> Sheet[Pair]:
    def note(pair: Pair) -> Text:
        message = phase.note(pair) if phase else ""
        return Text(f"└ {message}" if message else "", "green")

    label: Column[Pair] = Column("operation", lambda p: p.label, least=17, sort=lambda p: p.label)
    columns: list[Column[Pair]]
    if paired:
        columns = [
            Column("", mark),
            label,
            _kernels("a", "A kernels"),
            time_column("a", "A time"),
            _kernels("b", "B kernels"),
            time_column("b", "B time"),
            *gap_columns(),
        ]
    else:
        calls: Column[Pair] = Column(
            "calls", lambda pair: look.calls(_calls(pair.a)), number=True, optional=1
        )
        columns = [label, _kernels("a", "kernels"), calls, time_column("a", "time")]
    sheet = timed_sheet(layer.pairs if layer else (), columns, lambda pair: pair.id, "")
    return replace(sheet, note=note)


def mark(pair: Pair) -> Text:
    symbol, _ = look.MATCH[pair.match]
    text = Text.styled(symbol, look.SIDE.get(symbol.lower(), ""))
    return text + Text("?", "bold yellow") if pair.confidence == "low" else text


def pair_caption(phase: PhaseComparison | None, pair: Pair) -> str:
    """One line on why these kernels stand side by side."""
    doubt = "low confidence; " if pair.confidence == "low" else ""
    note = phase.note(pair) if phase else ""
    return f"{mark(pair)} {doubt}{note or look.match_in_words(pair)}"


def kernel_names(uses: Sequence[KernelUse]) -> tuple[list[str], list[str]]:
    """Short names (`2x mul`), the most time first: the usual ones, and the rare variants."""
    times, calls = dict[str, float](), dict[str, float]()
    for use in uses:
        name = use.site.kernel.short_name
        times[name] = times.get(name, 0) + use.time_us
        calls[name] = calls.get(name, 0) + use.calls
    names = sorted(times, key=times.__getitem__, reverse=True)
    usual = [name for name in names if calls[name] >= 0.5] or names[:1]
    counted = [
        name if calls[name] < 1.5 else f"{look.calls(calls[name])}x {name}" for name in usual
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


def _calls(uses: Sequence[KernelUse]) -> float:
    return sum(use.calls for use in uses)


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
