"""Reads one trace file of any format, recognized by its content."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kernelpair.model.trace import Trace
from kernelpair.readers import cache as stored
from kernelpair.readers.formats import detect as other_formats
from kernelpair.readers.formats import refusals
from kernelpair.readers.recording import Recording
from kernelpair.readers.source.stream import OnDevice, OnProgress, Source
from kernelpair.support.paths import FilePath


def read_file(
    path: FilePath,
    *,
    jobs: int = 1,
    cache: bool = True,
    on_progress: OnProgress | None = None,
    on_device: OnDevice | None = None,
) -> list[Trace]:
    """One Trace for each rank and device that ran a kernel. Raises InputError."""
    name = os.fspath(path)
    key = _cache_key(name) if cache else None
    with open_source(name, on_progress, on_device) as source:
        traces = stored.load(key, name) if key else None
        if traces is None:
            from kernelpair.readers.assembly.assemble import assemble

            traces = assemble(name, _record(source, jobs))
            if key and key == _cache_key(name):  # else it changed while we read
                stored.store(key, traces)
        source.found(traces[0].device)
        source.finish()
    return traces


@contextmanager
def open_source(
    path: str, on_progress: OnProgress | None = None, on_device: OnDevice | None = None
) -> Iterator[Source]:
    """Also turns the system's errors while reading into InputErrors."""
    try:
        with Path(path).open("rb") as file:
            yield Source(path, file, on_progress, on_device)
    except OSError as error:
        raise refusals.unreadable(path, error) from None
    except MemoryError:
        raise refusals.out_of_memory(path) from None


def _cache_key(path: str) -> str | None:
    return stored.key_of(Path(path), other_formats.companions(Path(path)))


def _record(source: Source, jobs: int) -> Recording:
    if reader := other_formats.reader_for(source.head):
        recording = reader(source)
        if source.broken:
            others = [w for w in recording.warnings if w.code != source.broken.code]
            recording.warnings = [source.broken, *others]
        return recording

    from kernelpair.readers.formats.chrome.reader import read

    is_json = source.head.lstrip()[:1] in (b"{", b"[")
    has_events = b'"traceEvents"' in source.head and not refusals.is_archive(source.head)
    if (is_json or has_events) and (found := read(source, jobs)):
        return found
    raise refusals.not_a_trace(source.path, source.head, source.broken)
