"""Runs with known transfers and planted delays."""

import csv
import random

import numpy as np
import pytest

from kernelpair import TraceInput, compare, render
from kernelpair.findings.collectives.waits import find_waits
from tests.readers.chrome.traces import H100, call, document, event, kernel

TRANSFER, STEPS = 100, 8
SIZED = {"Collective name": "allreduce", "dtype": "BFloat16", "Process Group Name": "0"}
SIZED |= {"In msg nelems": 10**6, "Out msg nelems": 10**6, "Group size": 4}


def run(compute, idle=lambda rank, step: 0, ranks=4, args=SIZED, name="ncclDevKernel_Generic"):
    """Each rank's events. A step is a norm, a GEMM and a collective, which ends on all at once."""
    events, now = [[] for _ in range(ranks)], 1000
    for step in range(STEPS):
        ready = [now + 20 + idle(rank, step) + compute(rank, step) for rank in range(ranks)]
        end = max(ready) + TRANSFER
        for rank, own in enumerate(events):
            stall, ids = idle(rank, step), 3 * step
            own += [
                event("user_annotation", f"ProfilerStep#{step}", now - 5, end - now),
                event("user_annotation", "next_batch", now + 1, stall),
                call(now - 2, ids + 1),
                kernel("rms_norm_kernel", now, 20, ids + 1, rank),
                call(now + 5 + stall, ids + 2),
                kernel("gemm_tn", now + 20 + stall, compute(rank, step), ids + 2, rank),
                call(now + 10 + stall, ids + 3),
                kernel(name, ready[rank], end - ready[rank], ids + 3, rank, **args),
            ]
        now = end + 10
    return events


def folder(path, events):
    path.mkdir(exist_ok=True)
    for rank, own in enumerate(events):
        (path / f"rank{rank}.json").write_bytes(document(own, H100))
    return path


def row(source):
    (found,) = csv.DictReader(
        "".join(render(compare(source), "csv", table="collectives")).splitlines()
    )
    return found


def numbers(found, *names):
    return [float(found[name]) if found[name] else None for name in names]


def slow_rank_2(rank, step):
    return 300 + 250 * (rank == 2)


@pytest.mark.parametrize("scope", ["", "(anonymous namespace)::"])
def test_a_kernels_parameters_do_not_name_its_collective(tmp_path, scope):
    name = f"void {scope}ncclDevKernel_Broadcast_RING_LL(AllReduceParams)"
    assert row(folder(tmp_path, run(slow_rank_2, args={}, name=name)))["kind"] == "broadcast"


def test_ranks_tell_transfer_from_waiting_and_name_the_late_one(tmp_path):
    found = row(folder(tmp_path, run(slow_rank_2)))
    assert (found["kind"], found["dtype"], found["waiting_from"]) == ("all_reduce", "bf16", "ranks")
    assert numbers(found, "bytes", "calls", "total_us", "exposed_us") == [2e6, 1, 350, 350]
    assert numbers(found, "transfer_us", "waiting_us", "late_rank", "late_share") == [
        100,
        250,
        2,
        1,
    ]
    assert numbers(found, "bus_gb_s") == [30]  # 2 x 3/4 x 2 MB in 100 us
    assert found["late_doing"] == "computing, longest in gemm_tn"


def test_the_late_rank_itself_waits_for_nobody(tmp_path):
    found = row(TraceInput(folder(tmp_path, run(slow_rank_2)), rank=2))
    assert numbers(found, "waiting_us", "late_rank") == [0, 2]


def test_a_late_host_is_named(tmp_path):
    result = compare(folder(tmp_path, run(lambda *_: 900, lambda rank, _: 400 * (rank == 3))))
    text = " ".join("".join(render(result, "text", table="collectives")).split())
    assert "100% of the waiting: rank 3 (GPU 3), which was idle, its host in next_batch." in text


