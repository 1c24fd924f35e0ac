"""Puts the readings of many runs together as a Trend."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean
from typing import get_args

from kernelpair.model.options import TraceInput
from kernelpair.model.problems import Severity, TraceWarning
from kernelpair.model.trend import Cost, Run, Trend
from kernelpair.model.warnings.runs import MATCHES_NOTHING
from kernelpair.runs.cause import cause_of
from kernelpair.runs.changes import find_changes
from kernelpair.runs.readings import SIZES, Reading
from kernelpair.runs.wording import headline, in_words
from kernelpair.support.errors import InputError
from kernelpair.support.text import count, printable

Readings = dict[int, Reading]  # by the number of the run
_SWEPT = 1 / 3  # with fewer runs of other sizes, those are accidents


def trend_of(
    sources: Sequence[TraceInput],
    results: Sequence[Reading | InputError],
    unit: str,
    others: list[str],
) -> Trend:
    """`unit` is the first run's, and `others` are its phases that are not followed."""
    runs = list(map(_run, sources, _names(sources), results))
    sound = {n: x for n, x in enumerate(results) if isinstance(x, Reading) and not x.flaw}
    classes = _classes(sound)
    main = max(classes, key=len)
    usual = sound[main[0]].workload
    if not sound[main[0]].is_paired:  # the first run is the odd one
        unit, others = sound[main[0]].unit, []
    peers = [own for own in classes if sound[own[0]].workload.phase == usual.phase]
    axis = _swept(sound, peers, main)
    stretches = [_follow(own, sound, runs) for own in ([main] if axis is None else peers)]
    if axis is None:
        levels = {runs[own[0]].name: own for own in stretches[0]}
        followed = set(main)
    else:
        followed = {number for own in peers for number in own}
        for own in peers:
            for number in own:
                runs[number] = replace(runs[number], size=sound[own[0]].workload.sizes[axis])
        latest = sorted((own[-1] for own in stretches), key=lambda own: runs[own[0]].size or 0)
        levels = {runs[own[0]].size_label: own for own in latest}
    for number in sound.keys() - followed:
        note = f"Not counted: {in_words(sound[number].workload, usual)}."
        runs[number] = replace(runs[number], standing="other", note=note)
    sweep = "" if axis is None else SIZES[axis]
    costs = _costs({n: sound[n] for n in sorted(followed)}, len(runs), list(levels.values()))
    text, caveat = headline(runs, unit, sweep, costs, others)
    warnings = _warnings(runs, results)
    return Trend(usual.phase, text, caveat, sweep, (*runs,), (*levels,), costs, warnings)


def _names(sources: Sequence[TraceInput]) -> list[str]:
    paths = [os.fspath(source.path).rstrip(os.sep) for source in sources]
    shared = os.path.commonprefix(paths).rfind(os.sep) + 1  # noqa: RUF071 (cut at a folder here)
    return [printable(path[shared:]) for path in paths]


def _run(source: TraceInput, name: str, result: Reading | InputError) -> Run:
    path = printable(os.fspath(source.path))
    if isinstance(result, InputError):
        return Run(
            source, path, name, "unreadable", note=printable(f"{result.cause} {result.remedy}")
        )
    if result.flaw:
        return Run(source, path, name, "untrusted", note=f"Not counted: {result.flaw}.")
    return Run(source, path, name, "counted", result.wall_us, result.busy_us, note=result.note)


def _classes(readings: Readings) -> list[list[int]]:
    """The runs that did the same work."""
    classes: list[list[int]] = []
    for number, reading in readings.items():
        for own in classes:
            first = readings[own[0]]
            if first.is_paired == reading.is_paired and (
                first.is_paired or first.workload.is_like(reading.workload)
            ):
                own.append(number)
                break
        else:
            classes.append([number])
    return classes


def _swept(readings: Readings, classes: list[list[int]], main: list[int]) -> int | None:
    """Which of SIZES the runs differ in, if they are a sweep."""
    usual = readings[main[0]].workload
    differing = [(own, readings[own[0]].workload.differs_in(usual)) for own in classes]
    if sum(len(own) for own, sizes in differing if sizes) < _SWEPT * sum(map(len, classes)):
        return None
    # Decoding is sized by its requests, and anything else by its tokens.
    order = (0, 1, 2) if usual.phase.startswith("decode") else (1, 0, 2)
    return max(order, key=lambda axis: sum(axis in sizes for _, sizes in differing))


def _follow(numbers: list[int], readings: Readings, runs: list[Run]) -> list[list[int]]:
    """Notes in `runs` the changes among these, and gives the stretches between the changes."""
    starts, lone = find_changes([readings[number].wall_us for number in numbers])
    stretches: list[list[int]] = []
    for start, stop in pairwise([0, *starts, len(numbers)]):
        own = [numbers[place] for place in range(start, stop) if place not in lone]
        level = fmean(readings[number].wall_us for number in own)
        for number in numbers[start:stop]:
            runs[number] = replace(runs[number], level_us=level)
        after = [readings[number] for number in own]
        if stretches:
            before = [readings[number] for number in stretches[-1]]
            change = level / fmean(x.wall_us for x in before) - 1
            runs[own[0]] = replace(runs[own[0]], change=change, cause=cause_of(before, after))
        for number in sorted(set(numbers[start:stop]) - set(own)):
            fate = (
                "The next run will tell if it lasts" if number == numbers[-1] else "It did not last"
            )
            off = readings[number].wall_us / level - 1
            note = f"{off:+.1%} alone: {cause_of(after, [readings[number]])}. {fate}."
            runs[number] = replace(runs[number], standing="lone", note=note)
        stretches.append(own)
    return stretches


def _costs(readings: Readings, runs: int, levels: list[list[int]]) -> tuple[Cost, ...]:
    costs = []
    for row in dict.fromkeys(row for reading in readings.values() for row in reading.times):
        times = {number: reading.times.get(row, 0) for number, reading in readings.items()}
        means = tuple(fmean(times[number] for number in own) for own in levels)
        costs.append(Cost(*row, tuple(map(times.get, range(runs))), means))
    return tuple(
        sorted(costs, key=lambda x: (min(x.levels_us) - max(x.levels_us), -x.levels_us[-1]))
    )


def _warnings(runs: list[Run], results: Sequence[Reading | InputError]) -> tuple[TraceWarning, ...]:
    """Each kind once, under the first run that raised it. Notes are left out."""
    raised: dict[str, dict[int, TraceWarning]] = {}
    for number, result in enumerate(results):
        for warning in result.warnings if isinstance(result, Reading) else ():
            if warning.severity != "info":
                raised.setdefault(warning.code, {}).setdefault(number, warning)
    found = []
    for code, by_run in raised.items():
        if code == MATCHES_NOTHING.name and len(by_run) < sum(
            isinstance(x, Reading) for x in results
        ):
            continue
        (number, first), *more = by_run.items()
        who = runs[number].name + f" and {count(len(more), 'more run')}" * bool(more)
        message = f"{who}: {first.message}"
        found.append(replace(first, message=message, trace=None, step=None, event=None))
    return tuple(sorted(found, key=lambda warning: get_args(Severity).index(warning.severity)))
