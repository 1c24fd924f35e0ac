"""Reads the CSV of `nsys stats --report cuda_gpu_trace`."""

from __future__ import annotations

import re
from collections.abc import Collection

from kernelpair.model.trace import Device, EventKind
from kernelpair.readers.formats.rows.collector import Collector
from kernelpair.readers.formats.rows.csv_header import find_header
from kernelpair.readers.formats.rows.csv_rows import Rows
from kernelpair.readers.recording import Recording, per_row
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

    @per_row
    def place(name: str, stream: str) -> int:
        if match := _DEVICE.fullmatch(name := name.strip()):  # `NVIDIA L20 (0)`
            name, index = match[1] or "", int(match[2] or match[4])
        else:
            index = next((i for i, known in devices.items() if known.name == name), len(devices))
        source.found(devices.setdefault(index, Device(index, name, "NVIDIA")))
        return collector.place(None, index, rows.number(stream))

    @per_row
    def kind(name: str) -> int:
        copy = _COPY.match(name)
        return EventKind.KERNEL if not copy else EventKind.MEMSET if copy[1] else EventKind.MEMCPY

    # Shared memory and bytes are left out: nsys rounds them to the kilobyte.
    geometry = per_row(lambda *cells: collector.geometry([rows.number(x, -1) for x in cells]))
    for batch in rows:
        collector.events(
            start=batch.start,
            end=batch.end,
            name=collector.names.indices(batch.names),
            kind=kind(batch.names),
            place=place(batch["device"], batch["strm"]),
            correlation=rows.ids(batch["corrid"]),
            geometry=geometry(*batch.columns(*_SIZES, "regtrd")),
        )
    collector.recording.warnings += rows.finish()
    return collector.finish()
