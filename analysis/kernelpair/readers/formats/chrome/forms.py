"""An event's text, with room for any digits in its times, ids and counters.

    {"ph": "X", "name": "gemm", "pid": 0, "tid": 7, "ts": 1###.###, "dur": #.###},

A trace has millions of events, but only thousands of such forms. The numbers that tell events
apart, such as `tid`, are fixed, so all events of a form differ only in start, duration and id.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import accumulate

from kernelpair.readers.formats.chrome.digits import DECIMALS, DIGITS, Slot
from kernelpair.readers.formats.chrome.events import FAST, KEYS, NOT_JSON, Event
from kernelpair.readers.formats.json_objects import SEPARATORS

_FIXED = KEYS - {"ts", "dur", "correlation", "Record function id"}
# A quote that follows a letter ends a string, so this matches nothing inside one.
_VALUE = re.compile(
    rb'(":(?=\s*\d)(?<=[\w)%%]":)%b\s*)(0|[1-9]\d*)((?:\.\d+)?)(?=[\s,}])'
    % "".join(f'(?<!"{re.escape(key)}":)' for key in sorted(_FIXED)).encode()
)
_MARK = 7_654_321_000_000
_LOWEST, _HIGHEST = (bytes.maketrans(b"0123456789", digit * 10) for digit in (b"0", b"9"))


@dataclass(frozen=True)
class Form:
    """A text has this form if each of its bytes lies between those of `low` and `high`."""

    low: bytes
    high: bytes
    event: Event  # has marks in place of the numbers that are free
    slots: dict[float, Slot]  # by their marks

    def time(self, value: float) -> Slot | None:
        """Where a time of `event` stands. None if only the decoder can read it."""
        slot = self.slots.get(value)
        return slot if slot and slot.digits <= DIGITS and slot.decimals <= DECIMALS else None

    def id(self, value: int) -> Slot | None:
        slot = Slot() if value == -1 else self.time(value)
        return slot if slot and not slot.decimals else None


def form_of(text: bytes) -> Form | None:
    """None if the text is not one valid event."""
    parts = _VALUE.split(text)
    low, high, marked = parts.copy(), parts.copy(), parts.copy()
    ends, slots = list(accumulate(map(len, parts))), {}
    for at in range(2, len(parts), 4):
        whole, decimals = parts[at : at + 2]
        low[at] = b"1".ljust(len(whole), b"0") if len(whole) > 1 else b"0"
        high[at] = b"9" * len(whole)
        low[at + 1], high[at + 1] = decimals.translate(_LOWEST), decimals.translate(_HIGHEST)
        # The marks come out in the decoder's fields, however keys are nested or repeated.
        marked[at : at + 2] = b"%d" % (_MARK + at), b""
        slots[float(_MARK + at)] = Slot(ends[at], len(whole), len(decimals[1:]))
    try:
        event = FAST.one.decode(b"".join(marked).rstrip(SEPARATORS))
    except NOT_JSON:
        return None
    return Form(b"".join(low), b"".join(high), event, slots)
