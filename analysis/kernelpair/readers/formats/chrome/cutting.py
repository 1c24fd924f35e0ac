"""Finds the event array, and the places in it where an event starts, in any layout."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from kernelpair.readers.formats.chrome.events import FAST, NOT_JSON
from kernelpair.readers.formats.json_objects import SEPARATORS, between, object_starts
from kernelpair.readers.source import limits

EVENTS_KEY = re.compile(rb'"traceEvents"\s*:\s*\[')
PHASE_KEY = re.compile(rb'"ph"\s*:')
CERTAIN_START = re.compile(rb'\{\s*"ph"\s*:')
_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"?', re.DOTALL)
_BARE_ARRAY = re.compile(rb"\s*\[")
_EVENT_A_LINE = re.compile(rb'\s*\{[^\n]*"ph"[^\n]*\}[ ,\r]*\n\s*\{')


def open_events(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]] | None:
    """The text up to the first event, and the blocks from there on. None: there is no array."""
    seen = bytearray()
    for block in blocks:
        searched = max(len(seen) - 1000, 0)
        seen += block
        found = _BARE_ARRAY.match(seen, 0, 1 << 16)
        if found and not PHASE_KEY.search(seen, searched):
            if len(seen) > 1 << 20:
                break
        elif found := found or EVENTS_KEY.search(seen, searched):
            return bytes(seen[: found.end()]), chain([bytes(seen[found.end() :])], blocks)
        if _EVENT_A_LINE.match(seen, 0, 1 << 14):
            return b"", chain([bytes(seen)], blocks)
        if len(seen) > limits.EVENT_BYTES:
            break
    return None


def last_event_start(text: bytes) -> int | None:
    """A place near the end of `text` where an event is sure to start."""
    last, window = text.rfind(b'"ph"') + len(b'"ph" :'), 1 << 12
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
