"""Reads rocprofv3's kernel_trace.csv, with the agents, copies, calls and ranges beside it."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from functools import partial
from itertools import compress
from pathlib import Path

from kernelpair.model.problems import TraceWarning
from kernelpair.model.trace import EventKind
from kernelpair.model.warnings.files import DAMAGED_SIDE_FILE
from kernelpair.readers.formats.rocm.agents import copier, gpu
from kernelpair.readers.formats.rows.collector import Collector
from kernelpair.readers.formats.rows.csv_header import Header, find_header, split
from kernelpair.readers.formats.rows.csv_rows import Rows
from kernelpair.readers.recording import NoKernelsError, Recording, per_row
from kernelpair.readers.source.companions import companions
from kernelpair.readers.source.stream import Source, open_source
from kernelpair.support.errors import InputError
from kernelpair.support.text import printable

_SIZES = [f"{part}size{axis}" for part in ("grid", "workgroup") for axis in "xyz"]
_RESOURCES = ("vgprcount", "accumvgprcount", "ldsblocksize", "groupsegmentsize")
_START, _END = "starttimestamp", "endtimestamp"
_Reader = Callable[[Source, Collector], list[TraceWarning]]


def recognizes(head: bytes) -> bool:
    return find_header(head, _is_header) is not None


def _is_header(keys: Collection[str]) -> bool:
    """A counter collection has these columns too, as has rocprofv2's list of host calls."""
    is_other = "countername" in keys or "function" in keys
    return _has_times(keys) and "kernelname" in keys and not is_other


def read(source: Source) -> Recording:
    collector = Collector("rocprofv3 CSV")
    rows = _rows(source, "kernelname")

    @per_row
    def place(guid: str, agent: str, stream: str, queue: str) -> int:
        return collector.place(guid, _number(agent), rows.number(stream), rows.number(queue))

    @per_row
    def geometry(*cells: str) -> int:
        *sizes, vector, accumulation, shared, old_shared = (rows.number(cell, -1) for cell in cells)
        resources = vector + max(accumulation, 0), max(shared, old_shared)
        return collector.geometry([*sizes, *resources], in_work_items=True)

    for batch in rows:
        collector.events(
            start=batch.start,
            end=batch.end,
            name=collector.names.indices(batch.names),
            kind=EventKind.KERNEL,
            place=place(*batch.columns("guid", "agentid", "streamid", "queueid")),
            correlation=rows.ids(batch["correlationid"]),
            geometry=geometry(*batch.columns(*_SIZES, *_RESOURCES)),
        )
    collector.recording.warnings += rows.finish()
    collector.recording.devices = {place.device: gpu(place.device) for place in collector.places}
    readers: tuple[_Reader, ...] = (
        _read_agents,
        _read_copies,
        _read_host,
        partial(_read_host, are_ranges=True),
        _read_host,
    )
    for path, reader in zip(companions(Path(source.path)), readers, strict=False):
        if path.is_file():
            collector.recording.warnings += _read_beside(path, reader, collector)
    return collector.finish()


def _read_beside(path: Path, reader: _Reader, collector: Collector) -> list[TraceWarning]:
    """Trouble in these files costs no kernel, so it is never more than a warning."""
    name = printable(path.name)
    try:
        with open_source(str(path)) as source:
            warnings = reader(source, collector)
    except NoKernelsError:  # a table with no rows
        return []
    except InputError as error:
        return [DAMAGED_SIDE_FILE(f"{name}: {error.cause}", error.remedy)]
    return [DAMAGED_SIDE_FILE(f"{name}: {w.message}", w.suggestion) for w in warnings]


def _has_times(keys: Collection[str]) -> bool:
    return _START in keys and (_END in keys or "duration" in keys)


def _header(source: Source, is_wanted: Callable[[Collection[str]], bool]) -> Header:
    if header := find_header(source.head, is_wanted):
        return header
    raise InputError(source.path, "Its header row is missing.", "Copy or record it again.")


def _rows(source: Source, name: str) -> Rows:
    header = _header(source, lambda keys: _has_times(keys) and name in keys)
    return Rows(source, header, name=name, start=_START, end=_END)


def _number(cell: str) -> int:
    """`7`, `Agent 7` or `GPU 7`."""
    return int(match[0]) if (match := re.search(r"[0-9]{1,9}", cell)) else 0


def _read_agents(source: Source, collector: Collector) -> list[TraceWarning]:
    header = _header(source, lambda keys: "agenttype" in keys)
    for line in source.head.decode(errors="replace").splitlines()[header.line :]:
        row = split(line, header.separator)
        agent = {key: row[i] if i < len(row) else "" for key, i in header.columns.items()}
        if agent["agenttype"].strip().upper() == "GPU":
            index = _number(agent.get("logicalnodeid") or agent.get("nodeid", ""))
            names = agent.get("productname", ""), agent.get("name", "")
            units = _number(agent.get("cucount", ""))
            collector.recording.devices[index] = gpu(index, *names, units)
    return []


def _read_copies(source: Source, collector: Collector) -> list[TraceWarning]:
    rows = _rows(source, "direction")

    @per_row
    def place(guid: str, direction: str, sender: str, receiver: str, stream: str) -> int:
        device = copier(direction, _number(sender), _number(receiver))
        return collector.place(guid, device, rows.number(stream))

    columns = ("guid", "direction", "sourceagentid", "destinationagentid", "streamid")
    for batch in rows:
        collector.events(
            start=batch.start,
            end=batch.end,
            name=collector.names.indices(batch.names),
            kind=EventKind.MEMCPY,
            place=place(*batch.columns(*columns)),
            correlation=rows.ids(batch["correlationid"]),
        )
    return rows.finish()


def _read_host(
    source: Source, collector: Collector, are_ranges: bool = False
) -> list[TraceWarning]:
    """`rocpd convert` puts calls and ranges in one file, where their domain tells them apart."""
    rows = _rows(source, "function")
    is_marker = per_row(lambda domain: are_ranges or "marker" in domain.lower())
    # The process is the guid, if any, and not the pid: kernel rows have only that to join on.
    threads = per_row(lambda guid, thread: collector.thread(guid, rows.number(thread)))
    for batch in rows:
        thread, ids = threads(batch["guid"], batch["threadid"]), rows.ids(batch["correlationid"])
        marks = is_marker(batch["domain"]) > 0
        start, end, calls = batch.start, batch.end, ~marks
        labels = compress(batch.names, marks)
        collector.ranges(start[marks], end[marks], labels, thread[marks], ids[marks])
        names = collector.names.indices(compress(batch.names, calls))
        collector.calls(start[calls], end[calls], names, thread[calls], ids[calls])
    return rows.finish()
