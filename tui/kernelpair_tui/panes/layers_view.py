"""The main view: layers, the pairs of the selected layer, its timeline and the pair's details."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from kernelpair.support.text import count
from kernelpair_tui.panes.layers import LayerRow, layer_name, layers_sheet
from kernelpair_tui.panes.pairs import pair_caption, pairs_sheet
from kernelpair_tui.session import Session
from kernelpair_tui.widgets.lines import TextPane
from kernelpair_tui.widgets.table import Table
from kernelpair_tui.widgets.text import hints

if TYPE_CHECKING:
    from kernelpair.model.pairs import Layer, Pair

_NO_PAIRS = {
    "idle": "The GPU runs nothing in this time. Enter lists the reasons.",
    "partial total": "The typical layer comes when all layers are aligned.",
}


class LayersView(Container):
    def __init__(self) -> None:
        super().__init__(id="layers-view", classes="view")
        self.layers_table: Table[LayerRow] = Table("1 Layers", id="layers")
        self.pairs_table: Table[Pair] = Table("2 Kernel pairs", id="pairs")
        self._timeline, self._details = TextPane(id="timeline"), TextPane(id="details")
        self._timeline.border_title = "One layer in time"
        self._timeline.border_subtitle = hints([("z", "the whole run")])
        self._session = Session()
        self._opened: set[Hashable] = set()
        self._row: LayerRow | None = None  # whose pairs are shown

    @property
    def current_layer(self) -> Layer | None:
        return self._row.layer if self._row else None

    def compose(self) -> ComposeResult:
        yield self.layers_table
        yield Vertical(self.pairs_table, self._timeline, self._details, id="layer")

    def show(self, session: Session) -> None:
        self._session, table = session, self.layers_table
        self._timeline.styles.height = 6 if session.paired else 5
        sheet, select = layers_sheet(session, self._opened), None
        if session.phase:
            kept = next((row for row in sheet.rows if row.key == table.chosen), None)
            if kept and kept.role == "member" and not kept.stands_out:
                self._opened.add(kept.fold)
            elif not kept:
                with_pairs = (row for row in sheet.rows if row.layer)
                largest = max(with_pairs, key=_interest, default=None)
                select = largest and largest.key
        table.heading = "1 Layers" + _subject(session)
        table.show(sheet, select)
        self._show_pairs()

    def go_to(self, layer: Layer, pair: Pair) -> None:
        rows = [row for row in self.layers_table.sheet.rows if row.layer is layer]
        # A fold without a typical layer shows the pairs of its first member.
        if rows:
            self._select(rows[-1])
            self.pairs_table.select(pair.id)

    def toggle_fold(self) -> bool:
        """False where the cursor is on no fold."""
        row = self.layers_table.current
        if row and row.fold:
            self._opened ^= {row.fold}
            self.layers_table.show(
                self.layers_table.sheet, row.fold if row.fold not in self._opened else None
            )
        return bool(row and row.fold)

    def next_layer(self, direction: int) -> None:
        """In running order, opening folds on the way."""
        table, row = self.layers_table, self.layers_table.current
        if table.is_flat or not row:
            table.action_move(direction)
            return
        rows = list(table.sheet.rows)[::direction]
        later = (each for each in rows[rows.index(row) + 1 :] if each.role != "fold")
        self._select(next(later, row))

    def on_table_moved(self, event: Table.Moved) -> None:
        row = self.layers_table.current
        if row is not self._row:
            self._show_pairs()
        if event.table is self.pairs_table:
            self._show_pair()
        elif row:
            action = "space closes" if row.fold in self._opened else "space opens"
            self.layers_table.set_caption(
                Text(f"{row.caption}; {action}" if row.role == "fold" else row.caption)
            )

    def _select(self, row: LayerRow) -> None:
        if row.role == "member" and not row.stands_out:
            self._opened.add(row.fold)
        self.layers_table.select(row.key)
        if row is not self._row:
            self._show_pairs()

    def _show_pairs(self) -> None:
        table, session, row = self.pairs_table, self._session, self.layers_table.current
        layer = row.layer if row else None
        same = self._same_operation(layer) if layer else None
        largest = max(layer.pairs if layer else (), key=lambda p: abs(p.times.gap_us), default=None)
        self._row = row
        table.heading = "2 Kernel pairs" if session.paired else "2 Kernels"
        table.heading += f": {layer_name(session.phase, layer)}" if layer else ""
        sheet = replace(
            pairs_sheet(session, layer), empty=_NO_PAIRS.get(row.role, "") if row else ""
        )
        select = same or largest
        table.show(sheet, select.id if select else None, from_top=not same)

    def _same_operation(self, layer: Layer) -> Pair | None:
        """Between layers of one stack, the cursor stays on its operation."""
        pair, left = self.pairs_table.current, self.current_layer
        if pair and left and (left is layer or left.stack == layer.stack is not None):
            before = [p.id for p in self.pairs_table.sheet.rows if p.label == pair.label]
            if now := [p for p in layer.pairs if p.label == pair.label]:
                return now[min(before.index(pair.id), len(now) - 1)]
        return None

    def _show_pair(self) -> None:
        comparison, phase = self._session.comparison, self._session.phase
        layer, pair = self.current_layer, self.pairs_table.current
        caption = pair_caption(phase, pair) if pair and self._session.paired else ""
        self.pairs_table.set_caption(Text(caption))
        self._details.border_title = Text(f"Details: {pair.label}" if pair else "Details")
        self._details.border_subtitle = hints([("enter", "read in full")] if pair else [])
        # A long sheet of pairs is still that of the layer before, while the new one is sorted.
        if comparison and phase and layer and pair and any(x is pair for x in layer.pairs):
            from kernelpair_tui.panes.details import details, takes_long  # these import numpy
            from kernelpair_tui.panes.timeline import layer_timeline

            self._timeline.show(lambda width: layer_timeline(comparison, phase, layer, pair, width))
            self._details.is_slow = takes_long(comparison)
            self._details.show(lambda width: details(comparison, phase, layer, pair, width))
        else:
            self._details.is_slow = False
            self._timeline.show("")
            self._details.show("")


def _interest(row: LayerRow) -> tuple[float, float]:
    """The largest gap that is beyond noise, or else the most time."""
    times = row.times
    is_listed = row.role != "member" or row.stands_out
    return abs(times.gap_us) * (is_listed and not times.within_noise), times.a_us + times.b_us


def _subject(session: Session) -> str:
    """`: decode (1/2), 128 steps`."""
    if not (phase := session.phase) or not session.comparison:
        return ""
    phases, (a, *b) = session.comparison.phases, dict.fromkeys(phase.laps)
    place = f" ({phases.index(phase) + 1}/{len(phases)})" * (len(phases) > 1)
    counted = f"{a:,} and {b[0]:,} steps" if b else count(a, "step")
    return f": {phase.name}{place}, {counted}" + f" ({session.chosen_steps})" * bool(
        session.chosen_steps
    )
