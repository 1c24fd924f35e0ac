"""What is kept of a well-formed trace."""

import json

import pytest

from kernelpair.model.collectives import Collective
from kernelpair.model.trace import Arguments, Device, EventKind, Geometry, Inputs, SpanKind
from kernelpair.readers.files import read_file
from tests.readers.chrome.traces import (
    call,
    callers,
    codes,
    content,
    document,
    eager_run,
    event,
    kernel,
    kernels,
)


def test_an_eager_run(read):
    trace = read(eager_run())
    assert kernels(trace)[1] == ("gemm<1>", 1_121_125, 11_500)
    assert callers(trace, 1) == ["ProfilerStep#1", "Block_1", "aten::mm"]
    assert trace.spans.kind[:3].tolist() == [
        SpanKind.ANNOTATION,
        SpanKind.MODULE,
        SpanKind.OPERATOR,
    ]
    assert trace.inputs == (Inputs(((8, 64), (64, 64), ()), ("float", "float", "Scalar")),)
    assert trace.geometries == (Geometry((4, 1, 1), (32, 1, 1)),)
    assert trace.events.stream.tolist() == [7, 7, 7]
    assert trace.has_python_stacks
    assert not {"aten::view", "FRAME"} & set(trace.names)
    assert trace.warnings == ()


@pytest.mark.parametrize(
    ("written", "nanoseconds"),
    [
        ("50.600", 50_600),
        ("7889237999999.999", 7_889_237_999_999_999),
        ("1623142623460111", 1_623_142_623_460_111_000),
        ("1712345678901234.567", 1_712_345_678_901_234_567),
        ('"1712345678901234.567"', 1_712_345_678_901_234_567),
        ('"50.6"', 50_600),
        ("5.06e1", 50_600),
    ],
)
def test_times_are_exact(read, written, nanoseconds):
    data = document([kernel("k", 123, 0.25)]).replace(b"123", written.encode())
    assert kernels(read(data)) == [("k", nanoseconds, 250)]


def test_numbers_written_as_text(read):
    def as_text(value):
        if isinstance(value, dict):
            return {key: as_text(item) for key, item in value.items()}
        return [as_text(item) for item in value] if isinstance(value, list) else str(value)

    data = json.dumps(as_text(json.loads(document(eager_run())))).encode()
    assert content(read(data)) == content(read(eager_run()))


def test_whole_numbers_written_with_a_point(read):
    data = json.dumps(json.loads(document(eager_run()), parse_int=float)).encode()
    assert content(read(data)) == content(read(eager_run()))


def test_text_around_the_json(read):
    data = b"Welcome to node7\n" + document(eager_run()) + b"\nConnection closed.\n"
    assert content(read(data)) == content(read(eager_run()))


def test_old_categories_and_labels(read):
    old = {"kernel": "Kernel", "cpu_op": "Operator", "cuda_runtime": "Runtime"}
    old["user_annotation"] = "Operator"
    events = [e | {"cat": old.get(e["cat"], e["cat"])} for e in eager_run()]
    events = [e | {"tid": str(e["tid"])} if e["cat"] == "Runtime" else e for e in events]
    assert content(read(events)) == content(read(eager_run()))


def test_copies_and_a_stream_known_only_from_the_thread(read):
    trace = read(
        [
            event("Kernel", "k", 1, 1, pid=3, tid="stream 9"),
            event("gpu_memcpy", "Memcpy HtoD", 2, 1, pid=3, tid=9),
            event("Memset", "Memset", 3, 1, pid=3, tid="9_hack"),
        ]
    )
    assert trace.events.kind.tolist() == [EventKind.KERNEL, EventKind.MEMCPY, EventKind.MEMSET]
    assert (trace.device.index, trace.events.stream.tolist()) == (3, [9, 9, 9])


def test_arguments_of_odd_types_cost_only_themselves(read):
    events = [kernel("a", 1, grid="[1, 1, 1]", block={"x": 1}), kernel("b", 2) | {"args": None}]
    assert kernels(read(events)) == [("a", 1000, 1000), ("b", 2000, 1000)]


def test_resources_sizes_and_the_gpu_s_facts(read):
    gpu = {"id": 0, "numSms": 304, "totalGlobalMem": 5000, "computeMajor": 9, "computeMinor": 4}
    used = {"registers per thread": 96, "shared memory": 0}
    events = [
        kernel("k", 1, device=2, grid=[1], block=[64], **used),
        kernel("Memcpy HtoD", 2, device=2, cat="gpu_memcpy", bytes=832),
    ]
    trace = read(document(events, {"deviceProperties": [gpu, gpu | {"id": 1}]}))
    assert trace.geometries == (Geometry((1,), (64,), 96, 0),)
    assert trace.events.bytes.tolist() == [-1, 832]
    assert trace.device == Device(2, compute_units=304, memory_bytes=5000, capability="9.4")


