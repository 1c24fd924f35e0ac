"""Files that are not valid JSON."""

import gzip
import json
import re
import zlib

import pytest

from kernelpair.readers.source import compression
from tests.readers.chrome.traces import codes, content, document, eager_run, kernel, kernels

CLEAN = document(eager_run(), footer={"distributedInfo": {"rank": 2}, "traceName": "t"})
LAYOUTS = {
    "profiler": CLEAN,
    "sorted": json.dumps(json.loads(CLEAN), sort_keys=True, indent=1).encode(),
}
NAMES = {
    b'{"device": "cpu"}(7): fn': '{"device": "cpu"}(7): fn',
    b'{"a": "b", "name": "c"}(7): fn': '{"a": "b", "name": "c"}(7): fn',
    b'[{"name": "a"}, {"name": "b"}](7): fn': '[{"name": "a"}, {"name": "b"}](7): fn',
    b'x = Lib("a", "b")\n(1): <module>': 'x = Lib("a", "b")\ufffd(1): <module>',
    b'say "hi"': 'say "hi"',
    b"a.py(3): f\x02": "a.py(3): f\ufffd",
    b"config.py(0): \x9f\xc3": "config.py(0): \ufffd\ufffd",
    b"torch\\nn\\utils\\x.py": "torch\\nn\\utils\\x.py",
    b"C:\\dir\\": "C:\\dir\\",
    b"half a pair \\ud800": "half a pair ?",
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", NAMES)
def test_a_damaged_frame_costs_nothing(read, layout, name):
    trace = read(LAYOUTS[layout].replace(b"FRAME", name))
    assert content(trace, "warnings") == content(read(CLEAN), "warnings")
    assert "3 events repaired, 0 skipped" in trace.warnings[0].message


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", NAMES)
def test_a_kernel_with_a_damaged_name_is_repaired(read, layout, name):
    trace = read(LAYOUTS[layout].replace(b"gemm<1>", name))
    assert kernels(trace)[1] == (NAMES[name], 1_121_125, 11_500)
    assert trace.events.launch.tolist() == [0, 1, 2]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "text",
    [
        b'"bandwidth": inf, ',
        b'"bandwidth": -nan, ',
        b'"bandwidth": N/A, ',
        b'"Process Group Description": , "Process Group Ranks": "[0, 1]", ',
        b'"Process Group Description": default "pg", ',
        b'"config": "{/"a/": /"b/", /"c/": 1}", ',
        b'"config": "{"a": "b", "c": 1}", ',
        b'"Call stack": "C:\\users\\x.py(3): f", ',
        b'"sizes": [1, 2,], ',
        b'queued": 4, ',
        b", ",
    ],
)
def test_damaged_kernel_arguments_cost_nothing(read, layout, text):
    trace = read(LAYOUTS[layout].replace(b'"device":', text + b'"device":'))
    assert content(trace, "warnings") == content(read(CLEAN), "warnings")
    assert [(w.code, w.severity) for w in trace.warnings] == [("DAMAGED_TRACE", "info")]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"]}}", b"],\n }}"),
        (b"]}}", b"]},}"),
        (b"]}},", b"]},"),
        (b"}},\n", b"}}\n"),
        (b"}},\n", b"}},,\n"),
        (b"}},\n", b"}}]\n"),
        (b"}}\n]", b"}},\n]"),
        (b'{"ph": "X", "cat": "kernel"', b'"ph": "X", "cat": "kernel"'),
        (b'"traceName"', b'"WARNING": ["bad value "x" seen"], "traceName"'),
        (b'"distributedInfo"', b'"ERROR": ["a "}] b"], "distributedInfo"'),
        (b'"deviceProperties"', b'"command": "run /"fast/"", "deviceProperties"'),
    ],
)
def test_damaged_punctuation_and_metadata_cost_nothing(read, old, new):
    assert old in CLEAN
    trace = read(CLEAN.replace(old, new))
    assert content(trace, "warnings") == content(read(CLEAN), "warnings")
    assert "TRUNCATED_TRACE" not in codes(trace)


