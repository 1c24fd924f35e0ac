"""Reads rocprofv3's rocpd database through its views, whose columns differ between versions."""

from __future__ import annotations

import re
from collections.abc import Callable

import orjson

from kernelpair.model.trace import EventKind
from kernelpair.readers.formats.rocm.agents import copier, gpu
from kernelpair.readers.formats.rows.collector import Collector, Place
from kernelpair.readers.formats.rows.database import Database, integer, is_long, is_notable, text
from kernelpair.readers.recording import Memo, Recording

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
    places: Memo[tuple[str, int, int, int, int]] = Memo(
        lambda key: collector.places[Place(process_of(*key[:2]), *key[2:])]
    )
    geometries: Memo[tuple[int, ...]] = Memo(lambda k: collector.geometry(k, in_work_items=True))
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
            place=places.indices(zip(*rest[:5], strict=True)),
            correlation=ids,
            geometry=geometries.indices(zip(*rest[5:], strict=True)),
        )


def _read_copies(database: Database, collector: Collector, process_of: ProcessOf) -> None:
    view = "memory_copies"
    places: Memo[tuple[str, str, int, int, int, int]] = Memo(
        lambda key: collector.places[
            Place(process_of(key[1], key[2]), copier(key[0], key[3], key[4]), key[5])
        ]
    )
    columns = [*_common(database, view), *(_agent(database, view, s) for s in ("src_", "dst_"))]
    columns += [*database.integers(view, "stream_id"), database.total(view, "size")]
    for start, end, name, ids, *rest, size in database.batches(columns, view):
        collector.events(
            start=start,
            end=end,
            name=collector.names.indices(name),
            kind=EventKind.MEMCPY,
            place=places.indices(zip(name, *rest, strict=True)),
            correlation=ids,
            bytes=size,
        )


def _read_regions(database: Database, collector: Collector, process_of: ProcessOf) -> None:
    view = "regions"
    threads: Memo[tuple[str, int, int]] = Memo(
        lambda key: collector.thread(process_of(*key[:2]), key[2])
    )
    columns = [*_common(database, view), *database.integers(view, "tid")]
    is_marker = f"{text(database.column(view, 'category'))} LIKE '%marker%'"
    is_wanted = f"({is_notable('name')} OR {is_long(view)})"
    for start, end, name, ids, *thread in database.batches(
        columns, f"{view} WHERE name GLOB 'hip*' AND {is_wanted} AND NOT {is_marker}"
    ):
        thread_of = threads.indices(zip(*thread, strict=True))
        collector.calls(start, end, collector.names.indices(name), thread_of, ids)
    for start, end, name, ids, *thread, extra in database.batches(
        [*columns, text(database.column(view, "extdata"))], f"{view} WHERE {is_marker}"
    ):
        thread_of = threads.indices(zip(*thread, strict=True))
        collector.ranges(start, end, map(_label, name, extra), thread_of, ids)


def _label(name: str, extra: str) -> str:
    """Older versions name a range after the ROCTx call, and put its text in `extdata`."""
    try:
        message = orjson.loads(extra)["message"]
    except (ValueError, KeyError, TypeError):
        return name
    return message if isinstance(message, str) and message else name
