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
    """`last_cut` says where the last record starts, in a text that may begin anywhere."""
    waiting: list[bytes] = []
    size = tried = 0
    for block in blocks:
        text, cut, size = block, last_cut(block), size + len(block)
        # Searching all that waits only when it has doubled keeps a long record linear.
        if not cut and size >= min(2 * tried, limits.EVENT_BYTES):
            text, waiting = b"".join([*waiting, block]), []
            cut, tried = last_cut(text), size
        if cut:
            yield b"".join([*waiting, memoryview(text)[:cut]])
            text, waiting = text[cut:], []
            size = tried = len(text)
        waiting.append(text)
        if size >= limits.EVENT_BYTES:
            cause = f"It has an event or a value of more than {limits.EVENT_BYTES >> 20} MiB."
            raise InputError(path, cause, "No profiler writes that. Copy or record it again.")
    yield LastPiece(b"".join(waiting))
