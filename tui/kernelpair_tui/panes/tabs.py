"""The row of views above the panes."""

from __future__ import annotations

from collections.abc import Iterable

from rich.text import Text

from kernelpair_tui.panes.views import View
from kernelpair_tui.session import Session
from kernelpair_tui.widgets.text import hints, shorten

_COUNTED = ("fusion", "opportunities")


def view_tabs(session: Session, views: Iterable[View], active: View | None, width: int) -> Text:
    """The views that have a digit, and then `v` for the rest."""
    titles, counts, here = {"1": "Layers"}, dict[str, int](), active.key if active else "1"
    for view in (view for view in views if view.key != "v"):
        of = view.listing(session)
        expected = view.table.per_phase and (session.paired or not view.table.needs_two)
        if view is active or (of.offered if of else expected):
            titles[view.key] = view.title
        if of and view.name in _COUNTED:
            counts[view.key] = sum(1 for _ in of.rows())
    titles["v"] = active.title if active and here == "v" else "More"
    attempts = (
        ("   ", [f"{t} ({counts[key]})" if counts.get(key) else t for key, t in titles.items()]),
        ("  ", list(titles.values())),
        (" ", list(titles.values())),
        (" ", [title.split()[0] for title in titles.values()]),
        (" ", [title if key == here else title[:3] for key, title in titles.items()]),
    )
    for spacing, words in attempts:
        line = Text(spacing).join(
            Text(f"{key} {word}", "reverse") if key == here else hints([(key, word)])
            for key, word in zip(titles, words, strict=True)
        )
        if line.cell_len <= width:
            break
    return shorten(line, width)
