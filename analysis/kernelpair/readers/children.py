"""Runs a function in a fresh Python process that cannot outlive its parent.

The child holds its standard input open and exits when that closes, which the system does for us
even when the parent is killed. Imports nothing heavy.
"""

from __future__ import annotations

import os
import pickle
import selectors
import signal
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
_to_parent: IO[bytes] | None = None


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
) -> Generator[tuple[int, Result], None, None]:
    """Yield `(i, function(*arguments[i]))` as each ends, with at most `jobs` children at a time.

    A child's exception is raised here, and its death as an InputError that names `source`.
    Closing the generator kills the children.
    """
    waiting = list(enumerate(arguments))[::-1]
    with selectors.DefaultSelector() as running:
        try:
            while waiting or running.get_map():
                while waiting and len(running.get_map()) < max(jobs, 1):
                    index, given = waiting.pop()
                    child = _start(function, given)
                    running.register(
                        cast(IO[bytes], child.stdout), selectors.EVENT_READ, (index, child)
                    )
                for key, _ in running.select():
                    index, child = key.data
                    kind, value = _receive(child, source)
                    if kind == "error":
                        raise value
                    if kind == "result":
                        running.unregister(key.fileobj)
                        _stop(child)
                        yield index, value
                    elif on_message:
                        on_message(index, value)
        finally:
            for key in running.get_map().values():
                _stop(key.data[1])


def died(source: object, status: int | None) -> InputError:
    """What to tell the user when the process that was reading `source` ends with no answer."""
    if status == -signal.SIGKILL:
        cause = "The process that was reading it was killed, most likely for lack of memory."
        return InputError(source, cause, "Free some memory, lower --jobs, or record fewer steps.")
    cause = f"The process that was reading it ended early, with status {status}."
    return InputError(source, cause, "Try again, and report it if it happens again.")


def _start(function: Callable[..., Any], arguments: tuple[Any, ...]) -> subprocess.Popen[bytes]:
    request = pickle.dumps((function, arguments))
    child = subprocess.Popen(
        [sys.executable, "-c", _START, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # the terminal may belong to the app
        bufsize=0,
        start_new_session=True,  # ctrl+c is the parent's to handle
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    with suppress(BrokenPipeError):  # reported when its answer is missing
        _write(cast(IO[bytes], child.stdin), request)
    return child


def _stop(child: subprocess.Popen[bytes]) -> None:
    with child:
        child.kill()


def _receive(child: subprocess.Popen[bytes], source: object) -> tuple[str, Any]:
    try:
        return cast(tuple[str, Any], _read(cast(IO[bytes], child.stdout).fileno()))
    except EOFError:
        raise died(source, child.wait()) from None


def _write(pipe: IO[bytes], data: bytes) -> None:
    for part in (len(data).to_bytes(8, "little"), data):
        rest = memoryview(part)
        while rest:
            rest = rest[os.write(pipe.fileno(), rest) :]


def _read(descriptor: int) -> Any:
    def exactly(size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            if not (got := os.readv(descriptor, [rest])):
                raise EOFError
            rest = rest[got:]
        return data

    return pickle.loads(exactly(int.from_bytes(exactly(8), "little")))


def _send(kind: str, value: object) -> None:
    if _to_parent:
        _write(_to_parent, pickle.dumps((kind, value), pickle.HIGHEST_PROTOCOL))


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def serve() -> None:
    """The child's side."""
    global _to_parent
    _to_parent = os.fdopen(os.dup(1), "wb", buffering=0)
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
