"""The Layers pane: a step in running order, with like layers folded into one row."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from rich.text import Text

from kernelpair.support.text import count
from kernelpair.tables.core.common import added_up
from kernelpair.tables.core.table import Row
from kernelpair.tables.core.words import layer_in_words
from kernelpair.tables.layers import LAYERS, folds
from kernelpair_tui.panes.columns import idle_column, time_columns, timed_sheet
from kernelpair_tui.session import Session
from kernelpair_tui.widgets.sheet import Column, Sheet

if TYPE_CHECKING:
    from kernelpair.model.comparison import PhaseComparison
    from kernelpair.model.pairs import Layer, Times


@dataclass(frozen=True, eq=False)
class LayerRow:
    """The rows that are no member of a fold add up to the step's wall time."""

    key: Hashable
    name: str
    role: Literal["fold", "member", "single", "idle", "partial total"]
    times: Times
    layer: Layer | None = None  # whose pairs it shows
    fold: Hashable = None  # the key of the fold that it is or is in
    stands_out: bool = False  # a member that is listed even while its fold is closed
    caption: str = ""
    pairs: tuple[int, ...] = ()  # all that it adds up


def layers_sheet(session: Session, opened: Collection[Hashable]) -> Sheet[LayerRow]:
    """`opened` holds the keys of the folds that are open."""

    def name(row: LayerRow) -> Text:
        if row.role == "fold":
            return Text(f"{'▾' if row.key in opened else '▸'} {row.name}", "bold")
        mark = " !" * bool(row.layer and row.layer.outlier)
        return Text.assemble(
            "    " if row.role == "member" else "  ", row.name, (mark, "bold yellow")
        )

    def listed(row: LayerRow, is_flat: bool) -> bool:
        if is_flat:
            return row.role != "fold"
        return row.role != "member" or row.stands_out or row.fold in opened

    rows = list(_finished_rows(session.phase) if session.phase else _rows_so_far(session.layers))
    columns: list[Column[LayerRow]] = [Column("layer", name, least=22), *time_columns(session)]
    columns += idle_column(session, lambda row: row.pairs)
    sheet = timed_sheet(session, rows, columns, lambda row: row.key)
    return replace(sheet, matches=_matches, listed=listed, empty="Reading..." * session.loading)


def layer_name(phase: PhaseComparison | None, layer: Layer) -> str:
    """`layer 12`, `stack 2: mean of 12 layers`, `before layers`."""
    return _stack(phase, layer) + layer_in_words(layer)


def _stack(phase: PhaseComparison | None, layer: Layer) -> str:
    several = phase and phase.stacks[1:]
    return (
        f"{phase.stacks[layer.stack].name}: "
        if phase and several and layer.stack is not None
        else ""
    )


def _matches(text: str, row: LayerRow) -> bool:
    if row.layer is None:
        return text.casefold() in row.name.casefold()
    return Row(LAYERS, row.layer, {"layer_in_words": row.layer.name}).matches(text)


def _rows_so_far(layers: list[Layer]) -> Iterator[LayerRow]:
    if layers:
        yield LayerRow("total", "partial total", "partial total", added_up(x.times for x in layers))
    seen = Counter[Hashable]()
    yield from (_row(None, layer, seen) for layer in layers)


def _finished_rows(phase: PhaseComparison) -> Iterator[LayerRow]:
    # It is often the largest, and so comes where no screen is too short for it.
    if idle := [row.times for row in phase.ledger if row.kind == "idle"]:
        times = added_up(idle, within_noise=all(each.within_noise for each in idle))
        yield LayerRow("idle", "GPU idle", "idle", times, caption="within steps and between them")
    seen = Counter[Hashable]()
    for fold in folds(phase):
        members = [_row(phase, layer, seen) for layer in fold.layers]
        if not members[1:]:
            yield replace(members[0], name=f"{members[0].name} {fold.typical.kind}".strip())
            continue
        key, outliers = (fold.typical.stack, fold.typical.kind), set(map(id, fold.outliers))
        standing_out = sum(layer.outlier for layer in fold.layers)
        caption = "added up" + f"; {count(standing_out, 'stands', 'stand')} out" * bool(
            standing_out
        )
        name = _stack(phase, fold.typical) + fold.name
        pairs = tuple(pair for member in members for pair in member.pairs)
        yield LayerRow(
            key, name, "fold", fold.times, fold.typical, key, caption=caption, pairs=pairs
        )
        for row in members:
            yield replace(row, role="member", fold=key, stands_out=id(row.layer) in outliers)


def _row(phase: PhaseComparison | None, layer: Layer, seen: Counter[Hashable]) -> LayerRow:
    seen[place := (layer.stack, layer.name)] += 1
    caption = f"! unlike the other {layer.kind} layers" if layer.outlier else layer.kind
    key, pairs = (*place, seen[place]), tuple(pair.id for pair in layer.pairs)
    return LayerRow(
        key, layer_name(phase, layer), "single", layer.times, layer, caption=caption, pairs=pairs
    )
