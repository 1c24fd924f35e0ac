"""Reads an XSpace: a plane for the host and for each GPU, with a line for each thread or stream."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from kernelpair.model.trace import Device
from kernelpair.model.warnings import files as codes
from kernelpair.readers.formats import accelerators, xla_timeline
from kernelpair.readers.formats.xplane.messages import LINES, PLANES, TooLargeError, decoded
from kernelpair.readers.recording import Memo, Recording, Table, Thread
from kernelpair.readers.source import damage, limits
from kernelpair.readers.source.stream import Source
from kernelpair.support.errors import InputError

_VARINT = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
# The first plane: its length, perhaps its id, and its name.
_START = re.compile(rb"(?s)\n%b(\x08%b)?\x12.(/host:|/device:|Task Env)" % (_VARINT, _VARINT))
_WANTED = re.compile(r"/device:|/host:(CPU|CUPTI$|ROCTRACER|python)")
_LATEST_NS = 2**62


@dataclass
class _Plane:
    name: str = ""
    lines: list[range] = field(default_factory=list)
    event_names: dict[int, str] = field(default_factory=dict)
    stat_names: dict[int, str] = field(default_factory=dict)
    stats: list[Any] = field(default_factory=list)

    def value(self, stat: Any) -> Any:
        if stat.reference:
            return self.stat_names.get(stat.reference, "")
        return _text(stat.text) or stat.signed or stat.unsigned


def recognizes(head: bytes) -> bool:
    return bool(_START.match(head))


def read(source: Source) -> Recording:
    recording, busy = Recording("JAX/XLA"), []
    # A plane's names follow its events, so the file is not read from front to back.
    with source.as_file() as path, path.open("rb") as file:
        whole = range(path.stat().st_size)
        try:
            for plane in _planes(file, whole, recording):
                busy += [plane.name] if plane.lines else []
                if gpu := xla_timeline.GPU.search(plane.name):
                    recording.devices[int(gpu[1])] = _device(int(gpu[1]), plane)
                for line in plane.lines:
                    _read_line(file, line, plane, recording)
                    source.progress(line.stop / whole.stop)
        except TooLargeError:
            cause = f"It has an event or a value of more than {limits.EVENT_BYTES >> 20} MiB."
            raise InputError(source.path, cause, "Open the .trace.json.gz beside it.") from None
        except (EOFError, ValueError):
            cause = "The protobuf data is corrupt."
            raise InputError(source.path, cause, damage.truncated().suggestion) from None
    accelerators.refuse_others(source.path, recording, busy)
    xla_timeline.warn_of_hidden_graphs(recording)
    return recording


def _planes(file: BinaryIO, whole: range, recording: Recording) -> Iterator[_Plane]:
    """Those of the host's threads and of the devices. One that is cut off has lost its names."""
    spans = []
    try:
        for part in decoded(file, whole, "Space", PLANES):
            if isinstance(part, range):
                spans.append(part)
            elif any(b"dropped" in warning for warning in part.warnings):
                message = "XLA says that it dropped GPU events of this recording."
                recording.warnings.append(codes.PROFILER_DROPPED_EVENTS(message))
    except EOFError:
        recording.warnings.append(damage.truncated())
    return filter(None, (_plane(file, span) for span in spans))


def _plane(file: BinaryIO, span: range) -> _Plane | None:
    plane = _Plane()
    for part in decoded(file, span, "Plane", LINES):
        if isinstance(part, range):
            plane.lines.append(part)
            continue
        plane.name = plane.name or _text(part.name)
        if plane.name and not _WANTED.match(plane.name):  # such as the compiled programs
            return None
        plane.event_names |= {entry.key: _text(entry.value.name) for entry in part.event_names}
        plane.stat_names |= {entry.key: _text(entry.value.name) for entry in part.stat_names}
        plane.stats += part.stats
    return plane if plane.name else None


def _read_line(file: BinaryIO, span: range, plane: _Plane, into: Recording) -> None:
    key_of = {name: key for key, name in plane.stat_names.items()}
    wanted = [key_of.get(name) for name in ("correlation_id", "kernel_details", "step_num")]
    names: Memo[tuple[int, Any]] = Memo(
        lambda key: into.names[
            xla_timeline.event_name(plane.event_names.get(key[0]) or "unknown", key[1])
        ]
    )
    geometries: Memo[Any] = Memo(
        lambda text: into.geometries.index(xla_timeline.geometry(str(text)))
    )

    def row(event: Any) -> tuple[int, ...]:
        stats = {stat.name: plane.value(stat) for stat in event.stats if stat.name in wanted}
        key, details, step = (stats.get(name) for name in wanted)
        name = names[event.name, step if key is None else None]
        times = (event.offset_ps + 500) // 1000, (event.duration_ps + 500) // 1000
        return *times, name, xla_timeline.whole_number(key), geometries[details]

    columns = ("start", "duration", "name", "correlation", "geometry")
    table, number, label, origin = Table(" ".join(columns)), 0, "", 0
    for part in decoded(file, span, "Line"):
        number, label = number or part.id, label or _text(part.name)
        origin = origin or part.timestamp_ns
        if found := list(map(row, part.events)):
            table.add(**dict(zip(columns, np.array(found, np.int64).T, strict=True)))
    if abs(origin) > _LATEST_NS:
        raise ValueError("not a time")
    events = table.take()
    events["start"] += origin
    xla_timeline.add_row(into, plane.name, label, Thread("host", str(number)), events)


def _device(index: int, plane: _Plane) -> Device:
    facts = {plane.stat_names.get(stat.name): plane.value(stat) for stat in plane.stats}
    keys = ("core_count", "memory_size", "compute_cap_major", "compute_cap_minor")
    units, memory, major, minor = (max(xla_timeline.whole_number(facts.get(k)), 0) for k in keys)
    vendor = str(facts.get("device_vendor")).upper()
    return Device(
        index,
        str(facts.get("gpu_device_name") or ""),
        vendor if vendor in ("AMD", "NVIDIA") else "",
        compute_units=units or None,
        memory_bytes=memory or None,
        capability=f"{major}.{minor}" if major else "",
    )


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
