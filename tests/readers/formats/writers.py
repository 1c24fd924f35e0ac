"""One small synthetic run, and a writer for each format."""

import csv
import io
import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field

from kernelpair.readers.files import read_file

NAMES = ["void norm<float, 4>(float*, int)", "gemm_tn", 'say "hi"; attention', "gemm_tn_split"]
BASE = 90_754_858_000_000
DEVICE, PID, TID = 2, 400, 401
GRID, BLOCK = (6, 2, 1), (128, 1, 1)
REGISTERS, SHARED, COPIED, UNITS, MEMORY = 40, 4096, 832, 132, 80 << 30
ITEMS = tuple(g * b for g, b in zip(GRID, BLOCK, strict=True))


@dataclass(frozen=True)
class Kernel:
    name: str
    start: int
    end: int
    id: int
    device: int = DEVICE
    pid: int = PID


@dataclass
class Run:
    kernels: list = field(default_factory=list)
    copies: list = field(default_factory=list)  # start, end, id
    calls: list = field(default_factory=list)  # name less its prefix, start, end, id, pid
    ranges: list = field(default_factory=list)  # label, start, end, id, pid


def make_run(steps=3):
    """Step 0 is eager and the rest are graph replays. Each begins with a copy."""
    run, ids = Run(), iter(range(1, 10**6))
    for step in range(steps):
        at = BASE + step * 1_000_003
        run.ranges.append((f"step {step}", at, at + 900, next(ids), PID))
        run.calls.append(("MemcpyAsync", at + 10, at + 20, key := next(ids), PID))
        run.copies.append((at + 1000, at + 1517, key))
        run.calls.append(("StreamSynchronize", at + 30, at + 40, next(ids), PID))
        if step:
            run.calls.append(("GraphLaunch", at + 100, at + 150, key := next(ids), PID))
        for i, name in enumerate(NAMES):
            if not step:
                run.calls.append(
                    ("LaunchKernel", at + 100 + i, at + 101 + i, key := next(ids), PID)
                )
            start = at + 2003 + i * 50_001
            run.kernels.append(Kernel(name, start, start + 897 + 10_211 * i + step, key))
    return run


def read(path):
    (trace,) = read_file(path, cache=False)
    return trace


def kernels_of(trace):
    e = trace.events
    return [
        (trace.names[e.name[i]], int(e.start[i]), int(e.start[i] + e.duration[i]))
        for i in range(len(e))
        if e.kind[i] == 0
    ]


def expected(run):
    return [(k.name, k.start, k.end) for k in run.kernels]


def codes(trace):
    return [warning.code for warning in trace.warnings]


def database(path, tables):
    """`tables` maps `name(column, ...)` to rows."""
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA synchronous = OFF")
        for table, rows in tables.items():
            connection.execute(f"CREATE TABLE {table}")
            marks = ",".join("?" * (table.count(",") + 1))
            connection.executemany(f"INSERT INTO {table.split('(')[0]} VALUES ({marks})", rows)
    return path


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def _numbered(texts):
    return {text: i for i, text in enumerate(dict.fromkeys(texts), 1)}


def global_id(pid, tid=0):
    return 1 << 48 | pid << 24 | tid


