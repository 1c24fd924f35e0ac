"""The timeline of the whole run: it zooms, pans and jumps by key. Imports numpy."""

from __future__ import annotations

from typing import ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen

from kernelpair.inspection.evidence import evidence
from kernelpair.inspection.whole_run import WholeRun
from kernelpair.model.pairs import Pair
from kernelpair.support.text import duration
from kernelpair.tables.core.table import Row
from kernelpair.tables.ledger import CAUSE
from kernelpair_tui.panes.headline import cause_size, trace_labels
from kernelpair_tui.panes.whole_run import GUTTER, run_lines
from kernelpair_tui.screens.timeline_keys import TIMELINE_KEYS
from kernelpair_tui.session import Session
from kernelpair_tui.widgets.lines import TextPane
from kernelpair_tui.widgets.text import key_hints, shorten

_HINTS = [
    ("+ -", "zoom"),
    ("h l", "pan"),
    ("n", "next cause"),
    (">", "next idle"),
    ("L", "lock"),
    (", .", "kernel"),
    ("[ ]", "layer"),
    ("{ }", "step"),
    ("j", "other side"),
    ("g", "all"),
    ("enter", "its pair"),
    ("?", "help"),
    ("esc", "back"),
]


class TimelineScreen(ModalScreen[bool]):
    """Answers whether the panes are to show the selected pair's row, focused."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *TIMELINE_KEYS,
        Binding("?", "app.help"),
        Binding("q", "app.leave"),
    ]

    def __init__(self, session: Session, run: WholeRun, cause: Row | None) -> None:
        super().__init__()
        self._session, self._run = session, run
        self._causes = [row for row in session.causes if has_place(row)]
        self._rank = next(
            (n for n, x in enumerate(self._causes) if cause and x.item is cause.item), -1
        )
        self._body, self._footer = TextPane(id="page"), TextPane(id="footer")
        self._head = TextPane(self._draw_head, id="tabs")

    def compose(self) -> ComposeResult:
        yield from (self._head, self._body, self._footer)

    def on_resize(self) -> None:
        self._show()

    def action_zoom(self, factor: float) -> None:
        self._run.zoom(factor)
        self._show()

    def action_pan(self, share: float) -> None:
        self._run.pan(share)
        self._show()

    def action_all(self) -> None:
        self._run.show_all()
        self._show()

    def action_side(self) -> None:
        self._run.switch_side()
        self._show()

    def action_lock(self) -> None:
        self._show("" if self._run.toggle_lock() else "There are no pairs to line up.")

    def action_kernel(self, direction: int) -> None:
        self._run.next_kernel(direction)
        self._show()

    def action_layer(self, direction: int) -> None:
        self._show("" if self._run.next_layer(direction) else "There is no further layer.")

    def action_step(self, direction: int) -> None:
        self._show("" if self._run.next_step(direction) else "There is no further step.")

    def action_gap(self, direction: int) -> None:
        found = self._run.next_gap(direction, max(self._body.size.width - GUTTER, 1))
        self._show(
            "" if found else "There is no further idle gap of this size. + shows smaller ones."
        )

    def action_cause(self, direction: int) -> None:
        if not (causes := self._causes):
            self._show("There are no causes to go to.")
            return
        self._rank = (max(self._rank, 0 if direction < 0 else -1) + direction) % len(causes)
        show_cause(self._run, row := causes[self._rank])
        place = f"{self._rank + 1} of {len(causes)}: "
        self._show(Text.assemble((place, "bold"), cause_size(row), f", {CAUSE.text(row)}"))

    def _show(self, message: str | Text = "") -> None:
        run = self._run
        lock = ", locked to the pairs (· marks padding)" * run.locked
        self._body.border_title = Text(f"Timeline: {duration(run.span / 1e3)} across{lock}")
        self._body.show(lambda width: Group(*run_lines(run, width, self.size.height - 4)))
        said = Text.assemble(message)
        self._footer.show(lambda width: shorten(said, width) or key_hints(_HINTS, width))

    def _draw_head(self, width: int) -> RenderableType:
        labels = Text("  ").join(trace_labels(self._session, max(width // 2 - 1, 1)))
        verdict = self._session.judged.verdict.text if self._session.judged else ""
        fits = labels.cell_len + len(verdict) + 2 <= width
        return Text.assemble(labels, (f"  {verdict}" * fits, "bold"))


def has_place(cause: Row) -> bool:
    return bool(cause.item.pairs or cause.item.longest_gaps or cause["kind"] == "copy")


def show_cause(run: WholeRun, cause: Row) -> None:
    """On the side where it takes longer: its longest idle gap, or else its kernel or copy."""
    item = cause.item
    sides = sorted(run.lanes, key=lambda side: -item.times.of(side))
    if phase := run.comparison.phase_of(item.pairs):
        show_pair(run, evidence(phase, item.pairs)[0][1])
    elif item.longest_gaps:
        side = next(x for x in sides if item.longest_gaps["ab".index(x)] is not None)
        run.select_gap(side, item.longest_gaps["ab".index(side)], zoom=True)
    elif (event := run.lanes[sides[0]].longest_named(item.name)) is not None:
        run.select(sides[0], event, zoom=True)


def show_pair(run: WholeRun, pair: Pair) -> None:
    side = max((x for x in run.lanes if getattr(pair, x)), key=pair.times.of)
    run.select_pair(side, pair.members[len(pair.members) // 2])
