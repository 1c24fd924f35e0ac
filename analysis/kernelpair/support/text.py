"""Wording shared by every stage. Imports nothing heavy."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

# Control characters, bidirectional overrides, line separators and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_WHOLE = 1.5 * 2**52  # floats this large have no fraction, so adding it rounds
_MOST_STACKS = 5  # of more, only the least and the greatest size are said


def printable(text: str) -> str:
    """`text` with everything that a terminal would act on replaced."""
    return _UNPRINTABLE.sub("\ufffd", text)


def shorten(name: str, width: int) -> str:
    """Variants of a kernel differ at the end as often as at the start, so the middle goes."""
    if len(name) <= width:
        return name
    tail = (width - 2) * 2 // 5
    return f"{name[: width - 2 - tail]}..{name[-tail:]}"


def four_places(values: Iterable[Any]) -> list[Any]:
    """Rounds the floats, several times as quickly as `round(x, 4)`, and never to -0.0."""
    return [
        (x * 1e4 + _WHOLE - _WHOLE) / 1e4 if isinstance(x, float) and -1e11 < x < 1e11 else x
        for x in values
    ]


def duration(microseconds: float, *, signed: bool = False) -> str:
    """A time in the unit that suits it, to three digits: `307 us`, `29.7 ms`."""
    size = abs(microseconds)
    scale, unit = (1e6, "s") if size >= 999_500 else (1e3, "ms") if size >= 999.5 else (1, "us")
    digits = 0 if size / scale >= 99.95 or not size else 1 if size / scale >= 9.995 else 2
    sign = "-" if microseconds < 0 else "+" if signed and size else ""
    return f"{sign}{size / scale:.{digits}f} {unit}"


def count(number: int, noun: str, plural: str = "") -> str:
    """`1 step`, `1,024 steps`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(words: Sequence[str]) -> str:
    """`a`, `a and b`, `a, b and c`."""
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def stacks_in_words(sizes: Sequence[int]) -> str:
    """`32 layers`, `4 stacks of 2 layers`, `3 stacks of 3, 4 and 6 layers`."""
    if len(sizes) < 2:
        return count(sizes[0], "layer") if sizes else "no layers"
    least, most = min(sizes), max(sizes)
    each = listed(list(map(str, sizes))) if len(sizes) <= _MOST_STACKS else f"{least} to {most}"
    return f"{len(sizes)} stacks of {count(most, 'layer') if least == most else f'{each} layers'}"
