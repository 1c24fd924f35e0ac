"""The Ranks view: how each GPU of each trace spent the recording."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text

from kernelpair.model.problems import Side
from kernelpair.reports import matches
from kernelpair.support.text import printable
from kernelpair_tui import look
from kernelpair_tui.session import Session
from kernelpair_tui.widgets.sheet import Column, Sheet

if TYPE_CHECKING:
    from kernelpair.model.trace import RankTimes


@dataclass(frozen=True)
class RankRow:
    side: Side
    rank: RankTimes


def rank_rows(session: Session) -> list[RankRow]:
    return [
        RankRow(side, times)
        for side, slot in session.slots.items()
        if slot.profile
        for times in slot.profile.ranks
    ]


def ranks_sheet(session: Session) -> Sheet[RankRow]:
    def time(title: str, field: str) -> Column[RankRow]:
        def microseconds(row: RankRow) -> float:
            return float(getattr(row.rank, field))

        return Column(
            title, lambda row: look.time(microseconds(row)), number=True, sort=microseconds
        )

    columns: list[Column[RankRow]] = [
        Column("", lambda row: look.side_name(row.side if session.paired else None)),
        Column(
            "rank", lambda row: "" if row.rank.rank is None else str(row.rank.rank), number=True
        ),
        Column("GPU", lambda row: str(row.rank.device.index), number=True),
        Column("name", lambda row: row.rank.device.label, least=12, optional=2),
        Column("kernels", lambda row: f"{row.rank.kernels:,}", number=True, optional=1),
        time("compute", "compute_us"),
        time("exposed comm.", "communication_us"),
        time("idle", "idle_us"),
        Column("", _standing),
    ]
    return Sheet(
        rank_rows(session),
        columns,
        key=lambda row: (row.side, row.rank.path, row.rank.rank, row.rank.device.index),
        matches=lambda text, row: matches(text, row.rank),
        weight=lambda row: row.rank.compute_us,
        bar_style=lambda row: look.SIDE[row.side],
        empty="Each trace holds one GPU. Open a folder of per-rank traces to see its ranks.",
    )


def about_rank(row: RankRow) -> RenderableType:
    return look.Fields(
        [
            ("straggler", "The other ranks wait for this one." if row.rank.straggler else ""),
            ("enter", "" if row.rank.chosen else f"shows this GPU as {row.side.upper()}"),
            ("GPU", row.rank.device.label),
            ("file", printable(row.rank.path)),
        ]
    )


def _standing(row: RankRow) -> Text:
    words = [Text("shown", "bold")] * row.rank.chosen
    return Text(", ").join(words + [Text("straggler", "bold yellow")] * row.rank.straggler)
