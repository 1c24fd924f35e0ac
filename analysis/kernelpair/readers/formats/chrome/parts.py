"""Reads a run of events, piece by piece."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from kernelpair.readers.formats.chrome import cutting, frames
from kernelpair.readers.formats.chrome.columns import Collected, Collector
from kernelpair.readers.formats.chrome.decoding import Decoded, decode
from kernelpair.readers.formats.chrome.events import Event
from kernelpair.readers.formats.chrome.repeats import Repeats
from kernelpair.readers.formats.repair import TooDeepError
from kernelpair.readers.source import limits
from kernelpair.readers.source.pieces import pieces
from kernelpair.support.errors import InputError

_NOT_A_PROFILER = "No profiler writes that. Check that this is the trace file."
_PIECES_A_FLUSH = 4  # enough to make numpy's cost for each call small
Watch = Callable[[list[Event]], None]


@dataclass
class Part:
    collected: Collected
    ending: Decoded  # of its last piece, less the events


def decoded_pieces(
    blocks: Iterable[bytes],
    path: str,
    shorten: Callable[[bytes], bytes | None],
    *,
    ends_file: bool = True,
) -> Iterator[Decoded]:
    """`shorten` may give the part of a piece that is worth decoding."""
    remaining = pieces(blocks, cutting.last_event_start, path)
    piece: bytes | None = next(remaining)
    while piece is not None:
        following = next(remaining, None)
        is_last = ends_file and following is None
        if _is_swollen(piece):
            cause = f"It has an event of more than {limits.EVENT_OBJECTS:,} objects."
            raise InputError(path, cause, _NOT_A_PROFILER)
        short = None if is_last else shorten(piece)
        try:
            decoded = decode(piece if short is None else short)
        except TooDeepError:
            cause = f"Its JSON is nested more than {limits.NESTING} levels deep."
            raise InputError(path, cause, _NOT_A_PROFILER) from None
        if not is_last and not decoded.another_trace:
            decoded.go_on()
        yield decoded
        piece = None if decoded.another_trace else following


def _is_swollen(piece: bytes) -> bool:
    """Counts from one event's `ph` to the next. A usual piece is too small to need it."""
    if len(piece) <= 2 * limits.EVENT_OBJECTS:
        return False
    return any(part.count(b"{") > limits.EVENT_OBJECTS for part in piece.split(b'"ph"'))


def read_part(
    blocks: Iterable[bytes], path: str, watch: Watch | None = None, *, ends_file: bool = True
) -> Part:
    collector = Collector()
    collected = collector.collected
    repeats = Repeats(collector)

    def left_to_decode(piece: bytes) -> bytes:
        if (kept := frames.long_frames_and_modules(piece)) is not None:
            collected.recording.has_python_stacks, piece = True, kept
        return b"" if piece and not watch and repeats.read(piece) else piece

    remaining = decoded_pieces(blocks, path, left_to_decode, ends_file=ends_file)
    for number, decoded in enumerate(remaining, 1):
        if decoded.events:
            collector.add(decoded.events)
        if watch:
            watch(decoded.events)
        collected.repaired += decoded.repaired
        collected.skipped += decoded.skipped
        decoded.events.clear()
        if number % _PIECES_A_FLUSH == 0:
            collector.flush(repeats.take())
    collector.flush(repeats.take())
    return Part(collected, decoded)
