"""Passes over short Python frames, which are most of a trace with stacks, without decoding them.

    {"ph": "X", "cat": "python_function", "name": "main", ... "dur": 12.345, "args": {...}},
    |-------------------- head -------------------|                        |- tail -|

Each has two braces, and all that matters stands at a fixed distance from one of them.
"""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.host import LONG_FRAME_NS
from kernelpair.support.arrays import Positions, rare

MODULE_PREFIX = "nn.Module: "
_FRAME = re.compile(
    rb'(\{[^{}]{0,40}"cat"\s*:\s*"python_function",\s*"name"\s*:\s*")'
    rb'[^{]*"dur"\s*:\s*[\d.]+(,\s*"args"\s*:\s*)\{'
)
_MODULE = np.frombuffer(MODULE_PREFIX.encode(), "<u8", 1)
_SHORT_DIGITS = len(str(LONG_FRAME_NS // 1000)) - 1  # a short frame's `dur` has no more than these
# By which of the last eight bytes of `"dur": 12.345` or `"dur": 12` are digits.
_SHORT = re.compile(f"01{{1,{_SHORT_DIGITS}}}01+$|001{{1,{_SHORT_DIGITS}}}$")
_MAY_BE_LONG = np.array([not _SHORT.search(f"{digits:08b}") for digits in range(256)])


def long_frames_and_modules(piece: bytes) -> bytes | None:
    """Those events of a piece of nothing but Python frames that are all laid out alike, or None."""
    if not (first := _FRAME.match(piece)):
        return None
    head, tail = first.groups()
    braces = rare(np.frombuffer(piece, np.uint8) == ord("{"))
    starts, ends = braces[::2], braces[1::2] - len(tail)
    for places, text in ((starts, head), (ends, tail)):
        if _texts_at(piece, places, len(text)).tobytes() != text * len(starts):
            return None
    is_kept = _texts_at(piece, starts + len(head), 8).view("<u8") == _MODULE
    is_kept |= _MAY_BE_LONG.take(np.packbits(_texts_at(piece, ends - 8, 8) - ord("0") < 10))
    # A deep stack's long frames follow each other, so they are cut out a run at a time.
    changes = np.concatenate([is_kept, [False]]) != np.concatenate([[False], is_kept])
    edges = np.concatenate([starts, [len(piece)]])[changes].tolist()
    return b"".join([piece[a:z] for a, z in zip(edges[::2], edges[1::2], strict=True)])


def _texts_at(piece: bytes, places: Positions, size: int) -> NDArray[np.uint8]:
    """`size` bytes for each place; the piece's last bytes where it is too near the end."""
    windows = np.ndarray(len(piece) - size + 1, f"S{size}", piece, strides=(1,))
    return windows[np.minimum(places, len(windows) - 1)].view(np.uint8)
