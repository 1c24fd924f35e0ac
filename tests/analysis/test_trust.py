"""Times that are counted once, noise, and recordings that mislead."""

import gzip
import json
from dataclasses import replace
from random import Random

import pytest

from kernelpair import compare
from sample_traces.generator import Model, slowed, trace_document
from tests.analysis.recordings import codes, without

STEP = Model(layers=4).step()
TOTAL = sum(k.duration_us for k in STEP)


def events_of(steps, **recording):
    events = trace_document(steps, annotations="vllm", **recording)["traceEvents"]
    kernels = sorted((x for x in events if x.get("cat") == "kernel"), key=lambda x: x["ts"])
    return events, kernels


def kernel(name, start, duration, stream=1):
    args = {"stream": stream, "device": 0}
    return {
        "ph": "X",
        "cat": "kernel",
        "name": name,
        "pid": 0,
        "tid": stream,
        "ts": start,
        "dur": duration,
        "args": args,
    }


def test_overlap_is_shared_out_and_the_times_are_kept_apart(written):
    profile = written(
        [
            kernel("first", 100, 10),
            kernel("starts_early", 106, 14),  # waits for `first`
            kernel("beside", 116, 4, stream=2),
            kernel("ncclDevKernel_AllReduce", 118, 12, stream=3),  # hidden until 120
            kernel("last", 150, 10),
        ]
    )
    assert (profile.time / 1000).tolist() == [10, 8, 2, 10, 10]
    times = compare(profile).phases[0].times
    found = times.kernel, times.busy, times.exposed_communication, times.idle, times.step
    assert [x.a_us for x in found] == [50, 40, 10, 20, 60]


def test_early_starts_do_not_make_a_trace_slower(recorded):
    (phase,) = compare(recorded([STEP], overlap=0.5), recorded([STEP])).phases
    assert phase.times.kernel.a_us > phase.times.busy.a_us * 1.05
    assert phase.times.busy.a_us <= phase.times.busy.b_us + 0.1


def test_a_host_bound_run_is_not_blamed_on_its_kernels(recorded):
    result = compare(
        recorded([STEP], host="launches", host_gap_us=200), recorded([STEP], host="graph")
    )
    (phase,) = result.phases
    assert phase.verdict.outcome == "b_faster"
    assert phase.times.busy.ratio == pytest.approx(1)
    assert phase.times.idle.a_us > 5 * phase.times.busy.a_us
    assert [x.trace for x in result.warnings if x.code == "HOST_BOUND"] == ["a"]
    assert phase.ledger[0].reason == "launch overhead"


def test_a_gap_within_noise_is_marked(recorded):
    def run(*factors):
        return recorded([slowed(STEP, factor) for factor in factors], step_gap_us=0)

    noisy = compare(run(0.9, 1.1, 1.0, 0.95, 1.05), run(0.92, 1.12, 1.02, 0.97, 1.07)).phases[0]
    assert noisy.times.busy.a_spread_us == pytest.approx(0.079 * TOTAL, rel=0.01)
    assert noisy.verdict.text.startswith("No difference beyond noise")
    steady = compare(run(0.999, 1.001, 1.0), run(1.019, 1.021, 1.02)).phases[0]
    assert steady.verdict.text.startswith("A is 1.02x faster")
    assert "Noise unknown" in compare(run(1), run(1.02)).phases[0].verdict.caveat


def test_a_gap_in_communication_is_called_one(recorded):
    step = Model("tensor_parallel", 4).step()
    (phase,) = compare(recorded([slowed(step, 5, op="communication")]), recorded([step])).phases
    assert "waiting for other ranks" in phase.verdict.caveat


