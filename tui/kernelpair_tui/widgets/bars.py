"""The row of views above the panes and the row of keys below them."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text

from kernelpair_tui import look
from kernelpair_tui.session import Session
from kernelpair_tui.views.catalog import VIEWS
from kernelpair_tui.views.ranks import rank_rows


def view_tabs(session: Session, active: str, width: int) -> Text:
    phase, counts = session.phase, dict[str, int]()
    if phase:
        counts = {"6": len(phase.fusion), "7": len(phase.opportunities)}
    offered = [("1", "Layers")] + [
        (view.key, view.title)
        for view in VIEWS
        if view.key == active
        or (
            (session.paired or not view.needs_two)
            and (view.table != "ranks" or len(rank_rows(session)) > len(session.slots))
        )
    ]
    attempts = (
        (
            "   ",
            [f"{title} ({counts[key]})" if counts.get(key) else title for key, title in offered],
        ),
        ("  ", [title for _, title in offered]),
        (" ", [title for _, title in offered]),
        (" ", [title.split()[0] for _, title in offered]),
        (" ", [title if key == active else title[:3] for key, title in offered]),
    )
    for spacing, titles in attempts:
        line = Text(spacing).join(
            Text(f"{key} {title}", "reverse")
            if key == active
            else Text.assemble((key, look.KEY), f" {title}")
            for (key, _), title in zip(offered, titles, strict=True)
        )
        if line.cell_len <= width:
            break
    return look.shorten(line, width)


def key_hints(keys: Sequence[tuple[str, str]], width: int, *, keep: int = 2) -> Text:
    """As many as fit, and always the last `keep`."""
    shown = list(keys)
    while len(shown) > keep and look.hints(shown).cell_len > width:
        del shown[-keep - 1]
    return look.shorten(look.hints(shown), width)
