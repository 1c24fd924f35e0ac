"""Finds where objects start in a JSON array, from any offset and whatever damage came before.

    ... "dur": 5}, {"ph": "X", ...
                   ^
A quote inside a string is escaped, so valid JSON cannot have this pattern there. No brackets are
counted, since one damaged byte would throw the count off for the rest of the file.
"""

from __future__ import annotations

import re
import sys
from functools import cache
from itertools import pairwise

ANY_KEY = rb"[\w ]+"
SEPARATORS = b", \t\r\n"


@cache
def between(first_key: bytes = ANY_KEY) -> re.Pattern[bytes]:
    """Matches from one object's closing brace up to the next one's opening brace."""
    return re.compile(rb'\}[\s,]*(?=\{\s*"%b"\s*:)' % first_key)


def object_starts(
    text: bytes, start: int = 0, end: int = sys.maxsize, first_key: bytes = ANY_KEY
) -> list[int]:
    """Of every object that follows another, in nested arrays too."""
    return [match.end() for match in between(first_key).finditer(text, start, end)]


def split_objects(text: bytes, first_key: bytes = ANY_KEY) -> list[bytes]:
    starts = [0, *object_starts(text, first_key=first_key), len(text)]
    return [text[start:end] for start, end in pairwise(starts)]


def as_array(text: bytes) -> bytes:
    """Objects, with or without a comma after the last, as an array. Raises ValueError."""
    end = text.rfind(b"}") + 1
    if text[end:].strip(SEPARATORS):
        raise ValueError("the text does not end with an object")
    return b"".join((b"[", memoryview(text)[:end], b"]"))
