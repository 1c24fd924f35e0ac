"""What a report for people says, and in what order. Text, Markdown and HTML only draw it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from kernelpair.model.comparison import ComparedTrace, Comparison, PhaseComparison
from kernelpair.model.warnings.comparison import NO_WHOLE_STEP
from kernelpair.reports.choices import iteration_listings, phases_in
from kernelpair.reports.sections import Section, sections
from kernelpair.support.text import count, printable
from kernelpair.tables import REGISTRY
from kernelpair.tables.core.table import Listing, Scope
from kernelpair.tables.warnings import WARNINGS

_ALL = 1 << 62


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
    iteration: list[Section]  # of a whole training iteration
    parts: list[Part]
    sections: list[Section]  # of whole traces
    warnings: list[Notice]  # to be read before the numbers
    notes: list[Notice]

    @property
    def compares(self) -> bool:
        return len(self.traces) > 1


def outline(comparison: Comparison, scope: Scope, format: str) -> Outline:
    """A table that the scope asks for is given whole, and alone with the step times."""

    def printed(listings: Iterable[Listing]) -> list[Section]:
        found: list[Section] = []
        for of in listings:
            limit = getattr(of.table.printed, format)
            if scope.table:
                limit = _ALL if of.asked or of.table.name == "summary" else 0
            found += sections(of, limit)
        if format == "html":
            found.sort(key=lambda section: section.table.printed.standing == "appendix")
        return found

    def tables(phase: PhaseComparison, *, per_phase: bool) -> list[Section]:
        return printed(
            Listing(t, comparison, phase, scope) for t in REGISTRY if t.per_phase == per_phase
        )

    phases = phases_in(comparison, scope)
    alone, found_notices = comparison.b is None, notices(comparison, scope)
    notes = [n for n in found_notices if n.severity == "info" and scope.table != "warnings"]
    return Outline(
        [_trace("" if alone else side.upper(), t) for side, t in comparison.traces.items()],
        _scope(scope),
        printed(iteration_listings(comparison, scope)),
        [Part(p, *_heading(comparison, p), tables(p, per_phase=True)) for p in phases],
        tables(phases[0], per_phase=False),
        [notice for notice in found_notices if notice not in notes],
        notes,
    )


def notices(comparison: Comparison, scope: Scope) -> list[Notice]:
    """The warnings, with one that holds for both traces said once."""
    sides: dict[tuple[str, str, str, str], set[str]] = {}
    for row in Listing(WARNINGS, comparison, comparison.phases[0], scope).rows():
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


def _heading(comparison: Comparison, phase: PhaseComparison) -> tuple[str, str]:
    title = f"{phase.name}: {count(len(phase.steps_a), 'step')}"
    note = "Times are for one step, on average."
    if NO_WHOLE_STEP.among(comparison.warnings):
        note = "A trace has no whole step, so times are for part of one."
    if comparison.b is not None:
        title += f" of A, {len(phase.steps_b):,} of B"
        note += " Where A-B is above 0, A is slower."
    if phase.verdict.outcome == "withheld":
        note = "With the verdict withheld, times are as recorded and no gaps or causes are given."
    return title, note
