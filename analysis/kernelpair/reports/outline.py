"""What a report for people says, and in what order. Text, Markdown and HTML only draw it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from kernelpair.model.comparison import ComparedTrace, Comparison, PhaseComparison
from kernelpair.model.text import count, printable
from kernelpair.reports import rows, tables
from kernelpair.reports.choices import Scope
from kernelpair.reports.layouts import LAYOUTS, Column
from kernelpair.reports.rows import Row

# The tables of a report, each with the most rows to show of it.
Limits = Mapping[str, int]

_GAPS = frozenset({"gap_us", "ratio", "call_ratio"})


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
        return f"{count(self.left_out, 'more row')}; --table {self.table} lists all."


@dataclass(frozen=True)
class Part:
    phase: PhaseComparison
    title: str  # `decode: 128 steps of A, 120 of B`
    note: str
    sections: list[Section]


@dataclass(frozen=True)
class TraceSummary:
    side: str  # empty for one trace alone
    name: str
    gpu: str
    model: str
    steps: str


@dataclass(frozen=True)
class Outline:
    traces: list[TraceSummary]
    scope: str  # says what a narrowed report leaves out
    parts: list[Part]
    sections: list[Section]  # of whole traces
    warnings: list[Row]

    @property
    def compares(self) -> bool:
        return len(self.traces) > 1


def outline(comparison: Comparison, scope: Scope, limits: Limits) -> Outline:
    """A table that the scope asks for is given whole, and alone with the step times."""
    if scope.table:
        limits = dict.fromkeys(("summary", scope.table), 1 << 62)
    sections = []
    for table in ("ranks", "steps"):
        found = list(tables.trace_rows(table, comparison, scope)) if table in limits else []
        several = len(found) > len(comparison.traces)
        if several or table == scope.table:
            sections.append(_section(table, found, limits[table], comparison))
    alone = comparison.b is None
    return Outline(
        [_trace("" if alone else side.upper(), t) for side, t in comparison.traces.items()],
        _scope(scope),
        [_part(comparison, phase, scope, limits) for phase in tables.phases_in(comparison, scope)],
        sections,
        list(tables.trace_rows("warnings", comparison, scope)),
    )


def _trace(side: str, trace: ComparedTrace) -> TraceSummary:
    profile, device = trace.profile, trace.profile.trace.device
    gpu = device.label
    if len(profile.ranks) > 1:
        rank = "" if profile.trace.rank is None else f"rank {profile.trace.rank}, "
        gpu += f" ({rank}device {device.index})"
    sizes = profile.stack_sizes
    layers = " + ".join([*map(str, sizes[:-1]), count(sizes[-1], "layer")]) if sizes else ""
    model = f"{layers} from {profile.layer_source}" if layers else "no layers"
    if profile.architecture.name != "unknown":
        model = f"{profile.architecture.name}, {model}"
    aside = Counter(filter(None, trace.set_aside))
    steps = f"{count(trace.set_aside.count(''), 'step')} counted"
    if aside:
        steps += f", {aside.total():,} set aside ({', '.join(r for r, _ in aside.most_common())})"
    return TraceSummary(side, printable(profile.name), gpu, model, steps)


def _scope(scope: Scope) -> str:
    narrowed = []
    if scope.layer and scope.table in (None, "pairs"):
        name = scope.layer.name
        narrowed.append(f"of layer {name}" if name.isdigit() else f'of "{name}"')
    if scope.filter.strip():
        narrowed.append(f'that match "{printable(scope.filter)}"')
    if not narrowed:
        return ""
    return f"Only rows {' '.join(narrowed)} are listed. The verdict is of the whole step."


def _part(comparison: Comparison, phase: PhaseComparison, scope: Scope, limits: Limits) -> Part:
    title, note = f"{phase.name}: {count(len(phase.steps_a), 'step')}", "Times are a step."
    if comparison.b is not None:
        title += f" of A, {len(phase.steps_b):,} of B"
        note += " Where A-B is above 0, A is slower."
        if None in (phase.times.busy.a_spread_us, phase.times.busy.b_spread_us):
            note += " There are too few steps to tell a gap from noise."
    if phase.verdict.outcome == "withheld":
        note = "With the verdict withheld, times are as recorded and no gaps or causes are given."
    sections = [
        section
        for table, limit in limits.items()
        if table in tables.PHASE_TABLES
        for section in _phase_sections(table, limit, comparison, phase, scope)
        if section.rows or table == scope.table
    ]
    return Part(phase, title, note, sections)


def _phase_sections(
    table: str, limit: int, comparison: Comparison, phase: PhaseComparison, scope: Scope
) -> Iterator[Section]:
    found = list(tables.phase_rows(table, comparison, phase, scope))
    outcome = phase.verdict.outcome
    withheld = outcome == "withheld"
    if withheld and table in ("fusion", "same_kernels") and table != scope.table:
        return
    if len(phase.stacks) < 2 and table in ("layers", "pairs"):
        found = [row | {"stack": None} for row in found]
    if table == "typical_pairs":
        layers: dict[str, list[Row]] = {}
        for row in found:
            stack = row["stack"] if len(phase.stacks) > 1 else ""
            title = f"mean of {count(row['repeats'], 'layer')}"
            layers.setdefault(", ".join(filter(None, (stack, row["kind"], title))), []).append(row)
        for title, pairs in layers.items():
            section = _section(table, pairs, limit, comparison, withheld)
            yield replace(section, title=f"{section.title} ({title})")
        return
    title = LAYOUTS[table].title
    if table == "summary":
        found = [r for r in found if r["a_us"] or r["b_us"] or r["measure"] in ("busy", "step")]
    elif table == "layers" and len(found) > limit:
        found, title = _layers_in_brief(phase, found), "Layers in brief"
    elif table == "causes" and outcome == "single":
        title = "Largest costs"
    elif table == "causes" and (outcome == "no_difference" or not phase.verdict.like_for_like):
        title = "Largest differences"
    if table == "causes" and outcome != "single" and table != scope.table:
        found = [row for row in found if row["gap_us"]]
    yield replace(_section(table, found, limit, comparison, withheld), title=title)


def _layers_in_brief(phase: PhaseComparison, layers: list[Row]) -> list[Row]:
    """Each stack as one row, so that the rows add up to the step, and then the outliers."""
    brief, seen = [], set()
    for layer in phase.layers:
        if layer.stack is None:
            brief.append(rows.layer_row(phase, layer))
        elif layer.stack not in seen:
            seen.add(layer.stack)
            stack = phase.stacks[layer.stack]
            sizes = dict.fromkeys(filter(None, (stack.layers_a, stack.layers_b)))
            kinds = dict.fromkeys(x.kind for x in phase.layers if x.stack == layer.stack)
            name = f"all {' and '.join(map(str, sizes))} layers"
            row = {"layer": name, "kind": ", ".join(kinds), "outlier": False}
            brief.append(rows.layer_row(phase, layer) | rows.times_row(stack.times) | row)
    if len(phase.stacks) < 2:
        brief = [row | {"stack": None} for row in brief]
    outliers = (row for row in layers if row["outlier"])
    return brief + [row | {"layer": f"of which {row['layer']}"} for row in outliers]


def _section(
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
    title = "Kernels by layer" if alone and table == "pairs" else layout.title
    cells_by_row = [list(cells) for cells in zip(*texts, strict=True)]
    return Section(table, title, note, tuple(columns), shown, cells_by_row, len(found) - len(shown))
