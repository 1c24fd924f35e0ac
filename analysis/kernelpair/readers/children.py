"""Runs a function in a fresh Python process that cannot outlive its parent.

The child holds its standard input open and exits when that closes, which the system does for us
even when the parent is killed. Imports nothing heavy.
"""

from __future__ import annotations

import os
import pickle
import selectors
import signal
import struct
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from typing import IO, Any, TypeVar, cast

from kernelpair.model.problems import InputError

Result = TypeVar("Result")
_START = (
    "import sys; sys.path[:] = sys.argv[1:]; from kernelpair.readers.children import serve; serve()"
)
_to_parent: int | None = None
_sending = threading.Lock()


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def tell_parent(message: object) -> None:
    """Pass `message` to the parent's `on_message`. Does nothing outside a child."""
    _send("message", message)


def in_children(
    function: Callable[..., Result],
    arguments: Sequence[tuple[Any, ...]],
    *,
    jobs: int,
    source: object,
    on_message: Callable[[int, Any], None] | None = None,
    pass_fds: Sequence[int] = (),
    interrupt: int | None = None,
) -> Generator[tuple[int, Result], None, None]:
    """Yield `(i, function(*arguments[i]))` as each ends, with at most `jobs` children at a time.

    A child's exception is raised here, and its death as an InputError that names `source`.
    Closing the generator kills the children. So does the descriptor `interrupt` becoming readable,
    after which the generator just ends.
    """
    waiting = list(enumerate(arguments))[::-1]
    running: dict[int, tuple[int, subprocess.Popen[bytes]]] = {}
    with selectors.DefaultSelector() as selector:
        if interrupt is not None:
            selector.register(interrupt, selectors.EVENT_READ)
        try:
            while waiting or running:
                while waiting and len(running) < max(jobs, 1):
                    index, given = waiting.pop()
                    child = _start(pass_fds)
                    answers = cast(IO[bytes], child.stdout).fileno()
                    running[answers] = index, child
                    selector.register(answers, selectors.EVENT_READ)
                    with suppress(BrokenPipeError):  # reported when its answer is missing
                        _write(cast(IO[bytes], child.stdin).fileno(), (function, given))
                ready = [key.fd for key, _ in selector.select()]
                if interrupt in ready:
                    return
                for answers in ready:
                    index, child = running[answers]
                    try:
                        kind, value = _read(answers)
                    except EOFError:
                        raise died(source, child.wait()) from None
                    if kind == "error":
                        raise value
                    if kind == "result":
                        selector.unregister(answers)
                        _stop(running.pop(answers)[1])
                        yield index, value
                    elif on_message:
                        on_message(index, value)
        finally:
            for _, child in running.values():
                _stop(child)


def died(source: object, status: int | None) -> InputError:
    """What to tell the user when the process that was reading `source` ends with no answer."""
    if status == -signal.SIGKILL:
        cause = "The process that was reading it was killed, most likely for lack of memory."
        return InputError(source, cause, "Free some memory, lower --jobs, or record fewer steps.")
    cause = f"The process that was reading it ended early, with status {status}."
    return InputError(source, cause, "Try again, and report it if it happens again.")


def _start(pass_fds: Sequence[int]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-c", _START, *map(str, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # the terminal may belong to the app
        bufsize=0,
        pass_fds=pass_fds,
        start_new_session=True,  # ctrl+c is the parent's to handle
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )


def _stop(child: subprocess.Popen[bytes]) -> None:
    with child:
        child.kill()


def _write(descriptor: int, value: object) -> None:
    """Arrays travel beside the pickle, so that neither side copies them or holds the GIL long."""
    arrays: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(value, 5, buffer_callback=arrays.append)
    parts = [memoryview(pickled), *(array.raw() for array in arrays)]
    sizes = struct.pack(f"{len(parts) + 1}Q", len(parts), *map(len, parts))
    for rest in (memoryview(sizes), *parts):
        while rest:
            rest = rest[os.write(descriptor, rest) :]


def _read(descriptor: int) -> Any:
    def exactly(size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            if not (got := os.readv(descriptor, [rest])):
                raise EOFError
            rest = rest[got:]
        return data

    (parts,) = struct.unpack("Q", exactly(8))
    pickled, *arrays = map(exactly, struct.unpack(f"{parts}Q", exactly(8 * parts)))
    return pickle.loads(pickled, buffers=arrays)


def _send(kind: str, value: object) -> None:
    if _to_parent is not None:
        with _sending:
            _write(_to_parent, (kind, value))


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def serve() -> None:
    """The child's side."""
    global _to_parent
    _to_parent = os.dup(1)
    os.dup2(2, 1)  # a stray print must not reach the parent as an answer
    try:
        function, arguments = _read(0)
        threading.Thread(target=_exit_with_parent, daemon=True).start()
        _send("result", function(*arguments))
    except InputError as error:
        _send("error", error)
    except Exception:
        _send("error", RuntimeError(f"A child process failed:\n{traceback.format_exc()}"))
    os._exit(0)
