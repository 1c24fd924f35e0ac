"""Shapes a table for people: which rows to show, and which columns say anything."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from kernelpair.model.comparison import Comparison, PhaseComparison
from kernelpair.reports import rows, tables
from kernelpair.reports.choices import Scope
from kernelpair.reports.filtering import matches
from kernelpair.reports.layouts import LAYOUTS, Column
from kernelpair.reports.rows import Row
from kernelpair.support.text import count

_GAPS = frozenset({"gap_us", "ratio", "call_ratio"})
_NEED_TRUE_PAIRS = frozenset({"pairs", "typical_pairs", "throughput", "fusion", "same_kernels"})
_MOST_OUTLIERS = 3


@dataclass(frozen=True)
class Section:
    table: str
    title: str
    note: str
    columns: tuple[Column, ...]
    rows: list[Row]
    cells: list[list[str]]
    left_out: int

    @property
    def more(self) -> str:
        if not self.left_out:
            return ""
        table = "pairs" if self.table == "throughput" else self.table
        return f"{count(self.left_out, 'more row')}; --table {table} lists all."


def phase_sections(
    table: str, limit: int, comparison: Comparison, phase: PhaseComparison, scope: Scope
) -> Iterator[Section]:
    outcome, asked = phase.verdict.outcome, table == scope.table
    withheld = outcome == "withheld"
    if withheld and table in _NEED_TRUE_PAIRS and not asked:
        return
    if table == "layers" and len(phase.layers) == 1 and not asked:  # that is the step again
        return
    if table == "throughput":
        found = _throughput(phase, scope)
    else:
        found = list(tables.phase_rows(table, comparison, phase, scope))
    title = LAYOUTS[table].title
    if table == "summary":
        found = [r for r in found if r["a_us"] or r["b_us"] or r["measure"] in ("busy", "step")]
    elif table == "layers" and len(found) > limit:
        found, title = _layers_in_brief(phase, found), "Layers in brief"
    elif table == "causes" and outcome == "single":
        title = "Largest costs"
    elif table == "causes":
        found = [row for row in found if row["gap_us"] or asked]
        if outcome == "no_difference" or not phase.verdict.like_for_like:
            title = "Largest differences"
    if len(phase.stacks) < 2:
        found = [row | {"stack": None} for row in found]
    if table == "typical_pairs" and found:
        yield from _typical_layers(found, limit, comparison, withheld)
    else:
        yield replace(section(table, found, limit, comparison, withheld), title=title)


def _typical_layers(
    found: list[Row], limit: int, comparison: Comparison, withheld: bool
) -> Iterator[Section]:
    """A section for each kind of layer in each stack, or for those with the most time."""
    layers: dict[str, list[Row]] = {}
    for row in found:
        about = (row["stack"], row["kind"], f"mean of {count(row['repeats'], 'layer')}")
        layers.setdefault(", ".join(filter(None, about)), []).append(row)
    by_time = sorted(layers, key=lambda name: -sum(r["repeats"] * _size(r) for r in layers[name]))
    kept = set(by_time[: max(limit // 5, 3)])
    rest = sum(len(pairs) for name, pairs in layers.items() if name not in kept)
    for position, name in enumerate((name for name in layers if name in kept), 1):
        pairs = _largest_first(layers[name], limit)
        shown = section("typical_pairs", pairs, limit, comparison, withheld)
        shown = replace(shown, title=f"{shown.title} ({name})")
        last = position == len(kept)
        yield replace(shown, left_out=shown.left_out + rest) if last else replace(shown, note="")


def _largest_first(pairs: list[Row], limit: int) -> list[Row]:
    """The `limit` largest, still in running order, and then the others."""
    by_size = sorted(range(len(pairs)), key=lambda n: -_size(pairs[n]))
    return [pairs[n] for n in sorted(by_size[:limit]) + by_size[limit:]]


def _size(row: Row) -> float:
    return float(max(row["a_us"], row["b_us"]))


def _throughput(phase: PhaseComparison, scope: Scope) -> list[Row]:
    """The pairs whose throughput is known, of the typical layers and of the work outside them."""
    layers = [layer for stack in phase.stacks for layer in stack.typical]
    layers += [layer for layer in phase.layers if layer.stack is None]
    found = [
        (layer.repeats, rows.pair_row(phase, layer, pair))
        for layer in layers
        for pair in layer.pairs
        if matches(scope.filter, pair)
    ]
    found.sort(key=lambda each: -each[0] * _size(each[1]))
    return [row for _, row in found if row["a_throughput"] or row["b_throughput"]]


def _layers_in_brief(phase: PhaseComparison, layers: list[Row]) -> list[Row]:
    """Each stack as one row, so that the rows add up to the step, with its worst outliers."""
    brief, seen = [], set()
    for layer in phase.layers:
        if layer.stack is None:
            brief.append(rows.layer_row(phase, layer))
        elif layer.stack not in seen:
            seen.add(layer.stack)
            stack = phase.stacks[layer.stack]
            sizes = dict.fromkeys(filter(None, (stack.layers_a, stack.layers_b)))
            kinds = dict.fromkeys(x.kind for x in phase.layers if x.stack == layer.stack)
            name = f"all {' / '.join(map(str, sizes))} layers"
            row = {"layer": name, "kind": ", ".join(kinds), "outlier": False}
            brief.append(rows.layer_row(phase, layer) | rows.times_row(stack.times) | row)
            outliers = (row for row in layers if row["outlier"] and row["stack"] == stack.name)
            largest = sorted(outliers, key=lambda row: -abs(row["gap_us"]))[:_MOST_OUTLIERS]
            brief += [row | {"layer": f"of them, {row['layer']}"} for row in largest]
    return brief


def section(
    table: str, found: list[Row], limit: int, comparison: Comparison, withheld: bool = False
) -> Section:
    layout, shown, alone = LAYOUTS[table], found[:limit], comparison.b is None
    if alone or withheld:
        shown = [row | {"within_noise": False, "confidence": ""} for row in shown]
    columns, texts = [], []
    for column in layout.columns:
        if not tables.applies(column.field, comparison) or (withheld and column.field in _GAPS):
            continue
        cells = [column.text(row) for row in shown]
        if any(cells):
            renamed = alone and column.alone is not None
            columns.append(replace(column, heading=column.alone or "") if renamed else column)
            texts.append(cells)
    note = "" if alone and table in ("pairs", "typical_pairs") else layout.note
    cells_by_row = [list(cells) for cells in zip(*texts, strict=True)]
    left_out = len(found) - len(shown)
    return Section(table, layout.title, note, tuple(columns), shown, cells_by_row, left_out)