@pytest.mark.parametrize(
    "duration",
    [
        b"null",
        b"inf",
        b'"N/A"',
        b"11,5",
        b'"1,150"',
        b"1e300",
        b"9" * 400,
        b"1].5",
        b"1{.5",
        b'"1.5',
    ],
)
def test_a_kernel_with_no_readable_time_is_skipped_and_counted(read, duration):
    trace = read(CLEAN.replace(b"11.5", duration))
    assert [name for name, *_ in kernels(trace)] == ["gemm<0>", "gemm<0>"]
    (warning,) = trace.warnings
    assert "skipped (1 of them on the GPU)" in warning.message
    assert warning.severity == "error"


def test_a_damaged_pid_is_not_another_rank(read):
    trace = read(CLEAN.replace(b'<1>", "pid"', b'<1>", "p[d"'))
    assert content(trace) == content(read(CLEAN))


def test_a_stray_brace_in_the_last_event_is_not_a_cut(read):
    trace = read(CLEAN.replace(b'"correlation": 3, ', b'"correlation": 3, "x": {, '))
    assert (len(trace.events), codes(trace)) == (3, ["DAMAGED_TRACE"])


@pytest.mark.parametrize("size", [50, 10_000])
def test_an_event_lost_to_a_stray_bracket_is_counted(read, monkeypatch, size):
    monkeypatch.setattr(compression, "BLOCK_BYTES", size)
    monkeypatch.setattr(compression, "HEAD_BYTES", size)
    start = b'{"ph": "X", "cat": "kernel", "name": "gemm<1>"'
    trace = read(CLEAN.replace(start, b"{]" + start[2:]))
    assert "1 skipped" in trace.warnings[0].message


def test_a_time_that_is_not_a_number_among_exact_times(read):
    trace = read([kernel("a", 1712345678901234.5), kernel("b", "sNaN")])
    assert (trace.names, codes(trace)) == (("a",), ["DAMAGED_TRACE"])


def test_a_trace_with_no_readable_times_is_refused(refusal):
    assert "microseconds" in refusal([kernel("k", "1,000.5")])


def test_a_cut_keeps_the_whole_events_before_it(read):
    whole = kernels(read(CLEAN))
    ends = [match.end() for match in re.finditer(rb'"block": \[32, 1, 1\]\}\}', CLEAN)]
    for size in range(ends[1] - 3, len(CLEAN)):
        trace = read(CLEAN[:size])
        assert kernels(trace) == whole[: sum(end <= size for end in ends)]
        if size < ends[2] + 2:
            assert [(w.code, w.severity) for w in trace.warnings] == [
                ("TRUNCATED_TRACE", "warning")
            ]


def test_a_cut_after_the_events_is_only_noted(read):
    assert [(w.code, w.severity) for w in read(CLEAN[:-9]).warnings] == [
        ("TRUNCATED_TRACE", "info")
    ]


def test_a_cut_before_the_kernels_says_so(refusal):
    assert "cut off before its first GPU kernel" in refusal(CLEAN[:900])


def test_a_bare_array_needs_no_closing_bracket_but_needs_whole_events(read):
    array = json.dumps(eager_run()).encode()
    assert codes(read(array[:-1] + b",\n")) == []
    assert codes(read(array[:-9])) == ["TRUNCATED_TRACE"]


def compressed_up_to_the_last_kernel():
    packer = zlib.compressobj(wbits=31)
    return packer.compress(CLEAN[: CLEAN.rindex(b"gemm")]) + packer.flush(zlib.Z_FULL_FLUSH)


def test_a_cut_gzip(read):
    trace = read(compressed_up_to_the_last_kernel())
    assert (len(trace.events), codes(trace)) == (2, ["TRUNCATED_TRACE"])


def test_several_ranks_writing_one_gzip_leave_its_start(read):
    trace = read(compressed_up_to_the_last_kernel() + gzip.compress(CLEAN))
    assert (len(trace.events), codes(trace)) == (2, ["TRUNCATED_TRACE"])
    assert "several ranks" in trace.warnings[0].suggestion


def test_a_wrong_checksum_withholds_the_verdict(read):
    stored = gzip.compress(CLEAN, compresslevel=0)
    (warning,) = read(stored.replace(b"11.5", b"91.5")).warnings
    assert (warning.code, warning.severity) == ("CORRUPT_TRACE", "error")


@pytest.mark.parametrize("data", [CLEAN, json.dumps(eager_run()).encode()], ids=["object", "array"])
def test_traces_written_one_after_another_are_not_mixed(read, data):
    trace = read(gzip.compress(data) * 2)
    assert (len(trace.events), codes(trace)) == (3, ["SEVERAL_TRACES"])
