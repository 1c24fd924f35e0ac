"""Keeps parsed traces on disk. Whatever goes wrong here costs time, and never the result.

An entry is a checksum, the length of a JSON description, that description, and the raw columns.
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
from dataclasses import astuple
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import platformdirs
from isal.isal_zlib import crc32

from kernelpair.model import trace as model
from kernelpair.model.problems import TraceWarning
from kernelpair.model.trace import Device, Geometry, GpuEvents, Inputs, Launches, Spans, Trace
from kernelpair.support.text import printable

MOST_BYTES = 2 << 30
_SAMPLES, _SAMPLE_BYTES = 16, 1 << 14
_TABLES = {"events": GpuEvents, "launches": Launches, "spans": Spans}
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
    try:
        entry = folder() / f"{key}.trace"
        with entry.open("rb") as file:
            if os.fstat(file.fileno()).st_uid != os.getuid():
                return None
            data = np.fromfile(file, np.uint8)
        if int.from_bytes(data[:8].data, "little") != crc32(data[8:].data, crc32(key.encode())):
            return None
        with suppress(OSError):
            os.utime(entry)  # the least recently used go first
        end = 16 + int.from_bytes(data[8:16].data, "little")
        return [
            _trace(path, described, data[end:]) for described in orjson.loads(data[16:end].data)
        ]
    except (OSError, RuntimeError, ValueError):
        return None


def store(key: str, traces: list[Trace]) -> None:
    # orjson raises TypeError for a number past 64 bits; a missing home folder is a RuntimeError.
    with suppress(OSError, RuntimeError, TypeError):
        columns: list[bytes | memoryview] = []
        description = orjson.dumps([_describe(trace, columns) for trace in traces])
        description += b" " * (-len(description) % 8)
        parts = [len(description).to_bytes(8, "little"), description, *columns]
        if (size := sum(map(len, parts))) > MOST_BYTES:
            return
        checksum = crc32(key.encode())
        for part in parts:
            checksum = crc32(part, checksum)
        folder().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder().mkdir(mode=0o700, exist_ok=True)
        _make_room(size)
        handle, name = tempfile.mkstemp(".part", "writing-", folder())
        try:
            with os.fdopen(handle, "wb") as file:
                file.writelines([checksum.to_bytes(8, "little"), *parts])
            Path(name).replace(folder() / f"{key}.trace")
        finally:
            Path(name).unlink(missing_ok=True)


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
    """The readers' own text, so that no change to them can meet an entry from before it."""
    files = [*Path(__file__).parent.rglob("*.py"), *Path(model.__file__).parent.rglob("*.py")]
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


def _make_room(size: int) -> None:
    for path, status in sorted(_entries(), key=lambda entry: -entry[1].st_mtime):
        abandoned = path.suffix == ".part" and time.time() - status.st_mtime > 3600
        size += 0 if abandoned else status.st_size
        if abandoned or size > MOST_BYTES:
            path.unlink(missing_ok=True)


def _describe(trace: Trace, columns: list[bytes | memoryview]) -> dict[str, Any]:
    """Everything but the columns, which are appended to `columns` at multiples of 8 bytes."""
    described: dict[str, Any] = {
        "format": trace.format,
        "device": astuple(trace.device),
        "rank": trace.rank,
        "names": trace.names,
        "threads": trace.threads,
        "geometries": [(g.grid, g.block) for g in trace.geometries],
        "inputs": [(i.shapes, i.dtypes) for i in trace.inputs],
        "has_python_stacks": trace.has_python_stacks,
        "warnings": [astuple(warning) for warning in trace.warnings],
    }
    for table in _TABLES:
        places = {}
        for name, column in vars(getattr(trace, table)).items():
            places[name] = column.dtype.str, len(column), sum(map(len, columns))
            columns += [np.ascontiguousarray(column).view(np.uint8).data, bytes(-column.nbytes % 8)]
        described[table] = places
    return described


def _trace(path: str, described: dict[str, Any], data: Any) -> Trace:
    tables: dict[str, Any] = {
        table: kind(**{name: np.frombuffer(data, *at) for name, at in described[table].items()})
        for table, kind in _TABLES.items()
    }
    return Trace(
        path=printable(path),
        format=described["format"],
        device=Device(*described["device"]),
        rank=described["rank"],
        names=tuple(described["names"]),
        threads=tuple(described["threads"]),
        geometries=tuple(Geometry(tuple(g), tuple(b)) for g, b in described["geometries"]),
        inputs=tuple(Inputs(tuple(map(tuple, s)), tuple(d)) for s, d in described["inputs"]),
        has_python_stacks=described["has_python_stacks"],
        warnings=tuple(TraceWarning(*warning) for warning in described["warnings"]),
        **tables,
    )
