"""Draws lanes, and with them one run of a layer in A above one in B. Imports numpy."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby

from rich.cells import cell_len, set_cell_size
from rich.console import Group, RenderableType
from rich.text import Text

from kernelpair.inspection.lanes import Cells
from kernelpair.inspection.timeline import even_edges, layer_runs
from kernelpair.model.comparison import Comparison, PhaseComparison
from kernelpair.model.pairs import Layer, Pair
from kernelpair.support.text import duration
from kernelpair_tui.panes import look
from kernelpair_tui.panes.layers import layer_name
from kernelpair_tui.widgets.text import LEVELS

_LEAST_CUT_NAME = 5  # cells; fewer letters would say nothing
_MARKS = {(False, False): " ", (True, False): "▲", (False, True): "▼", (True, True): "◆"}


def draw_lane(cells: Cells, cell_ns: float, colour: str, least: float = 0) -> Text:
    """An item with room for its name is a named block. Others are as high as their cell is full.

    Cells that are less full than `least` stay empty.
    """
    line, busy = Text(), cells.busy.tolist()
    for item, run in groupby(enumerate(cells.item.tolist()), key=lambda cell: cell[1]):
        shares = [busy[cell] / cell_ns for cell, _ in run]
        room = len(shares) - 1
        names = cells.label(item) if item >= 0 and room else [""]
        name = next((name for name in names if cell_len(name) <= room), "")
        if not name and item >= 0 and room >= _LEAST_CUT_NAME:
            name = set_cell_size(names[-1], room - 1) + "…"
        if item < 0:
            line.append(" " * len(shares))
        elif name or room > 1:
            line.append("▏" + set_cell_size(name, room), f"{colour} reverse")
        else:
            glyphs = (LEVELS[min(int(x * 8), 7)] if x >= least else " " for x in shares)
            line.append("".join(glyphs), colour)
    return line


def draw_marks(selected: Iterable[Cells | None], width: int) -> Text:
    """Between A's lanes and B's: where the selection is above, and where below."""
    a, b, *_ = [[False] * width if x is None else (x.item >= 0).tolist() for x in (*selected, None)]
    return Text("".join(_MARKS[here] for here in zip(a, b, strict=True)), "bold yellow")


def layer_timeline(
    comparison: Comparison, phase: PhaseComparison, layer: Layer, pair: Pair, width: int
) -> RenderableType:
    """Both runs start at 0 and share one scale."""
    if comparison.needs_events:
        return Text(comparison.needs_events, "dim")
    layer, runs = layer_runs(comparison, phase, layer, pair)
    cells, span = max(width - 2, 1), max(max(run.wall_ns for run in runs.values()), 1)
    edges, lines = even_edges(span, cells), []
    for side in comparison.traces:
        lane = Text("runs nothing here", "dim")
        if side in runs:
            lane = draw_lane(runs[side].kernels.cells(edges), span / cells, look.SIDE[side])
        lines.append(look.side_name(side) + " " + lane)
    selected = (runs[x].selected.cells(edges) if x in runs else None for x in comparison.traces)
    lines.insert(1, Text("  ") + draw_marks(selected, cells))
    facts = (
        look.side_name(side)
        + f" {duration(run.wall_ns / 1e3)}, {1 - run.kernels.busy_ns / (run.wall_ns or 1):.0%} idle"
        + f" (step {run.step})" * (width > 100)
        for side, run in runs.items()
    )
    return Group(*lines, Text("  ").join([Text(layer_name(phase, layer)), *facts]))
