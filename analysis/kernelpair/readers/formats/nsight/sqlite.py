"""Reads the SQLite export of Nsight Systems. A table exists only if it has rows."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from kernelpair.model.problems import TraceWarning
from kernelpair.model.trace import OPAQUE_GRAPH, Device, EventKind
from kernelpair.model.warnings import files as codes
from kernelpair.readers.formats.rows.collector import OPEN_END, Collector, Place
from kernelpair.readers.formats.rows.database import Database, integer, is_long, is_notable, text
from kernelpair.readers.recording import Memo, NoKernelsError, Recording, per_row
from kernelpair.support.arrays import Indices
from kernelpair.support.text import count, duration

KERNELS, COPIES, MEMSETS, RUNTIME, DRIVER, GRAPHS = (
    f"CUPTI_ACTIVITY_KIND_{kind}"
    for kind in ("KERNEL", "MEMCPY", "MEMSET", "RUNTIME", "DRIVER", "GRAPH_TRACE")
)
NVTX = "NVTX_EVENTS"
_MOST_GRAPHS = 500
_KINDS = {COPIES: EventKind.MEMCPY, MEMSETS: EventKind.MEMSET}
_RANGE_TYPES = "59, 60, 70, 71"  # push/pop and start/end, live or imported from NVTXT
# Spelled as in the cuda_gpu_trace CSV, so that both exports of a report give the same names.
_DIRECTIONS = (
    "Unknown,Host-to-Device,Device-to-Host,Host-to-Array,Array-to-Host,Array-to-Array,"
    "Array-to-Device,Device-to-Array,Device-to-Device,Host-to-Host,Peer-to-Peer,"
    "Unified Host-to-Device,Unified Device-to-Host,Unified Device-to-Device"
)


def recognizes(database: Database) -> bool:
    others = (KERNELS, RUNTIME, NVTX, "META_DATA_EXPORT", "ANALYSIS_DETAILS", GRAPHS)
    return database.has("StringIds") and any(map(database.has, others))


def read(database: Database) -> Recording:
    collector = Collector("Nsight Systems SQLite")
    database.expect(KERNELS, GRAPHS, COPIES, MEMSETS, NVTX, RUNTIME)
    collector.recording.warnings += [*_hidden_graphs(database), *_dropped_events(database)]
    if not database.has(KERNELS) and not database.has(GRAPHS):
        raise NoKernelsError(
            database.source.path,
            "The Nsight Systems export holds no GPU kernels.",
            "Record with `nsys profile --trace=cuda,nvtx`, and add --trace-fork-before-exec=true "
            "if the model runs in a child process.",
        )
    strings = _Strings(database, collector)
    for table in filter(database.has, (KERNELS, GRAPHS, COPIES, MEMSETS)):
        _read_events(database, table, strings, collector)
        collector.recording.devices = devices = _devices(database, collector.places)
        if devices:
            database.source.found(devices[min(devices)])
    threads: Memo[int] = Memo(lambda key: collector.thread(_process(key), key & 0xFFFFFF))
    notable = database.all(integer("id"), f"StringIds WHERE {is_notable('value')}")
    among = ", ".join(str(key) for (key,) in notable)
    for table in filter(database.has, (RUNTIME, DRIVER)):
        name_id = database.column(table, "nameId")
        is_named = f"{name_id} IN (SELECT id FROM StringIds)"
        for start, end, name, thread, ids in database.scan(
            table,
            database.integers(table, "start", "end", "nameId", "globalTid", "correlationId"),
            where=f"{name_id} IN ({among}) OR {is_long(table)} AND {is_named}",
        ):
            collector.calls(start, end, strings.names(name), threads.indices(thread), ids)
    if database.has(NVTX):
        _read_ranges(database, threads, collector)
    return database.finish(collector)


class _Strings:
    """Looks up only the names in use: StringIds can hold millions of others."""

    def __init__(self, database: Database, collector: Collector) -> None:
        self._database, self._pool = database, collector.names
        self._known: Memo[int] = Memo(self._missing)

    def names(self, ids: Sequence[int]) -> Indices:
        if new := set(ids) - self._known.keys():
            among = f"StringIds WHERE id IN ({', '.join(map(str, new))})"
            for key, value in self._database.all([integer("id"), text("value")], among):
                self._known[key] = self._pool[value]
        return self._known.indices(ids)

    def _missing(self, _: int) -> int:
        raise self._database.unusable("the names of its kernels or calls are missing")


def _process(global_id: int) -> str:
    """A global id is, from the top: the machine in 16 bits, the process in 24, the thread in 24."""
    machine, process = global_id >> 48, global_id >> 24 & 0xFFFFFF
    return f"{machine}:{process}" if machine > 1 else str(process)


def _read_events(database: Database, table: str, strings: _Strings, collector: Collector) -> None:
    @per_row
    def fixed_name(direction: int) -> int:
        label = dict(enumerate(_DIRECTIONS.split(","))).get(direction, "Unknown")
        graph = OPAQUE_GRAPH + f" {direction}" * bool(direction)
        names = {COPIES: f"[CUDA memcpy {label}]", MEMSETS: "[CUDA memset]", GRAPHS: graph}
        return collector.names[names[table]]

    place = per_row(lambda pid, *at: collector.place(_process(pid) if pid else None, *at))
    geometry = per_row(lambda *sizes: collector.geometry(sizes))
    spellings = ("demangledName", "mangledName", "shortName")
    if is_kernel := table == KERNELS:
        database.require(table, *spellings)
        what = f"COALESCE({', '.join(database.column(table, name) for name in spellings)})"
    elif table == GRAPHS:
        what = _place_in_cycle(database)
    else:
        what = database.column(table, "copyKind")
    columns = [
        *(integer(database.require(table, name)) for name in ("start", "end")),
        integer(what),
        integer(database.column(table, "correlationId"), -1),
        database.total(table, "bytes"),
        *database.integers(table, "globalPid", "deviceId", "streamId"),
        *database.integers(table, *(part + a for part in ("grid", "block") for a in "XYZ")),
        database.total(table, "registersPerThread"),
        database.total(table, "staticSharedMemory", "dynamicSharedMemory"),
    ]
    for start, end, name, ids, size, *rest in database.scan(table, columns):
        collector.events(
            start=start,
            end=end,
            name=strings.names(name) if is_kernel else fixed_name(name),
            kind=_KINDS.get(table, EventKind.KERNEL),
            place=place(*rest[:3]),
            correlation=ids,
            geometry=geometry(*rest[3:]),
            bytes=size,
        )


def _place_in_cycle(database: Database) -> str:
    """SQL for a replay's number, from 1 where several graphs take turns in a step, and else 0.

    A forward graph and a backward graph take turns; the graphs of two batch sizes do not.
    """
    columns = [integer(database.column(GRAPHS, x)) for x in ("globalPid", "deviceId", "graphId")]
    replays: dict[tuple[int, int], list[int]] = defaultdict(list)
    for process, device, graph in database.all(columns, f"{GRAPHS} ORDER BY start"):
        replays[process, device].append(graph)
    numbers: dict[int, int] = {}
    for graphs in replays.values():
        following = Counter(pairwise(graphs))
        calls = Counter(graphs[:-1])
        cycle = {x for (x, y), n in following.items() if x != y and n == calls[x] > 1}
        in_order = [x for x in calls if x in cycle][:_MOST_GRAPHS]
        numbers |= {graph: number for number, graph in enumerate(in_order, 1)}
    cases = " ".join(f"WHEN {graph} THEN {number}" for graph, number in numbers.items())
    return f"CASE {columns[2]} {cases} ELSE 0 END" if numbers else "0"


def _read_ranges(database: Database, threads: Memo[int], collector: Collector) -> None:
    own, shared = database.column(NVTX, "text"), database.column(NVTX, "textId")
    for start, end, label, thread in database.scan(
        NVTX,
        [
            integer(database.column(NVTX, "start")),
            integer(database.column(NVTX, "end"), OPEN_END),
            text(f"COALESCE({own}, StringIds.value)"),
            integer(database.column(NVTX, "globalTid")),
        ],
        joins=f"LEFT JOIN StringIds ON StringIds.id = {shared}",
        where=f"IFNULL({database.column(NVTX, 'eventType')}, 59) IN ({_RANGE_TYPES})",
    ):
        collector.ranges(start, end, label, threads.indices(thread))


def _devices(database: Database, places: Iterable[Place]) -> dict[int, Device]:
    visible = database.rows("TARGET_INFO_CUDA_DEVICE", ["pid", "cudaId", "gpuId"])
    gpu_of = {(str(process), device): gpu for process, device, gpu in visible}
    settings = dict(database.rows("TARGET_INFO_SYSTEM_ENV", [], ["name", "value"]))
    version = re.fullmatch(r"([0-9]{1,2})([0-9]{2})[0-9]", settings.get("CudaDriverVersion", ""))
    runtime = f"CUDA {version[1]}.{int(version[2])} driver" if version else ""
    facts = ["id", "smCount", "totalMemory", "computeMajor", "computeMinor"]
    gpus = {key: rest for key, *rest in database.rows("TARGET_INFO_GPU", facts, ["name"])}
    devices = {}
    for process, index, *_ in places:
        gpu = gpu_of.get((process or "", index), index)
        units, memory, major, minor, name = gpus.get(gpu, (0, 0, 0, 0, ""))
        sizes = units or None, memory or None, f"{major}.{minor}" if major else ""
        devices[index] = Device(index, name, "NVIDIA", runtime, *sizes)
    return devices


def _hidden_graphs(database: Database) -> list[TraceWarning]:
    """By default Nsight records a graph replay as one block, with none of its kernels."""

    def total(table: str) -> tuple[int, int]:
        sums = ["count(*)", integer("total([end] - start)")]
        rows = database.all(sums, table) if database.has(table) else []
        return rows[0] if rows else (0, 0)

    replays, hidden = total(GRAPHS)
    if not replays:
        return []
    visible = total(KERNELS)[1]
    cause = (
        f"Nsight Systems hid the kernels of {count(replays, 'CUDA graph replay')}, as it does by "
        f"default: {duration(hidden / 1000)} of GPU time, against {duration(visible / 1000)} "
        "shown. Each replay counts as one kernel."
    )
    return [codes.HIDDEN_GRAPH_KERNELS(cause)]


def _dropped_events(database: Database) -> list[TraceWarning]:
    notes = database.rows("DIAGNOSTIC_EVENT", [], ["text"])
    found = (re.search(r"CUPTI events dropped:\s*([0-9]{1,15})", note) for (note,) in notes)
    if not (dropped := sum(int(match[1]) for match in found if match)):
        return []
    message = (
        f"Nsight Systems says that it dropped {count(dropped, 'GPU event')} of this recording."
    )
    return [codes.PROFILER_DROPPED_EVENTS(message)]
