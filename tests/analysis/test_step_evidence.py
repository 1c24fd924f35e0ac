"""Steps where no known label marks them, and the work that is no step like the others."""

import json
from dataclasses import replace

import pytest

from kernelpair import compare
from sample_traces.generator import Kernel, Model, kernel_name, slowed
from tests.analysis.recordings import codes, events_of, pick, relabelled, without

DECODE = Model(layers=4).step()
ENCODER = Model("post_norm", 4).step("prefill")
LAYERS = [k for k in ENCODER if k.layer is not None]  # nothing shows where a pass ends
TRAINING = Model("training", 4).step()
FORWARD, BACKWARD, ADAM = (
    [k for k in TRAINING if k.phase == part] for part in ("forward", "backward", "optimizer")
)
GEMM = next(k for k in ENCODER if k.op == "gemm")
CONVOLUTION = Kernel(kernel_name("convolution", "nvidia"), 50)


def phases(profile):
    return [step.phase for step in profile.steps]


def test_graph_launches_are_steps(recorded):
    profile = recorded([LAYERS] * 5, host="graph")
    assert (len(profile.steps), profile.stack_sizes) == (5, (4,))
    assert profile.step_source == "graph launches"
    assert not any(step.flaw for step in profile.steps)


@pytest.mark.parametrize(
    ("category", "name", "source"),
    [
        ("user_annotation", "timed region {}", "annotations"),
        ("python_function", "bench.py(7): run_once", "Python frames"),
    ],
)
def test_a_repeated_range_of_any_name_is_a_step(written, category, name, source):
    labels = [name.format(i) for i in range(5)]
    profile = written(relabelled([LAYERS] * 5, labels, category, host="launches", host_gap_us=9))
    assert (len(profile.steps), profile.stack_sizes, profile.step_source) == (5, (4,), source)


def test_a_graph_for_each_layer_is_no_step(recorded):
    step = Model(layers=6).step()
    graphs = [[k for k in step if k.layer == layer] for layer in range(6)]
    ends = step[:1], step[1 + sum(map(len, graphs)) :]
    profile = recorded([ends[0], *graphs, ends[1]] * 2, host="graph")
    assert (len(profile.steps), profile.stack_sizes) == (2, (6,))


def test_ranges_that_the_kernels_contradict_are_warned_of(written):
    step = Model(layers=12).step()
    groups = [[k for k in step if k.layer in range(i, i + 3)] for i in range(0, 12, 3)]
    parts = [step[:1], *groups, step[1 + sum(map(len, groups)) :]]
    profile = written(relabelled(parts, [None, *["group"] * 4, None], host="launches"))
    assert (len(profile.steps), profile.stack_sizes) == (1, (12,))
    assert "DISPUTED_STEPS" in codes(profile)


def test_one_kernel_repeated_is_a_loop_with_its_set_up_aside(recorded):
    set_up = [Kernel(f"initialize_{i}", 3) for i in range(40)]
    profile = recorded([set_up, *[[Kernel("stencil", 100)]] * 30, [Kernel("check", 5)]])
    assert phases(profile) == ["prologue", *["forward"] * 30, "epilogue"]
    assert [step.flaw for step in profile.steps] == [
        "outside the steps",
        *[""] * 30,
        "outside the steps",
    ]
    assert "WORK_OUTSIDE_STEPS" in codes(profile)


def test_a_renamed_kernel_in_a_microbenchmark_is_compared(recorded):
    a, b = (
        recorded([[Kernel("fill_kernel", 4), Kernel(name, time)]] * 20, step_gap_us=1)
        for name, time in (("tiled_v1", 190), ("pipelined_v2", 220))
    )
    result = compare(a, b)
    busy = result.phases[0].times.busy
    assert (result.verdict.outcome, busy.a_us, busy.b_us) == pytest.approx(("a_faster", 194, 224))


def test_work_after_the_last_step_is_a_phase_of_its_own(recorded):
    denoiser = Model("diffusion", 4).step("prefill")[:-2]
    result = compare(recorded([denoiser] * 4 + [[CONVOLUTION] * 12]))
    steps = result.a.profile.steps
    assert [(x.phase, x.busy_us) for x in steps] == [
        *[("forward", steps[0].busy_us)] * 4,
        ("epilogue", pytest.approx(600)),
    ]
    assert result.a.counted.all()


def test_loading_the_model_is_no_part_of_the_first_step(recorded):
    loading = [Kernel("Memcpy HtoD (Pageable -> Device)", 500, kind="gpu_memcpy")] * 150
    profile = recorded([loading, DECODE, DECODE])
    assert phases(profile) == ["prologue", "decode", "decode"]
    assert profile.steps[1].busy_us == pytest.approx(profile.steps[2].busy_us)


