"""Passes over short Python frames, which are most of a trace with stacks, without decoding them."""

from __future__ import annotations

import re
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.host import LONG_FRAME_NS
from kernelpair.readers.formats.json_objects import between
from kernelpair.support.arrays import Positions, rare

MODULE_PREFIX = "nn.Module: "
_FRAME = re.compile(rb'cat"\s*:\s*"python_function"')
_DURATION = re.compile(rb'dur"\s*:\s*')
_FIRST_KEY = re.compile(rb'\{\s*"[\w ]+"')
_WORDS = (b'cat"', b'dur"', b"n.Mo")
_SHORT_DIGITS = len(str(LONG_FRAME_NS // 1000)) - 1  # a short frame's `dur` has no more than these


def long_frames_and_modules(piece: bytes) -> bytes | None:
    """Those events of a piece in which every event is a Python frame; else None."""
    frame, duration = _FRAME.search(piece, 0, 4096), _DURATION.search(piece, 0, 4096)
    gap = between().search(piece, 0, 8192)
    if not (frame and duration and gap and (key := _FIRST_KEY.match(piece, gap.end()))):
        return None
    categories, durations, modules = _places(piece)
    if _texts_at(piece, categories, len(frame[0])).tobytes() != frame[0] * len(categories):
        return None
    digits = _texts_at(piece, durations + len(duration[0]), _SHORT_DIGITS + 1) - ord("0") < 10
    is_long = ~digits[:, 0] | reduce(np.logical_and, digits.T)
    # A deep stack's long frames follow each other, so they are cut out a run at a time.
    edges = np.flatnonzero(np.diff(is_long, prepend=False, append=False))
    firsts = np.append(durations[edges[::2]], modules)
    lasts = np.append(durations[edges[1::2] - 1], modules)

    # One writer wrote the piece, so the same text stands between any two of its events.
    separator, events, end = gap[0] + key[0], [], 0
    for first, last in sorted(zip(firsts.tolist(), lasts.tolist(), strict=True)):
        if last >= end:
            before, after = piece.rfind(separator, end, first), piece.find(separator, last)
            start = end if before < 0 else before + len(gap[0])
            end = len(piece) if after < 0 else after + len(gap[0])
            events.append(piece[start:end])
    return b"".join(events)


def _places(piece: bytes) -> list[Positions]:
    """Of each of `_WORDS`. Screening with numpy is several times as fast as bytes.find."""
    text = np.frombuffer(piece, np.uint8)
    third, fourth = text[2:-1], text[3:]
    likely = (third | (ord("t") ^ ord("r"))) == (ord("t") | ord("r"))  # one test for either
    likely &= fourth == ord('"')
    likely |= third == ord("M")
    places = rare(likely)
    words = _texts_at(piece, places, 4).view("<u4")[:, 0]
    return [places.compress(words == word) for word in np.frombuffer(b"".join(_WORDS), "<u4")]


def _texts_at(piece: bytes, places: Positions, size: int) -> NDArray[np.uint8]:
    """A row of `size` bytes for each place; the piece's last bytes where it is too near the end."""
    windows = np.ndarray(len(piece) - size + 1, f"S{size}", piece, strides=(1,))
    return windows[np.minimum(places, len(windows) - 1)].view(np.uint8).reshape(-1, size)
