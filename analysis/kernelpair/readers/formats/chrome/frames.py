"""Passes over short Python frames, which are most of a trace with stacks, without decoding them."""

from __future__ import annotations

import re
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.host import LONG_FRAME_NS
from kernelpair.support.arrays import Positions, rare

MODULE_PREFIX = "nn.Module: "
_HEAD = re.compile(rb'(\{[^{}]{0,40}")cat"\s*:\s*"python_function",\s*"name"\s*:\s*"')
_DURATION = re.compile(rb'dur"\s*:\s*')
_CAT, _DUR = np.frombuffer(b'"cat"\0\0\0"dur"\0\0\0', "<u8")
_MODULE = np.frombuffer(MODULE_PREFIX.encode(), "<u8", 1)
_SHORT_DIGITS = len(str(LONG_FRAME_NS // 1000)) - 1  # a short frame's `dur` has no more than these


def long_frames_and_modules(piece: bytes) -> bytes | None:
    """Those events of a piece of nothing but Python frames that all begin alike; else None."""
    if not (head := _HEAD.match(piece)) or not (duration := _DURATION.search(piece, 0, 4096)):
        return None
    categories, durations = _places(piece)
    starts = categories - len(head[1])
    if _texts_at(piece, starts, len(head[0])).tobytes() != head[0] * len(starts):
        return None
    is_kept = _texts_at(piece, starts + len(head[0]), 8).view("<u8")[:, 0] == _MODULE
    digits = _texts_at(piece, durations + len(duration[0]), _SHORT_DIGITS + 1) - ord("0") < 10
    is_long = ~digits[:, 0] | reduce(np.logical_and, digits.T)
    is_kept[starts.searchsorted(durations[is_long]) - 1] = True
    # A deep stack's long frames follow each other, so they are cut out a run at a time.
    changes = np.concatenate([is_kept, [False]]) != np.concatenate([[False], is_kept])
    edges = np.concatenate([starts, [len(piece)]])[changes].tolist()
    return b"".join([piece[a:z] for a, z in zip(edges[::2], edges[1::2], strict=True)])


def _places(piece: bytes) -> tuple[Positions, Positions]:
    """Of the keys `cat` and `dur`. Screening with numpy is several times as fast as bytes.find."""
    text = np.frombuffer(piece, np.uint8)
    likely = (text[2:-1] | (ord("t") ^ ord("r"))) == (ord("t") | ord("r"))  # one test for either
    likely &= text[3:] == ord('"')
    places = rare(likely)
    words = _texts_at(piece, places - 1, 8).view("<u8")[:, 0] & np.uint64(0xFF_FFFF_FFFF)
    return places.compress(words == _CAT), places.compress(words == _DUR)


def _texts_at(piece: bytes, places: Positions, size: int) -> NDArray[np.uint8]:
    """A row of `size` bytes for each place; the piece's last bytes where it is too near the end."""
    windows = np.ndarray(len(piece) - size + 1, f"S{size}", piece, strides=(1,))
    return windows[np.minimum(places, len(windows) - 1)].view(np.uint8).reshape(-1, size)
