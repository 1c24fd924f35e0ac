import gc
import json
import os
import random
import weakref

import pytest

from kernelpair.findings.straggler import mark_straggler
from kernelpair.model.options import TraceInput
from kernelpair.readers.load import load
from kernelpair.readers.ranks import folder
from kernelpair.readers.ranks import summary as ranks
from kernelpair.support.errors import InputError
from tests.readers.formats import writers
from tests.readers.formats.writers import codes, make_run

FRONT_END = [{"ph": "X", "cat": "cpu_op", "name": "f", "pid": 1, "tid": 1, "ts": 1, "dur": 2}]


def kernel(name, start, duration, device=0, pid=None, stream=7):
    pid = device if pid is None else pid
    event = {"ph": "X", "cat": "kernel", "name": name, "pid": pid, "tid": stream}
    return event | {"ts": start, "dur": duration, "args": {"device": device, "stream": stream}}


def write(path, events, rank=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    header = {} if rank is None else {"distributedInfo": {"rank": rank}}
    path.write_text(json.dumps(header | {"traceEvents": events}))
    return path


def lockstep(compute):
    """`compute[step][rank]` in microseconds. Each step ends in an all-reduce of 10 us."""
    events, now = [[] for _ in compute[0]], 1000
    for times in compute:
        for rank, time in enumerate(times):
            events[rank].append(kernel("gemm", now, time, rank))
            events[rank].append(kernel("ncclAllReduce", now + time, max(times) - time + 10, rank))
        now += max(times) + 15
    return events


def run_folder(path, compute):
    for rank, events in enumerate(lockstep(compute)):
        write(path / f"host_{90 - rank}.json", events, rank)
    return path


def opened(path, jobs=1, on_progress=None, **choice):
    loaded = load(
        TraceInput(path, **choice),
        is_communication=lambda name: "nccl" in name,
        jobs=jobs,
        cache=False,
        on_progress=on_progress,
    )
    return mark_straggler(*loaded)


EVEN = [[100, 101, 102, 103]] * 12


def test_a_folder_gives_its_first_rank_and_says_so(tmp_path):
    write(tmp_path / "a_front_end.json", FRONT_END * 500)
    (tmp_path / "server.log").write_text("started")
    trace, times = opened(run_folder(tmp_path, EVEN))
    assert [(t.rank, t.chosen) for t in times] == [(r, r == 0) for r in range(4)]
    skipped, chosen = trace.warnings
    assert (skipped.code, "a_front_end.json" in skipped.message) == ("FILES_SKIPPED", True)
    assert chosen.message == "Using rank 0 (GPU 0), one of 4 GPUs, from host_90.json."
    assert (chosen.severity, "--rank (0-3)" in chosen.suggestion) == ("info", True)


@pytest.mark.parametrize("choice", [{"rank": 2}, {"device": 2}, {"rank": 2, "device": 2}])
def test_choosing(tmp_path, choice):
    trace, times = opened(run_folder(tmp_path, EVEN), **choice)
    assert (trace.rank, trace.device.index, trace.events.duration[0]) == (2, 2, 102_000)
    assert [t.rank for t in times if t.chosen] == [2]


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ({"rank": 9}, r"from rank 9\. Pass --rank .*: 0-3"),
        ({"device": 9}, r"on GPU 9\. Pass --device .*: 0-3"),
        ({"rank": 1, "device": 2}, r"Rank 1 has no kernels on GPU 2\. .*: 1\."),
    ],
)
def test_a_wrong_choice_lists_the_right_ones(tmp_path, choice, words):
    with pytest.raises(InputError, match=words):
        opened(run_folder(tmp_path, EVEN), **choice)


def test_one_gpu_needs_no_remark(tmp_path):
    path = write(tmp_path / "t.json", [kernel("gemm", 5, 5)])
    trace, (times,) = opened(path, rank=0)
    assert (trace.warnings, times.chosen, times.straggler) == ((), True, False)
    with pytest.raises(InputError, match="records no ranks"):
        opened(path, rank=1)


def test_a_gpu_that_was_only_touched_is_passed_over(tmp_path):
    events = [kernel("fill", 1, 1, 0), *(kernel("gemm", 10 * i, 5, 3) for i in range(1, 20))]
    path = write(tmp_path / "t.json", events)
    assert (opened(path)[0].device.index, len(opened(path)[0].events)) == (3, 19)
    assert len(opened(path, device=0)[0].events) == 1


def test_a_merged_trace_has_ranks(tmp_path):
    events = [kernel("gemm", 10, 5 + rank, rank, f"[TP0{rank}] {rank}") for rank in range(3)]
    trace, times = opened(write(tmp_path / "merged.json", events), rank=1)
    assert (trace.events.duration.tolist(), len(times)) == ([6000], 3)


def test_times_add_up_to_the_recording(tmp_path):
    events = [kernel("gemm", 100, 50), kernel("nccl", 130, 50, stream=8), kernel("gemm", 200, 7)]
    _, (times,) = opened(write(tmp_path / "t.json", events))
    assert (times.compute_us, times.communication_us, times.idle_us) == (57, 30, 20)


def noisy(seed, late=0):
    rng = random.Random(seed)
    return [[rng.randint(80, 120) + late * (r == 2) for r in range(4)] for _ in range(200)]


