"""What is kept of the host's calls."""

import pytest

from kernelpair.model.host import HostKind
from kernelpair.readers.assembly import host
from tests.readers.chrome.traces import call, event, host_calls, kernel

WORK = [call(1, 1), kernel("k", 5)]


def frame(name, ts, dur):
    return event("python_function", name, ts, dur)


def names(trace):
    return [name for _, name, _ in host_calls(trace)]


def test_long_calls_are_kept_with_their_callers(read):
    events = [
        frame("train.py(3): main", 10, 900),
        frame("profiler.py(7): __enter__", 20, 110),
        event("user_annotation", "load", 120, 700),
        frame("nn.Module: Net_0", 140, 400),
        frame("<built-in method cat of type object at 0x7f12>", 150, 100),
        event("cpu_op", "aten::cat", 160, 50),
        event("cpu_op", "aten::view", 300, 49),
        frame("short.py(1): f", 400, 99.9),
        event("user_annotation", "tiny", 600, 1),
    ]
    assert host_calls(read(WORK + events)) == [
        (HostKind.PYTHON, "train.py(3): main", None),
        (HostKind.PYTHON, "profiler.py(7): __enter__", "train.py(3): main"),
        (HostKind.ANNOTATION, "load", "train.py(3): main"),
        (HostKind.MODULE, "Net_0", "load"),
        (HostKind.PYTHON, "<built-in method cat of type object>", "Net_0"),
        (HostKind.OPERATOR, "aten::cat", "<built-in method cat of type object>"),
        (HostKind.ANNOTATION, "tiny", "load"),
    ]


@pytest.mark.parametrize(
    "wait", ["cudaStreamSynchronize", "cuMemcpyDtoH_v2", "hipMemcpyWithStream"]
)
@pytest.mark.parametrize(
    ("operator", "runtime"), [("cpu_op", "cuda_runtime"), ("Operator", "Runtime")]
)
def test_a_wait_is_kept_with_its_operators_however_short(read, wait, operator, runtime):
    events = [
        event(operator, "aten::item", 10, 9),
        event(operator, "on another thread", 10, 9, tid=5),
        call(12, 2, "cudaStreamWaitEvent") | {"cat": runtime},
        call(14, 3, wait) | {"cat": runtime},
    ]
    assert host_calls(read(WORK + events)) == [
        (HostKind.OPERATOR, "aten::item", None),
        (HostKind.SYNC, wait, "aten::item"),
    ]


@pytest.mark.parametrize("duration", [1990, 10**12, 1.8e16, -5, None])
def test_a_frame_that_never_closed_is_left_out(read, duration):
    events = [
        frame("main", 0, 2000),
        frame("first", 10, 300),
        frame("unclosed", 20, duration),
        frame("unclosed too", 30, duration and duration - 10),
        frame("second", 309, 500),  # rounding has it start before `first` ends
    ]
    trace = read(WORK + events)
    assert [(name, parent) for _, name, parent in host_calls(trace)] == [
        ("main", None),
        ("first", "main"),
        ("second", "main"),
    ]
    assert all(warning.severity == "info" for warning in trace.warnings)


def test_of_too_many_frames_the_longest_are_kept(read, monkeypatch):
    monkeypatch.setattr(host, "MOST_FRAMES", 2)
    frames = [frame(f"f{dur}", 1000 * i, dur) for i, dur in enumerate([300, 100, 400, 200])]
    assert names(read(WORK + frames)) == ["f300", "f400"]


def test_each_rank_has_its_own(read_all):
    merged = [
        e | {"pid": f"rank {rank} {e['pid']}"}
        for rank in (0, 1)
        for e in [*WORK, frame(f"f{rank}", 0, 500)]
    ]
    assert list(map(names, read_all(merged))) == [["f0"], ["f1"]]
