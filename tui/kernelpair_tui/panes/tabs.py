"""The row above the panes: the groups of views, with the present one opened."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rich.text import Text

from kernelpair_tui.panes.views import GROUPS, View
from kernelpair_tui.session import Session
from kernelpair_tui.widgets.text import KEY, shorten

_FULL, _BRIEF, _NEIGHBOURS, _KEYS = range(4)  # less and less is spelled out


def view_tabs(session: Session, views: Sequence[View], active: View | None, width: int) -> Text:
    """`views` are those with something to show."""
    for level in (_FULL, _BRIEF, _NEIGHBOURS, _KEYS):
        line = Text("   " if level == _FULL else "  ").join(_tabs(session, views, active, level))
        if line.cell_len <= width:
            break
    return shorten(line, width)


def _tabs(
    session: Session, views: Sequence[View], active: View | None, level: int
) -> Iterator[Text]:
    yield _tab("1", "Layers", not active)
    for name, group in GROUPS.items():
        own = [view for view in views if view.table.group == name]
        if active and active.table.group == name:
            own += [active] * (active not in own)
            if level == _KEYS:
                own = own[own.index(active) :][:2]
            tabs = (_tab(view.digit, view.title(session), view == active) for view in own)
            yield Text.assemble((group.key, KEY), " [", Text(" · ").join(tabs), "]")
        elif own and level < _NEIGHBOURS:
            yield _tab(group.key, group.brief if level else group.title, False)
    if level >= _NEIGHBOURS:
        yield _tab("v", "More", False)
    elif session.comparison:
        yield _tab("z", "Timeline", False)


def _tab(key: str, title: str, is_active: bool) -> Text:
    if is_active:
        return Text(f"{key} {title}".strip(), "reverse")
    return Text.assemble((key, KEY), " " * len(key), title)
