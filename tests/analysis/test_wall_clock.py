"""Wall time and the ledger, on generated traces whose host delays are known."""

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelpair import Options, compare, render
from sample_traces.generator import Kernel, Model, Pause, slowed
from tests.analysis.recordings import events_of

MODEL = Model(layers=3)
STEP = [k for k in MODEL.step() if not k.helper]
BUSY = sum(k.duration_us for k in STEP)
SERVED = {"annotations": "vllm", "host": "graph", "step_gap_us": 10}
STALL = ("engine.py(5): step", "output.py(7): detokenize")

places = st.integers(0, len(STEP) - 1)
pauses = st.builds(
    Pause,
    us=st.integers(0, 3000),
    calls=st.sampled_from([(), ("prepare",), STALL]),
    before=places,
    synchronizes=st.booleans(),
    steps=st.none() | st.sets(st.integers(0, 5)),
)
recordings = st.fixed_dictionaries(
    {
        "annotations": st.sampled_from(["none", "vllm"]),
        "host": st.sampled_from(["none", "graph", "launches", "modules"]),
        "host_gap_us": st.sampled_from([1, 30]),
        "runs_ahead": st.booleans(),
        "overlap": st.sampled_from([0, 0.3]),
        "noise": st.just(0.05),
        "pauses": st.lists(pauses, max_size=2).map(tuple),
    }
)
steps = st.sampled_from(
    [
        [STEP],
        [STEP] * 6,
        [[Kernel("early_kernel", 2, stream=9), *STEP]] * 5,
        [MODEL.step(batch=n) for n in (8, 9, 8, 12, 10)],
        [Model("tensor_parallel", 3).step()] * 4,
        [Model("training", 2).step()] * 4,
    ]
)


def codes(result):
    return {warning.code for warning in result.warnings}


def idle_rows(result):
    return [row for row in result.judged[0].ledger if row.kind == "idle"]


@given(steps, recordings)
def test_wall_times_add_up_to_the_recording(recorded, steps, recording):
    profile = recorded(steps, **recording)
    events = profile.trace.events
    length = (events.start + events.duration).max() - events.start.min()
    assert sum(step.wall_us for step in profile.steps) == pytest.approx(length / 1000)


@given(steps, recordings, recordings)
def test_the_ledger_adds_up_and_swapping_mirrors_it(recorded, steps, first, second):
    a, b = recorded(steps, **first), recorded(steps, **second)
    result, swapped = compare(a, b), compare(b, a)
    for judged in (*result.judged, *result.phases):
        for side in "ab":
            total = sum(row.times.of(side) for row in judged.ledger)
            assert total == pytest.approx(judged.times.wall.of(side), rel=1e-4)
    own = [(x.kind, x.name, round(x.times.gap_us, 3)) for x in result.judged[0].ledger]
    mirror = [(x.kind, x.name, -round(x.times.gap_us, 3)) for x in swapped.judged[0].ledger]
    assert sorted(own) == sorted(mirror)


@given(steps, recordings)
def test_wall_time_is_that_of_the_steps(recorded, steps, recording):
    """The ledger is summed from events and gaps, and the steps' times from their ends."""
    result = compare(
        recorded(steps, **recording), None, Options(steps=range(1, 99)) if steps[1:] else Options()
    )
    for phase in result.phases:
        counted = [result.a.profile.steps[index] for index in phase.steps_a]
        if all(step.wait_is_known for step in counted) and "UNKNOWN_WAIT" not in str(
            phase.verdict.codes
        ):
            mean = sum(step.wall_us * result.a.weight[step.index] for step in counted)
            assert phase.times.wall.a_us == pytest.approx(mean, rel=1e-6)


@given(places, st.integers(2000, 30_000), st.sampled_from(["graph", "launches", "modules"]))
def test_a_planted_delay_is_the_top_row(recorded, place, delay, host):
    recording = SERVED | {"host": host, "noise": 0.02}
    a = recorded([STEP] * 5, **recording)
    b = recorded([STEP] * 5, **recording, pauses=(Pause(us=delay, calls=STALL, before=place),))
    result = compare(a, b)
    top = result.phases[0].ledger[0]
    # The GPU hides the part of the delay in which it still has kernels queued.
    hidden = sum(k.duration_us for k in STEP[:place])
    assert (top.kind, top.name) == ("idle", "host work in detokenize")
    assert "called by step (engine.py:5)" in top.where
    assert top.times.gap_us == pytest.approx(hidden - delay, abs=70)
    assert result.verdict.outcome == "a_faster"
    assert top.times.gap_us == pytest.approx(result.verdict.wall.gap_us, abs=30)


@pytest.mark.parametrize("offset", [-40_000, 0, 40_000])
def test_offset_clocks_change_no_reason(recorded, offset):
    pause = Pause(us=900, calls=STALL)
    result = compare(recorded([STEP] * 4, **SERVED, pauses=(pause,), gpu_clock_us=offset))
    assert [row.reason for row in idle_rows(result)] == ["host work", "queued"]
    assert "detokenize" in idle_rows(result)[0].name