def test_scalars_and_strides_do_not_set_inputs_apart(read):
    events = []
    for i, causal in enumerate(["True", "False"], 1):
        args = {"Input Dims": [[2, 3], []], "Input type": ["float", "Scalar"]}
        args |= {"Concrete Inputs": ["", causal], "Input Strides": [[1, 2], []]}
        events += [event("cpu_op", "attention", 10 * i, 5, **args), call(10 * i + 1, i)]
    trace = read([*events, kernel("k", 50)])
    assert trace.spans.inputs.tolist() == [0, 0]
    assert [trace.arguments[i] for i in trace.spans.arguments] == [
        Arguments(("", causal), ((1, 2), ())) for causal in ("True", "False")
    ]


def test_a_collective_is_described_by_its_kernel_or_the_calls_around_its_launch(read):
    told = {"Collective name": "_allgather_base", "dtype": "BFloat16", "Group size": 8}
    told |= {"In msg nelems": 10, "Out msg nelems": 80, "Process Group Name": "3"}
    shapes = {"Input Dims": [[5, 4]], "Input type": ["float"]}
    events = [kernel("own", 1, correlation=9, **told)]
    for i, args in enumerate([told, {}], 1):
        events += [
            event("cpu_op", "record_param_comms", 10 * i, 9, **args),
            event("user_annotation", "nccl:all_to_all", 10 * i + 1, 7, **shapes),
            call(10 * i + 2, i),
            kernel("nccl", 10 * i + 5, correlation=i),
        ]
    trace = read([*events, call(40, 3), kernel("gemm", 45, correlation=3)])
    gather = Collective("all_gather", 20, 160, "bf16", 8, "3")
    found = [(*trace.collectives, None)[i] for i in trace.events.collective]
    assert found == [gather, gather, Collective("all_to_all", 80, None, "fp32"), None]


def test_text_is_made_printable(read):
    assert read([kernel("a\x1b[31m\u202eb", 1)]).names == ("a\ufffd[31m\ufffdb",)


@pytest.mark.parametrize(
    ("header", "name", "expected"),
    [
        (
            {"deviceProperties": [{"id": 2, "name": "NVIDIA B200"}], "cuda_runtime_version": 12040},
            "k",
            Device(2, "NVIDIA B200", "NVIDIA", "CUDA 12.4"),
        ),
        (
            {
                "deviceProperties": [{"id": 0, "name": "AMD Instinct MI300X"}],
                "cuda_runtime_version": 60443483,
            },
            "k",
            Device(2, "AMD Instinct MI300X", "AMD", "HIP 6.4"),
        ),
        ({"deviceProperties": [{"id": 0, "name": "", "warpSize": 64}]}, "k", Device(2, "", "AMD")),
        ({"roctracer_version": 4.1}, "k", Device(2, "", "AMD")),
        ({}, "Cijk_Alik_Bljk", Device(2, "", "AMD")),
        ({}, "nvjet_tst_64x8", Device(2, "", "NVIDIA")),
        ({"metadata": {"hip_runtime_version": 1}}, "at::native::cuda_copy", Device(2)),
    ],
)
def test_the_device(read, header, name, expected):
    events = [kernel(name, 1, device=2)]
    assert read(document(events, header)).device == expected
    assert read(document(events, {}, footer=header)).device == expected


@pytest.mark.parametrize(("grids", "blocks"), [([512, 768], [2, 3]), ([512, 70], [512, 70])])
def test_rocm_grids_are_in_blocks(read, grids, blocks):
    events = [call(1, 9), kernel("plain", 9, correlation=9, grid=[512, 1, 1], block=[256, 1, 1])]
    for i, grid in enumerate(grids, 2):
        events += [
            call(i, i, "hipExtModuleLaunchKernel"),
            kernel("Cijk", i, correlation=i, grid=[grid, 1, 1], block=[256, 1, 1]),
        ]
    trace = read(events)
    assert [trace.geometries[g].grid[0] for g in trace.events.geometry] == [*blocks, 512]


def test_the_rank_may_follow_the_events(read):
    assert read(document(eager_run(), footer={"distributedInfo": {"rank": 5}})).rank == 5


@pytest.mark.parametrize(
    ("labels", "ranks"),
    [(["[TP03-DP01]", "[TP05-DP00]"], [3, 5]), (["[TP00-PP00]", "[TP00-PP01]"], [0, 1])],
)
def test_merged_ranks_are_split_before_ids_are_joined(read_all, labels, ranks):
    runs = eager_run(2), eager_run(3)
    merged = [
        e | {"pid": f"{label} {e['pid']}"}
        for label, run in zip(labels, runs, strict=True)
        for e in run
    ]
    traces = read_all(merged)
    assert [(t.rank, len(t.events), len(t.launches), codes(t)) for t in traces] == [
        (ranks[0], 2, 2, []),
        (ranks[1], 3, 3, []),
    ]


