"""Traces that a script has rewritten or merged, and those of other accelerators."""

import json

import pytest

from kernelpair.model.trace import LaunchKind
from kernelpair.readers.formats.chrome import byte_ranges
from kernelpair.readers.source import compression, limits
from tests.readers.chrome.traces import (
    H100,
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

RUN = [e for e in eager_run(60) if e["ph"] == "X"]


def halves(events, end_keys=("name", "cat", "args"), begin_keys=("name", "cat", "args")):
    found = []
    for e in events:
        for ph, ts, keys in (("B", e["ts"], begin_keys), ("E", e["ts"] + e["dur"], end_keys)):
            found.append({"ph": ph, "ts": ts} | {key: e[key] for key in ("pid", "tid", *keys)})
    return sorted(found, key=lambda half: half["ts"])


@pytest.mark.parametrize("block", [300, compression.BLOCK_BYTES])
@pytest.mark.parametrize(
    "keys", [{}, {"end_keys": ()}, {"end_keys": ("args",), "begin_keys": ("name", "cat")}]
)
def test_begins_and_ends(read, monkeypatch, block, keys):
    monkeypatch.setattr(compression, "BLOCK_BYTES", block)
    assert content(read(halves(RUN, **keys))) == content(read(RUN))


def test_an_event_may_begin_and_end_in_the_shares_of_two_processes(read, monkeypatch):
    monkeypatch.setattr(byte_ranges, "BYTES_A_JOB", 1000)
    assert content(read(halves(RUN, end_keys=()), jobs=2)) == content(read(RUN))


def test_kernels_that_overlap_or_touch_keep_their_own_ends(read):
    events = [kernel("a", 14, 3), kernel("a", 10, 4), kernel("b", 16, 5), kernel("c", 30, 0)]
    assert kernels(read(halves(events))) == kernels(read(events))


def test_halves_that_are_missing(read):
    events = halves([event("user_annotation", "step", 1, 5), call(8, 1), kernel("a", 10, 4)])
    del events[1]
    trace = read([*events, *halves([kernel("b", 20, 4, 2)])[:1]])
    assert (kernels(trace), callers(trace, 0)) == ([("a", 10_000, 4000)], ["step"])
    assert "1 skipped (1 of them on the GPU)" in trace.warnings[0].message


@pytest.mark.parametrize("block", [37, compression.BLOCK_BYTES])
@pytest.mark.parametrize(
    "note", [{"traceEvents": []}, [{"a": "}", "traceEvents": [kernel("x", 1)]}]]
)
def test_the_key_of_the_events_may_also_be_in_the_header(read, monkeypatch, block, note):
    monkeypatch.setattr(compression, "BLOCK_BYTES", block)
    monkeypatch.setattr(compression, "HEAD_BYTES", 20)
    assert content(read(document(RUN, {"note": note} | H100))) == content(read(RUN))


def test_the_key_in_a_footer_or_a_wrapper(read):
    data = document(RUN, {}, footer={"note": {"traceEvents": []}} | H100)
    assert content(read(data)) == content(read(RUN))
    wrapped = {"old": {"traceEvents": []}, "profile": {"traceEvents": RUN}}
    assert kernels(read(json.dumps(wrapped).encode())) == kernels(read(RUN))


def node(pid=100, later=0.0, ids=0, device=0):
    def moved(e):
        args = {k: v + ids if k == "correlation" else v for k, v in e["args"].items()}
        if e["cat"] == "kernel":
            return e | {"ts": e["ts"] + later, "pid": device, "args": args | {"device": device}}
        return e | {"ts": e["ts"] + later, "pid": pid, "args": args}

    return list(map(moved, RUN))


@pytest.mark.parametrize(
    "other", [node(200), node(200, 3.5, ids=1000), node(200, 10**6), node(100, 3.5), node(100, 730)]
)
def test_nodes_that_each_have_a_gpu_0_are_not_taken_for_one(refusal, other):
    assert "several processes or nodes" in refusal(RUN + other)


def test_what_only_looks_like_several_nodes(read_all):
    assert [len(t.events) for t in read_all(RUN + node(200, device=1))] == [60, 60]
    assert [len(t.events) for t in read_all(RUN + node(100, 10**6))] == [120]  # two cycles
    labelled = [e | {"pid": f"rank {r} {e['pid']}"} for r in range(2) for e in node(later=r)]
    assert [(t.rank, len(t.events)) for t in read_all(labelled)] == [(0, 60), (1, 60)]


def test_a_rank_that_wrote_over_another_leaves_no_verdict(read_all):
    ours, theirs = document(RUN), document(node(200, device=1))
    middle = ours.index(b'"dur": 40.5') + 3
    traces = read_all(ours[:middle] + theirs[middle + 7 :])
    assert all("CORRUPT_TRACE" in codes(trace) for trace in traces)


@pytest.mark.parametrize(
    ("category", "label", "vendor"),
    [
        ("xpu_driver", "Intel XPU", "Intel"),
        ("privateuse1_runtime", "PrivateUse1 accelerator", ""),
        ("mtia_runtime", "Meta MTIA", "Meta"),
    ],
)
def test_another_accelerator(read, refusal, category, label, vendor):
    host = [event("cpu_op", "aten::mm", 1, 9), event(category, "enqueue", 2, 1, correlation=1)]
    trace = read(document([*host, kernel("gemm", 20)], {}))
    assert (trace.device.label, trace.device.vendor) == (label, vendor)
    assert (callers(trace, 0), trace.launches.kind.tolist()) == (["aten::mm"], [LaunchKind.KERNEL])
    assert label in refusal(document(host, {}))


def test_an_accelerator_with_events_of_its_own_is_refused_by_its_name(refusal):
    name = {"ph": "M", "pid": 3, "name": "process_name", "args": {"name": "Ascend Hardware"}}
    assert "Ascend NPU" in refusal([name, event("", "MatMul", 1, 5, pid=3)])
    assert "Meta MTIA" in refusal([event("mtia_ccp_events", "pe", 1, 5)])


def with_argument(text):
    return document([kernel("k", 1, x="HERE"), kernel("k", 5)]).replace(b'"HERE"', text)


def test_the_limit_on_objects(read, refusal):
    def objects(number):  # the event and its `args` are two
        return with_argument(b"[" + b",".join([b"{}"] * (number - 2)) + b"]")

    assert len(read(objects(limits.EVENT_OBJECTS)).events) == 2
    assert "500,000 objects" in refusal(objects(limits.EVENT_OBJECTS + 1))


def test_the_limit_on_nesting(read, refusal):
    def nested(depth, inside):
        return with_argument(b"[" * (depth - 2) + inside + b"]" * (depth - 2))

    assert len(read(nested(limits.NESTING, b"inf")).events) == 2
    assert len(read(nested(limits.NESTING + 1, b"1")).events) == 2
    assert "more than 200 levels" in refusal(nested(limits.NESTING + 1, b"inf"))
    assert "more than 200 levels" in refusal(nested(100_000, b"1"))


@pytest.mark.parametrize("where", ["header", "footer"])
def test_the_limit_on_metadata(read, refusal, monkeypatch, where):
    def data(size):
        metadata = {"note": "x" * size} | H100
        return document(RUN, metadata) if where == "header" else document(RUN, {}, metadata)

    monkeypatch.setattr(limits, "EVENT_BYTES", 1 << 20)
    assert content(read(data(1_000_000))) == content(read(RUN))
    assert "1 MiB" in refusal(data(1_100_000))
