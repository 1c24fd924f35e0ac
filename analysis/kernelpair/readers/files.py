"""Reads one trace file of any format, recognized by its content."""

from __future__ import annotations

import os
from pathlib import Path

from kernelpair.model.trace import Trace
from kernelpair.readers import cache as stored
from kernelpair.readers.assembly.assemble import assemble
from kernelpair.readers.snapshot import refuse_snapshot
from kernelpair.readers.source.companions import companions
from kernelpair.readers.source.stream import OnDevice, OnProgress, Source, open_source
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
    with open_source(os.fspath(path), jobs, on_progress, on_device) as source:
        return read_source(source, cache=cache)


def read_source(source: Source, *, cache: bool) -> list[Trace]:
    key = _cache_key(source.path) if cache else None
    traces = stored.load(key, source.path) if key else None
    if traces is None:
        refuse_snapshot(source)
        from kernelpair.readers.formats import detect  # a cached trace needs no reader

        traces = assemble(source.path, detect.read(source))
        source.check_unchanged()
        if key and key == _cache_key(source.path):  # else a file beside it has changed
            stored.store(key, traces)
    source.found(traces[0].device)
    source.finish()
    return traces


def _cache_key(path: str) -> str | None:
    return stored.key_of(Path(path), companions(Path(path)))
