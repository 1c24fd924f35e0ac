"""Steps, phases, and which of them are compared."""

import json

import pytest

from kernelpair import InputError, Options, compare
from sample_traces.generator import Model, slowed, trace_document
from tests.analysis.recordings import codes, relabelled, without_grids

MODEL = Model(layers=3)
PREFILL, DECODE = MODEL.step("prefill"), MODEL.step("decode")


@pytest.mark.parametrize(
    ("label", "phase", "batch", "tokens"),
    [
        ("execute_context_2(900)_generation_0(0)", "prefill", 2, 900),
        ("execute_context_1(64)_generation_7(7)", "mixed", 8, 71),
        ("execute_context_3(512_0)_generation_2(256_1)", "mixed", 5, 768),
        ("execute_4_context_0(sq0sk0sqsq0sqsk0)_generation_4(sq4sk90sqsq4sqsk90)", "decode", 4, 4),
        ("execute_new_2_cached_0", "prefill", 2, None),
        ("execute_new_0_cached_5", "decode", 5, None),  # by its kernels
        ("step[EXTEND bs=2 toks=77]", "prefill", 2, 77),
        ("step[DECODE bs=32 g_sk=900]", "decode", 32, 32),
        ("step[TARGET_VERIFY bs=4]", "decode", 4, None),
        ("step[mixed bs=9 ext=100 dec=8]", "mixed", 9, None),
        ("[Executor] _forward_step: 0 ctx reqs, 6 gen reqs", "decode", 6, 6),
        ("[Executor] _forward_step 12: 1 ctx reqs, 50 ctx tokens, 2 gen reqs", "mixed", 3, 52),
        ("prefill[bs=2 tok=900 ctx=[500, 400]]", "prefill", 2, 900),
        ("decode[bs=117/128 tok=117 d=117]", "decode", 117, 117),
        ("execute_diffusion_1_256x256", "diffusion", 1, None),
        ("mixed_batch", "mixed", None, None),
        ("scheduler.run_batch", "decode", None, None),
        ("ProfilerStep#7", "decode", None, None),
    ],
)
def test_annotations(profile_of, tmp_path, label, phase, batch, tokens):
    document = trace_document([DECODE] * 2, annotations="profiler_step", host="graph")
    for event in document["traceEvents"]:
        if event.get("name", "").startswith("ProfilerStep"):
            event["name"] = label
    (tmp_path / "a.json").write_text(json.dumps(document))
    steps = profile_of(tmp_path / "a.json").steps
    expected = (label, phase, batch, tokens or 8, "label" if tokens else "grids")
    assert [(x.label, x.phase, x.batch, x.tokens, x.tokens_source) for x in steps] == [expected] * 2


def test_a_kernel_belongs_to_the_step_that_launched_it(profile_of, tmp_path):
    document = trace_document([PREFILL, DECODE, DECODE], annotations="vllm", host="graph")
    document["traceEvents"] = [
        x for x in document["traceEvents"] if x.get("cat") != "gpu_user_annotation"
    ]
    for event in document["traceEvents"]:
        if event.get("cat") in ("kernel", "gpu_memset"):
            event["ts"] += 1e6
    (tmp_path / "a.json").write_text(json.dumps(document))
    profile = profile_of(tmp_path / "a.json")
    assert profile.step.tolist() == [0] * len(PREFILL) + [1] * len(DECODE) + [2] * len(DECODE)


def test_phases_come_from_the_kernels_without_annotations(recorded):
    profile = recorded([PREFILL, DECODE, DECODE])
    assert [step.phase for step in profile.steps] == ["prefill", "decode", "decode"]
    assert "NO_PHASE_ANNOTATIONS" in codes(profile)


def test_phases_are_compared_like_with_like(recorded):
    a = recorded([PREFILL, DECODE, DECODE], annotations="vllm", host="graph")
    b = recorded([slowed(DECODE, 2)] * 5 + [PREFILL], annotations="sglang", host="graph")
    ratios = {phase.name: phase.times.busy.ratio for phase in compare(a, b).phases}
    assert ratios == pytest.approx({"prefill": 1, "decode": 0.5}, rel=1e-3)
    assert [x.name for x in compare(a, b, Options(phase="decode")).phases] == ["decode"]
    with pytest.raises(InputError, match="Choose from: prefill, decode"):
        compare(a, b, Options(phase="mixed"))


def test_traces_with_no_shared_phase_are_compared_with_a_warning(recorded):
    result = compare(*(recorded([x], annotations="vllm", host="graph") for x in (PREFILL, DECODE)))
    assert result.phases[0].name == "prefill vs decode"
    assert "NO_SHARED_PHASE" in codes(result)
    assert result.verdict.text.startswith("Not like for like, phases")