def test_no_rank_is_late_by_noise(tmp_path):
    found = row(folder(tmp_path, run(lambda rank, step: 300 + (rank + step) % 4)))
    assert (found["waiting_from"], found["late_rank"]) == ("ranks", "")


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("flaw", ["another clock", "a late start"])
def test_every_planted_wait_comes_back(tmp_path, seed, flaw):
    rng = random.Random(seed)
    compute = np.array([[rng.randint(300, 600) for _ in range(STEPS)] for _ in range(4)])
    events = run(lambda rank, step: int(compute[rank, step]), args={})
    if flaw == "another clock":
        events[1] = [e | {"ts": e["ts"] + 987_654_321} for e in events[1]]
    else:
        events[1], compute[1, 0] = events[1][8:], 0
    waits = find_waits(compare(folder(tmp_path, events)).a.profile)
    assert waits.waiting.tolist() == (1000 * (compute.max(axis=0) - compute[0])).tolist()
    assert waits.late.tolist() == compute.argmax(axis=0).tolist()


@pytest.mark.parametrize("args", [SIZED, {}], ids=["by size", "by place"])
def test_one_rank_tells_them_apart_by_repeats(tmp_path, args):
    events = run(lambda rank, step: 300 + 20 * step * (rank == 1), args=args)
    found = row(folder(tmp_path, events[:1]))
    assert (found["waiting_from"], found["late_rank"]) == ("repeats", "")
    assert numbers(found, "transfer_us", "waiting_us") == [100, 70]


def test_nothing_is_claimed_of_two_repeats(tmp_path):
    found = row(folder(tmp_path, [run(slow_rank_2)[0][:16]]))
    assert (numbers(found, "total_us", "waiting_us"), found["waiting_from"]) == ([350, None], "")


@pytest.mark.parametrize(
    "events",
    [
        run(slow_rank_2)[:2],
        run(slow_rank_2, args={}, name="ncclDevKernel_SendRecv"),
        [run(slow_rank_2, args=SIZED | {"Process Group Name": str(r)})[r] for r in range(4)],
    ],
    ids=["half of the group", "point to point", "other groups"],
)
def test_ranks_that_cannot_tell_are_not_asked(tmp_path, events):
    found = row(folder(tmp_path, events))
    assert (found["waiting_from"], found["late_rank"]) == ("repeats", "")


def test_compute_hides_the_waiting_and_leaves_the_transfer_exposed(tmp_path):
    events = run(slow_rank_2)
    events[0] += [
        kernel("gemm_nn", e["ts"], 200, e["args"]["correlation"] + 100, stream=9)
        for e in events[0]
        if e["name"].startswith("nccl")
    ]
    found = row(folder(tmp_path, events))
    assert numbers(found, "hidden_us", "exposed_us", "waiting_us") == [200, 150, 250]
    assert set(find_waits(compare(tmp_path).a.profile).exposed_waiting) == {50_000}


@pytest.mark.parametrize(
    ("ranks_of_b", "gaps"),
    [(4, {"waiting for other ranks": 250}), (1, {"communication": 250})],
    ids=["both have ranks", "only A has"],
)
def test_the_ledger_sets_waiting_apart_on_equal_evidence(tmp_path, ranks_of_b, gaps):
    a = folder(tmp_path / "a", run(slow_rank_2))
    b = folder(tmp_path / "b", run(lambda *_: 300)[:ranks_of_b])
    rows = [x for x in compare(a, b).judged[0].ledger if x.kind == "communication"]
    assert {x.name: round(x.times.gap_us) for x in rows if round(x.times.gap_us)} == gaps
    assert sum(x.times.a_us for x in rows) == pytest.approx(350)


def test_eight_real_ranks(real_traces):
    waits = find_waits(compare(real_traces / "dlrm_8_ranks").a.profile)
    assert waits.late.tolist() == [7, 7, 7, 7, 7, 5, 5, 4]
    assert (waits.duration - waits.waiting).tolist() == [
        1000 * us for us in (10, 8, 7, 7, 86, 10, 20, 69)
    ]
