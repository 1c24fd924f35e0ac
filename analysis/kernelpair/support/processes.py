"""Runs a function in a fresh Python process that cannot outlive its parent.

The child exits when the pipe that brought its task closes, which the system does for us even when
the parent is killed. It shares our standard input, where a trace may be. Imports nothing heavy.
"""

from __future__ import annotations

import fcntl
import mmap
import os
import pickle
import selectors
import signal
import struct
import subprocess
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, TypeVar, cast

from kernelpair.support.errors import InputError
from kernelpair.support.paths import FilePath

Result = TypeVar("Result")
_START = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from kernelpair.support.processes import serve; serve(int(sys.argv[1]))"
)
_SETTINGS = {
    "OPENBLAS_NUM_THREADS": "1",
    # Else glibc gives each array's memory back to the system, and faults it in again for the next.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}
_LARGE = 1 << 20  # bytes
_to_parent: int | None = None
_sending = threading.Lock()


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def pipe() -> tuple[int, int]:
    """Never on descriptors 0 to 2: a daemon closes those, but prints and children use them."""
    first, second = os.pipe()
    return _above_standard(first), _above_standard(second)


def _above_standard(descriptor: int) -> int:
    try:
        return fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3)
    finally:
        os.close(descriptor)


def tell_parent(message: object) -> None:
    """Pass `message` to the parent's `on_message`. Does nothing outside a child."""
    _send(_packed(("message", message)))


def in_children(
    function: Callable[..., Result],
    arguments: Sequence[tuple[Any, ...]],
    *,
    jobs: int,
    source: FilePath | list[str],
    on_message: Callable[[int, Any], None] | None = None,
    pass_fds: Sequence[int] = (),
    interrupt: int | None = None,
) -> Generator[tuple[int, Result], None, None]:
    """Yield `(i, function(*arguments[i]))` as each ends, with at most `jobs` children at a time.

    A child's exception is raised here, and its death as an InputError that names `source`, or
    `source[i]` of a list. Closing the generator kills the children. So does the descriptor
    `interrupt` becoming readable, after which the generator just ends.
    """
    waiting = list(enumerate(arguments))[::-1]
    running: dict[int, tuple[int, _Child]] = {}
    with selectors.DefaultSelector() as selector:
        if interrupt is not None:
            selector.register(interrupt, selectors.EVENT_READ)
        try:
            while waiting or running:
                while waiting and len(running) < max(jobs, 1):
                    index, given = waiting.pop()
                    child = _Child(pass_fds)
                    running[child.answers] = index, child
                    selector.register(child.answers, selectors.EVENT_READ)
                    with suppress(BrokenPipeError):  # reported when its answer is missing
                        _write(child.tasks, _packed((function, given)))
                ready = [key.fd for key, _ in selector.select()]
                if interrupt in ready:
                    return
                for answers in ready:
                    index, child = running[answers]
                    try:
                        kind, value = _read(answers)
                    except EOFError:
                        name = source[index] if isinstance(source, list) else source
                        raise _died(name, child.process.wait()) from None
                    if kind == "error":
                        raise value
                    if kind == "result":
                        selector.unregister(answers)
                        del running[answers]
                        child.stop()
                        yield index, value
                    elif on_message:
                        on_message(index, value)
        finally:
            for _, child in running.values():
                child.stop()


@contextmanager
def meanwhile(job: Callable[[int], Result]) -> Iterator[Callable[[], Result]]:
    """Runs `job` in a thread, and gives a function that waits for its result.

    The job takes a descriptor that becomes readable when the block ends.
    """
    from concurrent.futures import ThreadPoolExecutor

    interrupt, trigger = pipe()
    with ExitStack() as stack:
        stack.callback(os.close, interrupt)
        pool = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(os.close, trigger)
        yield pool.submit(job, interrupt).result


def _died(source: FilePath, status: int) -> InputError:
    """What to tell the user when the process that was reading `source` ends with no answer."""
    if status == -signal.SIGKILL:
        cause = "The process that was reading it was killed, most likely for lack of memory."
        return InputError(source, cause, "Free some memory, lower --jobs, or record fewer steps.")
    cause = f"The process that was reading it ended early, with status {status}."
    return InputError(source, cause, "Try again, and report it if it happens again.")


class _Child:
    def __init__(self, pass_fds: Sequence[int]) -> None:
        its_end, self.tasks = pipe()
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _START, str(its_end), *map(str, sys.path)],
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # the terminal may belong to the app
                bufsize=0,
                pass_fds=[its_end, *pass_fds],
                start_new_session=True,  # ctrl+c is the parent's to handle
                env=os.environ | _SETTINGS,
            )
        except OSError:
            os.close(self.tasks)
            raise
        finally:
            os.close(its_end)
        self.answers = cast(IO[bytes], self.process.stdout).fileno()
        with suppress(AttributeError, OSError):  # only Linux can; a result is many megabytes
            fcntl.fcntl(self.answers, fcntl.F_SETPIPE_SZ, 1 << 20)

    def stop(self) -> None:
        os.close(self.tasks)
        with self.process:
            self.process.kill()


def _packed(value: object) -> deque[memoryview]:
    """Arrays travel beside the pickle, so that neither side copies them or holds the GIL long."""
    arrays: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(value, 5, buffer_callback=arrays.append)
    parts = [memoryview(pickled), *(array.raw() for array in arrays)]
    sizes = struct.pack(f"{len(parts) + 1}Q", len(parts), *map(len, parts))
    return deque([memoryview(sizes), *parts])


def _write(descriptor: int, parts: deque[memoryview]) -> None:
    """Gives up each large array once it is sent, since the other side now holds a copy."""
    while parts:
        size = len(rest := parts.popleft())
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        del rest
        if size > _LARGE:
            _release_free_memory()


def _read(descriptor: int) -> Any:
    def exactly(size: int) -> bytearray | mmap.mmap:
        # Mapped pages are first touched by the read, which does not hold the GIL.
        data = mmap.mmap(-1, size, mmap.MAP_PRIVATE) if size > 1 << 18 else bytearray(size)
        rest = memoryview(data)
        while rest:
            if not (got := os.readv(descriptor, [rest])):
                raise EOFError
            rest = rest[got:]
        return data

    (parts,) = struct.unpack("Q", exactly(8))
    pickled, *arrays = map(exactly, struct.unpack(f"{parts}Q", exactly(8 * parts)))
    return pickle.loads(pickled, buffers=arrays)


def _send(parts: deque[memoryview]) -> None:
    if _to_parent is not None:
        with _sending:
            _write(_to_parent, parts)


def _exit_with_parent(tasks: int) -> None:
    os.read(tasks, 1)
    os._exit(1)


def _release_free_memory() -> None:
    import ctypes

    with suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)


def serve(tasks: int) -> None:
    """The child's side."""
    global _to_parent
    _to_parent = _above_standard(os.dup(1))
    os.dup2(2, 1)  # a stray print must not reach the parent as an answer
    try:
        function, arguments = _read(tasks)
        threading.Thread(target=_exit_with_parent, args=[tasks], daemon=True).start()
        _send(_packed(("result", function(*arguments))))
    except InputError as error:
        _send(_packed(("error", error)))
    except Exception:
        failure = RuntimeError(f"A child process failed:\n{traceback.format_exc()}")
        _send(_packed(("error", failure)))
    os._exit(0)
