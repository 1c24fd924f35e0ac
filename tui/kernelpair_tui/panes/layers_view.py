"""The main view: layers, the pairs of the selected layer, its timeline and the pair's details."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical

from kernelpair_tui.panes.layers import LayerRow, layer_caption, layer_name, layers_sheet
from kernelpair_tui.panes.pairs import pair_caption, pairs_sheet
from kernelpair_tui.panes.timeline import lanes
from kernelpair_tui.session import Session
from kernelpair_tui.widgets.lines import TextPane
from kernelpair_tui.widgets.table import Table
from kernelpair_tui.widgets.text import hints

if TYPE_CHECKING:
    from kernelpair.model.pairs import Layer, Pair


class LayersView(Container):
    def __init__(self) -> None:
        super().__init__(id="layers-view", classes="view")
        self.layers_table: Table[LayerRow] = Table("1 Layers", id="layers")
        self.pairs_table: Table[Pair] = Table("2 Kernel pairs", id="pairs")
        self._timeline, self._details = TextPane(id="timeline"), TextPane(id="details")
        self._timeline.border_title = "Timeline"
        self._session = Session()
        self.current_layer: Layer | None = None

    def compose(self) -> ComposeResult:
        yield self.layers_table
        yield Vertical(self.pairs_table, self._timeline, self._details, id="layer")

    def show(self, session: Session) -> None:
        self._session = session
        self._timeline.styles.height = 7 if session.paired else 5
        self.layers_table.show(layers_sheet(session))
        self._show_pairs()

    def go_to(self, layer: Layer, pair: Pair) -> None:
        rows = self.layers_table.sheet.rows
        self.layers_table.select(next(r.key for r in rows if r.layer is layer and not r.heading))
        if layer is not self.current_layer:
            self._show_pairs()
        self.pairs_table.select(pair.id)

    def on_table_moved(self, event: Table.Moved) -> None:
        row = self.layers_table.current
        if (row.layer if row else None) is not self.current_layer:
            self._show_pairs()
        if event.table is self.pairs_table:
            self._show_pair()
        elif row:
            self.layers_table.set_caption(Text(layer_caption(row)))

    def _show_pairs(self) -> None:
        table, phase, row = self.pairs_table, self._session.phase, self.layers_table.current
        layer = row.layer if row else None
        select = self._opening_pair(layer) if layer else None
        self.current_layer = layer
        table.heading = "2 Kernel pairs" if self._session.paired else "2 Kernels"
        if layer and layer.pairs:
            table.heading += f": {layer_name(phase, layer)}"
            table.heading += f", mean {layer.kind} layer" if layer.repeats > 1 else ""
        sheet = pairs_sheet(self._session, layer)
        if self._session.loading and layer:
            sheet = replace(sheet, empty="The typical layer comes when all layers are aligned.")
        table.show(sheet, select.id if select else None)

    def _opening_pair(self, layer: Layer) -> Pair | None:
        """The largest gap. Between layers of one stack, the same operation as before."""
        pair, left = self.pairs_table.current, self.current_layer
        if pair and left and (left is layer or left.stack == layer.stack is not None):
            before = [p.id for p in self.pairs_table.sheet.rows if p.label == pair.label]
            if now := [p for p in layer.pairs if p.label == pair.label]:
                return now[min(before.index(pair.id), len(now) - 1)]
        return max(layer.pairs, key=lambda p: abs(p.times.gap_us), default=None)

    def _show_pair(self) -> None:
        comparison, phase = self._session.comparison, self._session.phase
        layer, pair = self.current_layer, self.pairs_table.current
        caption = pair_caption(phase, pair) if pair and self._session.paired else ""
        self.pairs_table.set_caption(Text(caption))
        self._details.border_title = Text(f"Details: {pair.label}" if pair else "Details")
        self._details.border_subtitle = hints([("enter", "read in full")] if pair else [])
        if comparison and phase and layer and pair:
            from kernelpair_tui.panes.details import details

            self._timeline.show(lambda width: lanes(comparison, phase, layer, pair, width))
            self._details.show(lambda width: details(comparison, phase, layer, pair, width))
        else:
            self._timeline.show("")
            self._details.show("")