@pytest.mark.parametrize("host", ["none", "launches"])
def test_evaluation_passes_are_steps_outside_the_iterations(recorded, host):
    profile = recorded([TRAINING] * 3 + [FORWARD] * 3 + [TRAINING] * 2 + [FORWARD] * 4, host=host)
    iteration = ["forward", "backward", "optimizer"]
    assert (
        phases(profile) == iteration * 3 + ["evaluation"] * 3 + iteration * 2 + ["evaluation"] * 4
    )
    assert {step.iteration for step in profile.steps} == {None, 0, 1, 2, 3, 4}
    assert profile.stack_sizes == (4,)


def test_the_forward_passes_that_fill_a_pipeline_are_no_evaluation(recorded):
    iteration = FORWARD * 3 + BACKWARD + FORWARD + BACKWARD * 3 + ADAM
    assert "evaluation" not in phases(recorded([iteration] * 3, host="launches"))


def test_a_transposed_convolution_is_no_backward_pass(recorded):
    dgrad = Kernel("sm90_xmma_dgrad_implicit_gemm_bf16bf16_bf16f32_f32", 30)
    assert phases(recorded([[*ENCODER, dgrad, CONVOLUTION, dgrad, GEMM, dgrad]])) == ["forward"]


def test_autograd_s_thread_overrules_names(recorded):
    saves_a_mask = Kernel("triton_poi_fused_relu_threshold_backward_3", 3, phase="forward")
    forward = [*FORWARD[:9], saves_a_mask, *FORWARD[9:-9], saves_a_mask, *FORWARD[-9:]]
    profile = recorded([forward + BACKWARD + ADAM] * 2, host="launches")
    times = [sum(k.duration_us for k in part) for part in (forward, BACKWARD, ADAM)]
    assert [step.busy_us for step in profile.steps] == pytest.approx(times * 2)


@pytest.mark.parametrize(
    ("host", "annotations"), [("launches", "profiler_step"), ("launches", "none"), ("none", "none")]
)
def test_an_optimizer_of_gemms_is_found_without_a_range(recorded, host, annotations):
    muon = [replace(GEMM, phase="forward")] * 15
    steps = recorded([FORWARD + BACKWARD + muon] * 3, host=host, annotations=annotations).steps
    assert [(x.phase, x.iteration) for x in steps] == [
        (part, number) for number in range(3) for part in ("forward", "backward", "optimizer")
    ]
    assert steps[5].busy_us == pytest.approx(15 * GEMM.duration_us)


def test_interleaved_pipeline_chunks_are_counted(recorded):
    def half(kernels, layer, part):
        return [k for k in kernels if k.layer == layer and k.work.startswith(part)]

    chunks = [
        kernel
        for layer in range(4)
        for ours, theirs in (("attention", "mlp"), ("mlp", "attention"))
        for kernel in half(FORWARD, layer, ours) + half(BACKWARD, 3 - layer, theirs)
    ]
    result = compare(recorded([chunks], host="operators"))
    assert phases(result.a.profile) == ["forward+backward"]
    assert result.a.counted.all()


def test_kernels_from_before_the_recording_may_run_between_later_ones(written):
    prefetch = [replace(k, stream=9) for k in DECODE[:1]]
    events = events_of([DECODE, prefetch + DECODE, prefetch + DECODE], host="launches")
    events = without(events, pick(events, "cuda_runtime")[: len(DECODE)])
    launch, kernels = pick(events, "cuda_runtime")[0], pick(events)
    launch["ts"] = kernels[3]["ts"]
    next(x for x in kernels if x["tid"] == 9)["ts"] = kernels[4]["ts"] + 0.1
    profile = written(events)
    assert [step.flaw for step in profile.steps] == ["partial", "", ""]
    assert [step.kernels - profile.steps[0].kernels for step in profile.steps] == [0, 1, 1]


@pytest.mark.parametrize("layers", [1, 5])
def test_a_cut_step_is_noticed_with_module_calls(recorded, layers):
    step = Model(layers=8).step()
    cut = step[: next(i for i, k in enumerate(step) if k.layer == layers + 1)]
    profile = recorded([step, step, cut], host="modules")
    assert [(x.phase, x.flaw) for x in profile.steps] == [("decode", "")] * 2 + [
        ("decode", "partial")
    ]


def test_the_only_step_is_cut_if_it_ends_inside_a_module_call(recorded):
    cut = DECODE[
        : next(i for i, k in enumerate(DECODE) if k.layer == 3 and k.op == "attention") + 1
    ]
    assert recorded([cut], host="modules").steps[0].flaw == "partial"


