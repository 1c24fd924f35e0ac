"""Folders whose files are the stages or the cycles of one run."""

import asyncio
import os

import pytest

import kernelpair
from kernelpair.model.options import TraceInput
from kernelpair.readers.files import read_file
from kernelpair.readers.load import load
from kernelpair.readers.python_stack import python_stack
from tests.readers.chrome.traces import (
    H100,
    call,
    callers,
    codes,
    document,
    eager_run,
    event,
    host_calls,
    kernel,
    kernels,
)

STAMP = 1_712_000_000_000


def write(path, events, rank=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    header = H100 if rank is None else H100 | {"distributedInfo": {"rank": rank}}
    path.write_bytes(document(events, header))
    return path


def step(name, at, duration=5, label="step", pid=100, device=0):
    return [
        event("user_annotation", label, at, 3, pid=pid),
        call(at + 1, at, pid=pid),
        kernel(name, at + 10, duration, at, device=device),
    ]


def opened(path, **choice):
    source = TraceInput(path, **choice)
    return load(source, is_communication=lambda name: "nccl" in name, cache=False)


@pytest.mark.parametrize(
    "names",
    [
        ("17.5-TP-0-EXTEND.trace.json", "17.5-TP-0-DECODE.trace.json"),
        ("17.5-TP-0-DP-1-prefill.trace.json", "17.5-TP-0-DP-1-decode.trace.json.gz"),
        ("prefill/rank0.json", "decode/rank0.json"),
        ("prefill.json", "decode.json"),
    ],
)
def test_stages_are_one_recording(tmp_path, names):
    write(tmp_path / names[0], step("big", 1000, 50))
    write(tmp_path / names[1], step("small", 9000))
    trace, (times,) = opened(tmp_path)
    assert kernels(trace) == [("big", 1_010_000, 50_000), ("small", 9_010_000, 5000)]
    assert (times.kernels, times.compute_us, times.idle_us) == (2, 55, 0)
    assert codes(trace) == ["FILES_JOINED", "GPU_CHOSEN"]
    assert [part.start_ns for part in trace.parts] == [1_000_000, 9_000_000]


def test_each_rank_joins_its_own_stages_of_the_newest_profile(tmp_path):
    for run in (1, 2):
        for rank in range(3):
            for at, stage in ((1000, "EXTEND"), (9000, "DECODE")):
                events = step(f"nccl {stage}", at, 10 * run + rank + at // 9000, device=rank)
                os.utime(write(tmp_path / f"{run}-TP-{rank}-{stage}.json", events), (run, run))
    trace, times = opened(tmp_path, rank=2)
    assert kernels(trace) == [
        ("nccl EXTEND", 1_010_000, 22_000),
        ("nccl DECODE", 9_010_000, 23_000),
    ]
    assert [(t.rank, t.communication_us) for t in times] == [(0, 41), (1, 43), (2, 45)]
    other = times[1].collectives
    assert [other.names[name] for name in other.name] == ["nccl EXTEND", "nccl DECODE"]
    assert "SEVERAL_RECORDINGS" in codes(trace)


def test_a_merged_file_beside_its_stages_counts_once(tmp_path):
    stages = {"EXTEND": step("big", 1000, 50), "DECODE": step("small", 9000)}
    for stage, events in stages.items():
        write(tmp_path / f"7-TP-0-{stage}.json", events)
    merged = [e | {"pid": f"[TP00] {e['pid']}"} for events in stages.values() for e in events]
    write(tmp_path / "merged-7.json", merged)
    trace, times = opened(tmp_path)
    assert (len(trace.events), len(times), codes(trace)) == (2, 1, ["FILES_JOINED", "GPU_CHOSEN"])


def test_a_stage_that_cannot_be_read_is_missed(tmp_path):
    write(tmp_path / "7-TP-0-DECODE.json", step("small", 9000))
    (tmp_path / "7-TP-0-EXTEND.json").touch()
    warning = opened(tmp_path)[0].warnings[0]
    assert (warning.code, "EXTEND.json" in warning.message) == ("MISSING_STAGE", True)


def stamped(worker, milliseconds):
    return f"{worker}.{STAMP + milliseconds}.pt.trace.json"


@pytest.mark.parametrize(
    ("names", "second", "events"),
    [
        ((stamped("node_7", 0), stamped("node_7", 9000)), {}, 2),
        ((f"n.{STAMP}000000.pt.trace.json", f"n.{STAMP}000900.pt.trace.json"), {}, 2),
        (("iteration_10/rank0.json", "iteration_20/rank0.json"), {"label": "ProfilerStep#19"}, 2),
        (("trace_10.json", "trace_20.json"), {"label": "ProfilerStep#19"}, 2),
        (("trace_10.json", "trace_20.json"), {}, 1),
        (("after.json", "before.json"), {"label": "ProfilerStep#19"}, 1),
        ((stamped("rank0", 0), stamped("rank0", 9000)), {"pid": 200}, 1),  # a restarted server
        ((stamped("rank0", 0), stamped("rank0", 86_400_000)), {}, 1),
        ((stamped("node_7", 0), stamped("node_8", 9000)), {}, 1),
        ((stamped("node_7", 0), stamped("node_7", 9000)), {"device": 1}, 1),
    ],
)
def test_cycles_are_joined_only_where_one_process_went_on(tmp_path, names, second, events):
    write(tmp_path / names[0], step("gemm", 1000, label="ProfilerStep#9"))
    write(tmp_path / names[1], step("gemm", 9000, 6, **{"label": "ProfilerStep#9"} | second))
    assert len(opened(tmp_path)[0].events) == events


def test_files_whose_clocks_overlap_follow_one_another_unchanged(tmp_path):
    lost = kernel("lost", 0, 0, correlation=99)
    runs = [eager_run(2), [lost, *eager_run(3), call(1500, 50, "cudaStreamSynchronize")]]
    paths = [write(tmp_path / stamped("node_7", i), events) for i, events in enumerate(runs)]
    (first,), (second,) = (read_file(path, cache=False) for path in paths)
    trace, _ = opened(tmp_path)
    shift = trace.parts[1].shift_ns
    assert trace.parts[1].start_ns > first.spans.end.max()
    later = [(name, start + shift, duration) for name, start, duration in kernels(second)[1:]]
    assert kernels(trace) == [("lost", 0, 0), *kernels(first), *later]
    assert [callers(trace, i) for i in range(1, 6)] == [
        *(callers(first, i) for i in range(2)),
        *(callers(second, i) for i in range(1, 4)),
    ]
    assert host_calls(trace) == host_calls(first) + host_calls(second)
    assert (trace.geometries, trace.inputs) == (first.geometries, first.inputs)
    assert asyncio.run(python_stack(trace, 5))[0] == "nn.Module: Block_2"


def test_the_time_between_cycles_is_no_wait(tmp_path):
    """Four pauses would otherwise recur often enough to count as the workload's own."""
    for cycle in range(5):
        starts = {4 * cycle + i: 10**6 * (cycle + 1) + 130 * i for i in range(4)}
        steps = (step("gemm", at, 100, f"ProfilerStep#{number}") for number, at in starts.items())
        write(tmp_path / stamped("node_7", cycle), [e for events in steps for e in events])
    result = kernelpair.compare(tmp_path)
    assert result.phases[0].times.wall.a_us == pytest.approx(130)


def test_a_stage_that_only_an_older_recording_has_is_missing(tmp_path):
    for run, stage in ((1, "EXTEND"), (2, "DECODE")):
        os.utime(write(tmp_path / f"{run}-TP-0-{stage}.json", step(stage, 1000, run)), (run, run))
    assert "MISSING_STAGE" in codes(opened(tmp_path)[0])
