"""Finds the Python frames that were open on one thread at one moment."""

from __future__ import annotations

from kernelpair.readers.formats import repair
from kernelpair.readers.formats.chrome import cutting
from kernelpair.readers.formats.chrome.events import Event
from kernelpair.readers.formats.chrome.halves import Halves
from kernelpair.readers.formats.chrome.lanes import thread_of
from kernelpair.readers.formats.chrome.parts import decoded_pieces, event_pieces
from kernelpair.readers.formats.chrome.tables import category
from kernelpair.readers.source.stream import open_source
from kernelpair.support.text import printable


def stack_at(path: str, thread: str, time: int) -> tuple[str, ...]:
    """Outermost first. `time` is in nanoseconds, and `thread` is one of Trace.threads."""
    moment = time / 1000
    around: list[Event] = []
    halves = Halves()
    with open_source(path) as source:
        _, blocks = cutting.open_events(source.blocks(), path) or (b"", iter(()))
        for decoded in decoded_pieces(event_pieces(blocks, path), path, _has_no_stack):
            events = [
                *decoded.events,
                *halves.paired(e for e in decoded.events if e.ph in ("B", "E")),
            ]
            around += [e for e in events if 0 <= moment - float(e.ts) < e.dur]
    around = [e for e in around if thread_of(e.pid, e.tid).label == thread]
    around.sort(key=lambda e: (e.ts, -e.dur))
    frames = [e.name for e in around if category(e.cat) == "python_function"]
    # Old profilers put the stack on each operator instead, innermost first.
    if not frames and (recorded := [e.args.call_stack for e in around if e.args.call_stack]):
        frames = str(repair.loads(bytes(recorded[-1]))).strip(";").split(";")[::-1]
    return tuple(map(printable, filter(None, frames)))


def _has_no_stack(piece: bytes) -> bool:
    return b"ython_" not in piece and b"Call stack" not in piece
