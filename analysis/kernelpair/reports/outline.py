"""What a report for people says, and in what order. Text, Markdown and HTML only draw it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from kernelpair.model.comparison import Comparison, Judged, PhaseComparison
from kernelpair.model.problems import Side
from kernelpair.model.warnings.comparison import NO_WHOLE_STEP
from kernelpair.reports.choices import iteration_listings, phases_in
from kernelpair.reports.sections import Section, sections
from kernelpair.support.text import count, printable
from kernelpair.tables import REGISTRY
from kernelpair.tables.core.table import Listing, Scope
from kernelpair.tables.core.words import layer_in_words, named_verdict, stacks_in_words
from kernelpair.tables.warnings import WARNINGS

_ALL = 1 << 62


@dataclass(frozen=True)
class Part:
    """The details of one phase, or of the whole recording."""

    phase: Judged | None
    title: str
    note: str
    sections: list[Section]


@dataclass(frozen=True)
class TraceSummary:
    side: Side
    letter: str  # empty for one trace alone
    name: str
    gpu: str
    facts: str


@dataclass(frozen=True)
class Notice:
    severity: str
    code: str
    message: str  # starts with `In A: `, where it is about one of two traces
    suggestion: str


@dataclass(frozen=True)
class Outline:
    """Down to `leads` it can be sent as it is. The rest is folded, where the format can."""

    title: str
    headline: Judged
    verdict: str
    subject: str  # what the headline's times are of
    traces: list[TraceSummary]
    others: list[tuple[str, str]]  # the other phases, or the iteration's, with their verdicts
    scope: str  # says what a narrowed report leaves out
    alerts: list[Notice]  # warnings that the verdict does not already state
    leads: list[Section]
    parts: list[Part]
    notes: list[Notice]

    @property
    def has_bars(self) -> bool:
        return self.headline.verdict.outcome != "withheld"


def outline(comparison: Comparison, scope: Scope, format: str) -> Outline:
    """A table that the scope asks for is given whole, in place of all others."""
    phases = phases_in(comparison, scope)
    headline = phases[0] if scope.phase else comparison.judged[0]
    main = next(x for x in phases if x is headline or (x.in_iteration and not scope.phase))

    def printed(listings: Iterable[Listing]) -> list[Section]:
        found: list[Section] = []
        for of in listings:
            limit = _ALL * of.asked if scope.table else getattr(of.table.printed, format)
            found += sections(of, limit)
        return sorted(
            found, key=lambda x: format == "html" and x.table.printed.standing == "appendix"
        )

    whole = {of.table: of for of in iteration_listings(comparison, scope)}
    leading = [
        whole.get(table) or Listing(table, comparison, main, scope)
        for table in REGISTRY
        if (table in whole if scope.table else table.printed.standing == "leads")
    ]
    led = {of.table for of in leading if not of.of_iteration}
    parts = []
    for phase in (*phases, None):
        tables = (x for x in REGISTRY if x.per_phase == bool(phase))
        tables = (x for x in tables if x not in led or (phase and phase is not main))
        if found := printed(Listing(table, comparison, phase or main, scope) for table in tables):
            title = _subject(comparison, phase) if phase else "The whole recording"
            note = _note(comparison, phase) if phase and phase is not headline else ""
            parts.append(Part(phase, title, note, found))
    stated = {x.name for x in headline.verdict.codes if x.remark or x.differs}
    notices = _notices(comparison, scope)
    alerts = [
        x
        for x in notices
        if scope.table == "warnings"
        or x.severity == "error"
        or (x.severity == "warning" and x.code not in stated)
    ]
    traces = [_trace(comparison, side) for side in comparison.traces]
    return Outline(
        " against ".join(trace.name for trace in traces),
        headline,
        named_verdict(comparison, headline),
        f"{_subject(comparison, headline)}. {_reading(comparison, headline)}",
        traces,
        list(_others(headline, phases)),
        _scope(scope),
        alerts,
        [
            _of_part(x, main) if headline is not main and x.table in led else x
            for x in printed(leading)
        ],
        parts,
        [notice for notice in notices if notice not in alerts],
    )


def _of_part(section: Section, phase: Judged) -> Section:
    """Under an iteration's verdict, a table of one of its phases says which."""
    return (
        replace(section, title=f"{section.title}, in {phase.name}")
        if section.table.per_phase
        else section
    )


