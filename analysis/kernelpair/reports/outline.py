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
from kernelpair.support.text import count, printable, stacks_in_words
from kernelpair.tables import REGISTRY
from kernelpair.tables.core.table import Listing, Scope
from kernelpair.tables.core.words import layer_in_words, named_verdict
from kernelpair.tables.warnings import WARNINGS

_ALL = 1 << 62
_IN_FULL = 300  # rows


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
    leading = _leading(comparison, scope, main)
    leads = [
        # Under an iteration's verdict, a table of one of its phases says which.
        replace(section, title=f"{section.title}, in {main.name}")
        if of.table.per_phase and of.judged is not headline
        else section
        for of in leading
        for section in sections(of, _limit(of, format))
    ]
    parts = [_part(comparison, scope, format, phase, leading) for phase in (*phases, None)]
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
        title=" against ".join(trace.name for trace in traces),
        headline=headline,
        verdict=named_verdict(comparison, headline),
        subject=f"{_subject(comparison, headline)}. {_reading(comparison, headline)}",
        traces=traces,
        others=list(_others(headline, phases)),
        scope=_scope(scope),
        alerts=alerts,
        leads=leads,
        parts=[part for part in parts if part.sections],
        notes=[notice for notice in notices if notice not in alerts],
    )


def _leading(comparison: Comparison, scope: Scope, main: PhaseComparison) -> list[Listing]:
    """The tables under the verdict: of the iteration where they can be, else of `main`."""
    whole = {of.table: of for of in iteration_listings(comparison, scope)}
    tables = whole if scope.table else (x for x in REGISTRY if x.printed.standing == "leads")
    return [whole.get(table) or Listing(table, comparison, main, scope) for table in tables]


def _limit(of: Listing, format: str) -> int:
    return _ALL * of.asked if of.scope.table else int(getattr(of.table.printed, format))


def _part(
    comparison: Comparison,
    scope: Scope,
    format: str,
    phase: PhaseComparison | None,
    leading: list[Listing],
) -> Part:
    """Of one phase, or without one of the whole recording."""
    found: list[Section] = []
    for table in (table for table in REGISTRY if table.per_phase == bool(phase)):
        of = Listing(table, comparison, phase or comparison.phases[0], scope)
        limit = _limit(of, format)
        if format == "html" and table.printed.standing == "leads" and not scope.table:
            limit = _IN_FULL  # whoever is sent the page cannot ask for the rest
        elif any(x.table is table and (not phase or x.judged is phase) for x in leading):
            continue
        elif phase and phase.in_iteration and table.only_of_iteration and not scope.phase:
            continue  # the iteration's list has them, and "None." would deny that
        found += sections(of, limit)
    if format == "html":
        found.sort(key=lambda section: section.table.printed.standing != "usual")
    if not phase:
        return Part(None, "The whole recording", "", found)
    # The headline has said how to read the times, unless it is of an iteration or has a verdict.
    differs = comparison.iteration or phase.verdict.outcome == "withheld"
    note = _reading(comparison, phase) if differs else ""
    return Part(phase, _subject(comparison, phase), note, found)


def _others(headline: Judged, phases: Iterable[PhaseComparison]) -> Iterator[tuple[str, str]]:
    others = (phase for phase in phases if phase is not headline)
    for phase in sorted(others, key=lambda x: x.steps_a[0] if x.in_iteration else _ALL):
        codes = (code for code in phase.verdict.codes if code not in headline.verdict.codes)
        remarks = " ".join(code.remark for code in codes if code.remark)
        name = f"{phase.name} part" if phase.in_iteration else phase.name
        yield name, f"{phase.verdict.text}. {remarks}".strip()


def _notices(comparison: Comparison, scope: Scope) -> list[Notice]:
    """One for all warnings of a code that have the same suggestion."""
    found: dict[tuple[str, str, str], dict[str, set[str]]] = {}
    for row in Listing(WARNINGS, comparison, comparison.phases[0], scope).rows():
        messages = found.setdefault((row["severity"], row["code"], row["suggestion"]), {})
        sides = messages.setdefault(row["message"], set())
        if row["trace"] and comparison.b is not None:
            sides.add(row["trace"].upper())
    notices = []
    for (severity, code, suggestion), messages in found.items():
        said = (f"In {' and '.join(sorted(x))}: " * bool(x) + text for text, x in messages.items())
        notices.append(Notice(severity, code, " ".join(said), suggestion))
    return notices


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
    runs = sum(x.side == side and x.phase == comparison.verdict.phase for x in comparison.runs)
    if runs > 1:
        facts = f"the first of {runs} runs; {facts}"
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
