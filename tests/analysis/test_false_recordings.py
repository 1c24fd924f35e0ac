"""Impossible times and lost kernels: the right value, or no verdict; and no false alarm."""

from dataclasses import replace

import pytest

from kernelpair import compare
from kernelpair.reports.gate import gate
from sample_traces.generator import Kernel, Model, slowed
from tests.analysis.recordings import GPU, codes, events_of, pick, without

STEP = Model(layers=6).step()
PARALLEL = Model("tensor_parallel", 6).step()


def graphs(steps, step=STEP, **recording):
    return events_of([step] * steps, **{"annotations": "vllm", "host": "graph"} | recording)


def times(profile):
    found = compare(profile).phases[0].times
    return found.busy.a_us, found.wall.a_us


def faults(profile):
    return {warning.code for warning in profile.warnings if warning.severity != "info"}


def replays(events):
    ids = [x["args"]["correlation"] for x in pick(events, "cuda_runtime")]
    return [[x for x in pick(events, *GPU) if x["args"]["correlation"] == own] for own in ids]


def in_a_row(kernels):
    for number, kernel in enumerate(kernels[20:26]):
        kernel["dur"] = kernels[20]["ts"] + 1.6e6 + number - kernel["ts"]


def before_a_gap(kernels):
    kernels[len(kernels) // 3 - 1]["dur"] = 1.6e6


def the_last(kernels):
    kernels[-1]["dur"] = 1.6e6


def ends_at_zero(kernels):
    for kernel in kernels[4::17]:
        kernel["dur"] = -kernel["ts"]


def ends_clamped(kernels):
    for kernel in [x for x in kernels if x["dur"] > 10][::7]:
        kernel["dur"] = 0


def stamped_early(kernels):
    kernels[len(kernels) // 2]["ts"] -= 500_000


def first_stamped_early(kernels):
    kernels[0]["ts"] -= 500_000


def begun_early(kernels):
    kernels[len(kernels) // 2]["ts"] -= 500_000
    kernels[len(kernels) // 2]["dur"] += 500_000


@pytest.mark.parametrize(
    ("damage", "steps", "host", "code"),
    [
        (in_a_row, 1, "graph", "RUNAWAY_DURATIONS"),
        (before_a_gap, 3, "graph", "RUNAWAY_DURATIONS"),
        (the_last, 2, "graph", "RUNAWAY_DURATIONS"),
        (ends_at_zero, 3, "graph", "LOST_ENDS"),
        (ends_clamped, 3, "graph", "LOST_ENDS"),
        (stamped_early, 1, "graph", "STAMPED_BEFORE_LAUNCH"),
        (stamped_early, 3, "graph", "STAMPED_BEFORE_LAUNCH"),
        (stamped_early, 3, "launches", "STAMPED_BEFORE_LAUNCH"),
        (first_stamped_early, 1, "launches", "STAMPED_BEFORE_LAUNCH"),
        (begun_early, 3, "graph", "STAMPED_BEFORE_LAUNCH"),
    ],
)
def test_an_impossible_time_is_mended(written, damage, steps, host, code):
    events = graphs(steps, host=host, step_gap_us=5000)
    true = times(written(events))
    damage(pick(events))
    profile = written(events)
    assert faults(profile) == {code}
    assert times(profile) == pytest.approx(true, rel=0.008)


@pytest.mark.parametrize("offset", [-5000, 5000])
def test_an_offset_between_the_clocks_is_no_fault(written, offset):
    assert not faults(written(graphs(30, slowed(STEP, 20), host="launches", gpu_clock_us=offset)))


def test_a_long_kernel_that_the_next_one_waits_for_is_real(recorded):
    profile = recorded([STEP, STEP, slowed(STEP, 50_000, layer=2, op="attention"), STEP])
    assert not faults(profile)
    assert profile.steps[2].busy_us > 200_000


def test_a_collective_filed_under_the_compute_stream_hides_nothing(written):
    events = graphs(3)
    true = times(written(events))
    for kernels in replays(events):
        span = kernels[40]["ts"] - kernels[10]["ts"]
        events.append(kernels[10] | {"name": "ncclDevKernel_AllGather", "dur": span})
    profile = written(events)
    (phase,) = compare(profile).phases
    assert not faults(profile)
    assert phase.times.wall.a_us == pytest.approx(true[1], rel=1e-3)
    assert phase.times.exposed_communication.a_us == pytest.approx(30 * 0.4, rel=0.1)


def spinning(step):
    first = next(i for i, k in enumerate(step) if k.op == "communication")
    return [*step[:first], replace(step[first], duration_us=15e6), *step[first + 1 :]]


def test_a_collective_that_spins_sets_its_step_aside(recorded):
    result = compare(recorded([PARALLEL] * 2), recorded([spinning(PARALLEL), PARALLEL]))
    assert result.b.set_aside == ("waits for other ranks", "")
    assert "SPINNING_COLLECTIVE" in codes(result)
    assert all(x.passed for x in gate(result, 1, "busy"))


def test_a_spin_in_the_only_step_gets_no_verdict(recorded):
    result = compare(recorded([PARALLEL]), recorded([spinning(PARALLEL)]))
    assert (result.verdict.outcome, "STALLED_TIMES" in codes(result)) == ("withheld", True)


def test_a_spin_in_every_step_is_the_workload(recorded):
    assert not faults(recorded([spinning(PARALLEL)] * 3))


@pytest.mark.parametrize(
    ("lost", "severity"),
    [(slice(19, 20), "info"), (slice(0, 6), "warning"), (slice(2, 20), "error")],
)
def test_empty_launches_at_either_end_are_counted(written, lost, severity):
    events = graphs(20)
    true = times(written(events))
    empty = replays(events)[lost]
    profile = written(without(events, [x for own in empty for x in own]))
    (warning,) = (x for x in profile.warnings if x.code == "EMPTY_STEPS")
    assert (warning.severity, f"{len(empty)} of the 20" in warning.message) == (severity, True)
    assert times(profile) == pytest.approx(true, rel=0.008)


def test_replays_that_are_mostly_a_gap_get_no_verdict(written):
    step = slowed(Model(layers=6, vendor="amd").step(), 10)
    events = events_of([[Kernel("prepare", 5)], step] * 4, host="graph")
    lost = [x for own in replays(events)[1::2] for x in own[:-4]]
    profile = written(without(events, lost), roctracer_version=4.1)
    assert "LOST_GRAPH_KERNELS" in codes(profile)
    assert compare(profile, profile).verdict.outcome == "withheld"


def test_the_same_kernels_lost_from_every_replay_are_no_fusion(written):
    step = slowed(STEP, 20, op="activation")
    events = graphs(4, step)
    whole = written(events)
    result = compare(whole, written(without(events, pick(events, name="act_and_mul"))))
    assert "GAPS_IN_GRAPHS" in codes(result)
    assert (result.verdict.outcome, result.phases[0].fusion) == ("no_difference", ())


def test_replays_that_merely_differ_are_no_loss(recorded):
    shorter = [k for k in STEP if not (k.op == "rope" and k.layer == 2)]
    profile = recorded([STEP, shorter, STEP, STEP], annotations="vllm", host="graph")
    assert not any(step.flaw for step in profile.steps)


def test_ids_shared_by_neighbours_are_no_loss(written):
    events = graphs(3, host="launches")
    kernels = pick(events)
    for first, second in zip(kernels[3::10], kernels[4::10], strict=False):
        second["args"]["correlation"] = first["args"]["correlation"]
    assert not any(step.flaw for step in written(events).steps)


def test_durations_that_drift_in_one_of_two_steps_are_warned_of(recorded):
    later = STEP[3:] + STEP[:3]
    drifted = [replace(x, duration_us=y.duration_us) for x, y in zip(STEP, later, strict=True)]
    assert "ERRATIC_DURATIONS" in codes(recorded([STEP, drifted], host="graph"))
    assert not faults(recorded([STEP, slowed(STEP, 3), STEP], host="graph", noise=0.2))


@pytest.mark.parametrize(
    ("factor", "code"), [(1, "GAP_WITHIN_ROUNDING"), (2, "WHOLE_MICROSECONDS")]
)
def test_no_gap_is_claimed_that_whole_microseconds_explain(written, factor, code):
    coarse = graphs(4, slowed(STEP, factor), noise=0.1)
    for event in coarse:
        event["ts"], event["dur"] = int(event["ts"]), int(event["dur"])
    result = compare(written(graphs(4, noise=0.1)), written(coarse))
    assert [x.trace for x in result.warnings if x.code == code] == ["b"]
    # Steps tile the recording, so rounding takes nothing from wall time.
    assert "cannot be judged" not in gate(result, 3, "wall")[0].message
    assert ("cannot be judged" in gate(result, 3, "busy")[0].message) == (factor == 1)


@pytest.mark.parametrize("annotations", ["vllm", "profiler_step"])
@pytest.mark.parametrize("left_open", [slice(None), slice(1, 2)])
def test_a_step_ends_where_the_next_of_its_kind_begins(written, annotations, left_open):
    events = graphs(5, annotations=annotations)
    end = max(x["ts"] + x["dur"] for x in events)
    for label in pick(events, "user_annotation")[left_open]:
        label["dur"] = end - label["ts"]
    steps = written(events).steps
    assert len({step.annotation for step in steps}) == len(steps) == 5


def test_a_label_written_twice_is_one_step(written):
    events = graphs(3, host="launches")
    events += [
        x | {"ts": x["ts"] + 1.5, "dur": x["dur"] - 2} for x in pick(events, "user_annotation")
    ]
    assert len(written(events).steps) == 3


def test_a_long_last_kernel_that_the_host_waited_for_is_real(written):
    events = graphs(2)
    last = pick(events)[-1]
    last["dur"] = 1.6e6
    wait = {"name": "cudaDeviceSynchronize", "ts": last["ts"], "dur": 1.6e6 + 9, "args": {}}
    assert not faults(written([*events, pick(events, "cuda_runtime")[-1] | wait]))


def test_a_runaway_that_is_most_of_a_short_recording_is_mended(written):
    events = graphs(1)
    kernels = pick(events)
    events = without(events, kernels[kernels.index(pick(events, name="rms_norm")[-1]) + 1 :])
    true = times(written(events))
    pick(events)[-1]["dur"] = 50_000
    profile = written(events)
    assert "RUNAWAY_DURATIONS" in faults(profile)
    assert times(profile) == pytest.approx(true, rel=0.01)


@pytest.mark.parametrize(("returns_us", "is_false"), [(30, True), (500_000, False)])
def test_the_host_tells_whether_a_kernel_with_no_other_call_ran_long(written, returns_us, is_false):
    events = graphs(1, [*STEP, Kernel("only_once", 5)], host="launches")
    last, launch = pick(events)[-1], pick(events, "cuda_runtime")[-1]
    last["dur"], begins = 500_000, launch["ts"] + launch["dur"] + 1
    wait = {"ts": begins, "dur": last["ts"] + returns_us - begins, "args": {}}
    events = without(events, pick(events, "cuda_runtime", name="Synchronize"))
    profile = written([*events, launch | wait | {"name": "cudaDeviceSynchronize"}])
    assert ("RUNAWAY_DURATIONS" in faults(profile)) == is_false


def test_a_heavy_kernel_that_never_has_a_duration_is_lost(written):
    events = graphs(3, slowed(STEP, 4))
    whole = written(events)
    for kernel in pick(events, name=next(k.name for k in STEP if k.op == "attention")):
        kernel["dur"] = 0
    assert compare(whole, written(events)).verdict.outcome == "withheld"


def test_a_tenth_of_the_kernels_may_be_stamped_early(written):
    events = graphs(1, host="launches")
    true = times(written(events))
    for kernel in pick(events)[5::10]:
        kernel["ts"] -= 2e6
    assert times(written(events)) == pytest.approx(true, rel=0.01)


@pytest.mark.parametrize("steps", [5, 12, 18])
def test_a_copy_that_outlasts_later_steps_leaves_them_their_time(written, steps):
    events = graphs(20, step_gap_us=10)
    _, true = times(written(events))
    copy = {"cat": "gpu_memcpy", "name": "Memcpy DtoH (Device -> Pinned)", "dur": steps * true}
    beside = replays(events)[1][3]
    events.append(beside | copy | {"tid": 21, "args": beside["args"] | {"stream": 21}})
    assert times(written(events))[1] == pytest.approx(true, rel=0.01)