def _others(headline: Judged, phases: Iterable[PhaseComparison]) -> Iterator[tuple[str, str]]:
    others = (phase for phase in phases if phase is not headline)
    for phase in sorted(others, key=lambda x: x.steps_a[0] if x.in_iteration else _ALL):
        codes = (code for code in phase.verdict.codes if code not in headline.verdict.codes)
        remarks = " ".join(code.remark for code in codes if code.remark)
        name = f"{phase.name} part" if phase.in_iteration else phase.name
        yield name, f"{phase.verdict.text}. {remarks}".strip()


def _notices(comparison: Comparison, scope: Scope) -> list[Notice]:
    """The warnings, with one that holds for both traces said once."""
    sides: dict[tuple[str, str, str, str], set[str]] = {}
    for row in Listing(WARNINGS, comparison, comparison.phases[0], scope).rows():
        about = sides.setdefault(
            (row["severity"], row["code"], row["message"], row["suggestion"]), set()
        )
        if row["trace"] and comparison.b is not None:
            about.add(row["trace"].upper())
    return [
        Notice(
            severity, code, f"In {' and '.join(sorted(about))}: " * bool(about) + message, advice
        )
        for (severity, code, message, advice), about in sides.items()
    ]


def _trace(comparison: Comparison, side: Side) -> TraceSummary:
    trace = comparison.traces[side]
    profile, device = trace.profile, trace.profile.trace.device
    gpu = device.label
    if len(profile.ranks) > 1:
        rank = "" if profile.trace.rank is None else f"rank {profile.trace.rank}, "
        gpu += f" ({rank}device {device.index})"
    model = stacks_in_words(profile.stack_sizes)
    if profile.architecture.name != "unknown":
        model = f"{profile.architecture.name}, {model}"
    facts = f"{model}; {count(trace.set_aside.count(''), 'step')} counted"
    if aside := Counter(filter(None, trace.set_aside)):
        facts += f", {aside.total():,} set aside ({', '.join(r for r, _ in aside.most_common())})"
    return TraceSummary(
        side, side.upper() * bool(comparison.b), printable(profile.name), gpu, facts
    )


def _scope(scope: Scope) -> str:
    narrowed = []
    if scope.layer and scope.table in (None, "pairs"):
        narrowed.append(f"of {'the ' * (scope.layer.repeats > 1)}{layer_in_words(scope.layer)}")
    if scope.filter.strip():
        narrowed.append(f'that match "{printable(scope.filter)}"')
    if not narrowed:
        return ""
    return f"Only rows {' '.join(narrowed)} are listed. The verdict is of the whole step."


def _unit(comparison: Comparison, judged: Judged) -> str:
    return "iteration" if judged is comparison.iteration else "step"


def _subject(comparison: Comparison, judged: Judged) -> str:
    unit, (a, *b) = _unit(comparison, judged), judged.laps
    name = "Training" if judged is comparison.iteration else judged.name
    return f"{name}: {count(a, unit)}" + "".join(f" of A, {laps:,} of B" for laps in b)


def _reading(comparison: Comparison, judged: Judged) -> str:
    if judged.verdict.outcome == "withheld":
        return "With the verdict withheld, times are as recorded and no gaps or causes are given."
    if NO_WHOLE_STEP in judged.verdict.codes:
        words = "A trace has no whole step, so times are for part of one."
    else:
        words = f"Times are for one {_unit(comparison, judged)}, on average."
    return words + " Where A-B is above 0, A is slower." * bool(comparison.b)


def _note(comparison: Comparison, phase: Judged) -> str:
    differs = phase.verdict.outcome == "withheld" or comparison.iteration
    return _reading(comparison, phase) if differs else ""
