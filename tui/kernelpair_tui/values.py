"""Reads the values of options. Imports nothing heavy."""

from __future__ import annotations

import math
import re

from kernelpair.support.errors import InputError

_LAST_STEP = 2**31 - 2


def parse_steps(text: str) -> range:
    """`5`, `5-20` with both ends included, `5-` or `-20`."""
    found = re.fullmatch(r"(\d{0,9})(?:\s*(-)\s*(\d{0,9}))?", text.strip(), re.ASCII)
    if not found or not (found[1] or found[3]):
        remedy = "Write it as 5, 5-20, 5- or -20; both ends are included."
        raise InputError(f"--steps {text}", "This is not a range of steps.", remedy)
    first = int(found[1] or 0)
    last = int(found[3] or _LAST_STEP) if found[2] else first
    if last < first:
        remedy = f"Write it as {last}-{first}."
        raise InputError(f"--steps {text}", "The range ends before it starts.", remedy)
    return range(first, last + 1)


def parse_each(option: str, text: str | None) -> tuple[int | None, int | None]:
    """A number for A and one for B, from `3`, `0,3` or `,3`."""
    if text is None:
        return None, None
    found = re.fullmatch(r"(\d{0,9})(?:\s*(,)\s*(\d{0,9}))?", text.strip(), re.ASCII)
    if not found or not (found[1] or found[3]):
        remedy = "Give one number for both traces, or one for each, as in 0,3."
        raise InputError(f"{option} {text}", "This is not a number or a pair of numbers.", remedy)
    a, b = found[1], found[3] if found[2] else found[1]
    return int(a) if a else None, int(b) if b else None


def parse_percent(option: str, text: str) -> float:
    try:
        percent = float(text.strip().removesuffix("%"))
    except ValueError:
        percent = math.nan
    if not 0 <= percent < math.inf:
        cause, remedy = "This is not a percentage.", "Give a number of 0 or more, such as 2.5."
        raise InputError(f"{option} {text}", cause, remedy)
    return percent
