"""Reads the .rpd database of rocmProfileData."""

from __future__ import annotations

import re
from functools import cache

import numpy as np

from kernelpair.model.trace import EventKind
from kernelpair.readers.formats.rocm.agents import gpu
from kernelpair.readers.formats.rows.collector import Collector
from kernelpair.readers.formats.rows.database import Database, integer, is_long, is_notable, text
from kernelpair.readers.recording import Recording, per_row
from kernelpair.support.arrays import groups, numbered

_KINDS = (
    (r"(?i)barrier|marker", -1),
    (r"(?i)copy|memcpy", EventKind.MEMCPY),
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
    _place_copies(collector)
    collector.recording.devices = {place.device: gpu(place.device) for place in collector.places}
    if has_calls:
        _read_calls(database, collector)
    return database.finish(collector)


def _read_operations(database: Database, collector: Collector, has_calls: bool) -> None:
    tables = "rocpd_op op"
    call = ["-1", "0", "0"]
    sizes, copied = ["0"] * len(_SIZES), "-1"
    all_in_work_items = _has_only_work_items(database)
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

    @cache
    def string(key: int) -> str:
        if not (found := database.all(text("string"), f"rocpd_string WHERE id = {key}")):
            raise database.unusable("the names of its kernels are missing")
        return str(found[0][0])

    @per_row
    def kind_of(name: int, type_: int) -> int:
        kind = next(kind for pattern, kind in _KINDS if re.search(pattern, string(type_)))
        is_nameless = kind == EventKind.KERNEL and not string(name)
        return -1 if is_nameless and "kernel" not in string(type_).lower() else kind

    @per_row
    def geometry(call: int, *sizes: int) -> int:
        name = string(call) if call else ""
        if "GraphLaunch" in name:  # its one row describes only one of its kernels
            return -1
        # These calls take a grid in work-items, and the others one in blocks.
        in_work_items = all_in_work_items or bool(re.search("(Ext|Hcc)ModuleLaunch", name))
        return collector.geometry(sizes, in_work_items=in_work_items)

    name_of = per_row(lambda name, type_: collector.names[string(name) or string(type_)])
    place = per_row(lambda pid, *at: collector.place(str(pid) if pid else None, *at))
    own = ("start", "end", "description_id", "opType_id", "gpuId", "queueId")
    columns = [*(integer(f"op.[{name}]") for name in own), copied, *call, *sizes]
    for batch in database.batches(columns, tables):
        work = np.array(batch)[:, kind_of(*batch[2:4]) >= 0].tolist()
        start, end, name, type_, device, queue, size, ids, pid, *shape = work
        collector.events(
            start=start,
            end=end,
            name=name_of(name, type_),
            kind=kind_of(name, type_),
            place=place(pid, device, queue),
            correlation=ids,
            geometry=geometry(*shape),
            bytes=size,
        )


def _has_only_work_items(database: Database) -> bool:
    """The rocprofiler-sdk backend records every grid so, and the file does not name its backend."""
    if not database.has("rocpd_kernelapi"):
        return False
    sizes = database.integers("rocpd_kernelapi", *_SIZES)
    distinct = np.array(database.all(sizes, "rocpd_kernelapi GROUP BY 1, 2, 3, 4, 5, 6"), np.int64)
    grid, block = np.hsplit(distinct.reshape(-1, len(_SIZES)), 2)
    grid, block = grid[(is_known := (block > 0).all(axis=1))], block[is_known]
    # A few grids in blocks may be multiples of their block by chance.
    is_sure = len(grid) >= 3 or database.all("1", "rocpd_string WHERE string GLOB 'MEMORY_COPY_*'")
    return bool(is_sure) and not (grid % block).any()


def _place_copies(collector: Collector) -> None:
    """That backend also puts every copy on GPU 0. Each goes where its process launches next."""
    events, places = collector.recording.events, list(collector.places)
    place, ids, kind = events["stream"], events["correlation"], events["kind"]
    device = np.array([each.device for each in places], np.int64)[place]
    if device[kind == EventKind.MEMCPY].any():
        return
    process = numbered(each.process for each in places)[place]
    moved = per_row(lambda old, new: collector.places[places[old]._replace(device=new)])
    for _, mine in groups(process):
        kernels, copies = (mine[kind[mine] == k] for k in (EventKind.KERNEL, EventKind.MEMCPY))
        if len(kernels):
            kernels = kernels[np.argsort(ids[kernels])]
            following = np.searchsorted(ids[kernels], ids[copies]).clip(max=len(kernels) - 1)
            place[copies] = moved(place[copies].tolist(), device[kernels[following]].tolist())


def _read_calls(database: Database, collector: Collector) -> None:
    columns = [integer(f"api.[{name}]") for name in ("start", "end", "pid", "tid", "id")]
    named = "rocpd_api api CROSS JOIN rocpd_string name ON name.id = api.apiName_id"
    is_wanted = f"{is_notable('name.string')} OR {is_long('api')} AND name.string GLOB 'hip*'"
    for start, end, process, thread, ids, name in database.batches(
        [*columns, text("name.string")], f"{named} WHERE {is_wanted}"
    ):
        thread_of = collector.threads(process, thread)
        collector.calls(start, end, collector.names.indices(name), thread_of, ids)
    # From schema 3 on, arguments have a table of their own.
    arguments = "rocpd_ustring" if database.has("rocpd_ustring") else "rocpd_string"
    for start, end, process, thread, _, label in database.batches(
        [*columns, text("label.string")],
        f"{named} CROSS JOIN {arguments} label ON label.id = api.args_id "
        "WHERE name.string = 'UserMarker'",
    ):
        collector.ranges(start, end, label, collector.threads(process, thread))
