import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from kernelpair.model.trace import OPAQUE_GRAPH, LaunchKind, SpanKind
from kernelpair.readers.files import read_file
from kernelpair.readers.formats.rows import database
from kernelpair.support.errors import InputError
from tests.readers.formats import writers
from tests.readers.formats.writers import codes, execute, expected, kernels_of, make_run, read

RUN = make_run()
GRAPHS = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"


@pytest.fixture
def export(tmp_path):
    return writers.nsight_sqlite(tmp_path / "export.sqlite", RUN)


def test_only_kernels_and_strings_are_needed(export):
    tables = ["TARGET_INFO_GPU", "TARGET_INFO_CUDA_DEVICE", "NVTX_EVENTS"]
    tables += ["CUPTI_ACTIVITY_KIND_MEMCPY", "CUPTI_ACTIVITY_KIND_RUNTIME"]
    trace = read(execute(export, "".join(f"DROP TABLE {table};" for table in tables)))
    assert kernels_of(trace) == expected(RUN)
    assert trace.device.label == "NVIDIA GPU"


@pytest.mark.parametrize("rows", [1, 2, 4096])
@pytest.mark.parametrize("as_view", [False, True])
def test_any_batch_size_of_a_table_or_a_view(export, monkeypatch, rows, as_view):
    monkeypatch.setattr(database, "BATCH_ROWS", rows)
    execute(export, "UPDATE NVTX_EVENTS SET text = text || char(31, 10) || CAST(x'ff' AS TEXT)")
    for table in ("CUPTI_ACTIVITY_KIND_KERNEL", "NVTX_EVENTS") * as_view:
        script = f"ALTER TABLE {table} RENAME TO t{table}; CREATE VIEW {table} AS SELECT * FROM t"
        execute(export, script + table)
    trace = read(export)
    assert kernels_of(trace) == expected(RUN)
    labels = [f"step {step}" + "\ufffd" * 3 for step in range(3)]
    assert [trace.names[name] for name in trace.spans.name] == labels


def test_two_processes_with_the_same_ids_stay_apart(tmp_path):
    run = make_run()
    run.kernels += [replace(k, pid=500, start=k.start + 9, end=k.end + 9) for k in RUN.kernels]
    run.calls += [(name, start + 1, end + 1, key, 500) for name, start, end, key, _ in RUN.calls]
    first, second = read_file(writers.nsight_sqlite(tmp_path / "two", run), cache=False)
    assert (first.rank, first.threads, first.warnings) == (0, ("400/401",), ())
    assert (second.rank, second.threads, len(second.spans)) == (1, ("500/401",), 0)
    assert kernels_of(first) == expected(RUN)


def test_a_launcher_with_one_kernel_is_not_rank_0(tmp_path):
    run = make_run(steps=30)
    run.kernels.append(replace(run.kernels[0], pid=1))
    traces = read_file(writers.nsight_sqlite(tmp_path / "two", run), cache=False)
    assert [(trace.rank, len(kernels_of(trace))) for trace in traces] == [(0, 120), (1, 1)]


@pytest.mark.parametrize(
    ("label", "name", "kind", "shapes"),
    [
        ("[Executor] _forward_step 3: 0 ctx reqs, 8 gen reqs", None, SpanKind.ANNOTATION, None),
        ("step[DECODE bs=4]", None, SpanKind.ANNOTATION, None),
        ("Engine::run", None, SpanKind.ANNOTATION, None),
        ("ProfilerStep#2, op_id = 77", "ProfilerStep#2", SpanKind.ANNOTATION, None),
        ("{'Module': 'm.layers.3', 'Inputs': [[1, 8]]}", "m.layers.3", SpanKind.ANNOTATION, None),
        ("nn.Module: Block_1", "Block_1", SpanKind.MODULE, None),
        ("MmBackward0, seq = 4, op_id = 9", "MmBackward0", SpanKind.OPERATOR, None),
        (
            "aten::addmm, seq = 4, op_id = 9, sizes = [[8], [2, 3], []], input_op_ids = [(1,0)]",
            "aten::addmm",
            SpanKind.OPERATOR,
            ((8,), (2, 3), ()),
        ),
    ],
)
def test_what_a_range_means(tmp_path, label, name, kind, shapes):
    run = make_run(steps=1)
    run.ranges = [(label, *run.ranges[0][1:])]
    trace = read(writers.nsight_sqlite(tmp_path / "trace", run))
    assert (trace.names[trace.spans.name[0]], trace.spans.kind[0]) == (name or label, kind)
    assert [inputs.shapes for inputs in trace.inputs] == ([shapes] if shapes else [])


def test_registered_open_and_instant_ranges(export):
    thread = writers.global_id(writers.PID, writers.TID)
    script = f"""
        DELETE FROM NVTX_EVENTS;
        INSERT INTO StringIds VALUES (99, 'registered');
        INSERT INTO NVTX_EVENTS VALUES ({writers.BASE}, NULL, 59, NULL, 99, {thread}),
            ({writers.BASE}, NULL, 34, 'a mark', NULL, {thread});
    """
    trace = read(execute(export, script))
    assert [trace.names[name] for name in trace.spans.name] == ["registered"]
    assert trace.spans.end[0] == RUN.kernels[-1].end