def nsight_sqlite(path, run):
    ids = _numbered([*(k.name for k in run.kernels), *(f"cuda{c[0]}_v7000" for c in run.calls)])
    place = "start, end, deviceId, streamId, correlationId, globalPid"
    sizes = "gridX, gridY, gridZ, blockX, blockY, blockZ"
    sizes += ", registersPerThread, staticSharedMemory, dynamicSharedMemory"
    launch = *GRID, *BLOCK, REGISTERS, 96, SHARED - 96
    tables = {
        "StringIds(id INTEGER PRIMARY KEY, value)": [(i, text) for text, i in ids.items()],
        "TARGET_INFO_GPU(id, name, smCount, totalMemory, computeMajor, computeMinor)": [
            (5, "NVIDIA H100", UNITS, MEMORY, 9, 0),
            (DEVICE, "NVIDIA T4", 40, 1, 7, 5),
        ],
        "TARGET_INFO_CUDA_DEVICE(gpuId, cudaId, pid)": [(5, DEVICE, PID)],
        f"CUPTI_ACTIVITY_KIND_KERNEL({place}, demangledName, {sizes})": [
            (k.start, k.end, k.device, 7, k.id, global_id(k.pid), ids[k.name], *launch)
            for k in run.kernels
        ],
        f"CUPTI_ACTIVITY_KIND_MEMCPY({place}, copyKind, bytes)": [
            (start, end, DEVICE, 7, key, global_id(PID), 1, COPIED)
            for start, end, key in run.copies
        ],
        "CUPTI_ACTIVITY_KIND_RUNTIME(start, end, globalTid, correlationId, nameId)": [
            (start, end, global_id(pid, TID), key, ids[f"cuda{name}_v7000"])
            for name, start, end, key, pid in run.calls
        ],
        "NVTX_EVENTS(start, end, eventType, text, textId, globalTid)": [
            (start, end, 59, label, None, global_id(pid, TID))
            for label, start, end, _, pid in run.ranges
        ],
    }
    return database(path, tables)


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def nsight_rows(run):
    header = "Start (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Device,Strm,Name"
    rows = [
        [k.start, k.end - k.start, k.id, *GRID, *BLOCK, f"NVIDIA H100 ({k.device})", 7, k.name]
        for k in run.kernels
    ]
    copy = [*[""] * 6, f"NVIDIA H100 ({DEVICE})", 7, "[CUDA memcpy Host-to-Device]"]
    rows += [[start, end - start, key, *copy] for start, end, key in run.copies]
    return [header.split(","), *sorted(rows)]


def nsight_csv(path, run):
    path.write_text(table(nsight_rows(run)))
    return path


def rocprof_rows(run):
    header = "Kind Agent_Id Queue_Id Stream_Id Kernel_Id Kernel_Name Correlation_Id"
    header += " Start_Timestamp End_Timestamp"
    sizes = [f"{part}_Size_{axis}" for part in ("Workgroup", "Grid") for axis in "XYZ"]
    return [
        [*header.split(), *sizes, "VGPR_Count", "Accum_VGPR_Count", "LDS_Block_Size"],
        *(
            [
                *("KERNEL_DISPATCH", f"Agent {k.device}", 3, 7, 1, k.name, k.id, k.start, k.end),
                *(*BLOCK, *ITEMS, REGISTERS - 8, 8, SHARED),
            ]
            for k in run.kernels
        ),
    ]


def rocprof_csv(path, run):
    path.write_text(table(rocprof_rows(run), quoting=csv.QUOTE_NONNUMERIC))
    return path


def rocprof_csv_set(path, run):
    """The kernel trace and the files beside it, with `path` as their prefix."""
    timed = "Correlation_Id,Start_Timestamp,End_Timestamp"
    api = f"Domain,Function,Process_Id,Thread_Id,{timed}".split(",")
    copy = f"Direction,Stream_Id,Source_Agent_Id,Destination_Agent_Id,{timed}".split(",")
    files = {
        "agent_info": [
            ["Node_Id", "Logical_Node_Id", "Agent_Type", "Name", "Product_Name", "Cu_Count"],
            [0, 0, "CPU", "EPYC", "EPYC", 8],
            [9, DEVICE, "GPU", "gfx942", "AMD Instinct MI300X", UNITS],
        ],
        "hip_api_trace": [
            api,
            *(["HIP_RUNTIME_API", f"hip{n}", p, TID, i, s, e] for n, s, e, i, p in run.calls),
        ],
        "marker_api_trace": [
            api,
            *(["MARKER_CORE_API", n, p, TID, i, s, e] for n, s, e, i, p in run.ranges),
        ],
        "memory_copy_trace": [
            copy,
            *(
                ["MEMORY_COPY_HOST_TO_DEVICE", 7, "Agent 0", f"Agent {DEVICE}", i, s, e]
                for s, e, i in run.copies
            ),
        ],
    }
    for name, rows in files.items():
        path.with_name(f"{path.name}_{name}.csv").write_text(table(rows))
    return rocprof_csv(path.with_name(f"{path.name}_kernel_trace.csv"), run)


