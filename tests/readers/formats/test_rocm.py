import pytest

from kernelpair.model.trace import Geometry
from kernelpair.readers.files import read_file
from kernelpair.readers.source import compression
from kernelpair.support.errors import InputError
from tests.readers.chrome.traces import content
from tests.readers.formats import writers
from tests.readers.formats.writers import codes, execute, expected, kernels_of, make_run, read

RUN = make_run(steps=40)


@pytest.mark.parametrize("piece", [1, 37, 700, 5000, 1 << 20])
@pytest.mark.parametrize("layout", [{}, {"indent": 2, "separators": None}, {"sort_keys": True}])
def test_any_piece_size_and_layout_of_json(tmp_path, monkeypatch, piece, layout):
    monkeypatch.setattr(compression, "BLOCK_BYTES", piece)
    monkeypatch.setattr(compression, "HEAD_BYTES", 64)
    trace = read(writers.rocprof_json(tmp_path / "trace", RUN, **layout))
    assert kernels_of(trace) == expected(RUN)
    assert (len(trace.launches), len(trace.spans), trace.warnings) == (40 + 4 + 39, 40, ())


@pytest.mark.parametrize("block", [50, 1000])
def test_any_piece_size_of_csv(tmp_path, monkeypatch, block):
    monkeypatch.setattr(compression, "BLOCK_BYTES", block)
    run, path = make_run(steps=200), tmp_path / "trace"
    path.write_text(writers.table(writers.rocprof_rows(run), lineterminator="\r\n"))
    trace = read(path)
    assert (kernels_of(trace), trace.warnings) == (expected(run), ())


@pytest.mark.parametrize("junk", [b"\x9f\xc3", b"\x01\n"])
def test_junk_in_call_arguments_costs_nothing(tmp_path, junk):
    path = writers.rocprof_json(tmp_path / "trace", RUN)
    path.write_bytes(path.read_bytes().replace(b"JUNK", junk))
    trace = read(path)
    assert (kernels_of(trace), trace.warnings) == (expected(RUN), ())
    assert (trace.events.launch >= 0).all()


@pytest.mark.parametrize("victim", [0, 70, 159])
def test_a_damaged_dispatch_costs_only_itself(tmp_path, victim):
    path = writers.rocprof_json(tmp_path / "trace", RUN)
    path.write_text(path.read_text().replace(f":{RUN.kernels[victim].start},", ':"{],'))
    trace = read(path)
    assert kernels_of(trace) == expected(RUN)[:victim] + expected(RUN)[victim + 1 :]
    assert codes(trace) == ["DAMAGED_TRACE"]
    assert "1 skipped (1 of them on the GPU)" in trace.warnings[0].message


def test_processes_keep_their_own_kernel_ids(tmp_path):
    other = make_run()
    other.kernels = other.kernels[2:]
    first, second = read_file(writers.rocprof_json(tmp_path / "trace", RUN, other), cache=False)
    assert (first.rank, kernels_of(first)) == (0, expected(RUN))
    assert (second.rank, kernels_of(second)) == (1, expected(other))


def test_json_cut_before_the_names_is_refused(tmp_path):
    path = writers.rocprof_json(tmp_path / "trace", RUN, sort_keys=True)
    path.write_text(path.read_text().partition('"kernel_symbols"')[0])
    with pytest.raises(InputError, match="cut off, and its kernel names are lost"):
        read(path)


def test_queues_stand_in_where_there_are_no_streams(tmp_path):
    rows = [row[:3] + row[4:] for row in writers.rocprof_rows(RUN)]
    (path := tmp_path / "trace").write_text(writers.table(rows))
    assert set(read(path).events.stream) == {3}


def test_a_bad_file_beside_the_kernel_trace_costs_no_kernel(tmp_path):
    path = writers.rocprof_csv_set(tmp_path / "1", RUN)
    (tmp_path / "1_hip_api_trace.csv").write_text("nothing")
    trace = read(path)
    assert (kernels_of(trace), codes(trace)) == (expected(RUN), ["DAMAGED_SIDE_FILE"])


def test_the_cache_notices_the_files_beside_a_kernel_trace(tmp_path):
    path = writers.rocprof_csv_set(tmp_path / "1", RUN)
    assert len(read_file(path)[0].spans) == 40
    (tmp_path / "1_marker_api_trace.csv").unlink()
    assert len(read_file(path)[0].spans) == 0


def test_rpd_module_launches_give_their_grid_in_work_items(tmp_path):
    script = """
        UPDATE rocpd_string SET string = replace(string, 'hipLaunch', 'hipExtModuleLaunch');
        UPDATE rocpd_kernelapi SET gridX = gridX * workgroupX;
    """
    trace = read(execute(writers.rpd(tmp_path / "trace", RUN), script))
    assert trace.geometries == (Geometry(writers.GRID, writers.BLOCK, None, writers.SHARED),)


def test_a_lost_start_is_no_long_kernel(tmp_path):
    script = f"UPDATE rocpd_op SET start = 0 WHERE start = {RUN.kernels[5].start}"
    trace = read(execute(writers.rpd(tmp_path / "trace", RUN), script))
    assert kernels_of(trace)[0] == (RUN.kernels[5].name, 0, 0)


def test_rpd_from_the_newer_backend_has_work_items_and_copies_on_gpu_0(tmp_path):
    script = """
        UPDATE rocpd_string SET string = 'MEMORY_COPY_HOST_TO_DEVICE' WHERE string GLOB 'Copy*';
        UPDATE rocpd_op SET gpuId = 0
            WHERE opType_id = (SELECT id FROM rocpd_string WHERE string GLOB 'MEMORY*');
        UPDATE rocpd_kernelapi SET gridX = gridX * workgroupX;
    """
    trace = read(execute(writers.rpd(tmp_path / "trace", RUN), script))
    usual = read(writers.rpd(tmp_path / "usual", RUN))
    assert (trace.geometries, len(trace.events)) == (usual.geometries, len(usual.events))


@pytest.mark.parametrize(("grid", "blocks"), [("128 * rowid", {1, 2, 3, 4}), ("256", {256})])
def test_rpd_with_no_copies_shows_its_backend_by_its_grids(tmp_path, grid, blocks):
    rows = "(SELECT count(*) FROM rocpd_kernelapi k WHERE k.rowid <= rocpd_kernelapi.rowid)"
    script = f"UPDATE rocpd_kernelapi SET gridX = {grid.replace('rowid', rows)}"
    trace = read(execute(writers.rpd(tmp_path / "trace", RUN), script))
    assert {geometry.grid[0] for geometry in trace.geometries} == blocks


def test_rocpd_converts_calls_and_ranges_to_one_table(tmp_path):
    apart = read(path := writers.rocprof_csv_set(tmp_path / "1", RUN))
    tables = [tmp_path / f"1_{name}_api_trace.csv" for name in ("hip", "marker")]
    calls, ranges = (table.read_text() for table in tables)
    (tmp_path / "1_regions_trace.csv").write_text(calls + ranges.partition("\n")[2])
    for table in tables:
        table.unlink()
    assert content(read(path)) == content(apart)
