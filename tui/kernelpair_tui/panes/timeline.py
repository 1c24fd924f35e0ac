"""Two lanes on one scale: a run of the selected layer in A, above one in B."""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text

from kernelpair.support.text import duration
from kernelpair_tui.panes import look
from kernelpair_tui.panes.layers import layer_name

if TYPE_CHECKING:
    from kernelpair.inspection.timeline import Lane
    from kernelpair.model.comparison import Comparison, PhaseComparison
    from kernelpair.model.pairs import Layer, Pair


def lanes(
    comparison: Comparison, phase: PhaseComparison, layer: Layer, pair: Pair, width: int
) -> RenderableType:
    from kernelpair.inspection.timeline import timeline  # imports numpy

    found = timeline(comparison, phase, layer, pair, width - 2)
    lines = []
    for side in comparison.traces:
        lane = found.lanes.get(side)
        drawn = _lane(side, lane, lane.cells_of(pair)) if lane else Text("runs nothing here", "dim")
        labels = Text("  ") + _labels(phase, lane) if lane else Text()
        lines += [labels, look.side_name(side) + Text(" ") + drawn][:: 1 if side == "a" else -1]
    facts = [
        Text.assemble(
            look.side_name(side),
            f" {duration(lane.wall_us)}, {lane.idle_us / (lane.wall_us or 1):.0%} idle",
            (f" (step {lane.step})" if width > 100 else "", "dim"),
        )
        for side, lane in found.lanes.items()
    ]
    summary = Text("  ").join([Text(layer_name(phase, found.layer)), *facts])
    legend = Text("█ selected  · idle", "dim")
    room = width - summary.cell_len - legend.cell_len
    return Group(*lines, summary + Text(" " * room) + legend if room > 1 else summary)


def _lane(side: str, lane: Lane, selected: set[int]) -> Text:
    line, shade, last = Text(), 0, None
    for place, cell in enumerate(lane.cells):
        if cell.pair is not None and cell.pair != last:
            shade, last = 1 - shade, cell.pair
        if place in selected:
            line.append("█" if cell.busy >= 0.5 else "▌", "bold")
        elif cell.pair is None:
            line.append("·", "dim")
        else:
            line.append("▒░"[shade] if cell.busy >= 0.5 else "▏", look.SIDE[side])
    return line


def _labels(phase: PhaseComparison, lane: Lane) -> Text:
    """Names the longest stretches first, as far as there is room."""
    stretches, start = [], 0
    for pair_id, run in groupby(lane.cells, key=lambda cell: cell.pair):
        cells = list(run)
        if pair_id is not None:
            stretches.append((sum(cell.busy for cell in cells), start, pair_id))
        start += len(cells)
    places = {pair_id: phase.find(pair_id) for _, _, pair_id in stretches}
    line = " " * (len(lane.cells) + 1)
    for _, start, pair_id in sorted(stretches, reverse=True):
        place = places.pop(pair_id, None)  # only its longest stretch is named
        label = place[1].label if place else ""
        stop = start + len(label)
        if label and stop < len(line) and line[max(start - 1, 0) : stop + 1].isspace():
            line = line[:start] + label + line[stop:]
    return Text(line.rstrip(), "dim")
