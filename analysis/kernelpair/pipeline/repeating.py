"""Compares each further run with the first run of the other side."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from functools import partial

from kernelpair.model.comparison import Comparison
from kernelpair.model.events import RunRead
from kernelpair.model.options import Options, TraceInput
from kernelpair.model.problems import SIDES, Side
from kernelpair.model.profile import Profile
from kernelpair.pipeline.comparing import compare_profiles
from kernelpair.pipeline.loading import Emit
from kernelpair.pipeline.many import Task, digests
from kernelpair.runs.repeats import Repeat, joined, repeat_of
from kernelpair.support.errors import InputError


def with_further_runs(
    first: Comparison,
    further: Sequence[Sequence[TraceInput]],
    options: Options,
    emit: Emit,
    interrupt: int | None,
) -> Comparison:
    tasks = [
        Task(side, source, partial(_against, side, first.traces[other].profile))
        for side, other, sources in zip(SIDES, SIDES[::-1], further, strict=True)
        for source in sources
    ]
    found: dict[int, Repeat] = {}
    emit(RunRead(2, 2 + len(tasks)))
    with closing(digests(tasks, options, interrupt)) as results:
        for number, result in results:
            if isinstance(result, InputError):
                raise result
            found[number] = result
            emit(RunRead(2 + len(found), 2 + len(tasks)))
    return joined(first, [found[number] for number in sorted(found)])


def _against(side: Side, other: Profile, profile: Profile, options: Options) -> Repeat:
    profiles = [profile, other] if side == "a" else [other, profile]
    return repeat_of(side, compare_profiles(profiles, options, lambda _: None))