@pytest.mark.parametrize("eager", [4, 0])
def test_a_replay_whose_kernels_are_hidden_is_one_kernel(export, eager):
    kernels, replayed = "CUPTI_ACTIVITY_KIND_KERNEL", f"start >= {RUN.kernels[4].start}"
    script = f"""
        CREATE TABLE {GRAPHS} AS SELECT min(start) AS start, max([end]) AS [end],
            deviceId, streamId, correlationId, globalPid
            FROM {kernels} WHERE {replayed} GROUP BY correlationId;
        {f"DELETE FROM {kernels} WHERE {replayed}" if eager else f"DROP TABLE {kernels}"}
    """
    trace = read(execute(export, script))
    replays = [(OPAQUE_GRAPH, RUN.kernels[i].start, RUN.kernels[i + 3].end) for i in (4, 8)]
    assert kernels_of(trace) == expected(RUN)[:eager] + replays
    assert trace.launches.kind[trace.events.launch[-1]] == LaunchKind.GRAPH
    assert (trace.device.name, codes(trace)) == ("NVIDIA H100", ["HIDDEN_GRAPH_KERNELS"])
    assert "2 CUDA graph replays" in trace.warnings[0].message
    assert "--cuda-graph-trace=node" in trace.warnings[0].suggestion


def test_dropped_events_are_warned_of(export):
    script = """
        CREATE TABLE DIAGNOSTIC_EVENT AS
            SELECT 'Number of incomplete CUPTI events dropped: 1200.' AS text;
    """
    trace = read(execute(export, script))
    assert codes(trace) == ["PROFILER_DROPPED_EVENTS"]
    assert "1,200" in trace.warnings[0].message


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL", "no GPU kernels.*--trace=cuda"),
        ("DROP TABLE StringIds", "SQLite database, but not one from"),
        ("DELETE FROM StringIds", "names of its kernels"),
        ("ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL RENAME start TO s", "no column named start"),
        (
            "DROP TABLE NVTX_EVENTS; CREATE VIEW NVTX_EVENTS AS WITH RECURSIVE n(start) AS "
            "(SELECT 1 UNION ALL SELECT start + 1 FROM n) SELECT * FROM n",
            "damaged",
        ),
    ],
)
def test_refusals(export, script, cause):
    with pytest.raises(InputError, match=cause):
        read(execute(export, script))


def test_a_killed_writers_log_is_read_and_left_alone(export, tmp_path):
    (left := tmp_path / "left").mkdir()
    with closing(sqlite3.connect(export)) as writer:
        writer.executescript(
            "PRAGMA journal_mode = WAL; UPDATE StringIds SET value = 'renamed' WHERE id = 1"
        )
        for end in ("", "-wal"):
            shutil.copy(f"{export}{end}", left)
    before = {file: file.read_bytes() for file in left.iterdir()}
    assert kernels_of(read(left / export.name))[0][0] == "renamed"
    assert {file: file.read_bytes() for file in left.iterdir()} == before


@pytest.fixture
def report(tmp_path):
    path = tmp_path / "my run.nsys-rep"
    path.write_bytes(b"NVIDIA Tegra Profiler Report 2025@3@1v0.\n\0\1\2")
    return path


@pytest.fixture
def fake_nsys(tmp_path, monkeypatch):
    def install(body):
        (folder := tmp_path / "bin").mkdir()
        (folder / "nsys").write_text(f"#!/bin/sh\n{body}\n")
        (folder / "nsys").chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    return install


def test_a_report_is_exported_away_from_its_folder(report, export, fake_nsys, tmp_path):
    fake_nsys(
        f'[ "$1 $2 $3 $4" = "export --type sqlite -o" ] && grep -q Tegra "$6" && cp "{export}" "$5"'
    )
    before = set(tmp_path.iterdir())
    trace = read(report)
    assert (trace.path, kernels_of(trace)) == (str(report), expected(RUN))
    assert set(tmp_path.iterdir()) == before


def test_without_nsys_the_command_is_given(report, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError) as refusal:
        read(report)
    command = f"`nsys export --type sqlite -o '{tmp_path}/my run.sqlite' '{report}'`"
    assert command in refusal.value.remedy


def test_a_failed_export_says_what_nsys_said(report, fake_nsys):
    fake_nsys("echo Processing; echo 'The report is newer than this version.' >&2; exit 3")
    with pytest.raises(InputError, match=r"status 3.*newer than this version"):
        read(report)


def test_a_killed_reader_leaves_no_export_running_or_on_disk(report, fake_nsys, tmp_path):
    os.mkfifo(alive := tmp_path / "alive")
    fake_nsys(f'exec >"{alive}"; dirname "$5"; sleep 60; echo survived')
    program = "import sys, kernelpair.readers.files as f; f.read_file(sys.argv[1], cache=False)"
    with subprocess.Popen([sys.executable, "-c", program, report]) as reader, alive.open() as pipe:
        folder = Path(pipe.readline().strip())
        assert folder.name.startswith("kernelpair-")
        reader.kill()
        assert pipe.read() == ""
    for _ in range(600):
        if folder.exists():
            time.sleep(0.05)
    assert not folder.exists()
