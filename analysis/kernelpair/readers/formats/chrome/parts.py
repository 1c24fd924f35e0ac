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
from kernelpair.readers.recording import Recording
from kernelpair.readers.source import limits
from kernelpair.readers.source.pieces import LastPiece, pieces
from kernelpair.support.errors import InputError

_NOT_A_PROFILER = "No profiler writes that. Check that this is the trace file."
_PIECES_A_FLUSH = 4  # enough to make numpy's cost for each call small
Watch = Callable[[list[Event]], None]


@dataclass
class Part:
    collected: Collected
    ending: Decoded  # of its last piece, less the events


def event_pieces(blocks: Iterable[bytes], path: str) -> Iterator[bytes]:
    return pieces(blocks, cutting.last_event_start, path)


def decoded_pieces(
    texts: Iterable[bytes], path: str, skips: Callable[[bytes], bool], *, ends_file: bool = True
) -> Iterator[Decoded]:
    """`skips` may say of a piece, but for the file's last, that it needs no decoding."""
    for piece in texts:
        is_last = ends_file and isinstance(piece, LastPiece)
        if _is_swollen(piece):
            cause = f"It has an event of more than {limits.EVENT_OBJECTS:,} objects."
            raise InputError(path, cause, _NOT_A_PROFILER)
        try:
            decoded = Decoded() if not is_last and skips(piece) else decode(piece)
        except TooDeepError:
            cause = f"Its JSON is nested more than {limits.NESTING} levels deep."
            raise InputError(path, cause, _NOT_A_PROFILER) from None
        if not is_last and not decoded.another_trace:
            decoded.go_on()
        yield decoded
        if decoded.another_trace:
            return


def _is_swollen(piece: bytes) -> bool:
    """Counts from one event's `ph` to the next. A usual piece is too small to need it."""
    if len(piece) <= 2 * limits.EVENT_OBJECTS:
        return False
    return any(part.count(b"}") > limits.EVENT_OBJECTS for part in piece.split(b'"ph"'))


def _without_short_frames(texts: Iterable[bytes], recording: Recording) -> Iterator[bytes]:
    """What is left of several pieces of frames makes one piece, since each has a fixed cost."""
    waiting: list[bytes] = []
    for piece in texts:
        kept = None if isinstance(piece, LastPiece) else frames.long_frames_and_modules(piece)
        recording.has_python_stacks |= kept is not None
        if kept:
            waiting.append(kept)
        if waiting and (kept is None or 2 * sum(map(len, waiting)) > len(piece)):
            yield b"".join(waiting)
            waiting.clear()
        if kept is None:
            yield piece


def read_part(
    blocks: Iterable[bytes], path: str, watch: Watch | None = None, *, ends_file: bool = True
) -> Part:
    collector = Collector()
    collected = collector.collected
    repeats = Repeats(collector)

    texts = _without_short_frames(event_pieces(blocks, path), collected.recording)
    remaining = decoded_pieces(
        texts, path, lambda piece: not watch and repeats.read(piece), ends_file=ends_file
    )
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
