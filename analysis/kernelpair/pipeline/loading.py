"""Turns each input into a Profile, in a process of its own."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from kernelpair.model.events import DeviceFound, Event, Progress, TraceReady, WarningRaised
from kernelpair.model.options import Options, TraceInput, check_type
from kernelpair.model.problems import SIDES, Side
from kernelpair.pipeline.correcting import is_outdated, made_again
from kernelpair.readers.source.pipes import descriptors_for, spelled_out
from kernelpair.support.errors import InputError
from kernelpair.support.paths import FilePath
from kernelpair.support.processes import in_children, tell_parent, usable_cores

if TYPE_CHECKING:
    from kernelpair.kernels import Rules
    from kernelpair.model.profile import Profile

    Source = FilePath | TraceInput | Profile

Emit = Callable[[Event], None]


class Stopped(Exception):
    """The caller has lost interest."""


def load_profiles(
    sources: Sequence[Source], options: Options, emit: Emit, interrupt: int | None
) -> list[Profile]:
    profiles: dict[int, Profile] = {}
    unread: dict[int, TraceInput] = {}

    def announce(index: int, profile: Profile) -> None:
        profiles[index], side = profile, SIDES[index]
        emit(TraceReady(side, profile))
        for warning in profile.warnings:
            emit(WarningRaised(replace(warning, trace=side)))

    for index, source in enumerate(sources):
        if isinstance(source, str | os.PathLike | TraceInput):
            given = source if isinstance(source, TraceInput) else TraceInput(source)
            given.check()
            graph, lender = (
                spelled_out(x) if x else None for x in (given.execution_trace, given.shapes_from)
            )
            unread[index] = replace(
                given, path=spelled_out(given.path), execution_trace=graph, shapes_from=lender
            )
        else:
            _check_profile(SIDES[index], source)
            emit(DeviceFound(SIDES[index], source.trace.device))
            if not is_outdated(source, options):
                announce(index, source)
            elif source.trace.is_snapshot:
                unread[index] = TraceInput(source.trace.path)
            else:
                announce(index, made_again(source, replace(options, layers=options.depth(index))))
    if not unread:
        return list(profiles.values())

    cores = options.jobs or usable_cores()
    share = replace(options, jobs=max(cores // len(unread), 1))
    paths = [os.fspath(source.path) for source in unread.values()]
    beside = [y for x in unread.values() for y in (x.execution_trace, x.shapes_from) if y]
    children = in_children(
        read_profile,
        [
            (SIDES[index], source, replace(share, layers=options.depth(index)))
            for index, source in unread.items()
        ],
        jobs=min(cores, 2) if options.jobs else 2,
        source=paths,
        on_message=lambda _, event: emit(event),
        pass_fds=descriptors_for([*paths, *beside, *list(options.rules) * len(paths)]),
        interrupt=interrupt,
    )
    with closing(children):
        for number, profile in children:
            announce(list(unread)[number], profile)
    if len(profiles) < len(sources):
        raise Stopped
    return [profiles[index] for index in range(len(sources))]


def _check_profile(side: Side, source: object) -> None:
    from kernelpair.model.profile import Profile

    if isinstance(source, Options):
        remedy = "Pass them by keyword, as in compare(a, options=...)."
        raise InputError(side, "Options stand where a trace is expected.", remedy)
    check_type(side, source, Profile, "a path, a TraceInput, or a list of them")


def read_profile(side: Side, source: TraceInput, options: Options) -> Profile:
    """Runs in the child, which alone needs these imports."""
    import gc

    from kernelpair.corrections.traces import corrected, rules_for
    from kernelpair.findings.straggler import mark_straggler
    from kernelpair.readers.load import load
    from kernelpair.readers.snapshot import SnapshotFound
    from kernelpair.structure.build import build_profile

    rules = rules_for(options)
    graph = None
    if source.execution_trace:
        from kernelpair.readers.execution_trace import read_execution_trace

        graph = read_execution_trace(source.execution_trace)
    try:
        trace, ranks = load(
            source,
            is_communication=lambda name: rules.classify(name).communicates,
            jobs=options.jobs or 1,
            cache=options.cache,
            on_progress=lambda done, total: tell_parent(Progress(side, done, total)),
            on_device=lambda device: tell_parent(DeviceFound(side, device)),
        )
    except SnapshotFound as found:
        from kernelpair.pipeline.snapshots import open_snapshot

        stored = open_snapshot(found, source, rules, options)
        profile = corrected(found.source, lambda _: stored, rules, options)
        return _with_loan(profile, source, rules, options)
    trace, ranks = mark_straggler(trace, ranks)
    tell_parent(DeviceFound(side, trace.device))
    gc.disable()  # nothing here outlives the process
    profile = corrected(trace.path, lambda own: build_profile(trace, rules, own), rules, options)
    profile = replace(profile, ranks=ranks, execution_trace=graph)
    return _with_loan(profile, source, rules, options)


def _with_loan(profile: Profile, source: TraceInput, rules: Rules, options: Options) -> Profile:
    if source.shapes_from:
        from kernelpair.pipeline.shapes_from import with_shapes_from

        return with_shapes_from(profile, os.fspath(source.shapes_from), rules, options)
    return profile