def rocprof_process(run):
    kernels = _numbered(k.name for k in run.kernels)
    calls = _numbered(f"hip{call[0]}" for call in run.calls)

    def record(kind, operation, start, end, key, **more):
        return {
            "size": 80,
            "kind": kind,
            "operation": operation,
            "thread_id": TID,
            "correlation_id": {"internal": key, "external": 0},
            "start_timestamp": start,
            "end_timestamp": end,
            "stream_id": {"handle": 7},
            **more,
        }

    def dispatch(k):
        info = {
            "size": 72,
            "agent_id": {"handle": 900 + k.device},
            "queue_id": {"handle": 3},
            "kernel_id": kernels[k.name],
            "group_segment_size": SHARED,
            "workgroup_size": dict(zip("xyz", BLOCK, strict=True)),
            "grid_size": dict(zip("xyz", ITEMS, strict=True)),
        }
        return record(3, 0, k.start, k.end, k.id, dispatch_info=info)

    ends = {"src_agent_id": {"handle": 900}, "dst_agent_id": {"handle": 900 + DEVICE}}
    arguments = [{"type": "const char*", "name": "kname", "value": 'JUNK "hip_api":[{}]'}]
    return {
        "metadata": {"pid": PID},
        "agents": [
            {"id": {"handle": 900}, "type": 1, "logical_node_id": 0, "product_name": "EPYC"},
            {
                "id": {"handle": 900 + DEVICE},
                "type": 2,
                "logical_node_id": DEVICE,
                "product_name": "AMD Instinct MI300X",
                "name": "gfx942",
                "cu_count": UNITS,
                "mem_banks": [{"size_in_bytes": MEMORY}],
            },
        ],
        "strings": {
            "buffer_records": [
                {"kind": "MARKER_CORE_RANGE_API", "operations": ["roctxThreadRangeA"]},
                {"kind": "HIP_RUNTIME_API", "operations": ["hipInit", *calls]},
                {"kind": "MEMORY_COPY", "operations": ["MEMORY_COPY_HOST_TO_DEVICE"]},
            ],
            "marker_api": [{"key": key, "value": label} for label, _, _, key, _ in run.ranges],
        },
        "kernel_symbols": [
            {"size": 88, "kernel_id": key, "demangled_kernel_name": f"{name} [clone .kd]"}
            | {"arch_vgpr_count": REGISTERS - 8, "accum_vgpr_count": 8}
            for name, key in kernels.items()
        ],
        "buffer_records": {
            "kernel_dispatch": [dispatch(k) for k in run.kernels],
            "hip_api": [
                record(1, calls[f"hip{n}"], s, e, i, args=arguments) for n, s, e, i, _ in run.calls
            ],
            "marker_api": [record(0, 0, s, e, i) for _, s, e, i, _ in run.ranges],
            "memory_copy": [record(2, 0, s, e, i, **ends, bytes=COPIED) for s, e, i in run.copies],
        },
    }


def rocprof_json(path, *runs, **layout):
    content = {"rocprofiler-sdk-tool": [rocprof_process(run) for run in runs]}
    path.write_text(json.dumps(content, **{"separators": (",", ":"), **layout}))
    return path


