"""Nothing real is thrown away: stalls that recur, other batch sizes, whole iterations."""

from dataclasses import replace

import pytest

from kernelpair import Options, compare
from kernelpair.reports.gate import gate
from sample_traces.generator import Model, Pause, slowed
from tests.analysis.recordings import without_grids

MODEL = Model(layers=3)
STEP = MODEL.step()
SERVED = {"annotations": "vllm", "host": "graph", "step_gap_us": 10}
TRAINING = Model("training", 2)


def codes(result):
    return {warning.code for warning in result.warnings}


def passes(result, measure="wall"):
    return all(x.passed for x in gate(result, 3, measure))


@pytest.fixture
def stalling(recorded):
    def record(count, stalls, us=200):
        return recorded([STEP] * count, **SERVED, noise=0.01, pauses=(Pause(us=us, steps=stalls),))

    return record


@pytest.mark.parametrize(
    "stalls", [{3, 7, 11}, set(range(2, 200, 7)), {5, 6, 20, 21, 33, 50, 54, 57}]
)
def test_a_stall_that_recurs_is_counted(stalling, stalls):
    count = max(stalls) + 1
    result = compare(stalling(count, ()), stalling(count, stalls))
    assert -result.verdict.wall.gap_us == pytest.approx(200 * len(stalls) / count, rel=0.1)
    assert result.verdict.outcome == "a_faster" and not passes(result)


def test_a_lone_stall_is_set_aside_even_among_stalls_that_recur(recorded, stalling):
    assert compare(stalling(12, {4, 9})).a.set_aside.count("outlier") == 2
    pauses = Pause(us=200, steps={2, 5, 9}), Pause(us=1e6, before=1, steps={7})
    reasons = compare(recorded([STEP] * 12, **SERVED, pauses=pauses)).a.set_aside
    assert [i for i, reason in enumerate(reasons) if reason] == [7]


@pytest.mark.parametrize("count", [11, 15])
def test_where_a_recording_ends_makes_no_gap(stalling, count):
    result = compare(stalling(12, {3, 7, 11}), stalling(count, {3, 7, 11}))
    assert result.verdict.outcome == "no_difference" and not any(result.b.set_aside)


def test_stalls_at_a_fixed_period_are_not_added_to_the_first_step(stalling):
    short, long = (stalling(n, range(3, n, 4), 2000) for n in (12, 40))
    assert compare(short, long).verdict.wall.ratio == pytest.approx(1, abs=2e-3)


def test_a_pause_in_a_step_of_a_rare_size_is_an_outlier(recorded):
    steps = [MODEL.step(batch=n) for n in range(8, 18)]
    reasons = compare(recorded(steps, **SERVED, pauses=(Pause(us=1e6, steps={4}),))).a.set_aside
    assert [i for i, reason in enumerate(reasons) if reason] == [4]


def test_a_server_that_waits_in_its_queue_is_not_slow(recorded, stalling):
    calls = "engine/core.py(700): _process_input_queue", "queue.py(154): get"
    idle = recorded([STEP] * 12, **SERVED, pauses=(Pause(us=5e4, calls=calls, steps={3, 6, 9}),))
    result = compare(stalling(12, ()), idle)
    assert result.verdict.outcome == "no_difference" and "WAITED_FOR_REQUESTS" in codes(result)


@pytest.mark.parametrize(("running", "awaited"), [(2, True), (8, False)])
def test_labels_show_an_empty_queue_where_no_request_outlives_the_pause(recorded, running, awaited):
    request = [MODEL.step("prefill", batch=2), *[MODEL.step(batch=running)] * 3]
    result = compare(
        recorded(request * 5, **SERVED, pauses=(Pause(us=5e4, steps=range(0, 20, 4)),))
    )
    assert ("WAITED_FOR_REQUESTS" in codes(result)) == awaited
    assert (max(phase.times.wall.a_us for phase in result.phases) < 5e4) == awaited


@pytest.fixture
def batched(recorded):
    def record(sizes, slower=lambda size: 1):
        sized = {n: MODEL.step(batch=n) for n in set(sizes)}
        usual = [k.duration_us for k in STEP]
        steps = [
            [
                slowed([k], us / k.duration_us * (1 + n / 64) * slower(n))[0]
                for k, us in zip(sized[n], usual, strict=True)
            ]
            for n in sizes
        ]
        return recorded(steps, **SERVED)

    return record


def test_every_shared_size_is_judged(batched):
    sizes = [64] * 6 + [8, 16, 24, 32] * 4
    result = compare(batched(sizes), batched(sizes[2:], lambda size: 1 if size == 64 else 1.4))
    assert not passes(result) and not passes(result, "busy") and not any(result.b.set_aside)


def test_another_mix_of_neighbouring_sizes_is_no_gap(batched):
    result = compare(batched([20, 24, 28, 32] + [20] * 9), batched([20, 22, 26, 30, 32] + [30] * 9))
    assert result.verdict.wall.ratio == pytest.approx(1, abs=1e-4)
    assert result.verdict.like_for_like and not any(result.a.set_aside + result.b.set_aside)


def test_no_gate_passes_on_a_small_part(recorded):
    a = recorded([MODEL.step("prefill", tokens=8192)] * 3 + [STEP] * 3, **SERVED)
    b = recorded([STEP] * 3, **SERVED)
    result = compare(a, b)
    assert "LITTLE_COUNTED" in codes(result) and "small part" in result.verdict.caveat
    assert all("cannot be judged" in gate(result, 3, x)[0].message for x in ("wall", "busy"))
    assert passes(compare(a, b, Options(phase="decode")))