@pytest.mark.parametrize(
    ("compute", "straggler", "code"),
    [
        ([[100, 100, 140, 100]] * 12, [2], "STRAGGLER"),
        ([[100, 140]] * 12, [1], "STRAGGLER"),
        (noisy(1, late=30), [2], "STRAGGLER"),
        (EVEN, [], None),
        ([[100, 100, 9000, 100], *EVEN], [], None),  # its profiler started late
        ([*EVEN, [100, 100, 9000, 100], *EVEN], [], None),
        ([[100, 100, 140, 100]] * 3, [], None),
        ([[100, 139, 140, 100, 100, 100]] * 12, [], "UNEVEN_RANKS"),
        ([[100, 140], [140, 100]] * 6, [], "UNEVEN_RANKS"),
    ],
)
def test_a_straggler_is_named_only_on_evidence(tmp_path, compute, straggler, code):
    trace, times = opened(run_folder(tmp_path, compute))
    assert [t.rank for t in times if t.straggler] == straggler
    assert codes(trace)[1:] == ([code] if code else [])


@pytest.mark.parametrize("seed", range(5))
def test_noise_is_no_straggler(tmp_path, seed):
    assert not any(t.straggler for t in opened(run_folder(tmp_path, noisy(seed)))[1])


def test_ranks_with_different_collectives_are_not_compared(tmp_path):
    first, second = lockstep([[100, 140]] * 12)
    write(tmp_path / "a.json", first, 0)
    write(tmp_path / "b.json", [e | {"name": e["name"] + "Send"} for e in second], 1)
    assert codes(opened(tmp_path)[0]) == ["GPU_CHOSEN"]


@pytest.mark.parametrize(
    ("names", "numbers", "says_so"),
    [
        (["tp8_rank10.json", "tp8_rank3.json"], [3, 10], False),
        (["1-TP-10.json", "1-TP-3.json"], [3, 10], False),
        (["tp8_1000.json", "tp8_999.json"], [0, 1], True),
    ],
)
def test_ranks_from_names(tmp_path, names, numbers, says_so):
    for name, events in zip(names, lockstep([[100, 101]] * 3), strict=True):
        write(tmp_path / "node" / name, events)
    trace, times = opened(tmp_path)
    assert [t.rank for t in times] == numbers
    assert (trace.rank, trace.events.duration[0]) == (numbers[0], 101_000)
    assert opened(tmp_path, rank=numbers[1])[0].events.duration[0] == 100_000
    assert ("RANKS_NUMBERED" in codes(trace)) == says_so


def test_unranked_files_of_one_gpu_may_be_two_runs(tmp_path):
    write(tmp_path / "after.json", [kernel("gemm", 1, 5)])
    write(tmp_path / "before.json", [kernel("gemm", 1, 6)])
    warning = opened(tmp_path)[0].warnings[0]
    assert (warning.code, warning.severity) == ("RANKS_NUMBERED", "warning")


def test_replicas_that_are_each_rank_0_can_all_be_chosen(tmp_path):
    for name, events in zip("ab", lockstep([[100, 101]] * 3), strict=True):
        write(tmp_path / name, events, 0)
    assert opened(tmp_path, rank=1)[0].device.index == 1


def test_the_newest_of_several_recordings_is_used(tmp_path):
    os.utime(write(tmp_path / "a.json", [kernel("gemm", 1, 5)], 0), (1, 1))
    write(tmp_path / "b.json", [kernel("gemm", 1, 6)], 0)
    trace, times = opened(tmp_path)
    assert (trace.events.duration.tolist(), len(times)) == ([6000], 1)
    assert codes(trace) == ["SEVERAL_RECORDINGS", "GPU_CHOSEN"]
    assert "not a.json" in trace.warnings[0].message


def test_one_recording_in_several_formats_counts_once(tmp_path):
    writers.rocprof_csv_set(tmp_path / "7", make_run())
    writers.rocpd(tmp_path / "7_results.db", make_run())
    trace, times = opened(tmp_path)
    assert (len(times), codes(trace), len(trace.spans)) == (1, ["GPU_CHOSEN"], 3)


def test_a_rank_that_died(tmp_path):
    (run_folder(tmp_path, EVEN) / "rank4.json").touch()
    cut = tmp_path / "host_90.json"
    cut.write_text(cut.read_text()[:-400])
    trace, _ = opened(tmp_path)
    assert (trace.rank, codes(trace)) == (1, ["MISSING_RANKS", "GPU_CHOSEN"])
    with pytest.raises(InputError, match=r"rank4\.json: The file is empty"):
        opened(tmp_path, rank=4)


def test_folders_that_are_no_run(tmp_path):
    with pytest.raises(InputError, match="holds no files"):
        opened(tmp_path)
    write(tmp_path / "front.json", FRONT_END)
    with pytest.raises(InputError, match=r"no usable GPU trace\. front\.json: .*host activity"):
        opened(tmp_path)
    write(tmp_path / "a.json", [kernel("gemm", 1, 5)])
    write(tmp_path / "b.json", [kernel("conv", 1, 6)])
    with pytest.raises(InputError, match="not the ranks of one run"):
        opened(tmp_path)


def test_in_parallel(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "PARALLEL_FROM_BYTES", 0)
    write(run_folder(tmp_path, noisy(1, late=30)) / "front.json", FRONT_END)
    progress = []
    trace, times = opened(tmp_path, jobs=2, on_progress=lambda *p: progress.append(p))
    alone, times_alone = opened(tmp_path)
    assert (times, trace.warnings) == (times_alone, alone.warnings)
    size = sum(file.stat().st_size for file in tmp_path.iterdir())
    assert (progress, progress[-1]) == (sorted(progress), (size, size))


def test_other_ranks_are_not_held_in_memory(tmp_path, monkeypatch):
    alive, counts, summarize = weakref.WeakSet(), [], ranks.summarize

    def watch(traces, *rest):
        alive.add(traces[0].events)
        gc.collect()
        counts.append(len(alive))
        return summarize(traces, *rest)

    monkeypatch.setattr(ranks, "summarize", watch)
    opened(run_folder(tmp_path, [[100] * 8] * 3))
    assert (len(counts), max(counts)) == (8, 2)
