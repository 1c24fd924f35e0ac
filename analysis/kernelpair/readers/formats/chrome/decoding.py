"""Decodes a piece of the event array. Damage costs at most the event that it is in."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from kernelpair.readers.formats.chrome import cutting
from kernelpair.readers.formats.chrome.events import (
    EXACT,
    FAST,
    NOT_JSON,
    Decoder,
    Event,
    lost_digits,
)
from kernelpair.readers.formats.json_objects import SEPARATORS, as_array, split_objects
from kernelpair.readers.formats.repair import Parser

_LONGEST_REPAIR = 4 << 20
_GAP = re.compile(r"[\s,]*")
_RESUME = re.compile(r'\{(?=\s*"?\w)|"\w+"\s*:|\]|\[(?=\s*\[)')
_ANOTHER_TRACE = re.compile(cutting.EVENTS_KEY.pattern + rb"(?!\s*\])")
_ANOTHER_ARRAY = re.compile(rb"\}[\s,]*\]\s*(?=\[\s*\{)")
_PHASE_KEY = re.compile(cutting.PHASE_KEY.pattern.decode())


@dataclass
class Decoded:
    events: list[Event] = field(default_factory=list)
    repaired: int = 0
    skipped: int = 0
    unfinished: Event | None = None  # the piece ends inside this event
    footer: bytes | None = None  # what follows the array, where the piece has its end
    another_trace: bool = False  # one starts in this piece, and was left out

    def go_on(self) -> None:
        """More events follow, so what looked like a cut or a footer was damage."""
        self.skipped += b'"' in (self.footer or b"")
        self.footer = None
        if self.unfinished is not None:
            if _is_recognizable(self.unfinished):
                self.events.append(self.unfinished)
                self.repaired += 1
            else:
                self.skipped += 1
            self.unfinished = None


def decode_sound(piece: bytes) -> list[Event] | None:
    """None if the piece is anything but a run of valid events."""
    for decoder in (FAST, EXACT):
        with suppress(*NOT_JSON):
            return decoder.many.decode(as_array(piece))
    return None


def decode(piece: bytes) -> Decoded:
    if (events := decode_sound(piece)) is not None:
        return Decoded(events)
    decoded = _one_by_one(piece, FAST)
    return _one_by_one(piece, EXACT) if lost_digits(decoded.events) else decoded


def _one_by_one(piece: bytes, decoder: Decoder) -> Decoded:
    result = Decoded()
    if other := _ANOTHER_TRACE.search(piece) or _ANOTHER_ARRAY.search(piece):
        piece, result.another_trace = piece[: other.end()], True
    fragments = split_objects(piece)[::-1]
    footer: list[bytes] = []
    while fragments:
        if footer and not cutting.PHASE_KEY.search(fragments[-1]):
            footer.append(fragments.pop())
            continue
        # An event follows, so what was taken for a footer began with a stray `]`.
        result.skipped += any(b'"' in text for text in footer)
        footer.clear()
        try:
            event = decoder.one.decode(fragments[-1].rstrip(SEPARATORS))
        except NOT_JSON:
            for text in _split_at_certain_starts(_with_its_nested_objects(fragments)):
                rest = _repair(text.decode(errors="replace"), decoder, result)
                footer = [] if rest is None else [rest.encode()]
        else:
            fragments.pop()
            result.go_on()
            result.events.append(event)
    result.footer = b"".join(footer) if footer else None
    return result


def _with_its_nested_objects(fragments: list[bytes]) -> bytes:
    """Pop a fragment, with those that were cut from a list inside the same event."""
    parts = [fragments.pop()]
    has_phase, depth = bool(cutting.PHASE_KEY.search(parts[0])), np.zeros(2, np.int64)
    while fragments:
        next_has_phase = bool(cutting.PHASE_KEY.search(fragments[-1]))
        if has_phase and next_has_phase:
            break
        depth += cutting.open_brackets(parts[-1])
        if depth.max() <= 0:
            break
        parts.append(fragments.pop())
        has_phase |= next_has_phase
    return b"".join(parts)


def _split_at_certain_starts(text: bytes) -> Iterator[bytes]:
    starts = [match.start() for match in cutting.CERTAIN_START.finditer(text, 1)]
    return (text[start:end] for start, end in pairwise([0, *starts, len(text)]))


def _repair(text: str, decoder: Decoder, result: Decoded) -> str | None:
    """Add the events in `text` to `result`. Returns what follows the array, if that ends here."""
    parser = Parser(text[:_LONGEST_REPAIR])
    last_phase = max((match.start() for match in _PHASE_KEY.finditer(parser.text)), default=-1)
    while resume := _RESUME.search(parser.text, parser.position):
        start, mark = resume.start(), resume[0]
        parser.position, parser.complete = start, True
        if mark == "]":
            if start > last_phase:
                result.go_on()
                return text[start:]
            parser.position += 1
        elif mark == "[":
            parser.value()  # not an event, but it may be past the limit on nesting
        else:
            parser.position += mark == "{"
            result.go_on()
            _add(parser, start, decoder, result)
    gap = _GAP.match(text, parser.position)
    if gap and text[gap.end() :].strip("{} \t\r\n,") and not result.unfinished:
        result.unfinished = Event(ph="")
    return None


def _add(parser: Parser, start: int, decoder: Decoder, result: Decoded) -> None:
    fields = parser.members()
    if not parser.complete:
        result.unfinished = decoder.from_fields(fields)
        return
    text = parser.text[start : parser.position]
    try:
        event = decoder.one.decode(text)
        result.repaired += "\ufffd" in text
    except NOT_JSON:
        event = decoder.from_fields(fields)
        if not _is_recognizable(event):
            result.skipped += 1
            return
        result.repaired += 1
    result.events.append(event)


def _is_recognizable(event: Event) -> bool:
    return bool(event.cat or event.name)
