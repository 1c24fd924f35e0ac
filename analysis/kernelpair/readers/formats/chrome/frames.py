"""Passes over Python frames, which are most of a trace with stacks, without decoding them."""

from __future__ import annotations

import re

import numpy as np

MODULE_PREFIX = "nn.Module: "
_MODULE = MODULE_PREFIX.encode()
_KEY = int.from_bytes(b'cat"', "little")
_FRAME = re.compile(rb'cat"\s*:\s*"python_function"')
_SEPARATOR = re.compile(rb'\}[\s,]*(\{\s*"\w+")')


def only_modules(piece: bytes) -> bytes | None:
    """The module calls of a piece in which every event is a Python frame; else None."""
    frame, separator = _FRAME.search(piece, 0, 4096), _SEPARATOR.search(piece, 0, 8192)
    if not frame or not separator or not _all_categories_are(piece, frame[0]):
        return None
    between, opening = separator[0], len(separator[1])
    calls, end = [], 0
    while (name := piece.find(_MODULE, end)) >= 0:
        before, after = piece.rfind(between, end, name), piece.find(between, name)
        start = end if before < 0 else before + len(between) - opening
        end = len(piece) if after < 0 else after + len(between) - opening
        calls.append(piece[start:end])
    return b"".join(calls)


def _all_categories_are(piece: bytes, wanted: bytes) -> bool:
    # Comparing four bytes at a time, at each alignment, is several times faster than bytes.count.
    found = np.concatenate(
        [
            np.flatnonzero(np.frombuffer(piece, "<u4", (len(piece) - shift) // 4, shift) == _KEY)
            * 4
            + shift
            for shift in range(4)
        ]
    )
    if found.max() + len(wanted) > len(piece):
        return False
    windows = np.ndarray(len(piece) - len(wanted) + 1, f"S{len(wanted)}", piece, strides=(1,))
    return bool(windows[found].tobytes() == wanted * len(found))