def test_ranks_merged_with_a_rank_argument(read_all):
    merged = [
        e | {"pid": e["pid"] + 1000 * rank, "args": e.get("args", {}) | {"rank": rank}}
        for rank in (0, 1)
        for e in eager_run()
    ]
    assert [(t.rank, len(t.launches), codes(t)) for t in read_all(merged)] == [
        (0, 3, []),
        (1, 3, []),
    ]


def test_two_gpus_that_are_both_device_0_stay_apart(read_all):
    traces = read_all([kernel("a", 1), kernel("b", 1) | {"pid": 1000}] * 2)
    assert [(t.rank, t.names) for t in traces] == [(0, ("a",)), (1, ("b",))]


def test_jax(read_all):
    def label(what, name, pid, tid=None):
        return {"ph": "M", "pid": pid, "tid": tid, "name": what, "args": {"name": name}}

    def span(name, ts, dur, pid, tid, **args):
        return {"ph": "X", "pid": pid, "tid": tid, "ts": ts, "dur": dur, "name": name, "args": args}

    details = "regs:32 static_shared:0 dynamic_shared:0 grid:4,2,1 block:128,1,1 occ_pct:50"
    events = [
        span("train", 0, 100, 701, 5, step_num="3"),
        span("$api.py:12 call", 1, 50, 701, 5),
        span("PjitFunction(f)", 2, 40, 701, 5),
        span("loop_add_fusion", 5, 2, 701, 5, correlation_id="11"),
        span("loop_add_fusion", 10, 3.5, 1, 14, correlation_id="11", kernel_details=details),
        span("MemcpyD2H", 20, 1, 1, 15, memcpy_details="size:4"),
        span("add.1", 10, 3.5, 1, 99),
        span("gemm_fusion", 10, 1, 2, 14),
        label("process_name", "/host:CPU", 701),
        label("process_name", "/device:GPU:0", 1),
        label("process_name", "/device:GPU:1", 2),
        label("thread_name", "Stream #14(Compute)", 1, 14),
        label("thread_name", "Stream #15(MemcpyD2H)", 1, 15),
        label("thread_name", "XLA Ops", 1, 99),
        label("thread_name", "Stream #14(Compute)", 2, 14),
        {},
    ]
    first, second = read_all(document(events, {"displayTimeUnit": "ns"}))
    assert kernels(first) == [("loop_add_fusion", 10_000, 3500), ("MemcpyD2H", 20_000, 1000)]
    assert first.events.kind.tolist() == [EventKind.KERNEL, EventKind.MEMCPY]
    assert callers(first, 0) == ["ProfilerStep#3", "PjitFunction(f)"]
    assert first.geometries == (Geometry((4, 2, 1), (128, 1, 1), 32, 0),)
    assert (first.format, first.warnings, second.device.index) == ("JAX/XLA", (), 1)


def test_the_legacy_autograd_profiler_counts_only_innermost_operators(read):
    def span(name, ts, dur, pid):
        return {"name": name, "ph": "X", "ts": ts, "dur": dur, "tid": 0, "pid": pid, "args": {}}

    events = [
        span("linear", 0, 9, "CPU functions"),
        span("linear", 10, 20, "CUDA functions"),
        span("addmm", 12, 15, "CUDA functions"),
        span("relu", 30, 5, "CUDA functions"),
    ]
    data = json.dumps(events).replace('"pid"', 'pid"').encode()
    trace = read(data)
    assert kernels(trace) == [("addmm", 12_000, 15_000), ("relu", 30_000, 5000)]
    assert codes(trace) == ["OPERATOR_TIMES_ONLY", "DAMAGED_TRACE"]


@pytest.mark.parametrize(
    ("name", "count", "total_ns", "vendor"),
    [
        ("qwen_h100", 1465, 45_432_698, "NVIDIA"),
        ("gptoss_amd_vllm_decode", 425, 10_674_517, "AMD"),
        ("resnet50_v100_2021", 8772, 591_532_000, "NVIDIA"),
    ],
)
def test_real_traces(real_traces, name, count, total_ns, vendor):
    (trace,) = read_file(real_traces / "kineto" / f"{name}.json.gz", cache=False)
    durations = trace.events.duration[trace.events.kind == EventKind.KERNEL]
    assert (len(durations), durations.sum(), trace.device.vendor) == (count, total_ns, vendor)
    assert trace.warnings == ()
