"""Every format gives the same events, whole or damaged."""

import gzip
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelpair.model.host import HostKind
from kernelpair.model.trace import EventKind, LaunchKind
from kernelpair.readers.files import read_file
from kernelpair.support.errors import InputError
from tests.readers.chrome.traces import host_calls
from tests.readers.formats import writers
from tests.readers.formats.writers import codes, expected, kernels_of, make_run, read

WITH_CALLS = {
    "nsight_sqlite": writers.nsight_sqlite,
    "rocprof_csv_set": writers.rocprof_csv_set,
    "rocprof_json": writers.rocprof_json,
    "rocpd": writers.rocpd,
    "rocpd_newer": partial(writers.rocpd, newer=True),
    "rpd": writers.rpd,
    "rpd_newer": partial(writers.rpd, newer=True),
}
BARE = {"nsight_csv": writers.nsight_csv, "rocprof_csv": writers.rocprof_csv}
ALL = WITH_CALLS | BARE
RUN = make_run()


@pytest.mark.parametrize("format", ALL)
def test_kernels_and_their_gpu(tmp_path, format):
    trace = read(ALL[format](tmp_path / "trace", RUN))
    assert kernels_of(trace) == expected(RUN)
    assert [(g.grid, g.block) for g in trace.geometries] == [(writers.GRID, writers.BLOCK)]
    assert set(trace.events.stream) == {7}
    assert (trace.events.kind == EventKind.MEMCPY).sum() == (format != "rocprof_csv") * 3
    assert (trace.device.index, trace.rank, trace.warnings) == (writers.DEVICE, None, ())
    if "nsight" in format:
        assert (trace.device.vendor, trace.device.name) == ("NVIDIA", "NVIDIA H100")
    else:
        nameless = format in ("rocprof_csv", "rpd", "rpd_newer")
        assert trace.device.vendor == "AMD"
        assert trace.device.name == ("" if nameless else "AMD Instinct MI300X")


@pytest.mark.parametrize(
    ("format", "lacks"),
    [
        ("nsight_sqlite", ""),
        ("rocprof_json", ""),
        ("rocpd", "memory"),
        ("rocprof_csv_set", "memory copied"),
        ("rpd", "registers units memory capability"),
    ],
)
def test_resources_and_sizes(tmp_path, format, lacks):
    trace = read(ALL[format](tmp_path / "trace", RUN))
    (geometry,), device = trace.geometries, trace.device
    (copied,) = set(trace.events.bytes[trace.events.kind == EventKind.MEMCPY])
    facts = {
        "registers": (geometry.registers, writers.REGISTERS, None),
        "shared": (geometry.shared_memory, writers.SHARED, None),
        "copied": (copied, writers.COPIED, -1),
        "units": (device.compute_units, writers.UNITS, None),
        "memory": (device.memory_bytes, writers.MEMORY, None),
        "capability": (device.capability, "9.0" if "nsight" in format else "9.4", ""),
    }
    for fact, (found, recorded, unknown) in facts.items():
        assert found == (unknown if fact in lacks else recorded), fact


@pytest.mark.parametrize("format", ALL)
def test_a_graph_replay_is_one_launch(tmp_path, format):
    trace = read(ALL[format](tmp_path / "trace", RUN))
    launch = trace.events.launch[trace.events.kind == EventKind.KERNEL]
    assert trace.launches.kind[launch].tolist() == [LaunchKind.KERNEL] * 4 + [LaunchKind.GRAPH] * 8
    assert len(set(launch)) == 4 + 2


@pytest.mark.parametrize("format", WITH_CALLS)
def test_kernels_belong_to_the_range_that_launched_them(tmp_path, format):
    trace = read(ALL[format](tmp_path / "trace", RUN))
    around = trace.spans.name[trace.launches.span[trace.events.launch]]
    assert [trace.names[name] for name in around] == [f"step {i // 5}" for i in range(15)]
    assert len(trace.launches) == 3 + 4 + 2


