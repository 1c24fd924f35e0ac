"""Standard output and standard error, whatever they are connected to."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TextIO

from kernelpair.reports.files import write_error
from kernelpair.support.errors import InputError
from kernelpair.support.text import printable


def terminal_width(stream: TextIO | None) -> int | None:
    """None where the stream is no terminal."""
    try:
        return (os.get_terminal_size(stream.fileno()).columns or 80) if stream else None
    except (OSError, ValueError):
        return None


def say(message: str) -> None:
    """A line on standard error. Losing it, to a closed terminal say, stops nothing."""
    if sys.stderr:
        with suppress(OSError):
            print(printable(message), file=sys.stderr, flush=True)


def write_out(pieces: Iterable[str], *, for_people: bool) -> None:
    """Text for people follows the locale; a file format is UTF-8 everywhere."""
    if sys.stdout is None:
        raise InputError("standard output", "It is closed.", "Name a file with -o.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if for_people else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="replace", write_through=False)
    try:
        sys.stdout.writelines(pieces)
        sys.stdout.flush()
    except OSError as error:
        # What is left in the buffer would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # `| head` has all that it wants
            raise write_error("standard output", error) from error
