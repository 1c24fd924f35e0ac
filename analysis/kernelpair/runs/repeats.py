"""Judges repeated runs of each side by how they vary from run to run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar, get_args

from kernelpair.findings.verdict import verdict
from kernelpair.model.comparison import Comparison, Judged, PhaseComparison, RepeatedRun
from kernelpair.model.headroom import Fix
from kernelpair.model.ledger import LedgerRow
from kernelpair.model.pairs import Times
from kernelpair.model.problems import SIDES, Severity, Side, TraceWarning
from kernelpair.model.warnings.code import Code
from kernelpair.model.warnings.comparison import NOISY_STEPS
from kernelpair.model.warnings.runs import FEW_RUNS, MATCHES_NOTHING, REPEATED_RUNS, RUNS_LACK_PHASE
from kernelpair.runs.figures import Place, name_of, times_by_place, with_times
from kernelpair.runs.scale import mixes_sizes
from kernelpair.runs.statistics import between_runs
from kernelpair.support.errors import InputError
from kernelpair.support.text import count, listed

Phase = TypeVar("Phase", bound=Judged)
_WALL, _BUSY = ("times", "wall"), ("times", "busy")
_FINDINGS = ("fusion", "same_kernels")  # a run that lacks one of these still ran its kernels
_ENOUGH = 3  # runs of a side
_OF_ALL = (NOISY_STEPS.name, MATCHES_NOTHING.name)  # these say nothing about one further run
_NOTHING = Times(0, 0)


@dataclass(frozen=True)
class _Figures:
    times: dict[Place, Times]
    ledger: tuple[LedgerRow, ...]
    codes: tuple[Code, ...]
    flaw: str


@dataclass(frozen=True)
class Repeat:
    """What is kept of one run's comparison with the first run of the other side."""

    side: Side
    path: str
    name: str
    phases: dict[str, _Figures]
    warnings: tuple[TraceWarning, ...]


def repeat_of(side: Side, comparison: Comparison) -> Repeat:
    profile = comparison.traces[side].profile
    phases = {
        x.name: _Figures(times_by_place(x), x.ledger, x.verdict.codes, x.verdict.flaw)
        for x in _all_judged(comparison)
    }
    warnings = tuple(x for x in comparison.warnings if x.trace in (side, None))
    return Repeat(side, profile.trace.path, profile.name, phases, warnings)


def _all_judged(comparison: Comparison) -> list[Judged]:
    return [*filter(None, [comparison.iteration]), *comparison.phases]


def joined(first: Comparison, others: Sequence[Repeat]) -> Comparison:
    """The first runs' comparison, with every pair of times taken over all runs."""
    own = repeat_of("a", first)
    for run in others:
        if own.phases.keys().isdisjoint(run.phases):
            cause = f"It shares no phase with the first runs, which have {listed([*own.phases])}."
            raise InputError(run.path, cause, "Repeat one workload, or leave this run out.")
    profile = first.traces["b"].profile
    runs = [own, replace(own, side="b", path=profile.trace.path, name=profile.name), *others]
    runs.sort(key=lambda run: run.side)
    distinct = _without_copies(runs)
    rows: list[RepeatedRun] = []
    found = [x for x in first.warnings if x.code != NOISY_STEPS.name]

    def judge(judged: Phase) -> Phase:
        having = [run for run in runs if judged.name in run.phases]
        for run in having:
            scale = _scale(first, judged, run)
            wall, busy = (run.phases[judged.name].times[x].of(run.side) for x in (_WALL, _BUSY))
            rows.append(RepeatedRun(run.side, run.path, judged.name, scale * wall, scale * busy))
        first_wall = judged.times.wall
        counted = [run for run in distinct if judged.name in run.phases]
        if len(counted) > 2:
            judged = _over_runs(judged, counted, [_scale(first, judged, run) for run in counted])
        raised = list(_doubts(judged, counted, distinct))
        found.extend(raised)
        judged = _restated(judged, having, raised)
        return replace(judged, fixes=_fixes(judged, first_wall))

    iteration = first.iteration and judge(first.iteration)
    phases = tuple(map(judge, first.phases))
    found += _of_further_runs(others, found)
    sizes = [sum(run.side == side for run in distinct) for side in SIDES]
    copies = len(runs) - len(distinct)
    left_out = f" {count(copies, 'run is a copy', 'runs are copies')}, and not counted."
    if min(sizes) < _ENOUGH:
        found.append(FEW_RUNS(f"A has {count(sizes[0], 'run')} and B has {sizes[1]}."))
    found.append(
        REPEATED_RUNS(
            f"Times are means of {count(sizes[0], 'run')} of A and {sizes[1]} of B. Steps, kernels,"
            f" calls and estimates are those of {own.name} and {profile.name}."
            + left_out
            * bool(copies)
        )
    )
    found.sort(key=lambda warning: get_args(Severity).index(warning.severity))
    return replace(first, phases=phases, iteration=iteration, warnings=(*found,), runs=(*rows,))


