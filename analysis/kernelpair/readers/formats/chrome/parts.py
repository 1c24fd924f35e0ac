"""Reads a run of events, piece by piece."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from kernelpair.readers.formats.chrome import cutting, frames
from kernelpair.readers.formats.chrome.columns import Collected, Collector
from kernelpair.readers.formats.chrome.decoding import Decoded, decode
from kernelpair.readers.formats.chrome.events import Event
from kernelpair.readers.formats.repair import TooDeepError
from kernelpair.readers.source import limits
from kernelpair.readers.source.pieces import pieces
from kernelpair.support.errors import InputError

_NOT_A_PROFILER = "No profiler writes that. Check that this is the trace file."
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
        short = None if is_last else shorten(piece)
        if _is_swollen(piece):
            cause = f"It has an event of more than {limits.EVENT_OBJECTS:,} objects."
            raise InputError(path, cause, _NOT_A_PROFILER)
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

    def without_short_frames(piece: bytes) -> bytes | None:
        kept = frames.long_frames_and_modules(piece)
        collected.recording.has_python_stacks |= kept is not None
        return kept

    for decoded in decoded_pieces(blocks, path, without_short_frames, ends_file=ends_file):
        collector.add(decoded.events)
        if watch:
            watch(decoded.events)
        collected.repaired += decoded.repaired
        collected.skipped += decoded.skipped
        decoded.events.clear()
    collector.flush()
    return Part(collected, decoded)