def iteration(micro_batches=1, batch=8):
    step = TRAINING.step(batch=batch)
    update = [k for k in step if k.phase == "optimizer"]
    return step[: -len(update)] * micro_batches + update


@pytest.fixture
def trained(recorded):
    def record(iterations, loader_us=0, **more):
        loader = Pause(us=loader_us, calls=("enumerate(DataLoader)",), **more)
        return recorded(iterations, annotations="profiler_step", host="operators", pauses=(loader,))

    return record


def test_training_is_judged_by_whole_iterations(trained):
    result = compare(trained([iteration(3)] * 4, 5000), trained([iteration(3)] * 4))
    assert (result.verdict.phase, result.iteration.laps) == ("iteration", (4, 4))
    assert result.verdict.text.endswith("an iteration") and result.verdict.outcome == "b_faster"
    assert result.iteration.times.busy.a_us == pytest.approx(
        sum(k.duration_us for k in iteration(3)), rel=1e-3
    )
    top = result.iteration.ledger[0]
    assert "DataLoader" in top.name and top.times.gap_us == pytest.approx(5000, rel=0.01)
    assert {phase.name for phase in result.phases} == {"forward", "backward", "optimizer"}
    assert [x.message.split(":")[0] for x in gate(result, 3, "wall")] == ["iteration"]


def test_a_part_of_training_can_be_judged_alone(trained):
    profile = trained([iteration()] * 3)
    assert compare(profile, profile, Options(phase="backward")).verdict.phase == "backward"
    assert compare(profile, profile, Options(phase="iteration")).verdict.phase == "iteration"


def test_an_iteration_that_lacks_micro_batches_is_not_whole(trained):
    profile = trained([iteration(1), *[iteration(3)] * 3])
    assert [step.iteration for step in profile.steps] == [None] * 3 + [0] * 7 + [1] * 7 + [2] * 7


def test_more_micro_batches_are_more_work(trained):
    result = compare(trained([iteration(2)] * 3), trained([iteration(3)] * 3))
    assert result.verdict.text.startswith("Not like for like") and not passes(result)


def test_a_lone_slow_iteration_is_set_aside_whole(trained):
    result = compare(trained([iteration()] * 5, 1e6, steps={2}))
    assert result.a.set_aside == ("",) * 6 + ("outlier",) * 3 + ("",) * 6


def test_training_with_no_whole_iteration_says_so(trained):
    step = iteration()
    forward = [k for k in step if k.phase == "forward"]
    assert "NO_WHOLE_ITERATION" in codes(compare(trained([step[len(forward) :] + forward])))


def test_training_against_inference_is_not_like_for_like(trained):
    forward = [k for k in iteration() if k.phase == "forward"]
    assert not compare(trained([iteration()] * 3), trained([forward] * 3)).verdict.like_for_like


def test_two_like_stalls_in_a_short_recording_keep_the_gate_from_passing(stalling):
    steady, twice = stalling(12, ()), stalling(12, {4, 9}, 2000)
    result = compare(steady, twice)
    assert "stalls of B" in result.verdict.caveat and not passes(result) and passes(result, "busy")
    for a, b in ((twice, steady), (twice, twice), (steady, stalling(12, {4}, 2000))):
        result = compare(a, b)
        assert "RARE_STALLS" in codes(result) and "stall" in result.verdict.caveat
        assert passes(result)
    assert "stall" not in compare(steady, stalling(12, {4, 9}, 100)).verdict.caveat


def test_two_stalls_of_a_loader_are_noticed_in_training(trained):
    result = compare(trained([iteration()] * 9), trained([iteration()] * 9, 2e4, steps={3, 7}))
    assert "STALLED_TWICE" in codes(result) and not passes(result)


@pytest.mark.parametrize("kernels", [list, without_grids])
def test_slow_steps_that_come_more_often_count_without_labels(recorded, kernels):
    def every(period):
        steps = [kernels(slowed(STEP, 2 if i % period == 1 else 1)) for i in range(36)]
        return recorded(steps, noise=0.01, step_gap_us=1)

    result = compare(every(6), every(3))
    assert result.judged[0].times.busy.ratio == pytest.approx(7 / 8, rel=0.01)
    assert result.verdict.like_for_like and not passes(result)


def test_a_long_warm_up_is_not_set_aside_in_silence(recorded):
    result = compare(recorded([slowed(STEP, 1.5)] * 15 + [STEP] * 45, **SERVED))
    assert "MUCH_SET_ASIDE" in codes(result)


@pytest.mark.parametrize(("light", "is_alike"), [(4, False), (1, True)])
def test_with_no_grids_light_kernels_show_more_tokens(recorded, light, is_alike):
    longer = [
        replace(k, name=k.name + "_wide", duration_us=10 * k.duration_us)
        if k.op == "gemm"
        else replace(k, duration_us=light * k.duration_us)
        for k in STEP
    ]
    result = compare(*(recorded([without_grids(step)] * 4) for step in (longer, STEP)))
    assert result.verdict.like_for_like == is_alike


@pytest.mark.parametrize(
    ("short", "laps", "outcome"), [(0.5, 12, "a_faster"), (0.4, 13, "no_difference")]
)
def test_steps_that_take_turns_are_no_noise(recorded, short, laps, outcome):
    def turns(factor, count):
        steps = [slowed(STEP, factor if i % 2 else 1) for i in range(count)]
        return recorded(steps, **SERVED, noise=0.01)

    assert compare(turns(0.4, 12), turns(short, laps)).verdict.outcome == outcome
