"""Reads the CSV of `nsys stats --report cuda_gpu_trace`."""

from __future__ import annotations

import re
from collections.abc import Collection

from kernelpair.model.trace import Device, EventKind
from kernelpair.readers.formats.rows.collector import Collector, Place
from kernelpair.readers.formats.rows.csv_header import find_header
from kernelpair.readers.formats.rows.csv_rows import Rows
from kernelpair.readers.recording import Memo, Recording
from kernelpair.readers.source.stream import Source

_SIZES = [part + axis for part in ("grd", "blk") for axis in "xyz"]
_DEVICE = re.compile(r"(.*?)\s*\(([0-9]{1,6})\)|()([0-9]{1,6})")
_COPY = re.compile(r"\[CUDA (?:(memset)|memcpy|Unified Memory)", re.IGNORECASE)


def recognizes(head: bytes) -> bool:
    return find_header(head, _is_header) is not None


def _is_header(keys: Collection[str]) -> bool:
    on_gpu = any(key in keys for key in ("strm", "device", "grdx"))
    return on_gpu and "start" in keys and "name" in keys and ("duration" in keys or "end" in keys)


def read(source: Source) -> Recording:
    header = find_header(source.head, _is_header)
    assert header is not None
    rows = Rows(source, header, name="name", start="start", end="end")
    collector = Collector("Nsight Systems CSV")
    devices = collector.recording.devices

    def place(key: tuple[str, ...]) -> int:
        name = key[0].strip()
        if match := _DEVICE.fullmatch(name):  # `NVIDIA L20 (0)`
            name, index = match[1] or "", int(match[2] or match[4])
        else:
            index = next((i for i, known in devices.items() if known.name == name), len(devices))
        source.found(devices.setdefault(index, Device(index, name, "NVIDIA")))
        return collector.places[Place(None, index, rows.number(key[1]))]

    def kind(name: str) -> int:
        copy = _COPY.match(name)
        return EventKind.KERNEL if not copy else EventKind.MEMSET if copy[1] else EventKind.MEMCPY

    places, kinds = Memo(place), Memo(kind)
    # Shared memory and bytes are left out: nsys rounds them to the kilobyte.
    geometries: Memo[tuple[str, ...]] = Memo(
        lambda key: collector.geometry([rows.number(cell, -1) for cell in key])
    )
    for batch in rows:
        collector.events(
            start=batch.start,
            end=batch.end,
            name=collector.names.indices(batch.names),
            kind=kinds.indices(batch.names),
            place=places.indices(batch.keys("device", "strm")),
            correlation=rows.ids(batch["corrid"]),
            geometry=geometries.indices(batch.keys(*_SIZES, "regtrd")),
        )
    collector.recording.warnings += rows.finish()
    return collector.finish()
