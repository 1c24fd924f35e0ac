"""An event's text, with room for any digits in its times, ids and counters.

    {"ph": "X", "name": "gemm", "pid": 0, "tid": 7, "ts": 1###.###, "dur": #.###},

A trace has millions of events, but only thousands of such forms.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import accumulate

from kernelpair.readers.formats.chrome.batches import IDS
from kernelpair.readers.formats.chrome.digits import DECIMALS, DIGITS, Slot
from kernelpair.readers.formats.chrome.events import FAST, KEYS, NOT_JSON, Event
from kernelpair.readers.formats.json_objects import SEPARATORS

TIMES = ("start", "duration")
NUMBERS = (*TIMES, *IDS)  # those that a form gives
_FIXED = KEYS - {"ts", "dur", "correlation", "Record function id", "bytes"}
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
    event: Event  # its times and ids mean nothing
    slots: list[Slot]  # one for each of NUMBERS


def form_of(text: bytes) -> Form | None:
    """None if the text is not one event, or has a number that only the decoder can read."""
    parts = _VALUE.split(text)
    low, high, marked = parts.copy(), parts.copy(), parts.copy()
    for at in range(2, len(parts), 4):
        whole, decimals = parts[at : at + 2]
        low[at] = b"1".ljust(len(whole), b"0") if len(whole) > 1 else b"0"
        high[at] = b"9" * len(whole)
        low[at + 1], high[at + 1] = decimals.translate(_LOWEST), decimals.translate(_HIGHEST)
        marked[at : at + 2] = b"%d" % (_MARK + at), b""
    # The marks come out in the decoder's fields, however keys are nested or repeated.
    try:
        event = FAST.one.decode(b"".join(marked).rstrip(SEPARATORS))
    except NOT_JSON:
        return None
    ends, slots = list(accumulate(map(len, parts))), []
    values = event.ts, event.dur, *(getattr(event.args, name) for name in IDS)
    for number, value in enumerate(values):
        is_time = number < len(TIMES)
        if 0 < value - _MARK < len(parts):
            at = int(value - _MARK)
            slot = Slot(ends[at], len(parts[at]), len(parts[at + 1][1:]))
            if slot.digits > DIGITS or slot.decimals > DECIMALS * is_time:
                return None
        elif not is_time:
            slot = Slot(constant=int(value))
        elif event.ph == "X":
            return None
        else:
            slot = Slot()
        slots.append(slot)
    return Form(b"".join(low), b"".join(high), event, slots)
