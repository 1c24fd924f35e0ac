"""What the tables of times have in common."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from kernelpair.reports import matches
from kernelpair_tui import look
from kernelpair_tui.widgets.sheet import Column, Sheet

if TYPE_CHECKING:
    from kernelpair.model.pairs import Times


class Timed(Protocol):
    @property
    def times(self) -> Times: ...


TimedRow = TypeVar("TimedRow", bound=Timed)


def time_column(side: str, title: str = "", optional: int = 0) -> Column[Any]:
    def microseconds(row: Timed) -> float:
        return row.times.a_us if side == "a" else row.times.b_us

    return Column(
        title or side.upper(),
        lambda row: look.time(microseconds(row)),
        number=True,
        optional=optional,
        sort=microseconds,
    )


def gap_columns() -> list[Column[Any]]:
    return [
        Column(
            "A/B",
            lambda row: look.ratio(row.times.ratio),
            number=True,
            optional=3,
            sort=lambda row: row.times.ratio,
        ),
        Column(
            "A-B",
            lambda row: look.gap(row.times),
            number=True,
            sort=lambda row: abs(row.times.gap_us),
        ),
    ]


def time_columns(paired: bool, optional: int = 0) -> list[Column[Any]]:
    if not paired:
        return [time_column("a", "time")]
    return [
        time_column("a", optional=optional),
        time_column("b", optional=optional),
        *gap_columns(),
    ]


def timed_sheet(
    rows: Sequence[TimedRow],
    columns: Sequence[Column[TimedRow]],
    key: Callable[[TimedRow], Hashable],
    empty: str,
) -> Sheet[TimedRow]:
    """Its bars show the gap, which for one trace alone is its time."""
    return Sheet(
        rows,
        columns,
        key=key,
        matches=matches,
        weight=lambda row: abs(row.times.gap_us),
        bar_style=lambda row: look.gap_style(row.times),
        empty=empty,
    )
