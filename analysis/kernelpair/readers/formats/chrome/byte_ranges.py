"""Shares a large plain file among several processes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

from kernelpair.readers.formats.chrome import cutting
from kernelpair.readers.formats.chrome.columns import Collector
from kernelpair.readers.formats.chrome.parts import Part, read_part
from kernelpair.readers.source import compression
from kernelpair.readers.source.stream import Source
from kernelpair.support.processes import in_children, meanwhile, tell_parent

# Below this much work, starting a process costs more than it saves.
BYTES_A_JOB = 96 << 20
MOST_JOBS = 4  # each has an interpreter's memory
_BYTES_A_REPORT = 8 << 20


def split(source: Source, start: int) -> list[int]:
    """The bounds of byte ranges that each begin with an event."""
    if not (source.is_plain and source.size and Path(source.path).resolve().is_file()):
        return []
    parts = min(source.jobs, MOST_JOBS, source.size // BYTES_A_JOB)
    bounds = {start, source.size}
    for part in range(1, parts):
        offset = start + (source.size - start) * part // parts
        if cut := cutting.last_event_start(os.pread(source.file.fileno(), 1 << 16, offset)):
            bounds.add(offset + cut)
    return sorted(bounds)


def read_ranges(source: Source, bounds: list[int]) -> Part:
    """This process reads the last range, where the GPU's events usually are; children the rest."""
    real = os.path.realpath(source.path)  # a child has no /dev/fd/63
    *others, last = (
        (real, source.path, start, end, end == bounds[-1]) for start, end in pairwise(bounds)
    )
    done = [0] * (len(others) + 1)

    def advance(index: int, size: int) -> None:
        done[index] = size
        source.report(bounds[0] + sum(done))

    children = partial(
        in_children, _read_range, others, jobs=len(others), source=source.path, on_message=advance
    )
    with meanwhile(lambda interrupt: dict(children(interrupt=interrupt))) as earlier:
        parts = {len(others): _read_range(*last, on_progress=partial(advance, -1))}
        parts |= earlier()
    whole = parts.pop(0)
    for index in sorted(parts):
        if whole.ending.another_trace:
            break
        part = parts.pop(index)
        Collector(whole.collected).absorb(part.collected)
        whole.ending = part.ending
    return whole


def _read_range(
    real_path: str,
    path: str,
    start: int,
    end: int,
    is_last: bool,
    on_progress: Callable[[int], None] = tell_parent,
) -> Part:
    def blocks() -> Iterator[bytes]:
        with Path(real_path).open("rb", buffering=0) as file:
            reported = at = file.seek(start)
            while block := file.read(min(compression.BLOCK_BYTES, end - at)):
                yield block
                if (at := at + len(block)) - reported >= _BYTES_A_REPORT:
                    on_progress((reported := at) - start)

    return read_part(blocks(), path, ends_file=is_last)
