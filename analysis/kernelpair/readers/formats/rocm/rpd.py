"""Reads the .rpd database of rocmProfileData."""

from __future__ import annotations

import re

import numpy as np

from kernelpair.model.trace import EventKind
from kernelpair.readers.formats.rocm.agents import gpu
from kernelpair.readers.formats.rows.collector import Collector, Place
from kernelpair.readers.formats.rows.database import Database, integer, is_long, is_notable, text
from kernelpair.readers.recording import Memo, Recording

_KINDS = (
    (r"(?i)barrier|marker", -1),
    (r"(?i)copy", EventKind.MEMCPY),
    (r"(?i)fill|memset", EventKind.MEMSET),
    (r"", EventKind.KERNEL),  # a graph's kernels have the type `Task`
)
_SIZES = [part + axis for part in ("grid", "workgroup") for axis in "XYZ"]


def recognizes(database: Database) -> bool:
    return database.has("rocpd_op") and database.has("rocpd_string")


def read(database: Database) -> Recording:
    collector = Collector("rocmProfileData")
    database.expect("rocpd_op", "rocpd_api")
    has_calls = database.has("rocpd_api") and database.has("rocpd_api_ops")
    _read_operations(database, collector, has_calls)
    collector.recording.devices = {place.device: gpu(place.device) for place in collector.places}
    if has_calls:
        _read_calls(database, collector)
    return database.finish(collector)


def _read_operations(database: Database, collector: Collector, has_calls: bool) -> None:
    tables = "rocpd_op op"
    call = ["-1", "0", "0"]
    sizes, copied = ["0"] * len(_SIZES), "-1"
    if has_calls:
        tables += (
            " LEFT JOIN (SELECT op_id, min(api_id) AS api_id FROM rocpd_api_ops GROUP BY op_id)"
            " link ON link.op_id = op.id LEFT JOIN rocpd_api api ON api.id = link.api_id"
        )
        call = [integer("api.id", -1), integer("api.pid"), integer("api.apiName_id")]
        if database.has("rocpd_kernelapi"):
            tables += " LEFT JOIN rocpd_kernelapi ON rocpd_kernelapi.api_ptr_id = api.id"
            sizes = database.integers("rocpd_kernelapi", *_SIZES)
            sizes += ["-1", database.total("rocpd_kernelapi", "groupSegmentSize")]  # no registers
        if database.has("rocpd_copyapi"):
            tables += " LEFT JOIN rocpd_copyapi ON rocpd_copyapi.api_ptr_id = api.id"
            copied = database.total("rocpd_copyapi", "size")
    strings: dict[int, str] = {}

    def string(key: int) -> str:
        if key not in strings:
            if not (rows := database.all(text("string"), f"rocpd_string WHERE id = {key}")):
                raise database.unusable("the names of its kernels are missing")
            strings[key] = rows[0][0]
        return strings[key]

    def kind_of(key: tuple[int, int]) -> int:
        kind = next(kind for pattern, kind in _KINDS if re.search(pattern, string(key[1])))
        is_nameless = kind == EventKind.KERNEL and not string(key[0])
        return -1 if is_nameless and "kernel" not in string(key[1]).lower() else kind

    def geometry_of(key: tuple[int, ...]) -> int:
        # These calls take a grid in work-items, and the others one in blocks.
        in_work_items = bool(key[0] and re.search("(Ext|Hcc)ModuleLaunch", string(key[0])))
        return collector.geometry(key[1:], in_work_items=in_work_items)

    kinds, geometries = Memo(kind_of), Memo(geometry_of)
    names: Memo[tuple[int, int]] = Memo(lambda k: collector.names[string(k[0]) or string(k[1])])
    places: Memo[tuple[int, int, int]] = Memo(
        lambda key: collector.places[Place(str(key[0]) if key[0] else None, *key[1:])]
    )
    own = ("start", "end", "description_id", "opType_id", "gpuId", "queueId")
    columns = [*(integer(f"op.[{name}]") for name in own), copied, *call, *sizes]
    for start, end, name, type_, device, queue, size, ids, process, *shape in database.batches(
        columns, tables
    ):
        kind = kinds.indices(zip(name, type_, strict=True))
        keep = kind >= 0
        collector.events(
            start=np.array(start)[keep],
            end=np.array(end)[keep],
            name=names.indices(zip(name, type_, strict=True))[keep],
            kind=kind[keep],
            place=places.indices(zip(process, device, queue, strict=True))[keep],
            correlation=np.array(ids)[keep],
            geometry=geometries.indices(zip(*shape, strict=True))[keep],
            bytes=np.array(size)[keep],
        )


def _read_calls(database: Database, collector: Collector) -> None:
    threads: Memo[tuple[int, int]] = Memo(lambda key: collector.thread(*key))
    columns = [integer(f"api.[{name}]") for name in ("start", "end", "pid", "tid", "id")]
    named = "rocpd_api api CROSS JOIN rocpd_string name ON name.id = api.apiName_id"
    is_wanted = f"{is_notable('name.string')} OR {is_long('api')} AND name.string GLOB 'hip*'"
    for start, end, process, thread, ids, name in database.batches(
        [*columns, text("name.string")], f"{named} WHERE {is_wanted}"
    ):
        thread_of = threads.indices(zip(process, thread, strict=True))
        collector.calls(start, end, collector.names.indices(name), thread_of, ids)
    # From schema 3 on, arguments have a table of their own.
    arguments = "rocpd_ustring" if database.has("rocpd_ustring") else "rocpd_string"
    for start, end, process, thread, _, label in database.batches(
        [*columns, text("label.string")],
        f"{named} CROSS JOIN {arguments} label ON label.id = api.args_id "
        "WHERE name.string = 'UserMarker'",
    ):
        collector.ranges(start, end, label, threads.indices(zip(process, thread, strict=True)))
