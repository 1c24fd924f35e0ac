"""Any declared table, with more about its current row below."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical

from kernelpair.inspection.evidence import evidence
from kernelpair.model.problems import SIDES
from kernelpair.support.text import count, duration
from kernelpair.tables.core.table import Listing, Row
from kernelpair.tables.core.words import brief_names
from kernelpair.tables.steps import STEPS
from kernelpair_tui.panes import look
from kernelpair_tui.panes.columns import columns
from kernelpair_tui.panes.layers import layer_name
from kernelpair_tui.panes.steps import steps_overview
from kernelpair_tui.panes.views import View
from kernelpair_tui.session import Session
from kernelpair_tui.widgets.lines import Drawing, TextPane
from kernelpair_tui.widgets.sheet import Sheet
from kernelpair_tui.widgets.table import Table
from kernelpair_tui.widgets.text import Fields, hints

if TYPE_CHECKING:
    from kernelpair.model.comparison import PhaseComparison

_MOST_PLACES = 20


class ListView(Vertical):
    def __init__(self, view: View) -> None:
        super().__init__(id=f"{view.name}-view", classes="view")
        self.view, self._plots = view, view.table is STEPS
        self.table: Table[Row] = Table(id=view.name)
        self._about = TextPane().add_class("plot" if self._plots else "about")
        self._about.border_subtitle = hints([("space", "read in full")] * (not self._plots))
        self._session = Session()
        self._shown: object = None

    def compose(self) -> ComposeResult:
        yield from (self._about, self.table) if self._plots else (self.table, self._about)

    def show(self, session: Session) -> None:
        self._session, of = session, self.view.listing(session)
        view = self.view
        self.table.heading = f"{view.digit} {view.heading(session)}".strip()
        if not of:
            self.table.show(Sheet(empty="Reading..." if session.loading else ""))
        elif of.table.needs_two and of.alone:
            self.table.show(Sheet(empty="This needs two traces. Press o to open a second one."))
        elif of.phase is not self._shown:
            self.table.show(_sheet(session, of))
        self._shown = session.phase

    def on_table_moved(self) -> None:
        row, of = self.table.current, self.view.listing(self._session)
        drawing: Drawing | RenderableType | None = None
        if of and self._plots:
            height = max(min((self.screen.size.height - 26) // 4, 6), 1)
            drawing = partial(steps_overview, of.comparison, of.phase, row, height=height)
        elif row:
            drawing = about(self._session, row)
        self.set_class(not self.table.sheet.rows or bool(row and not drawing), "-empty")
        self._about.show(drawing or "")

    def on_resize(self) -> None:
        self.on_table_moved()


def _sheet(session: Session, of: Listing) -> Sheet[Row]:
    table, bar = of.table, of.table.by_name.get(of.table.bar)
    if bar and bar.kind.needs_verdict and of.withheld:
        bar = None

    def bar_style(row: Row) -> str:
        if bar and bar.kind.style == "gap":
            return look.gap_style(row[bar.name], bool(row.get("within_noise")))
        return "dim" if row.get("set_aside") else look.SIDE[row.get("trace") or "a"]

    withheld = of.withheld and table.needs_verdict
    return Sheet(
        list(of.rows()),
        list(columns(table, session).values()),
        key=row_key,
        matches=lambda text, row: row.matches(text),
        weight=(lambda row: abs(row[bar.name] or 0)) if bar else None,
        bar_style=bar_style,
        empty="None are given, since the verdict is withheld." if withheld else table.empty,
    )


def row_key(row: Row) -> tuple[object, ...]:
    """The same for a row in another phase or run, so that the cursor can stay on it."""
    return row.get("trace"), row.get("layer"), row.searched or row.get("measure")


def about(session: Session, row: Row) -> RenderableType | None:
    """The row's details, the pairs that it stands for, and its table's note."""
    lines: list[tuple[str, RenderableType]] = [*row.details()]
    phase = session.phase_of(row.get("pairs") or ())
    lines += _places(phase, row, session.paired) if phase else ()
    lines.append(("", Text(row.table.note, "dim")))
    return Fields(lines) if any(text for _, text in lines) else None


def _places(phase: PhaseComparison, row: Row, paired: bool) -> Iterator[tuple[str, RenderableType]]:
    places = evidence(phase, row["pairs"])
    for number, (layer, pair) in enumerate(places[:_MOST_PLACES]):
        head = Text(pair.label)
        if row.comparable or not paired:
            size = look.gap_in_words(pair.times) if paired else duration(pair.times.a_us)
            head = Text.assemble(head, ": ", size, " per layer" * (layer.repeats > 1))
        head.append(f" ({layer_name(phase, layer)})", "dim")
        kernels = Text("  ").join(
            Text.assemble(look.side_name(side) + " " if paired else "", names)
            for side in SIDES
            if (names := brief_names(pair, side))
        )
        note = Text("" if phase.note(pair) == row.get("message") else phase.note(pair), "green")
        yield "" if number else "kernels", Group(*filter(None, (kernels, head, note)))
    if more := len(places[_MOST_PLACES:]):
        yield "", f"and {count(more, 'more pair')}"
