"""Reads numbers at known places of a text, many at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelpair.support.arrays import Integers

DIGITS, DECIMALS = 16, 3  # the most that are read
_WIDTH = 24  # three words: two of digits, and one that starts with the decimal point


class Slot(NamedTuple):
    """Where a number stands. One with no digits is absent."""

    point: int = 0  # the end of its whole part
    digits: int = 0
    decimals: int = 0

    @property
    def layout(self) -> int:
        return self.digits * (DECIMALS + 1) + self.decimals


_MASKS = np.frombuffer(
    b"".join(
        (b"\x0f" * digits).rjust(DIGITS, b"\0") + (b"\0" + b"\x0f" * decimals).ljust(8, b"\0")
        for digits in range(DIGITS + 1)
        for decimals in range(DECIMALS + 1)
    ),
    "<u8",
).reshape(-1, 3)


def around(text: bytes, points: Integers) -> NDArray[np.void]:
    """The bytes around each decimal point, for `numbers`."""
    padded = b"".join((bytes(DIGITS), text, bytes(_WIDTH - DIGITS)))
    return np.ndarray(len(text) + 1, f"V{_WIDTH}", padded, strides=(1,))[points]


def numbers(texts: NDArray[np.void], layouts: Integers) -> tuple[Integers, Integers]:
    """Each number's whole part, which is -1 if it is absent, and its thousandths."""
    words = _MASKS.take(layouts, axis=0)
    words &= texts.view("<u8").reshape(words.shape)
    # Each round joins neighbours in every word: digits to pairs, to fours, to eights.
    for digits, kept in ((1, 0x00FF00FF00FF00FF), (2, 0x0000FFFF0000FFFF), (4, 0xFFFFFFFF)):
        words *= np.uint64(1 + (10**digits << 8 * digits))
        words >>= np.uint64(8 * digits)
        words &= np.uint64(kept)
    first, second, decimals = np.moveaxis(words.view(np.int64), -1, 0)
    return first * 10**8 + second - (layouts == 0), decimals // 10**4
