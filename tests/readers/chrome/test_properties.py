"""The result does not depend on layout, piece size or fast paths, and no damage crashes."""

import gzip
import json
from contextlib import suppress
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelpair.model.host import HostKind
from kernelpair.readers.formats.chrome import byte_ranges, frames
from kernelpair.readers.source import compression
from kernelpair.support.errors import InputError
from tests.readers.chrome.traces import H100, content, document, eager_run, event, kernel, kernels

AWKWARD = [
    kernel('x},{"ph": "X", "cat": "kernel"}], "traceEvents": [', 7000, correlation=90),
    kernel("lists", 7001, correlation=91, inputs=[{"name": "a"}, {"name": "b"}, {"ts": [1]}]),
    kernel("unbalanced[{", 7002, correlation=92, inputs=[{"id": 1}, {"id": 2}]),
]
EVENTS = eager_run(6) + AWKWARD
CLEAN = document(EVENTS)
DEVICES = {"deviceProperties": [{"id": i, "name": "NVIDIA H100"} for i in range(3)]}


def blocks_of(size):
    return patch.multiple(compression, BLOCK_BYTES=size, HEAD_BYTES=16)


@settings(max_examples=60)
@given(
    events=st.permutations(EVENTS),
    keys=st.permutations(["ph", "cat", "name", "pid", "tid", "ts", "dur", "id", "args"]),
    indent=st.sampled_from([None, 0, 2, "\t"]),
    separators=st.sampled_from([(",", ":"), (", ", ": "), (" , ", " : ")]),
    events_first=st.booleans(),
    size=st.integers(1, 3000),
)
def test_any_layout_and_piece_size(read, events, keys, indent, separators, events_first, size):
    listed = {"traceEvents": [{key: e[key] for key in keys if key in e} for e in events]}
    whole = listed | DEVICES if events_first else DEVICES | listed
    with blocks_of(size):
        trace = read(json.dumps(whole, indent=indent, separators=separators).encode())
    assert content(trace) == content(read(CLEAN))


def test_one_event_a_line(read):
    lines = "\n".join(map(json.dumps, EVENTS)).encode()
    assert content(read(lines), "device") == content(read(CLEAN), "device")


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("size", [300, 1000, 4000])
def test_skipping_frames_gives_the_same_trace(read, size, indent):
    durations = [0, 0.5, 7, 99, 99.999, 100, 100.5, 1234, "150"] * 9
    lengths = [event("python_function", f"f{i}", 1, d, tid=i) for i, d in enumerate(durations)]
    data = json.dumps(H100 | {"traceEvents": eager_run(40) + lengths}, indent=indent).encode()
    shorten, skipped = frames.long_frames_and_modules, []

    def noted(piece):
        skipped.append(shorten(piece))
        return skipped[-1]

    with blocks_of(size), patch.object(frames, "long_frames_and_modules", noted):
        fast = read(data)
    with blocks_of(size), patch.object(frames, "long_frames_and_modules", lambda piece: None):
        assert content(fast) == content(read(data))
    assert any(skipped)
    assert (fast.host.kind == HostKind.PYTHON).sum() == 4 * 9


def test_splitting_across_processes_gives_the_same_trace(read, monkeypatch):
    monkeypatch.setattr(byte_ranges, "BYTES_A_JOB", 1)
    data = document(eager_run(400), footer={"distributedInfo": {"rank": 2}})
    data = data.replace(b'"device":', b'"x": inf, "device":')
    for given_data in (data, data[:-200]):
        with patch.object(byte_ranges, "in_children", wraps=byte_ranges.in_children) as children:
            assert content(read(given_data, jobs=3)) == content(read(given_data))
        assert len(children.call_args.args[1]) == 2  # the last range needs no child


@settings(max_examples=100)
@given(st.data(), st.booleans())
def test_any_cut_gives_a_prefix_or_a_refusal(read, data, packed):
    whole = gzip.compress(CLEAN, mtime=0) if packed else CLEAN
    expected = kernels(read(CLEAN))
    with suppress(InputError), blocks_of(data.draw(st.integers(20, 9000))):
        trace = read(whole[: len(whole) - data.draw(st.integers(1, len(whole)))])
        assert kernels(trace) == expected[: len(trace.events)]
        assert "TRUNCATED_TRACE" in [warning.code for warning in trace.warnings]


@settings(max_examples=200)
@given(
    st.integers(CLEAN.index(b'{"ph"'), len(CLEAN) - 1),
    st.sampled_from(b'{}[]",:\\\0\xff9 e'),
    st.integers(20, 9000),
)
def test_a_changed_byte_costs_at_most_its_event(read, read_all, position, byte, size):
    with blocks_of(size):
        traces = read_all(CLEAN[:position] + bytes([byte]) + CLEAN[position + 1 :])
    found = {found for trace in traces for found in kernels(trace)}
    assert len(set(kernels(read(CLEAN))) - found) <= 1


@settings(max_examples=100)
@given(st.data())
def test_a_changed_byte_in_gzip_is_never_silent(read, read_all, data):
    packed = bytearray(gzip.compress(CLEAN, mtime=0))
    packed[data.draw(st.integers(0, len(packed) - 1))] ^= data.draw(st.integers(1, 255))
    expected = content(read(CLEAN))
    with suppress(InputError):
        trace = read_all(bytes(packed))[0]
        assert content(trace) == expected or trace.warnings
