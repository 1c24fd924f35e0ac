"""Turns a signal into an exception, so that workers end and no half-written file stays."""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


class _Stopped(BaseException):
    pass


@contextmanager
def tidy_on_signal() -> Iterator[None]:
    """Lets the block unwind, then dies of the signal, so that a shell's loop stops too."""

    def stop(number: int, _: object) -> None:
        for each in earlier:
            signal.signal(each, signal.SIG_IGN)
        raise _Stopped(number)

    # A signal that is ignored, as under nohup, stays ignored.
    earlier = {n: signal.getsignal(n) for n in _SIGNALS if signal.getsignal(n) != signal.SIG_IGN}
    try:
        for number in earlier:
            signal.signal(number, stop)
        yield
    except _Stopped as stopped:
        (number,) = stopped.args
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        sys.exit(128 + number)  # the first process of a container ignores its own signals
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
