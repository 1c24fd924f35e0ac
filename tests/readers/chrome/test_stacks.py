import asyncio
import threading
import time
from dataclasses import replace

import pytest

from kernelpair.readers import python_stack as stacks
from kernelpair.readers.python_stack import python_stack
from kernelpair.support.errors import InputError
from tests.readers.chrome.traces import call, eager_run, event, kernel


async def test_the_frames_around_a_launch(read):
    trace = read([*eager_run(), event("python_function", "other thread", 0, 9999, tid=5)])
    expected = ("nn.Module: Block_1", "model.py(12): forward", "<built-in method mm>")
    assert await python_stack(trace, 1) == expected


async def test_an_old_trace_has_the_stack_on_its_operators(read):
    operator = event("Operator", "aten::mm", 0, 9, **{"Call stack": "a.py(2): f;main.py(1): run"})
    trace = read([operator, call(1, 1), kernel("k", 5)])
    assert await python_stack(trace, 0) == ("main.py(1): run", "a.py(2): f")


async def test_no_stack_without_frames_or_a_launch(read):
    assert await python_stack(read([call(1, 1), kernel("k", 5)]), 0) == ()
    assert await python_stack(read([*eager_run(), kernel("orphan", 1, correlation=99)]), 0) == ()


async def test_a_pipe_cannot_be_read_again(read):
    with pytest.raises(InputError, match="Save or unpack it to a file"):
        await python_stack(replace(read(eager_run()), path="/dev/fd/63"), 0)


async def test_cancelling_ends_the_reading(read, monkeypatch):
    in_children, started, ended = stacks.in_children, threading.Event(), threading.Event()

    def endless(function, arguments, **options):
        started.set()
        yield from in_children(time.sleep, [(3600,)], **options)
        ended.set()

    monkeypatch.setattr(stacks, "in_children", endless)
    task = asyncio.create_task(python_stack(read(eager_run()), 0))
    await asyncio.to_thread(started.wait)
    task.cancel()
    assert await asyncio.to_thread(ended.wait, 60)
