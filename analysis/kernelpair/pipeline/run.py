"""The pipeline, and the ways to call it. Imports nothing heavy until it runs."""

from __future__ import annotations

import os
import queue
import threading
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

from kernelpair.model.events import Event, Finished, TrendFound
from kernelpair.model.options import Options, TraceInput, check_type
from kernelpair.model.trend import Trend
from kernelpair.pipeline.correcting import with_corrections_read
from kernelpair.pipeline.loading import Emit, Stopped, load_profiles
from kernelpair.pipeline.many import as_input
from kernelpair.support.errors import InputError
from kernelpair.support.paths import FilePath
from kernelpair.support.processes import pipe

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison
    from kernelpair.pipeline.loading import Source

    Runs = Source | Sequence[Source]

Job = Callable[[Emit, int | None], Event]  # also takes the descriptor that interrupts it
_DEFAULTS = Options()


def compare(a: Runs, b: Runs | None = None, options: Options = _DEFAULTS) -> Comparison:
    """Compare two traces or two lists of repeated runs, or take one trace apart.

    Raises InputError."""
    return _analyse(a, b, options, lambda _: None, None)


async def stream(
    a: Runs, b: Runs | None = None, options: Options = _DEFAULTS
) -> AsyncGenerator[Event, None]:
    """Like `compare`, as events that end with Finished. Closing it ends the work at once."""
    async with aclosing(in_turns(_comparing(a, b, options))) as events:
        async for event in events:
            yield event


def trend(runs: Iterable[FilePath | TraceInput], options: Options = _DEFAULTS) -> Trend:
    """Follow wall time and the ledger over runs, in the order given. Raises InputError."""
    return following(runs, options)(lambda _: None, None).trend


def following(
    runs: Iterable[FilePath | TraceInput], options: Options
) -> Callable[[Emit, int | None], TrendFound]:
    check_type("options", options, Options, "kernelpair.Options(...)")
    options.check()
    is_list = isinstance(runs, Iterable) and not isinstance(runs, str | bytes)
    if not is_list or not (sources := list(map(as_input, runs))):
        raise InputError("runs", "No list of runs is given.", "Give a list of one or more paths.")

    def job(emit: Emit, interrupt: int | None) -> TrendFound:
        from kernelpair.pipeline.trending import follow

        return TrendFound(follow(sources, with_corrections_read(options), emit, interrupt))

    return job


def _comparing(a: Runs, b: Runs | None, options: Options) -> Job:
    return lambda emit, interrupt: Finished(_analyse(a, b, options, emit, interrupt))


async def in_turns(job: Job) -> AsyncGenerator[Event, None]:
    """The job's events, and its result last."""
    import asyncio

    loop = asyncio.get_running_loop()
    events: asyncio.Queue[Event | Exception] = asyncio.Queue()

    def deliver(event: Event | Exception) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(events.put_nowait, event)

    with _in_background(job, deliver):
        while True:
            event = await events.get()
            if isinstance(event, Exception):
                raise event
            yield event
            if isinstance(event, Finished | TrendFound):
                return
            await asyncio.sleep(0)  # a burst of events must not keep keys waiting


def run(
    a: Runs, b: Runs | None = None, options: Options = _DEFAULTS
) -> Generator[Event, None, None]:
    """`stream` for callers with no event loop."""
    events: queue.SimpleQueue[Event | Exception] = queue.SimpleQueue()
    with _in_background(_comparing(a, b, options), events.put):
        while True:
            event = events.get()
            if isinstance(event, Exception):
                raise event
            yield event
            if isinstance(event, Finished):
                return


@contextmanager
def _in_background(job: Job, deliver: Callable[[Event | Exception], None]) -> Iterator[None]:
    stopped = threading.Event()
    interrupt, trigger = pipe()

    def emit(event: Event) -> None:
        if stopped.is_set():
            raise Stopped
        deliver(event)

    def work() -> None:
        try:
            deliver(job(emit, interrupt))
        except Stopped:
            pass
        except Exception as error:
            deliver(error)
        finally:
            os.close(interrupt)

    # A daemon, so that quitting never waits for an alignment to end.
    threading.Thread(target=work, name="kernelpair pipeline", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
        os.close(trigger)


def _analyse(
    a: Runs, b: Runs | None, options: Options, emit: Emit, interrupt: int | None
) -> Comparison:
    check_type("options", options, Options, "kernelpair.Options(...)")
    options.check()
    options = with_corrections_read(options)
    given = [a] if b is None else [a, b]
    sides: list[list[Any]] = [list(x) if isinstance(x, list | tuple) else [x] for x in given]
    if not all(sides) or (b is None and sides[0][1:]):
        raise InputError("runs", "A side has no run.", "Give at least one run of A and one of B.")
    further = [list(map(as_input, runs[1:])) for runs in sides]
    # The rest of the pipeline is imported while the children read.
    importing = threading.Thread(
        target=import_module, args=["kernelpair.pipeline.comparing"], daemon=True
    )
    importing.start()
    profiles = load_profiles([runs[0] for runs in sides], options, emit, interrupt)
    from kernelpair.pipeline.comparing import compare_profiles

    comparison = compare_profiles(profiles, options, emit)
    if not any(further):
        return comparison
    from kernelpair.pipeline.repeating import with_further_runs

    return with_further_runs(comparison, further, options, emit, interrupt)