@pytest.mark.parametrize("format", WITH_CALLS)
def test_the_host_s_waits_and_long_calls_are_kept(tmp_path, format):
    run, at = make_run(steps=1), writers.BASE
    run.calls += [
        ("GetDevice", at + 1000, at + 50_999, 101, writers.PID),
        ("Malloc", at + 60_000, at + 110_000, 102, writers.PID),
        ("MemcpyAsync", at + 200_000, at + 900_000, 103, writers.PID),
        ("Memcpy", at + 901_000, at + 901_005, 104, writers.PID),
    ]
    trace = read(ALL[format](tmp_path / "trace", run))
    prefix = "cuda" if "nsight" in format else "hip"
    assert host_calls(trace) == [
        (HostKind.ANNOTATION, "step 0", None),
        (HostKind.SYNC, f"{prefix}StreamSynchronize", "step 0"),
        (HostKind.RUNTIME, f"{prefix}Malloc", None),
        (HostKind.COPY_CALL, f"{prefix}MemcpyAsync", None),
        (HostKind.SYNC, f"{prefix}Memcpy", None),
    ]
    assert (trace.host.end - trace.host.start).tolist() == [900, 10, 50_000, 700_000, 5]
    assert trace.launches.end[0] == at + 20


@pytest.mark.parametrize("format", BARE)
def test_no_launch_is_inferred_without_a_replay(tmp_path, format):
    assert len(read(ALL[format](tmp_path / "trace", make_run(steps=1))).launches) == 0


def test_the_id_of_a_range_is_no_replay(tmp_path):
    run = make_run(steps=1)
    run.calls, run.copies = [], []
    run.kernels = [writers.Kernel(k.name, k.start, k.end, run.ranges[0][3]) for k in run.kernels]
    assert len(read(writers.rocpd(tmp_path / "trace", run)).launches) == 0


@pytest.mark.parametrize("format", ALL)
def test_compressed_and_left_untouched(tmp_path, format):
    path = ALL[format](tmp_path / "a ?#%41 trace", RUN)
    (packed := tmp_path / "packed").write_bytes(gzip.compress(path.read_bytes()))
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert kernels_of(read(packed)) == kernels_of(read(path)) == expected(RUN)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


LONG = make_run(steps=120)
DAMAGEABLE = ["nsight_sqlite", "nsight_csv", "rocprof_csv", "rocprof_json", "rocpd", "rpd"]


@pytest.fixture(scope="module", params=DAMAGEABLE)
def whole(request, tmp_path_factory):
    path = ALL[request.param](tmp_path_factory.mktemp("whole") / "trace", LONG)
    return request.param, path.read_bytes(), path


@given(st.integers(1, 10**9))
def test_a_cut_file_gives_what_came_before_or_a_refusal(whole, seed):
    format, data, path = whole
    size = seed * 7919 % len(data)
    path.write_bytes(data[:size])
    try:
        trace = read(path)
    except InputError as error:
        assert error.source == str(path)
        return
    kernels = kernels_of(trace)
    assert kernels == expected(LONG)[: len(kernels)]
    if "csv" not in format:  # a table cut between two rows looks whole
        assert "TRUNCATED_TRACE" in codes(trace)


@pytest.mark.parametrize("format", ["nsight_sqlite", "nsight_csv", "rocprof_csv", "rocprof_json"])
def test_a_file_cut_in_the_middle_is_read_and_says_so(tmp_path, format):
    path = ALL[format](tmp_path / "trace", LONG)
    data = path.read_bytes()
    size = 9 * 4096 + 100 if "sqlite" in format else data.index(b"%d" % LONG.kernels[200].start) + 4
    path.write_bytes(data[:size])
    trace = read(path)
    assert codes(trace) == ["TRUNCATED_TRACE"]
    assert 0 < len(kernels := kernels_of(trace)) < len(LONG.kernels)
    assert kernels == expected(LONG)[: len(kernels) if "sqlite" in format else 200]


@settings(max_examples=40)
@given(st.integers(1, 10**9), st.one_of(st.sampled_from(b'",\n[]{}\0'), st.integers(0, 255)))
def test_a_flipped_byte_gives_a_result_or_a_refusal(whole, seed, byte):
    format, data, path = whole
    at = seed * 7919 % len(data)
    path.write_bytes(data[:at] + bytes([byte]) + data[at + 1 :])
    try:
        traces = read_file(path, cache=False)
    except InputError as error:
        assert error.source == str(path)
        assert at < 3000 or not format.endswith(("csv", "json"))  # text is refused for its header
        return
    if format.endswith(("csv", "json")):
        times = {kernel[1:] for trace in traces for kernel in kernels_of(trace)}
        assert len({kernel[1:] for kernel in expected(LONG)} - times) <= 2