def test_the_other_trace_shows_a_whole_step_of_a_model_with_no_layers(recorded):
    whole = [
        k
        for i in range(12)
        for k in (replace(GEMM, name=f"{GEMM.name}_{i}"), Kernel(f"scatter_kernel_{i}", 4))
    ]
    result = compare(recorded([whole]), recorded([whole[:20]]))
    assert result.b.profile.steps[0].flaw == "partial"
    assert not result.verdict.like_for_like
    assert compare(recorded([whole]), recorded([slowed(whole, 2)])).verdict.like_for_like


def test_a_draft_and_its_verification_are_one_decode_step(written):
    draft = Model(layers=2, hidden=512).step()
    labels = [
        "step[DRAFT bs=8]",
        "step[DRAFT bs=8]",
        "step[VERIFY bs=8]",
        "step[DRAFT_EXTEND_V2 bs=8]",
    ]
    profile = written(relabelled([draft, draft, DECODE, draft] * 3, labels * 3, host="graph"))
    time = sum(k.duration_us for k in draft * 3 + DECODE)
    assert [(x.phase, x.batch, x.busy_us) for x in profile.steps] == [
        ("decode", 8, pytest.approx(time))
    ] * 3


def test_a_draft_model_may_run_after_the_annotation(written):
    draft = Model(layers=2, hidden=512).step()
    labels = ["execute_context_0(0)_generation_8(32)", None, None]
    profile = written(relabelled([DECODE, draft, draft] * 3, labels * 3, host="graph"))
    assert phases(profile) == ["decode"] * 3


def test_a_graph_capture_is_called_one(written):
    events = relabelled([DECODE[:1], DECODE[:1]], [None, "capture_32_FULL"], host="launches")
    profile = written(events)
    assert set(phases(profile)) == {"graph capture"}
    assert "GRAPH_CAPTURE" in codes(profile)


def test_a_benchmark_of_a_few_unknown_kernels_is_no_stack_of_layers(recorded):
    profile = recorded([[Kernel(f"stage_{name}", 50) for name in "abc"]] * 40)
    assert (len(profile.steps), profile.stack_sizes) == (40, ())


def test_one_layer_that_the_host_repeats_is_no_stack_of_layers(recorded):
    profile = recorded([[k for k in LAYERS if k.layer == 1]] * 10, host="graph")
    assert (len(profile.steps), profile.stack_sizes) == (10, ())


def test_each_file_of_a_run_may_end_inside_a_step(profile_of, tmp_path):
    cut = DECODE[: next(i for i, k in enumerate(DECODE) if k.layer == 2 and k.op == "attention")]
    for cycle in range(2):
        events = events_of([DECODE, DECODE, cut], host="launches", noise=0.01, seed=cycle)
        later = [x | {"ts": x["ts"] + cycle * 1e6} for x in events]
        path = tmp_path / f"node_77.171200000{cycle}000.pt.trace.json"
        path.write_text(json.dumps({"traceEvents": later}))
    assert [step.flaw for step in profile_of(tmp_path).steps] == ["", "", "partial"] * 2


@pytest.mark.parametrize("step", [DECODE, TRAINING])
def test_work_with_no_layers_that_recurs_between_steps_is_counted(recorded, step):
    a, b = (
        recorded(
            [step, [Kernel("ema_update", us)]] * 6, annotations="profiler_step", host="launches"
        )
        for us in (10, 5000)
    )
    result = compare(a, b)
    assert result.b.counted.all()
    assert result.verdict.wall.gap_us == pytest.approx(-4990, rel=1e-3)


@pytest.mark.parametrize("attends", [False, True])
def test_each_image_has_its_denoising_steps_and_its_vae(recorded, attends):
    def pass_of(layers):
        step = [k for k in Model(layers=layers).step("prefill") if k.layer is not None]
        return [Kernel("timestep_embedding_kernel", 3), *step, Kernel("layer_norm_kernel", 3)]

    vae = [Kernel("sm90_xmma_fprop_implicit_gemm_bf16", 300), Kernel("silu_kernel", 20)] * 12
    profile = recorded([*[pass_of(6)] * 3, pass_of(6 + attends), vae] * 3)
    phases = [step.phase for step in profile.steps if step.phase != "epilogue"]
    assert (len(phases), profile.stack_sizes) == (12, (6,))
    assert attends or len(profile.steps) == 15


def test_the_only_step_is_cut_if_the_other_trace_goes_on_to_a_head(recorded):
    step = [k for k in Model(layers=4).step("prefill") if k.op not in ("sampling", "reduction")]
    head = max(i for i, k in enumerate(step) if k.op == "gemm")
    assert not compare(recorded([step[: head + 1]]), recorded([step[:head]])).verdict.like_for_like
