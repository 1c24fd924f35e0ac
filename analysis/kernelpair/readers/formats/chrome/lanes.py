"""An event's thread or stream, from the numbers or the text that stand for them."""

from __future__ import annotations

import re
import zlib
from functools import lru_cache

from kernelpair.readers.formats.chrome.events import Label
from kernelpair.readers.recording import Stream, Thread


@lru_cache(1024, typed=True)
def thread_of(pid: Label, tid: Label, rank: Label = None) -> Thread:
    return Thread(label_text(pid), label_text(tid), _number(rank))


@lru_cache(1024, typed=True)
def stream_of(pid: Label, tid: Label, device: Label, stream: Label, rank: Label) -> Stream:
    def first_number(*labels: Label) -> int:
        numbers = (number for label in labels if (number := _number(label)) is not None)
        return next(numbers, zlib.crc32(label_text(labels[-1]).encode()) >> 1 if labels[-1] else 0)

    return Stream(
        first_number(device, pid), first_number(stream, tid), label_text(pid), _number(rank)
    )


def label_text(label: Label) -> str:
    return "" if label is None else str(label).strip().removesuffix(".0")


def _number(label: Label) -> int | None:
    """The number in `7`, `stream 7`, `128_hack` or `[TP00] 7`."""
    text = label_text(label).rpartition("]")[2]
    if address := re.fullmatch(r"0x[0-9a-fA-F]{1,16}", text):
        return int(address[0], 16)
    return int(digits[0]) if (digits := re.search(r"[0-9]{1,20}", text)) else None