def _without_copies(runs: list[Repeat]) -> list[Repeat]:
    """One recording that is given twice would pass for two runs that agree exactly."""
    kept: dict[object, Repeat] = {}
    for run in runs:
        times = (own.times[x].of(run.side) for own in run.phases.values() for x in (_WALL, _BUSY))
        kept.setdefault((run.side, *times), run)
    return list(kept.values())


def _scale(first: Comparison, judged: Judged, run: Repeat) -> float:
    other: Side = "b" if run.side == "a" else "a"
    if not mixes_sizes(first, judged, other):
        return 1
    return judged.times.wall.of(other) / run.phases[judged.name].times[_WALL].of(other)


def _over_runs(judged: Phase, runs: list[Repeat], scales: list[float]) -> Phase:
    figures = [run.phases[judged.name] for run in runs]

    def over_runs(place: Place, first: Times) -> Times:
        sides: dict[Side, list[float]] = {"a": [], "b": []}
        for run, own, scale in zip(runs, figures, scales, strict=True):
            if place in own.times or place[0] not in _FINDINGS:
                sides[run.side].append(scale * own.times.get(place, _NOTHING).of(run.side))
        if len(sides["a"]) + len(sides["b"]) == 2:
            return first
        times = between_runs(sides["a"], sides["b"])
        # A row that is equal in every run may still vary between steps.
        same = (times.margin_us or 0) < 1e-9 and first.within_noise
        return replace(times, within_noise=True) if same else times

    # What only later runs spend time on needs a row too, or the ledger would not add up.
    known = set(map(name_of, judged.ledger))
    later = {name_of(x): x for own in figures for x in own.ledger if name_of(x) not in known}
    added = (replace(x, times=_NOTHING, pairs=(), longest_gaps=()) for x in later.values())
    judged = with_times(replace(judged, ledger=(*judged.ledger, *added)), over_runs)
    ranked = ["ledger", *["causes", "operations"] * isinstance(judged, PhaseComparison)]
    rows: dict[str, Any] = {
        name: tuple(sorted(getattr(judged, name), key=lambda row: -abs(row.times.gap_us)))
        for name in ranked
    }
    return replace(judged, **rows)


def _doubts(judged: Judged, having: list[Repeat], runs: list[Repeat]) -> Iterator[TraceWarning]:
    if lacking := [run.name for run in runs if judged.name not in run.phases]:
        yield RUNS_LACK_PHASE(f"{judged.name} is judged without {listed(lacking)}.")
    if judged.times.wall.is_too_noisy:
        what = "runs" if len(having) > 2 else "steps"
        yield NOISY_STEPS(
            f"{judged.name}: The {what} vary so much that even this large a gap is within noise.",
            "Record more runs, on a quiet machine.",
        )


def _restated(judged: Phase, runs: list[Repeat], raised: list[TraceWarning]) -> Phase:
    """What casts doubt on one run casts doubt on the mean."""
    figures, old = [run.phases[judged.name] for run in runs], judged.verdict
    codes = {code.name for own in figures for code in own.codes} - {NOISY_STEPS.name}
    codes |= {warning.code for warning in raised}
    flaw = next((own.flaw for own in figures if own.flaw), "")
    return replace(
        judged, verdict=verdict(old.phase, old.unit, old.tokens, judged.times, codes, flaw)
    )


def _fixes(judged: Judged, first: Times) -> tuple[Fix, ...]:
    """They are those of the slower first run, and are taken off the mean of its side."""
    if not judged.fixes or judged.verdict.flaw:
        return ()
    side = judged.fixes[0].trace
    if judged.verdict.outcome == f"{side}_faster":
        return ()
    shift = judged.times.wall.of(side) - first.of(side)
    return tuple(
        replace(x, step_us=x.step_us + shift, cumulative_step_us=x.cumulative_step_us + shift)
        for x in judged.fixes
        if x.cumulative_step_us + shift > 0
    )


def _of_further_runs(runs: Sequence[Repeat], told: list[TraceWarning]) -> list[TraceWarning]:
    """Each kind of warning once, under the first run that raised it. Notes are left out."""
    seen, found = {(x.code, x.trace, x.severity) for x in told}, []
    for run in runs:
        for warning in run.warnings:
            kind = warning.code, warning.trace, warning.severity
            if warning.severity != "info" and warning.code not in _OF_ALL and kind not in seen:
                seen.add(kind)
                message = f"{run.name}: {warning.message}"
                found.append(replace(warning, message=message, step=None, event=None))
    return found
