"""Finds the event array, and the places in it where an event starts, in any layout."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from kernelpair.readers.formats.chrome.events import FAST, NOT_JSON
from kernelpair.readers.formats.json_objects import SEPARATORS, between, object_starts
from kernelpair.readers.source import compression, limits
from kernelpair.support.errors import InputError

EVENTS_KEY = re.compile(rb'"traceEvents"\s*:\s*\[')
PHASE_KEY = re.compile(rb'"ph"\s*:')
CERTAIN_START = re.compile(rb'\{\s*"ph"\s*:')
_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"?', re.DOTALL)
_BARE_ARRAY = re.compile(rb"\s*\[")
_EMPTY = re.compile(rb"\s*\]")
_EVENT_A_LINE = re.compile(rb'\s*\{[^\n]*"ph"[^\n]*\}[ ,\r]*\n\s*\{')


def open_events(blocks: Iterator[bytes], path: str) -> tuple[bytes, Iterator[bytes]] | None:
    """The text up to the first event, and the blocks from there on. None: there is no array."""
    seen, start = bytearray(), None
    depth = counted = 0  # of the braces that are open at `counted`
    for block in blocks:
        searched = max(len(seen) - 1000, counted)
        seen += block
        if bare := _BARE_ARRAY.match(seen, 0, 1 << 16):
            if PHASE_KEY.search(seen, searched):
                return _cut_at(bare.end(), seen, blocks)
            if len(seen) > 1 << 20:
                return None
            continue
        for key in list(EVENTS_KEY.finditer(seen, searched, limits.EVENT_BYTES)):
            text = _STRING.sub(b"", seen[counted : key.start()])
            depth, counted = depth + text.count(b"{") - text.count(b"}"), key.end()
            if depth <= 1:
                return _cut_at(key.end(), seen, blocks)
            # A nested key serves only if no better one comes: a wrapper's, or after damage.
            if start is None or _EMPTY.match(seen, start):
                start = key.end()
        if start is None and _EVENT_A_LINE.match(seen, 0, 1 << 14):
            return b"", chain([bytes(seen)], blocks)
        if len(seen) > limits.EVENT_BYTES:
            if start is None:
                cause = f"No trace events begin in its first {limits.EVENT_BYTES >> 20} MiB."
                raise InputError(path, cause, "Check that this is the trace file.")
            break
    return None if start is None else _cut_at(start, seen, blocks)


def _cut_at(start: int, seen: bytearray, blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    size = compression.BLOCK_BYTES
    rest = [bytes(seen[at : at + size]) for at in range(start, len(seen), size)]
    return bytes(seen[:start]), chain(rest, blocks)


def last_event_start(text: bytes) -> int | None:
    """A place near the end of `text` where an event is sure to start."""
    last, window = text.rfind(b'"ph"') + len(b'"ph" :'), 1 << 6
    after = between().search(text, last)
    while True:
        starts = object_starts(text, max(last - window, 0), last)
        if starts and CERTAIN_START.match(text, starts[-1]):
            return starts[-1]
        starts += [after.end()] if after else []
        for end, start in pairwise(reversed(starts)):
            if _is_event(text[start:end]):
                return start
        if window >= last:
            return None
        window *= 8


def _is_event(fragment: bytes) -> bool:
    if not PHASE_KEY.search(fragment):
        return False
    try:
        FAST.one.decode(fragment.rstrip(SEPARATORS))
    except NOT_JSON:  # damaged, or the tail of an event whose arguments hold a list of objects
        return bool(CERTAIN_START.match(fragment)) or not open_brackets(fragment).any()
    return True


def open_brackets(fragment: bytes) -> NDArray[np.int64]:
    """Two counts of unclosed `[`: outside strings, and everywhere in case a quote is damaged."""
    texts = _STRING.sub(b"", fragment[: 1 << 20]), fragment
    return np.array([text.count(b"[") - text.count(b"]") for text in texts])