def test_only_a_shared_batch_size_is_compared(recorded):
    def run(*batches):
        return recorded([MODEL.step(batch=n) for n in batches], annotations="vllm", host="graph")

    result = compare(run(8, 64, 8), run(2, 8, 8, 2))
    assert (result.phases[0].steps_a, result.phases[0].steps_b) == ((0, 2), (1, 2))
    assert result.a.set_aside == ("", "other batch size", "")
    assert "DIFFERENT_WORKLOADS" in codes(compare(run(8), run(64)))
    assert compare(run(8, 64), run(64, 8)).phases[0].steps_a == (0, 1)


def test_a_range_of_steps(recorded):
    profile = recorded([DECODE] * 5)
    assert compare(profile, None, Options(steps=range(1, 3))).phases[0].steps_a == (1, 2)
    with pytest.raises(InputError, match="0 to 4"):
        compare(profile, None, Options(steps=range(9, 12)))


def test_warm_up_and_outliers_are_set_aside_visibly(recorded):
    steps = [slowed(DECODE, 3), *[DECODE] * 4, slowed(DECODE, 2), *[DECODE] * 3]
    result = compare(recorded(steps, noise=0.02))
    assert result.a.set_aside == ("warm-up", "", "", "", "", "outlier", "", "", "")
    assert result.phases[0].times.busy.a_us == pytest.approx(
        sum(k.duration_us for k in DECODE), rel=0.01
    )
    assert "STEPS_SET_ASIDE" in codes(result)


def test_different_shapes_are_warned_of(recorded):
    steps = (Model(layers=3, hidden=hidden).step("prefill") for hidden in (1024, 2048))
    assert "DIFFERENT_SHAPES" in codes(compare(*(recorded([x], host="operators") for x in steps)))


def unlabelled(*batches, factor=1):
    """Steps whose kernels show no phase, and whose grids show no tokens."""
    steps = (slowed(Model("post_norm", 3).step("prefill", batch=n), factor) for n in batches)
    return list(map(without_grids, steps))


def test_unlabelled_steps_of_two_sizes_are_compared_apart(recorded):
    a, b = unlabelled(64, 64, 1, 1, 1), unlabelled(64, 64, *[1] * 5, factor=1.4)
    b.insert(5, b.pop(1))
    found = {x.name: x.times.busy.ratio for x in compare(recorded(a), recorded(b)).phases}
    expected = dict.fromkeys(["forward, long steps", "forward, short steps"], 1 / 1.4)
    assert found == pytest.approx(expected, rel=1e-3)


def test_sizes_that_the_other_trace_lacks_are_not_like_for_like(recorded):
    result = compare(recorded(unlabelled(1, 64, 1, 64, 1)), recorded(unlabelled(1, 1, 1)))
    assert "MIXED_WORKLOADS" in codes(result)
    assert not result.phases[0].verdict.like_for_like


def test_a_large_gap_within_noise_is_not_called_no_difference(recorded):
    a, b = ([slowed(DECODE, x * y) for x in (0.8, 1, 1.25)] for y in (1, 1.2))
    verdict = compare(recorded(a), recorded(b)).phases[0].verdict
    assert verdict.text.startswith("Too noisy to tell")
    assert not verdict.like_for_like


def test_the_verdict_says_when_much_was_set_aside(recorded):
    a = recorded([DECODE, DECODE, slowed(DECODE, 3), DECODE], annotations="vllm", host="graph")
    assert "set aside" in compare(a, recorded([DECODE])).phases[0].verdict.caveat


def test_nearly_equal_token_counts_are_one_workload(recorded):
    a, b = (
        recorded([MODEL.step("prefill", tokens=n) for n in sizes], annotations="vllm", host="graph")
        for sizes in ((2048, 128), (2047, 128))
    )
    (phase,) = compare(a, b).phases
    assert (phase.steps_a, phase.verdict.like_for_like) == ((0, 1), True)


@pytest.fixture
def labelled(written):
    return lambda steps, labels: written(relabelled(steps, labels, host="graph"))


def test_a_pass_after_an_annotation_does_not_take_its_label(labelled):
    profile = labelled([PREFILL, DECODE, DECODE], ["step[EXTEND bs=8 toks=2048]", None, None])
    assert [(x.phase, x.batch) for x in profile.steps] == [("prefill", 8), *[("decode", None)] * 2]


def test_an_engine_step_keeps_its_draft_passes(labelled):
    step = Model(layers=8).step() + Model(layers=2, hidden=512).step() * 5
    profile = labelled([step] * 2, ["step[DECODE bs=8]"] * 2)
    assert (len(profile.steps), profile.stack_sizes) == (2, (8, 2, 2, 2, 2, 2))


def test_micro_batches_on_one_side_are_warned_of(labelled):
    a, b = (labelled([DECODE * n] * 2, ["ProfilerStep#0", "ProfilerStep#1"]) for n in (2, 1))
    assert "DIFFERENT_PASS_COUNTS" in codes(compare(a, b))


def test_other_context_lengths_are_another_workload(labelled):
    a, b = (labelled([DECODE], [f"step[DECODE bs=8 g_sk={n}]"]) for n in (1024, 65536))
    assert "DIFFERENT_WORKLOADS" in codes(compare(a, b))
