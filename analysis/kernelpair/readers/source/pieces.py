"""Regroups a stream into pieces that each hold whole records."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from kernelpair.readers.source import limits
from kernelpair.support.errors import InputError


class LastPiece(bytes):
    """The rest. Reading ahead to tell it would push each piece out of the CPU's cache."""


def pieces(
    blocks: Iterable[bytes], last_cut: Callable[[bytes], int | None], path: str
) -> Iterator[bytes]:
    """Cut where `last_cut` says that a buffer's last record starts."""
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
            piece, buffer = buffer[:cut], buffer[cut:]
            yield piece
        waiting = [buffer]
        size = tried = len(buffer)
        if size >= limits.EVENT_BYTES:
            cause = f"It has an event or a value of more than {limits.EVENT_BYTES >> 20} MiB."
            raise InputError(path, cause, "No profiler writes that. Copy or record it again.")
    yield LastPiece(b"".join(waiting))