def test_a_synchronization_is_named_with_its_caller(recorded):
    pause = Pause(us=40, calls=("sampler.py(9): sample",), before=len(STEP) - 1, synchronizes=True)
    result = compare(recorded([STEP] * 4, **SERVED | {"host": "operators"}, pauses=(pause,)))
    top = idle_rows(result)[0]
    assert top.name == "synchronization: aten::item in sample"
    assert top.times.a_us == pytest.approx(45, abs=3)


def test_long_work_after_a_synchronization_is_host_work(recorded):
    pause = Pause(us=900, calls=STALL, before=len(STEP) - 1, synchronizes=True)
    assert (
        idle_rows(compare(recorded([STEP] * 4, **SERVED, pauses=(pause,))))[0].reason == "host work"
    )


def test_launch_overhead_is_one_row_that_counts_launches(recorded):
    result = compare(recorded([STEP] * 3, host="operators", host_gap_us=300, step_gap_us=0))
    top = idle_rows(result)[0]
    assert top.name == "launch overhead" and "graphs" in top.advice
    assert top.where.startswith(f"{len(STEP) - 1} late launches, above all before aten::")


def test_a_graph_replay_is_not_told_to_try_graphs(recorded):
    pauses = tuple(Pause(us=20, before=place) for place in range(len(STEP)))
    result = compare(recorded([slowed(STEP, 0.05)] * 3, **SERVED, pauses=pauses))
    assert idle_rows(result)[0].reason == "launch overhead" and "HOST_BOUND" in codes(result)
    assert not any("try graphs" in x.suggestion.lower() for x in result.warnings)


def test_late_launches_beside_a_graph_are_told_to_join_it(written):
    events = events_of([STEP] * 3, **SERVED | {"step_gap_us": 500})
    kernels = [x for x in events if x.get("cat") in ("kernel", "gpu_memset")]
    replay = next(x for x in events if "GraphLaunch" in x.get("name", ""))
    for step in (1, 2):  # three eager kernels before the replay, each 15 us late
        for n in range(3):
            ts = kernels[step * len(STEP)]["ts"] - 60 + 18 * n
            ids = {"correlation": 10**6 + 10 * step + n}
            events.append(
                replay | {"name": "cudaLaunchKernel", "ts": ts - 2, "dur": 1, "args": ids}
            )
            args = kernels[0]["args"] | ids
            events.append(kernels[0] | {"name": "add_kernel", "ts": ts, "dur": 3, "args": args})
    (row,) = (x for x in idle_rows(compare(written(events))) if x.reason == "launch overhead")
    assert "outside the graph" in row.advice


def test_gaps_with_work_queued_are_not_blamed_on_the_host(recorded):
    result = compare(recorded([slowed(STEP, 0.02)] * 9, **SERVED | {"step_gap_us": 0}))
    assert {"IDLE_WHILE_QUEUED", "HOST_BOUND"} & codes(result) == {"IDLE_WHILE_QUEUED"}


def test_without_launches_the_place_is_given_and_what_to_record(recorded):
    (top, *_) = idle_rows(compare(recorded([STEP] * 4, step_gap_us=900)))
    assert (top.reason, top.where) == ("unknown", "between steps")
    assert "record" in top.advice


def test_one_wait_pairs_with_another_whatever_their_names(recorded):
    a = recorded([STEP] * 4, **SERVED, pauses=(Pause(us=900, calls=STALL),))
    for b in (
        recorded([STEP] * 4, **SERVED, pauses=(Pause(us=900, calls=("schedule",)),)),
        recorded([STEP] * 4, step_gap_us=910),
    ):
        assert max(abs(row.times.gap_us) for row in idle_rows(compare(a, b))) < 5


def test_a_scheduler_that_runs_ahead_hides_its_time(recorded):
    step = [Kernel("write_tokens", 2, stream=9), *STEP]
    recording = SERVED | {"host": "launches", "step_gap_us": BUSY / 2, "runs_ahead": True}
    result = compare(recorded([step] * 9, **recording))
    assert result.verdict.wall.a_us == pytest.approx(BUSY + 0.4 * len(STEP), rel=0.01)
    assert result.phases[0].times.step.a_us > 1.3 * BUSY
    assert "HOST_BOUND" not in codes(result)


def test_the_first_step_is_given_the_mean_wait_of_the_others(recorded):
    few, many = (recorded([STEP] * n, **SERVED | {"step_gap_us": 90}) for n in (3, 30))
    assert compare(few, many).verdict.wall.ratio == pytest.approx(1)


def test_with_one_step_neither_side_counts_the_wait(recorded):
    one, many = (recorded([STEP] * n, **SERVED | {"step_gap_us": 900}) for n in (1, 5))
    result = compare(one, many)
    assert result.verdict.outcome == "no_difference" and "UNKNOWN_WAIT" in codes(result)
    assert "between steps is unknown" in result.verdict.caveat


