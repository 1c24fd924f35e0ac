"""Compares many runs with a baseline, each in a process of its own that keeps only a digest."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Generic, TypeVar

from kernelpair.model.options import Options, TraceInput, check_type
from kernelpair.model.problems import SIDES, Side
from kernelpair.pipeline.loading import Stopped, read_profile
from kernelpair.readers.source.pipes import descriptors_for, spelled_out
from kernelpair.support.errors import InputError
from kernelpair.support.processes import in_children, usable_cores

if TYPE_CHECKING:
    from kernelpair.model.profile import Profile

Digest = TypeVar("Digest")
_AT_ONCE = 4  # runs in memory; further cores help to read each


@dataclass(frozen=True)
class Task(Generic[Digest]):
    side: Side
    source: TraceInput
    digest: Callable[[Profile, Options], Digest]  # runs in the child


def as_input(run: object) -> TraceInput:
    check_type("runs", run, str | os.PathLike | TraceInput, "paths or TraceInputs")
    given = run if isinstance(run, TraceInput) else TraceInput(run)  # type: ignore[arg-type]
    given.check()
    return replace(given, path=spelled_out(given.path))


def digests(
    tasks: Sequence[Task[Digest]], options: Options, interrupt: int | None
) -> Generator[tuple[int, Digest | InputError], None, None]:
    """Each task's number and result, as it ends. One that fails costs no other."""
    cores = options.jobs or usable_cores()
    at_once = max(min(cores, _AT_ONCE, len(tasks)), 1)
    share = replace(options, jobs=max(cores // at_once, 1))
    waiting = dict(enumerate(tasks))
    while waiting:
        numbers = list(waiting)
        paths = [os.fspath(task.source.path) for task in waiting.values()]
        children = in_children(
            _digest,
            [(task, share) for task in waiting.values()],
            jobs=at_once,
            source=paths,
            pass_fds=descriptors_for([*paths, *list(options.rules) * len(paths)]),
            interrupt=interrupt,
        )
        try:
            with closing(children):
                for index, result in children:
                    del waiting[numbers[index]]
                    yield numbers[index], result
        except InputError as death:  # the other children were ended, and start again
            lost = next(n for n, x in waiting.items() if os.fspath(x.source.path) == death.source)
            del waiting[lost]
            yield lost, death
        else:
            if waiting:
                raise Stopped


def _digest(task: Task[Digest], options: Options) -> Digest | InputError:
    try:
        own = replace(options, layers=options.depth(SIDES.index(task.side)))
        return task.digest(read_profile(task.side, task.source, own), options)
    except InputError as error:
        return error
    except MemoryError:
        return InputError(task.source.path, "Memory ran out.", "Try --jobs 1.")
    except Exception as error:
        cause = f"Its analysis failed with {error!r}."
        return InputError(
            task.source.path, cause, "This is a fault in kernelpair: please report it."
        )
