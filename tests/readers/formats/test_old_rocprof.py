"""The results.csv of rocprof and rocprofv2."""

import csv
from dataclasses import replace

import pytest

from kernelpair.model.trace import Geometry
from kernelpair.readers.files import read_file
from kernelpair.support.errors import InputError
from tests.readers.formats.writers import codes, expected, kernels_of, make_run, read, table

RUN = make_run()
FIRST = "Index,KernelName,gpu-id,queue-id,queue-index,pid,tid,grd,wgr,DispatchNs,BeginNs,EndNs"
SECOND = (
    "Dispatch_ID,Kernel_Name,GPU_ID,Queue_ID,Queue_Index,PID,TID,Grid_Size,Workgroup_Size,"
    "Correlation_ID,Start_Timestamp,End_Timestamp"
)


def results(path, kernels=RUN.kernels, header=FIRST, suffix=".kd"):
    rows = [
        [i, k.name + suffix, k.device, 3, i, k.pid, 9, 1536, 128, k.start - 700, k.start, k.end]
        for i, k in enumerate(kernels)
    ]
    titles = header.split(",")
    rows = [(row + [5] * len(titles))[: len(titles)] for row in rows]
    path.write_text(table([titles, *rows], quoting=csv.QUOTE_NONNUMERIC))
    return path


@pytest.mark.parametrize(
    ("header", "suffix"), [(FIRST, ".kd"), (FIRST, " [clone .kd]"), (SECOND, " (.kd)")]
)
def test_kernels_and_their_gpu(tmp_path, header, suffix):
    trace = read(results(tmp_path / "trace", header=header, suffix=suffix))
    assert (kernels_of(trace), trace.warnings) == (expected(RUN), ())
    assert (trace.device.index, trace.device.vendor, set(trace.events.stream)) == (2, "AMD", {3})
    assert trace.geometries == (Geometry((12, 1, 1), (128, 1, 1)),)


def test_a_kernel_is_launched_when_it_is_dispatched(tmp_path):
    trace = read(results(tmp_path / "trace"))
    assert (trace.events.start - trace.launches.start[trace.events.launch]).tolist() == [700] * 12


@pytest.mark.parametrize("header", [FIRST, SECOND])
def test_gpus_are_kept_apart(tmp_path, header):
    kernels = [*RUN.kernels, *(replace(k, device=5) for k in RUN.kernels[:3])]
    traces = read_file(results(tmp_path / "trace", kernels, header), cache=False)
    assert [(t.device.index, len(t.events)) for t in traces] == [(2, 12), (5, 3)]


def test_counters_make_the_gaps_untrue(tmp_path):
    assert codes(read(results(tmp_path / "t", header=f"{FIRST},SQ_WAVES"))) == [
        "COUNTERS_COLLECTED"
    ]


def test_a_run_without_timestamps_is_refused(tmp_path):
    with pytest.raises(InputError, match="--timestamp on"):
        read(results(tmp_path / "trace", header=FIRST.partition(",DispatchNs")[0]))


@pytest.mark.parametrize("cells", [",2,3,0,,", ',"n/a",3,0,400,'])
def test_an_unreadable_id_costs_no_kernel(tmp_path, cells):
    path = results(tmp_path / "trace")
    path.write_text(path.read_text().replace(",2,3,0,400,", cells))
    assert kernels_of(read(path)) == expected(RUN)


def test_host_calls_that_name_their_kernel_are_no_kernels(tmp_path):
    header = ["Domain", "Function", "Kernel_Name", "Start_Timestamp", "End_Timestamp"]
    rows = [["HIP_API_DOMAIN", "hipLaunchKernel", "gemm", at, at + 5] for at in (10, 20, 30)]
    (path := tmp_path / "trace").write_text(table([header, *rows]))
    with pytest.raises(InputError, match="lists host calls"):
        read(path)
