"""Reads rocprofv3's rocpd database through its views, whose columns differ between versions."""

from __future__ import annotations

import re
from collections.abc import Callable

import orjson

from kernelpair.model.trace import EventKind
from kernelpair.readers.formats.rocm.agents import copier, gpu
from kernelpair.readers.formats.rows.collector import Collector
from kernelpair.readers.formats.rows.database import Database, integer, is_long, is_notable, text
from kernelpair.readers.recording import Recording, per_row

_AGENTS = "rocpd_info_agent"
ProcessOf = Callable[[str, int], str]


def recognizes(database: Database) -> bool:
    return database.has("kernels") and any(map(database.has, (_AGENTS, "rocpd_kernel_dispatch")))


def read(database: Database) -> Recording:
    collector = Collector("rocprofv3 rocpd")
    database.expect("rocpd_kernel_dispatch", "rocpd_memory_copy", "rocpd_region")
    if database.has(_AGENTS):
        columns = [integer(database.column(_AGENTS, "logical_index", "absolute_index"))]
        columns += [
            text(database.column(_AGENTS, n)) for n in ("type", "product_name", "name", "extdata")
        ]
        for index, type_, product, name, extra in database.all(columns, _AGENTS):
            if type_ == "GPU":
                units = re.search(r'"cu_count"\s*:\s*([0-9]{1,9})', extra)
                collector.recording.devices[index] = gpu(
                    index, product, name, int(units[1]) if units else 0
                )
    runs: dict[int, list[str]] = {}

    def process_of(guid: str, pid: int) -> str:
        """In a merged database, processes of two nodes can have the same id."""
        if guid not in (guids := runs.setdefault(pid, [])):
            guids.append(guid)
        return f"{guids.index(guid)}:{pid}" if guid != guids[0] else str(pid)

    _read_kernels(database, collector, process_of)
    if database.has("memory_copies"):
        _read_copies(database, collector, process_of)
    if database.has("regions"):
        _read_regions(database, collector, process_of)
    return database.finish(collector)


def _common(database: Database, view: str) -> list[str]:
    return [
        integer(database.require(view, "start")),
        integer(database.require(view, "end")),
        text(database.require(view, "name")),
        integer(database.column(view, "stack_id"), -1),  # not corr_id, which is the user's own
        text(database.column(view, "guid")),
        integer(database.column(view, "pid")),
    ]


def _agent(database: Database, view: str, prefix: str = "") -> str:
    spellings = ("log_index", "logical_index", "abs_index", "absolute_index")
    return integer(database.require(view, *(f"{prefix}agent_{name}" for name in spellings)))


def _read_kernels(database: Database, collector: Collector, process_of: ProcessOf) -> None:
    place = per_row(lambda guid, pid, *at: collector.place(process_of(guid, pid), *at))
    geometry = per_row(lambda *sizes: collector.geometry(sizes, in_work_items=True))
    sizes = (f"{part}_{axis}" for part in ("grid", "workgroup") for axis in "xyz")
    columns = [*_common(database, "kernels"), _agent(database, "kernels")]
    columns += database.integers("kernels", "stream_id", "queue_id", *sizes)
    columns += [
        database.total("kernels", "vgpr_count", "accum_vgpr_count"),
        database.total("kernels", "lds_size"),
    ]
    for start, end, name, ids, *rest in database.batches(columns, "kernels"):
        collector.events(
            start=start,
            end=end,
            name=collector.names.indices(name),
            kind=EventKind.KERNEL,
            place=place(*rest[:5]),
            correlation=ids,
            geometry=geometry(*rest[5:]),
        )


def _read_copies(database: Database, collector: Collector, process_of: ProcessOf) -> None:
    @per_row
    def place(name: str, guid: str, pid: int, sender: int, receiver: int, stream: int) -> int:
        return collector.place(process_of(guid, pid), copier(name, sender, receiver), stream)

    view = "memory_copies"
    columns = [*_common(database, view), *(_agent(database, view, s) for s in ("src_", "dst_"))]
    columns += [*database.integers(view, "stream_id"), database.total(view, "size")]
    for start, end, name, ids, *rest, size in database.batches(columns, view):
        collector.events(
            start=start,
            end=end,
            name=collector.names.indices(name),
            kind=EventKind.MEMCPY,
            place=place(name, *rest),
            correlation=ids,
            bytes=size,
        )


def _read_regions(database: Database, collector: Collector, process_of: ProcessOf) -> None:
    view = "regions"
    threads = per_row(lambda guid, pid, tid: collector.thread(process_of(guid, pid), tid))
    columns = [*_common(database, view), *database.integers(view, "tid")]
    is_marker = f"{text(database.column(view, 'category'))} LIKE '%marker%'"
    is_wanted = f"({is_notable('name')} OR {is_long(view)})"
    for start, end, name, ids, *thread in database.batches(
        columns, f"{view} WHERE name GLOB 'hip*' AND {is_wanted} AND NOT {is_marker}"
    ):
        collector.calls(start, end, collector.names.indices(name), threads(*thread), ids)
    for start, end, name, ids, *thread, extra in database.batches(
        [*columns, text(database.column(view, "extdata"))], f"{view} WHERE {is_marker}"
    ):
        collector.ranges(start, end, map(_label, name, extra), threads(*thread), ids)


def _label(name: str, extra: str) -> str:
    """Older versions name a range after the ROCTx call, and put its text in `extdata`."""
    try:
        message = orjson.loads(extra)["message"]
    except (ValueError, KeyError, TypeError):
        return name
    return message if isinstance(message, str) and message else name
