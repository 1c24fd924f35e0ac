"""Regroups a stream into pieces that each hold whole records."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from kernelpair.readers.source import limits
from kernelpair.support.errors import InputError


def pieces(
    blocks: Iterable[bytes], last_cut: Callable[[bytes], int | None], path: str
) -> Iterator[bytes]:
    """Cut where `last_cut` says that a buffer's last record starts. The last piece is the rest."""
    waiting: list[bytes] = []
    size = tried = 0
    for block in blocks:
        waiting.append(block)
        size += len(block)
        # Searching only when the buffer has doubled keeps a long record linear.
        if size < min(2 * tried, limits.EVENT_BYTES):
            continue
        buffer = b"".join(waiting)
        if cut := last_cut(buffer):
            yield buffer[:cut]
            buffer = buffer[cut:]
        waiting = [buffer]
        size = tried = len(buffer)
        if size >= limits.EVENT_BYTES:
            cause = f"It has an event or a value of more than {limits.EVENT_BYTES >> 20} MiB."
            raise InputError(path, cause, "No profiler writes that. Copy or record it again.")
    yield b"".join(waiting)
