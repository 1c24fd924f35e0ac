"""What a child process needs to read a pipe that the user gave to us. Imports nothing heavy."""

from __future__ import annotations

import os
import re
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

from kernelpair.support.errors import InputError
from kernelpair.support.paths import FilePath

_DESCRIPTOR = re.compile(r"/dev/stdin|/(?:dev|proc/self)/fd/([0-9]+)")


def spelled_out(path: FilePath) -> str:
    """`-` is standard input."""
    return "/dev/stdin" if (name := os.fspath(path)) == "-" else name


def is_descriptor(path: str) -> bool:
    return bool(_DESCRIPTOR.fullmatch(path))


def descriptors_for(paths: Iterable[FilePath]) -> list[int]:
    """Those that children must inherit to open `paths`, such as the 63 of /dev/fd/63.

    `paths` has an entry for each reading. Raises InputError where one would fail or never end.
    """
    names = list(map(spelled_out, paths))
    matches = filter(None, map(_DESCRIPTOR.fullmatch, names))
    descriptors = [_checked(match[0], int(match[1] or 0)) for match in matches]
    pipes = set()
    for name in names:
        if pipe := _pipe_at(name):
            if pipe in pipes:
                cause = "It is a pipe, which can be read only once, and it is needed twice."
                raise InputError(name, cause, "Save it to a file and give that.")
            pipes.add(pipe)
    return descriptors


def _checked(path: str, descriptor: int) -> int:
    try:
        os.fstat(descriptor)
        # Where we started without standard input, a file of our own has taken its number.
        is_open = descriptor > 0 or sys.__stdin__ is not None
    except (OSError, OverflowError):
        is_open = False
    if not is_open:
        raise InputError(path, "This pipe is not open.", "Pass the pipe again, or a file.")
    if descriptor in (1, 2) or os.isatty(descriptor):
        raise InputError(path, "Nothing is piped into it.", "Pipe a trace in, or name a file.")
    return descriptor


def _pipe_at(path: str) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except (OSError, ValueError):  # its reader says why
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISFIFO(status.st_mode) else None
