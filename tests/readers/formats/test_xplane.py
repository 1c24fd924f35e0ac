"""XLA's .xplane.pb, written here byte by byte, and the JSON that is made from it."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelpair.model.options import TraceInput
from kernelpair.model.trace import OPAQUE_GRAPH, Device, EventKind, Geometry
from kernelpair.readers.files import read_file
from kernelpair.readers.formats.chrome import xla
from kernelpair.readers.load import load
from kernelpair.readers.source import compression, limits
from kernelpair.support.errors import InputError
from tests.readers.chrome.traces import callers, codes, content, document, kernels
from tests.readers.formats.writers import read

DETAILS = "regs:32 static_shared:8 dynamic_shared:2 grid:4,2,1 block:128,1,1 occ_pct:50"
ORIGIN = 1_700_000_000_000
# A plane's lines, and a line's events: name, start and duration in nanoseconds, and stats.
HOST = {
    "python": [
        ("train", 0, 100_000, {"step_num": 0}),
        ("PjitFunction(f)", 2000, 40_000, {}),
        ("fusion", 5000, 2000, {"correlation_id": 11}),
    ]
}
GPU = {
    "Stream #14(Compute,Memset)": [
        ("fusion", 10_000, 3501, {"correlation_id": 11, "kernel_details": DETAILS}),
        ("cuStreamWaitEvent", 14_000, 900, {}),
        ("Memset 0", 15_000, 700, {}),
    ],
    "Stream #15(MemcpyD2H)": [("MemcpyD2H", 20_000, 1000, {})],
    "Framework Ops - from #14": [("jit(f)/add", 10_000, 3501, {})],
    "Command Buffers - from #14": [("command_buffer_1", 10_000, 5700, {})],
    "A row of some later version": [("anything", 10_000, 5700, {})],
}
PLANES = {"/host:metadata": {}, "/device:GPU:1": GPU, "/host:CPU": HOST}
FACTS = {"device_vendor": "Nvidia", "gpu_device_name": "NVIDIA H100", "core_count": 132}


def varint(number):
    return bytes([number & 0x7F | 0x80]) + varint(number >> 7) if number > 0x7F else bytes([number])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def plane(name, lines):
    event_ids, stat_ids = {}, {}

    def key(ids, text):
        return ids.setdefault(text, len(ids) + 1)

    def stats(number, given):
        def value(x):
            return field(7, key(stat_ids, x)) if isinstance(x, str) else field(4, x)

        return b"".join(
            field(number, field(1, key(stat_ids, k)) + value(v)) for k, v in given.items()
        )

    def event(name, start, duration, given):
        times = field(2, 1000 * start) + field(3, 1000 * duration)
        return field(4, field(1, key(event_ids, name)) + times + stats(4, given))

    data = field(2, name)
    for number, (label, events) in enumerate(lines.items(), 1):
        line = field(1, number) + field(2, label) + field(3, ORIGIN)
        data += field(3, line + b"".join(event(*each) for each in events))
    facts = stats(6, FACTS)
    for number, ids in ((4, event_ids), (5, stat_ids)):
        for text, own in ids.items():
            data += field(number, field(1, own) + field(2, field(1, own) + field(2, text)))
    return field(1, data + facts)


def space(planes=PLANES):
    return b"".join(plane(*each) for each in planes.items())


def as_json(planes=PLANES, header=None, **extra):
    events = []
    for pid, (name, lines) in enumerate(planes.items()):
        events.append({"ph": "M", "pid": pid, "name": "process_name", "args": {"name": name}})
        for tid, (label, found) in enumerate(lines.items(), 1):
            place = {"pid": pid, "tid": tid}
            events.append({"ph": "M", **place, "name": "thread_name", "args": {"name": label}})
            for text, start, duration, args in found:
                times = {"ts": (ORIGIN + start) / 1000, "dur": duration / 1000}
                events.append({"ph": "X", **place, **times, "name": text, "args": args, **extra})
    return document(events, header or {})


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def saved(data):
        path.write_bytes(data)
        return path

    path = tmp_path_factory.mktemp("xla") / "trace"
    return saved


@pytest.mark.parametrize("block", [1, 50, compression.BLOCK_BYTES])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_streams_alone_are_work(saved, monkeypatch, block, pack):
    monkeypatch.setattr(compression, "BLOCK_BYTES", block)
    trace = read(saved(pack(space())))
    assert kernels(trace) == [
        ("fusion", ORIGIN + 10_000, 3501),
        ("Memset 0", ORIGIN + 15_000, 700),
        ("MemcpyD2H", ORIGIN + 20_000, 1000),
    ]
    assert trace.events.kind.tolist() == [EventKind.KERNEL, EventKind.MEMSET, EventKind.MEMCPY]
    assert trace.events.stream.tolist() == [14, 14, 15]
    assert callers(trace, 0) == ["ProfilerStep#0", "PjitFunction(f)"]
    assert trace.geometries == (Geometry((4, 2, 1), (128, 1, 1), 32, 10),)
    assert (trace.device, trace.warnings) == (Device(1, "NVIDIA H100", "NVIDIA", "", 132), ())


@pytest.mark.parametrize("extra", [{}, {"cat": "gpu_launch"}])
def test_the_json_gives_the_same(saved, extra):
    first, second = (read(saved(data)) for data in (space(), as_json(**extra)))
    assert content(first, "device", "threads") == content(second, "device", "threads")


def test_the_json_of_several_hosts_has_ranks(saved):
    planes = {f"{host} {name}": lines for host in "ab" for name, lines in PLANES.items()}
    traces = read_file(saved(as_json(planes)), cache=False)
    assert [(t.rank, len(t.events), len(t.launches)) for t in traces] == [(0, 3, 1), (1, 3, 1)]


def test_a_folder_is_read_from_its_xplane(tmp_path):
    (folder := tmp_path / "plugins" / "profile" / "2025_01_01").mkdir(parents=True)
    (folder / "node.xplane.pb").write_bytes(space())
    capped = PLANES | {"/device:GPU:1": {"Stream #14": [("fusion", 0, 1, {})]}}
    for name in ("node.trace.json.gz", "perfetto_trace.json.gz"):
        (folder / name).write_bytes(gzip.compress(as_json(capped)))
    trace, times = load(TraceInput(tmp_path), is_communication=lambda _: False, cache=False)
    assert (len(trace.events), len(times), codes(trace)) == (3, 1, ["GPU_CHOSEN"])


def test_what_xla_leaves_out_is_said(saved, monkeypatch):
    dropped = field(3, "Detected GPU events dropped on secret-host")
    (warning,) = read(saved(space() + dropped)).warnings
    assert (warning.code, "secret" in warning.message) == ("PROFILER_DROPPED_EVENTS", False)
    view = as_json(header={"filteredByVisibility": True})
    assert codes(read(saved(view))) == ["PROFILER_DROPPED_EVENTS"]
    trace = read(saved(space({"/device:GPU:0": {"Stream #1": [("CudaGraphExec:3", 1, 9, {})]}})))
    assert (trace.names, codes(trace)) == ((OPAQUE_GRAPH,), ["HIDDEN_GRAPH_KERNELS"])
    monkeypatch.setattr(xla, "_EVENT_CAPS", (5, 10))
    assert codes(read(saved(as_json()))) == ["TRUNCATED_TRACE"]


@pytest.mark.parametrize("write", [space, as_json])
def test_a_tpu_is_refused_by_its_name(saved, write):
    with pytest.raises(InputError, match="Google TPU"):
        read(
            saved(write({"/device:TPU:0": {"XLA Ops": [("fusion", 1, 2, {})]}, "/host:CPU": HOST}))
        )


def test_a_run_on_the_cpu(saved):
    with pytest.raises(InputError, match=r"host activity only.*jax\.devices"):
        read(saved(space({"/host:CPU": HOST})))


def test_a_cut_costs_the_plane_that_it_is_in(saved):
    trace = read(saved(space()[:-20]))
    assert (len(trace.events), len(trace.launches), codes(trace)) == (3, 0, ["TRUNCATED_TRACE"])
    with pytest.raises(InputError, match="cut off before its first GPU kernel"):
        read(saved(space()[:300]))


def test_only_what_is_read_is_held_to_the_limit(saved, monkeypatch):
    monkeypatch.setattr(limits, "EVENT_BYTES", 1 << 20)
    programs = field(1, field(2, "/host:metadata") + field(4, bytes(2 << 20)))
    assert len(read(saved(programs + space())).events) == 3
    with pytest.raises(InputError, match="more than 1 MiB"):
        read(saved(space({"/device:GPU:0": {"Stream #1": [("k" * (2 << 20), 1, 2, {})]}})))


@given(st.integers(0, len(space()) - 1), st.integers(0, 255))
def test_a_changed_byte_gives_a_result_or_a_refusal(saved, at, byte):
    path = saved(space()[:at] + bytes([byte]) + space()[at + 1 :])
    try:
        assert all(len(trace.events) <= 4 for trace in read_file(path, cache=False))
    except InputError as error:
        assert error.source == str(path)


def test_a_real_file(real_traces):
    trace = read(real_traces / "xla/jax_te_attention.xplane.pb")
    assert (len(trace.events), trace.events.duration.sum()) == (150, 12_133_585)
    assert (trace.device.vendor, trace.device.compute_units) == ("AMD", 256)
    assert (trace.events.launch >= 0).all()
