"""Compares each of many runs with the first that can be read."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from math import isclose

from kernelpair.model.comparison import ITERATION, Comparison, Judged
from kernelpair.model.events import RunRead
from kernelpair.model.options import Options, TraceInput
from kernelpair.model.profile import Profile
from kernelpair.model.trend import Trend
from kernelpair.model.warnings.comparison import DIFFERENT_WORKLOADS, NO_WHOLE_STEP, UNKNOWN_WAIT
from kernelpair.pipeline.comparing import compare_profiles
from kernelpair.pipeline.loading import Emit, load_profiles
from kernelpair.pipeline.many import Task, digests
from kernelpair.runs.readings import Reading, Workload, reading_of, workload_of
from kernelpair.runs.scale import mixes_sizes
from kernelpair.runs.series import trend_of
from kernelpair.selection.borrowing import with_borrowed
from kernelpair.selection.choice import select
from kernelpair.selection.laps import Sample
from kernelpair.support.errors import InputError

_PARTS = (
    (NO_WHOLE_STEP, "it holds no whole step"),
    (UNKNOWN_WAIT, "it does not show the time between steps"),
)
_SAME = 0.01


@dataclass(frozen=True)
class _Baseline:
    profile: Profile
    workload: Workload
    wall_us: float


def follow(
    sources: Sequence[TraceInput], options: Options, emit: Emit, interrupt: int | None
) -> Trend:
    results: dict[int, Reading | InputError] = {}

    def keep(number: int, result: Reading | InputError) -> None:
        results[number] = result
        emit(RunRead(len(results), len(sources)))

    emit(RunRead(0, len(sources)))
    for number, source in enumerate(sources):
        try:
            (profile,) = load_profiles([source], options, lambda _: None, interrupt)
            first = _compare([profile, profile], options)
        except InputError as error:
            keep(number, error)
            continue
        judged = first.judged[0]
        workload = _workload(profile, options, judged.name)
        keep(number, reading_of(first, judged, workload, 1))
        if not judged.verdict.flaw:
            break
    else:
        raise _none_usable(sources, results[0])

    digest = partial(_reading, _Baseline(profile, workload, judged.times.wall.a_us))
    tasks = [Task("a", source, digest) for source in sources[number + 1 :]]
    with closing(digests(tasks, options, interrupt)) as found:
        for index, result in found:
            keep(number + 1 + index, result)
    others = list(dict.fromkeys(x.name.partition(", ")[0] for x in first.judged))[1:]
    return trend_of(sources, [results[n] for n in sorted(results)], judged.verdict.unit, others)


def _none_usable(sources: Sequence[TraceInput], first: Reading | InputError) -> InputError:
    rest = " No other run can be used either." * (len(sources) > 1)
    if isinstance(first, InputError):
        return InputError(first.source, first.cause + rest, first.remedy)
    return InputError(
        sources[0].path, f"It cannot be trusted: {first.flaw}.{rest}", "Record it again."
    )


def _compare(profiles: list[Profile], options: Options) -> Comparison:
    return compare_profiles(profiles, options, lambda _: None)


def _named(comparison: Comparison, phase: str) -> Judged | None:
    return next((judged for judged in comparison.judged if judged.name == phase), None)


def _workload(profile: Profile, options: Options, wanted: str) -> Workload:
    """Of the wanted phase, or else of the one with the most time."""
    choice = select(with_borrowed([profile], options.phase), options)
    samples: dict[str, Sample] = dict(zip([ITERATION], choice.iterations, strict=False))
    for (own,) in (x for x in choice.phases if not choice.is_part(x)):
        samples[own.phase + f", {own.size}" * bool(own.size)] = own
    phase = wanted if wanted in samples else next(iter(samples))
    return workload_of(phase, samples[phase])


def _reading(baseline: _Baseline, profile: Profile, options: Options) -> Reading:
    workload = _workload(profile, options, baseline.workload.phase)
    if workload.is_like(baseline.workload):
        paired = _compare([baseline.profile, profile], options)
        judged = _named(paired, workload.phase)
        if judged and not judged.verdict.flaw and DIFFERENT_WORKLOADS not in judged.verdict.codes:
            mixed = mixes_sizes(paired, judged, "a")
            # Against such a run, only a part of the baseline's step counts.
            part = next((why for code, why in _PARTS if code in judged.verdict.codes), "")
            if part and not isclose(judged.times.wall.a_us, baseline.wall_us, rel_tol=_SAME):
                return replace(reading_of(paired, judged, workload, 1), flaw=part)
            scale = baseline.wall_us / judged.times.wall.a_us if mixed else 1
            return reading_of(paired, judged, workload, scale)
    alone = _compare([profile], options)
    return reading_of(alone, _named(alone, workload.phase) or alone.judged[0], workload, 1)
