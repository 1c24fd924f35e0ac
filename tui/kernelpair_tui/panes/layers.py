"""The Layers pane: the typical layers, then every layer in running order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from rich.text import Text

from kernelpair.inspection.evidence import typical_layers
from kernelpair.tables.core.table import Row
from kernelpair.tables.layers import LAYERS
from kernelpair_tui.panes.columns import time_columns, timed_sheet
from kernelpair_tui.session import Session
from kernelpair_tui.widgets.sheet import Column, Sheet

if TYPE_CHECKING:
    from kernelpair.model.comparison import PhaseComparison
    from kernelpair.model.pairs import Layer, Times

_FIRST_ROW = "first row"


@dataclass(frozen=True)
class LayerRow:
    key: Hashable
    name: str
    layer: Layer  # whose pairs it shows
    times: Times
    summary: bool = False  # a typical layer, or the heading of a stack
    heading: bool = False


def layers_sheet(session: Session) -> Sheet[LayerRow]:
    phase = session.phase
    rows = _finished_rows(phase) if phase else _rows_so_far(session.layers)
    several_kinds = len({row.layer.kind for row in rows} - {""}) > 1
    columns: list[Column[LayerRow]] = [
        Column("layer", _name, least=16),
        Column("kind", _kind, least=8, optional=1 if several_kinds else 2),
        *time_columns(session),
    ]
    sheet = timed_sheet(session, rows, columns, lambda row: row.key)
    return replace(
        sheet,
        matches=_matches,
        # A stack's total would dwarf the bars of its layers.
        weight=sheet.weight and (lambda row: 0 if row.heading else abs(row.times.gap_us)),
        empty="Reading..." if session.loading else "",
    )


def _matches(text: str, row: LayerRow) -> bool:
    return not row.heading and Row(LAYERS, row.layer, {"layer": row.layer.name}).matches(text)


def layer_name(phase: PhaseComparison | None, layer: Layer) -> str:
    """`layer 12`, `stack 2: all 12 layers`, `before layers`."""
    is_one = layer.index_a is not None or layer.index_b is not None
    name = f"layer {layer.name}" if is_one else layer.name
    if phase and len(phase.stacks) > 1 and layer.stack is not None:
        return f"{phase.stacks[layer.stack].name}: {name}"
    return name


def layer_caption(row: LayerRow) -> str:
    """What the row's times are of. Names the kind, which a narrow pane has no column for."""
    layer = row.layer
    if row.heading:
        return "layers added up"
    if row.summary:
        return f"mean of {layer.repeats:,} {layer.kind} layers"
    return f"! unlike the other {layer.kind} layers" if layer.outlier else layer.kind


def _name(row: LayerRow) -> Text:
    name = Text(row.name, "bold" if row.summary else "")
    return name + Text(" !", "bold yellow") if row.layer.outlier and not row.summary else name


def _kind(row: LayerRow) -> str:
    return "" if row.heading else row.layer.kind


def _rows_so_far(layers: list[Layer]) -> list[LayerRow]:
    if not layers:
        return []
    from kernelpair.model.pairs import Layer, Times  # imports numpy

    # Holds the place of the typical layer, so that nothing moves when that arrives.
    times = Times(sum(x.times.a_us for x in layers), sum(x.times.b_us for x in layers))
    partial = Layer("partial total", None, None, None, "", (), times)
    first = LayerRow(_FIRST_ROW, partial.name, partial, times, summary=True, heading=True)
    return [first, *_running_order(None, layers)]


def _finished_rows(phase: PhaseComparison) -> list[LayerRow]:
    rows = [
        LayerRow(
            ("typical", place) if place else _FIRST_ROW,
            layer_name(phase, layer).replace(" layers", "" if len(phase.stacks) > 1 else " layers"),
            layer,
            layer.times,
            summary=True,
        )
        for place, layer in enumerate(typical_layers(phase))
    ]
    stacks_seen = set()
    for row in _running_order(phase, phase.layers):
        number = row.layer.stack
        if len(phase.stacks) > 1 and number is not None and number not in stacks_seen:
            stacks_seen.add(number)
            stack = phase.stacks[number]
            layer = max(stack.typical, key=lambda layer: layer.repeats, default=row.layer)
            name = f"{stack.name}: total"
            rows.append(LayerRow(stack.name, name, layer, stack.times, summary=True, heading=True))
        rows.append(row)
    return rows


def _running_order(phase: PhaseComparison | None, layers: Iterable[Layer]) -> Iterator[LayerRow]:
    seen = Counter[tuple[int | None, str]]()
    for layer in layers:
        place = layer.stack, layer.name
        seen[place] += 1
        name = layer_name(phase, layer).replace(": layer ", ": ")
        yield LayerRow((*place, seen[place]), name, layer, layer.times)
