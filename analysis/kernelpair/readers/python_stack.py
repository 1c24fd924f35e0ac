"""The Python stack behind a kernel. Frames are not kept, so this reads the file again."""

from __future__ import annotations

import asyncio
import os
from contextlib import closing
from pathlib import Path

from kernelpair.model.trace import Trace
from kernelpair.readers.source.pipes import is_descriptor
from kernelpair.support.errors import InputError
from kernelpair.support.processes import in_children, pipe


async def python_stack(trace: Trace, event: int) -> tuple[str, ...]:
    """The frames around the launch of GPU event `event`, outermost first.

    Empty where none were recorded. Raises InputError where the file cannot be read again.
    The reading process dies on cancellation.
    """
    if trace.is_snapshot:
        raise InputError(trace.path, "A snapshot holds no Python stacks.", "Open its trace.")
    launch = int(trace.events.launch[event])
    if launch < 0 or not trace.has_python_stacks:
        return ()
    part = trace.part_at(time := int(trace.launches.start[launch]))
    if is_descriptor(part.path) or not Path(part.path).is_file():
        cause = "Python stacks are read on demand, and this trace cannot be read a second time."
        raise InputError(part.path, cause, "Save or unpack it to a file, and open that.")
    thread = trace.threads[trace.launches.thread[launch]]
    arguments = part.path, thread, time - part.shift_ns
    interrupt, cancel = pipe()

    def ask() -> tuple[str, ...]:
        try:
            with closing(
                in_children(_read, [arguments], jobs=1, source=part.path, interrupt=interrupt)
            ) as answers:
                return next((stack for _, stack in answers), ())
        finally:
            os.close(interrupt)

    try:
        return await asyncio.shield(asyncio.to_thread(ask))
    finally:
        os.close(cancel)


def _read(path: str, thread: str, time: int) -> tuple[str, ...]:
    from kernelpair.readers.formats.chrome.stack import stack_at

    return stack_at(path, thread, time)