def test_one_graph_replay_that_lost_kernels_is_set_aside(written, recorded):
    events, kernels = events_of([STEP] * 4, host="graph")
    result = compare(
        written(without(events, kernels[len(kernels) // 4 + 3 :][:2])), recorded([STEP])
    )
    assert result.a.set_aside == ("", "lost kernels", "", "")
    assert "LOST_GRAPH_KERNELS" in codes(result)
    assert result.phases[0].verdict.outcome == "no_difference"


@pytest.mark.parametrize(
    ("host", "code"), [("graph", "LOST_GRAPH_KERNELS"), ("launches", "LAUNCHES_WITHOUT_KERNELS")]
)
def test_loss_throughout_withholds_the_verdict_and_any_fusion(written, recorded, host, code):
    events, kernels = events_of([STEP] * 6, host=host)
    result = compare(
        written(without(events, Random(0).sample(kernels, len(kernels) // 8))), recorded([STEP])
    )
    assert {code, "SPOILED_TIMES"} <= codes(result)
    assert result.phases[0].verdict.outcome == "withheld"
    assert not result.phases[0].fusion


def test_graph_launches_with_no_kernel_at_all(written, recorded):
    events, kernels = events_of([STEP] * 5, host="graph")
    kept = {kernels[0]["args"]["correlation"], kernels[-1]["args"]["correlation"]}
    lost = [
        x
        for x in events
        if x.get("cat") in ("kernel", "gpu_memset") and x["args"]["correlation"] not in kept
    ]
    assert "LOST_GRAPH_KERNELS" in codes(written(without(events, lost)))


def test_kernels_with_no_time_are_left_out(written):
    events, kernels = events_of([STEP] * 3, host="launches")
    for event in kernels[len(kernels) // 3 + 2 :][:3]:
        event.update(ts=0, dur=0)
    result = compare(written(events))
    assert "ZERO_TIMESTAMPS" in codes(result)
    assert result.a.set_aside == ("", "lost kernels", "")
    assert result.phases[0].times.busy.a_us == pytest.approx(TOTAL, rel=1e-3)


def test_a_runaway_duration_is_capped_and_kept_raw(written):
    events, kernels = events_of([STEP] * 2, host="graph")
    kernels[9]["dur"] = 1.6e6
    result = compare(written(events))
    assert "RUNAWAY_DURATIONS" in codes(result)
    assert result.phases[0].times.busy.a_us == pytest.approx(TOTAL, rel=0.01)
    assert result.a.profile.trace.events.duration.max() == 1_600_000_000


def test_kernels_that_lost_their_correlation_id_are_still_counted(written):
    events, kernels = events_of([STEP] * 2, host="launches")
    for event in kernels[5::7]:
        event["args"]["correlation"] = 0
    result = compare(written(events))
    assert "ZERO_CORRELATION_IDS" in codes(result)
    assert result.a.counted.all()


def test_kernels_of_an_earlier_step_are_set_aside(written):
    events, _ = events_of([STEP[20:], STEP], host="launches")
    second = max(x["ts"] for x in events if x.get("cat") == "user_annotation")
    early = [
        x
        for x in events
        if x.get("cat") in ("cuda_runtime", "user_annotation") and x["ts"] < second
    ]
    result = compare(written(without(events, early)))
    assert result.phases[0].times.busy.a_us == pytest.approx(TOTAL, rel=1e-3)
    assert "left over from an earlier step" in result.warnings[0].message


def test_durations_that_change_places_are_warned_of(recorded):
    random, durations = Random(0), [k.duration_us for k in STEP]
    steps = [
        [
            replace(k, duration_us=d)
            for k, d in zip(STEP, random.sample(durations, len(STEP)), strict=True)
        ]
        for _ in range(8)
    ]
    assert "ERRATIC_DURATIONS" in codes(compare(recorded(steps, host="graph", annotations="vllm")))


def test_side_streams_may_swap_order_between_replays(recorded):
    step = [replace(k, stream=9) if k.op == "kv_cache" else k for k in STEP]
    swapped = list(step)
    for i in (i for i, k in enumerate(step) if k.op == "kv_cache"):
        swapped[i - 1], swapped[i] = step[i], step[i - 1]
    result = compare(
        recorded([step, swapped, step], annotations="vllm", host="graph"), recorded([step])
    )
    assert {pair.match for layer in result.phases[0].layers for pair in layer.pairs} == {"same"}


def test_a_file_with_a_wrong_checksum_gets_no_verdict(profile_of, recorded, tmp_path):
    packed = bytearray(gzip.compress(json.dumps(trace_document([STEP])).encode()))
    packed[-6] ^= 0xFF
    (tmp_path / "a.json.gz").write_bytes(packed)
    (phase,) = compare(profile_of(tmp_path / "a.json.gz"), recorded([STEP])).phases
    assert phase.verdict.text == "No verdict: a file is damaged"


def test_graphs_for_other_batch_sizes_are_no_loss(recorded):
    steps = [Model("qwen3_5", 8).step(batch=batch) for batch in (1, 8, 512)]
    steps[1] = [k for k in steps[1] if not (k.helper and k.op == "attention")]
    assert not any(step.flaw for step in recorded(steps * 2, host="graph").steps)


def test_one_pause_in_one_step_is_not_called_host_bound(written):
    events, kernels = events_of([STEP], host="graph")
    for event in events:
        if event.get("cat") in ("kernel", "gpu_memset") and event is not kernels[0]:
            event["ts"] += 400_000
    assert {"LONG_PAUSE", "HOST_BOUND"} & codes(compare(written(events))) == {"LONG_PAUSE"}


def test_idle_time_that_reverses_the_result_is_shown(recorded):
    a = recorded([STEP] * 2, host="launches", host_gap_us=1.3 * TOTAL / len(STEP))
    verdict = compare(a, recorded([slowed(STEP, 1.05)] * 2, host="graph")).phases[0].verdict
    assert verdict.text.startswith("B is 1.17x faster")
    assert "GPU time favours A" in verdict.caveat


def test_a_runaway_near_the_end_is_capped(written):
    events, kernels = events_of([STEP], host="graph")
    kernels[-2]["dur"] = 1.6e6
    assert compare(written(events)).phases[0].times.busy.a_us == pytest.approx(TOTAL, rel=0.01)


def test_a_graph_that_is_empty_in_every_step_is_no_loss(written):
    events, _ = events_of([STEP] * 6, host="graph")
    launches = [x for x in events if x.get("name") == "cudaGraphLaunch"]
    empty = [
        x | {"ts": x["ts"] + x["dur"] + 0.005, "dur": 0.001, "args": {"correlation": 900 + i}}
        for i, x in enumerate(launches)
    ]
    assert not any(step.flaw for step in written(events + empty).steps)


def test_a_fragment_is_not_like_for_like(recorded):
    (phase,) = compare(recorded([STEP[:14]]), recorded([STEP])).phases
    assert not phase.verdict.like_for_like
