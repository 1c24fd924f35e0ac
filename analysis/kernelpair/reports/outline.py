"""What a report for people says, and in what order. Text, Markdown and HTML only draw it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from kernelpair.model.comparison import ComparedTrace, Comparison, PhaseComparison
from kernelpair.reports import tables
from kernelpair.reports.choices import Scope
from kernelpair.reports.sections import Section, phase_sections, section
from kernelpair.support.text import count, printable

# The tables of a report, each with the most rows to show of it.
Limits = Mapping[str, int]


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
class Notice:
    severity: str
    code: str
    where: str  # ` in A and B`, or empty
    message: str
    suggestion: str


@dataclass(frozen=True)
class Outline:
    traces: list[TraceSummary]
    scope: str  # says what a narrowed report leaves out
    parts: list[Part]
    sections: list[Section]  # of whole traces
    warnings: list[Notice]  # to be read before the numbers
    notes: list[Notice]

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
            sections.append(section(table, found, limits[table], comparison))
    alone, found_notices = comparison.b is None, notices(comparison, scope)
    notes = [n for n in found_notices if n.severity == "info" and scope.table != "warnings"]
    return Outline(
        [_trace("" if alone else side.upper(), t) for side, t in comparison.traces.items()],
        _scope(scope),
        [_part(comparison, phase, scope, limits) for phase in tables.phases_in(comparison, scope)],
        sections,
        [notice for notice in found_notices if notice not in notes],
        notes,
    )


def notices(comparison: Comparison, scope: Scope) -> list[Notice]:
    """The warnings, with one that holds for both traces said once."""
    sides: dict[tuple[str, str, str, str], set[str]] = {}
    for row in tables.trace_rows("warnings", comparison, scope):
        about = sides.setdefault(
            (row["severity"], row["code"], row["message"], row["suggestion"]), set()
        )
        if row["trace"] and comparison.b is not None:
            about.add(row["trace"].upper())
    return [
        Notice(severity, code, f" in {' and '.join(sorted(about))}" if about else "", *words)
        for (severity, code, *words), about in sides.items()
    ]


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
    title, note = (
        f"{phase.name}: {count(len(phase.steps_a), 'step')}",
        "Times are for one step, on average.",
    )
    if any(warning.code == "NO_WHOLE_STEP" for warning in comparison.warnings):
        note = "A trace has no whole step, so times are for part of one."
    if comparison.b is not None:
        title += f" of A, {len(phase.steps_b):,} of B"
        note += " Where A-B is above 0, A is slower."
    if phase.verdict.outcome == "withheld":
        note = "With the verdict withheld, times are as recorded and no gaps or causes are given."
    sections = [
        each
        for table, limit in limits.items()
        if table not in tables.TRACE_TABLES
        for each in phase_sections(table, limit, comparison, phase, scope)
        if each.rows or table == scope.table
    ]
    return Part(phase, title, note, sections)