def test_a_wait_that_was_seen_once_is_called_so(recorded):
    two, three = (recorded([STEP] * n, **SERVED | {"step_gap_us": 900}) for n in (2, 3))
    assert "WAIT_SEEN_ONCE" in codes(compare(two)) - codes(compare(three))


def test_a_long_pause_after_another_phase_is_no_wait_of_this_one(recorded):
    prefill = MODEL.step("prefill")
    pause = Pause(us=1e6, steps={3})
    profile = recorded([prefill, STEP, STEP, prefill], host="graph", pauses=(pause,))
    assert max(phase.times.wall.a_us for phase in compare(profile).phases) < 10_000


@pytest.mark.parametrize(("us", "counted"), [(1000, 1000), (1e5, 0)])
def test_a_pause_in_the_only_step_is_left_out_where_it_dwarfs_the_step(recorded, us, counted):
    result = compare(recorded([STEP], **SERVED, pauses=(Pause(us=us, before=1),)))
    assert result.verdict.wall.a_us == pytest.approx(BUSY + counted, abs=30)
    assert "LONG_PAUSE" in codes(result) and "pause" in result.verdict.caveat
    shares = re.findall(r"(\d+)%", "".join(render(result, "text", table="summary")))
    assert max(map(int, shares)) == 100


def test_idle_time_inside_a_step_ignores_copies_outside_it(recorded):
    copy = Kernel("Memcpy HtoD (Pageable -> Device)", 300, kind="gpu_memcpy")
    times = compare(recorded([[copy, *STEP]] * 3, **SERVED)).phases[0].times
    assert times.idle.a_us == pytest.approx(0.4 * (len(STEP) - 1))


def test_python_stacks_are_mentioned_where_host_time_decides(recorded):
    def run(host, gap):
        return recorded([STEP] * 4, host=host, step_gap_us=gap)

    assert "HOST_SLOWED_BY_STACKS" in codes(compare(run("python", 900), run("python", 0)))
    assert "HOST_SLOWED_BY_STACKS" not in codes(compare(run("python", 0), run("python", 0)))
    result = compare(run("python", 900), run("operators", 0))
    assert "STACKS_ON_ONE_SIDE" in codes(result) and not result.verdict.like_for_like
    assert compare(run("python", 0), run("operators", 900)).verdict.like_for_like


def test_one_place_with_two_shapes_is_two_rows(recorded):
    step = Model("twin_stacks", 4).step("prefill")
    narrow = [
        replace(k, duration_us=k.duration_us * 9) if k.stack == 1 and k.op == "attention" else k
        for k in step
    ]
    result = compare(*(recorded([x], host="operators") for x in (narrow, step)))
    top, *rest = (row for row in result.phases[0].ledger if row.name.startswith("attention ["))
    assert "stack 2" in top.where and [row.times.gap_us for row in rest] == [0]


def test_unlike_work_gets_both_times_and_no_factor(recorded):
    a, b = (recorded([MODEL.step("prefill", tokens=n)] * 2, **SERVED) for n in (512, 4096))
    text = compare(a, b).verdict.text
    assert text.startswith("Not like for like, workloads differ: A ") and text.endswith("a token)")
    assert "x faster" not in text


def test_stacks_are_not_blamed_for_waits_that_a_trace_without_launches_has_too(recorded):
    stacks = recorded([STEP] * 4, host="python", annotations="vllm", step_gap_us=900)
    bare = recorded([STEP] * 4, annotations="vllm", step_gap_us=900)
    assert "STACKS_ON_ONE_SIDE" not in codes(compare(stacks, bare))
    assert "STACKS_ON_ONE_SIDE" in codes(compare(stacks, recorded([STEP] * 4, annotations="vllm")))


@pytest.mark.parametrize(("wait", "listed"), [(900, True), (10, False)])
def test_much_idle_time_is_the_first_thing_to_fix_even_with_no_reason(recorded, wait, listed):
    fixes = compare(recorded([STEP] * 4, step_gap_us=wait)).judged[0].fixes
    assert any(fix.kind == "idle" and "record" in fix.remedy for fix in fixes[:1]) == listed


def test_the_users_code_inside_an_operator_names_its_wait(written):
    def call(category, name, at, us, **args):
        return {"ph": "X", "cat": category, "name": name, "ts": at, "dur": us, "args": args}

    events = []
    for number in range(1, 7):
        at, host = 3000 * number, {"pid": 9, "tid": 9}
        events += [
            call("cpu_op", "mylib::routed", at, 2500) | host,
            call("user_annotation", "plan_experts", at + 10, 2400) | host,
            call("cuda_runtime", "cudaLaunchKernel", at + 2450, 5, correlation=number) | host,
            call("kernel", "work", at + 2460, 500, correlation=number, device=0, stream=7),
        ]
    assert compare(written(events)).judged[0].ledger[0].name == "host work in plan_experts"
