"""Keeps parsed traces on disk. Whatever goes wrong here costs time, and never the result.

An entry is an .npz file of the columns, and of the Traces as JSON in which columns are names.
"""

from __future__ import annotations

import hashlib
import os
import re
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import platformdirs

from kernelpair.model.trace import Trace
from kernelpair.support.text import printable

MOST_BYTES = 2 << 30
_SAMPLES, _SAMPLE_BYTES = 16, 1 << 14
_OURS = re.compile(r"[0-9a-f]{40}\.trace|writing-\w+\.part")


def folder() -> Path:
    chosen = Path(os.environ.get("XDG_CACHE_HOME", ""))
    base = (
        chosen / "kernelpair"
        if chosen.is_absolute()
        else platformdirs.user_cache_path("kernelpair")
    )
    return base / "traces"


def key_of(path: Path, companions: Iterable[Path] = ()) -> str | None:
    """Changes with the file, the files read beside it, and the readers. None for a pipe."""
    digest = hashlib.blake2b(digest_size=20)
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode):
            return None
        digest.update(_version() + _identity(status))
        with path.open("rb", buffering=0) as file:
            last = max(status.st_size - _SAMPLE_BYTES, 0)
            for offset in sorted({last * i // (_SAMPLES - 1) for i in range(_SAMPLES)}):
                digest.update(os.pread(file.fileno(), _SAMPLE_BYTES, offset))
        for other in (Path(f"{path}-wal"), Path(f"{path}-journal"), *companions):
            with suppress(FileNotFoundError):
                digest.update(os.fsencode(other.name) + _identity(other.stat()))
    except OSError:
        return None
    return digest.hexdigest()


def load(key: str, path: str) -> list[Trace] | None:
    with suppress(Exception):  # a damaged zip file fails in a dozen ways
        entry = folder() / f"{key}.trace"
        with entry.open("rb") as file, np.load(file) as columns:
            if os.fstat(file.fileno()).st_uid != os.getuid():
                return None
            traces = msgspec.json.decode(
                columns["traces"].data, type=list[Trace], dec_hook=lambda _, name: columns[name]
            )
        with suppress(OSError):
            os.utime(entry)  # the least recently used go first
        return [replace(trace, path=printable(path)) for trace in traces]
    return None


def store(key: str, traces: list[Trace]) -> None:
    columns: dict[str, Any] = {}

    def set_aside(column: object) -> str:
        columns[name := str(len(columns))] = column
        return name

    with suppress(OSError, RuntimeError, ValueError):  # a missing home folder is a RuntimeError
        columns["traces"] = np.frombuffer(msgspec.json.encode(traces, enc_hook=set_aside), np.uint8)
        if sum(column.nbytes for column in columns.values()) > MOST_BYTES:
            return
        folder().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder().mkdir(mode=0o700, exist_ok=True)
        handle, name = tempfile.mkstemp(".part", "writing-", folder())
        try:
            with os.fdopen(handle, "wb") as file:
                np.savez(file, **columns)
            Path(name).replace(folder() / f"{key}.trace")
        finally:
            Path(name).unlink(missing_ok=True)
        _evict()


def clear_cache() -> int:
    """Remove every entry. Returns the bytes freed."""
    freed = 0
    for path, status in _entries():
        with suppress(OSError):
            path.unlink()
            freed += status.st_size
    return freed


@cache
def _version() -> bytes:
    """A hash of all the code that shapes a Trace, so that a change to it retires every entry."""
    package = Path(__file__).parents[1]
    files = [f for part in ("readers", "model", "support") for f in (package / part).rglob("*.py")]
    return hashlib.blake2b(b"".join(file.read_bytes() for file in sorted(files))).digest()


def _identity(status: os.stat_result) -> bytes:
    facts = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return repr(facts).encode()


def _entries() -> Iterator[tuple[Path, os.stat_result]]:
    with suppress(OSError, RuntimeError):
        for path in list(folder().iterdir()):
            with suppress(OSError):  # another instance may have just removed it
                if _OURS.fullmatch(path.name):
                    yield path, path.stat()


def _evict() -> None:
    size = 0
    for path, status in sorted(_entries(), key=lambda entry: -entry[1].st_mtime):
        abandoned = path.suffix == ".part" and time.time() - status.st_mtime > 3600
        size += 0 if abandoned else status.st_size
        if abandoned or size > MOST_BYTES:
            path.unlink(missing_ok=True)