def rocpd(path, run, *, newer=False):
    """The newer schema spells agent columns out and has a range's text as its name."""
    agent = "agent_logical_index" if newer else "agent_log_index"
    common = "guid, pid, tid, name, start, end, stack_id, corr_id"
    sizes = "grid_x, grid_y, grid_z, workgroup_x, workgroup_y, workgroup_z"
    sizes += ", vgpr_count, lds_size"
    launch = *ITEMS, *BLOCK, REGISTERS, SHARED
    regions = [
        ("g", p, TID, f"hip{n}", s, e, i, 0, "HIP_RUNTIME_API", "{}") for n, s, e, i, p in run.calls
    ]
    for label, start, end, key, pid in run.ranges:
        name, extra = (label, {}) if newer else ("roctxThreadRangeA", {"message": label})
        regions.append(("g", pid, TID, name, start, end, key, 0, "MARKER_API", json.dumps(extra)))
    tables = {
        "rocpd_info_agent_1f(type, logical_index, name, product_name, extdata)": [
            ("CPU", 0, "EPYC", "EPYC", "{}"),
            ("GPU", DEVICE, "gfx942", "AMD Instinct MI300X", json.dumps({"cu_count": UNITS})),
        ],
        f"kernels_1f({common}, {agent}, stream_id, queue_id, {sizes})": [
            ("g", k.pid, TID, k.name, k.start, k.end, k.id, 0, k.device, 7, 3, *launch)
            for k in run.kernels
        ],
        f"memory_copies_1f({common}, src_{agent}, dst_{agent}, stream_id, size)": [
            ("g", PID, TID, "MEMORY_COPY_HOST_TO_DEVICE", s, e, i, 0, 0, DEVICE, 7, COPIED)
            for s, e, i in run.copies
        ],
        f"regions_1f({common}, category, extdata)": regions,
    }
    views = [name.split("_1f")[0] for name in tables]
    script = "".join(f"CREATE VIEW {view} AS SELECT * FROM {view}_1f;" for view in views)
    return execute(database(path, tables), script)


def rpd(path, run, *, newer=False):
    """The newer schema keeps arguments in a table of their own."""
    labels = [label for label, *_ in run.ranges]
    fixed = ["", "UserMarker", "KernelExecution", "Task", "CopyHostToDevice", "Barrier"]
    ids = _numbered(
        [*fixed, *(k.name for k in run.kernels), *(f"hip{c[0]}" for c in run.calls), *labels]
    )
    arguments = _numbered(["", *labels]) if newer else ids
    graphs = {key for name, _, _, key, _ in run.calls if name == "GraphLaunch"}
    operations = [
        (k.id, k.device, k.start, k.end, k.name, "Task" if k.id in graphs else "KernelExecution")
        for k in run.kernels
    ]
    operations += [(i, DEVICE, s, e, "", "CopyHostToDevice") for s, e, i in run.copies]
    operations += [(0, DEVICE, BASE + 5, BASE + 6, "", "Barrier")]
    sizes = "gridX, gridY, gridZ, workgroupX, workgroupY, workgroupZ"
    tables = {
        "rocpd_string(id INTEGER PRIMARY KEY, string)": [(i, text) for text, i in ids.items()],
        "rocpd_op(id, gpuId, queueId, start, end, description_id, opType_id)": [
            (n, gpu, 7, s, e, ids[name], ids[kind])
            for n, (_, gpu, s, e, name, kind) in enumerate(operations)
        ],
        "rocpd_api_ops(api_id, op_id)": [(op[0], n) for n, op in enumerate(operations)],
        "rocpd_api(id, pid, tid, start, end, apiName_id, args_id)": [
            *((i, p, TID, s, e, ids[f"hip{n}"], 1) for n, s, e, i, p in run.calls),
            *((i, p, TID, s, e, ids["UserMarker"], arguments[n]) for n, s, e, i, p in run.ranges),
        ],
        f"rocpd_kernelapi(api_ptr_id, {sizes}, groupSegmentSize)": [
            (k.id, *GRID, *BLOCK, SHARED) for k in run.kernels if k.id not in graphs
        ],
        "rocpd_copyapi(api_ptr_id, size)": [(key, COPIED) for *_, key in run.copies],
    }
    if newer:
        tables["rocpd_ustring(id, string)"] = [(i, text) for text, i in arguments.items()]
    return database(path, tables)
