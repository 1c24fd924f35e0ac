"""Layers of generated models, against the generator's truth."""

from dataclasses import replace
from random import Random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kernelpair import Options, compare
from sample_traces.generator import ARCHITECTURES, Kernel, Model, kernel_name

LAYERED = [name for name in ARCHITECTURES if name != "layer_free"]
ONE_STACK = [name for name in LAYERED if len(ARCHITECTURES[name]) == 1 and name != "training"]
PHASES = st.sampled_from(["prefill", "decode"])


def models(architectures, layers):
    vendors = st.sampled_from(["amd", "nvidia"])
    return st.builds(Model, st.sampled_from(architectures), layers, vendors, st.booleans())


def truth(*steps):
    return [-1 if k.layer is None else k.layer for step in steps for k in step]


def misplaced(profile, *steps):
    kernels = [k for step in steps for k in step]
    found = zip(kernels, truth(*steps), profile.layer.tolist(), strict=True)
    return [k for k, true, layer in found if layer != true and k.work != "stray"]


def codes(profile):
    return {warning.code for warning in profile.warnings}


@pytest.mark.parametrize("architecture", LAYERED)
@pytest.mark.parametrize(
    ("vendor", "fused", "phase", "steps"),
    [("amd", True, "decode", 3), ("nvidia", False, "prefill", 1)],
)
def test_kernels_alone_give_every_boundary(recorded, architecture, vendor, fused, phase, steps):
    model = Model(architecture, 11, vendor, fused)
    step = model.step(phase)
    profile = recorded([step] * steps)
    assert profile.layer.tolist() == truth(*[step] * steps)
    assert profile.stack_sizes == model.stack_sizes
    assert profile.layer_source == "repetition"
    assert len(profile.steps) == steps * (3 if architecture == "training" else 1)
    assert not any(step.flaw for step in profile.steps)


@pytest.mark.parametrize("architecture", [name for name in LAYERED if name != "training"])
def test_module_calls_give_every_boundary(recorded, architecture):
    step = Model(architecture, 6, fused=False).step("prefill")
    profile = recorded([step] * 2, host="modules")
    assert profile.layer.tolist() == truth(step, step)
    assert profile.layer_source == "module calls"
    assert len(profile.steps) == 2


@pytest.mark.parametrize("architecture", ["dense", "moe", "mamba1", "mamba2", "post_norm"])
@pytest.mark.parametrize(("layers", "steps"), [(2, 1), (2, 7), (128, 2)])
def test_shallow_and_deep_models(recorded, architecture, layers, steps):
    step = Model(architecture, layers).step()
    profile = recorded([step] * steps)
    assert profile.layer.tolist() == truth(*[step] * steps)
    assert len(profile.steps) == steps


def test_a_thousand_steps_are_one_sequence(recorded):
    profile = recorded([Model(layers=2).step()] * 1000)
    assert (len(profile.steps), len(profile.sequences)) == (1000, 1)


@pytest.mark.parametrize(
    ("architecture", "name", "kinds"),
    [
        ("dense", "transformer", ["attn+mlp"] * 4),
        ("unfused_attention", "transformer", ["attn+mlp"] * 4),
        ("two_attention_kernels", "transformer", ["attn+mlp"] * 4),
        ("cross_attention", "transformer", ["attn+attn+mlp"] * 4),
        ("moe_leading_dense", "MoE", ["attn+mlp"] * 3 + ["attn+moe"] * 2),
        ("mamba1", "SSM", ["ssm"] * 4),
        ("qwen3_5", "hybrid", ["ssm+mlp"] * 3 + ["attn+mlp"]),
        ("jamba", "hybrid", ["ssm+mlp", "ssm+moe"] * 2 + ["attn+mlp"]),
        ("nemotron_h", "hybrid", ["ssm", "mlp"] * 3 + ["ssm", "attn", "mlp"]),
    ],
)
def test_architecture_and_kinds(recorded, architecture, name, kinds):
    result = compare(recorded([Model(architecture, len(kinds)).step()]))
    found = result.a.profile.architecture
    assert (found.name, bool(found.evidence)) == (name, True)
    assert [x.kind for x in result.phases[0].layers if x.stack is not None] == kinds


@given(models(ONE_STACK, st.integers(11, 14)), PHASES, st.randoms(use_true_random=False))
def test_stray_kernels_move_no_boundary(recorded, model, phase, random):
    step = model.step(phase)
    inner = [i for i, k in enumerate(step) if k.layer not in (None, 0, model.layers - 1)]
    names = ["stray_kernel", kernel_name("contiguous", model.vendor), "ncclDevKernel_AllGather"]
    for place in sorted(random.sample(inner, 3), reverse=True):
        step.insert(place, Kernel(random.choice(names), 3, stream=9, work="stray"))
    profile = recorded([step])
    assert profile.stack_sizes == model.stack_sizes
    # A stray inside a spelled-out norm may cut off the cast that opens it.
    assert {k.op for k in misplaced(profile, step)} <= {"copy"}


@given(models(ONE_STACK, st.integers(11, 14)), PHASES, st.booleans(), st.data())
def test_a_dropped_or_renamed_kernel_loses_no_layer(recorded, model, phase, dropped, data):
    whole = model.step(phase)
    inner = [i for i, k in enumerate(whole) if k.layer not in (None, 0, model.layers - 1)]
    place = data.draw(st.sampled_from(inner))
    other = [] if dropped else [replace(whole[place], name="mystery", work="stray")]
    step = [*whole[:place], *other, *whole[place + 1 :]]
    profile = recorded([whole, step, whole])
    assert misplaced(profile, whole, step, whole) == []


@given(
    st.sampled_from(["dense", "moe", "qwen3_5", "mamba2"]),
    st.sets(st.sampled_from(["norm", "rope", "activation", "projections"])),
    PHASES,
)
def test_any_mix_of_fusions_gives_the_same_layers(recorded, architecture, unfused, phase):
    step = Model(architecture, 5, unfused=unfused).step(phase)
    assert recorded([step] * 2).layer.tolist() == truth(step, step)


@pytest.mark.parametrize("op", ["gemm", "attention"])
def test_a_library_that_no_rule_knows_still_gives_layers(recorded, op):
    step = Model(layers=6).step("prefill")
    step = [replace(k, name="mystery") if k.op == op else k for k in step]
    profile = recorded([step] * 2)
    assert profile.layer.tolist() == truth(step, step)
    assert profile.architecture.name == "transformer"
    assert op != "gemm" or "UNCLASSIFIED_TIME" in codes(profile)
    assert "WEAK_LAYERS" not in codes(profile)  # repetition alone counts the same layers


@given(models(["dense", "moe", "qwen3_5"], st.just(8)), st.floats(0.25, 0.7), st.floats(0.3, 0.75))
@example(model=Model("dense", 8, "amd"), begin=0.671875, end=0.3359375)  # ends of equal length
def test_a_recording_that_starts_and_ends_inside_a_pass(recorded, model, begin, end):
    step = model.step()
    head, tail = step[int(begin * len(step)) :], step[: int(end * len(step))]
    profile = recorded([head, step, step, tail])
    sound = [x for x in profile.steps if not x.flaw]
    assert [x.kernels for x in sound] == [len(step)] * 2
    assert profile.layer[len(head) : -len(tail)].tolist() == truth(step, step)
    assert "PARTIAL_STEP" in codes(profile)


def test_without_a_whole_step_the_whole_layers_are_compared(recorded):
    step = Model(layers=12).step()
    attention = [i for i, k in enumerate(step) if k.op == "attention" and not k.helper]
    cut = recorded([step[attention[2] : attention[8] + 1]])
    result = compare(cut, recorded([step]))
    (phase,) = result.phases
    assert len(phase.layers) == 5
    assert phase.times.busy.gap_us == pytest.approx(0, abs=0.01)
    assert "in 5 whole layers" in phase.verdict.text
    assert "NO_WHOLE_STEP" in codes(result)


def test_training_has_three_phases_and_layers_that_run_backward(recorded):
    step = Model("training", 4).step()
    for host in ("none", "modules"):
        result = compare(recorded([step] * 2, host=host))
        phases = [result.a.profile.steps[index].phase for index in result.a.profile.step]
        assert phases == [k.phase for k in step] * 2
        backward = next(phase for phase in result.phases if phase.name == "backward")
        assert [x.index_a for x in backward.layers if x.stack is not None] == [3, 2, 1, 0]


@pytest.mark.parametrize("fused", [True, False])
def test_scattered_mixers_are_not_layers(recorded, fused):
    step = Random(1).choices(Model(layers=2, fused=fused).step(), k=3000)
    profile = recorded([step])
    assert profile.stack_sizes == ()
    assert "NO_LAYERS" in codes(profile)


def test_a_model_without_layers_still_has_steps(recorded):
    step = Model("layer_free").step()
    profile = recorded([step] * 4)
    assert [x.kernels for x in profile.steps] == [len(step)] * 4
    assert {"NO_LAYERS", "UNKNOWN_ARCHITECTURE"} <= codes(profile)


def test_a_layer_with_an_extra_gemm_is_warned_of(recorded):
    step = Model(layers=8).step()
    place = next(i for i, k in enumerate(step) if k.layer == 5 and k.op == "gemm")
    step.insert(place, step[place])
    (warning,) = [x for x in recorded([step]).warnings if x.code == "UNEVEN_LAYERS"]
    assert warning.message.startswith("Layer 5 ")


def opaque(layers):
    block = [Kernel(f"mystery_{letter}", 5) for letter in "abc"]
    return [Kernel("setup", 1), *block * layers, Kernel("finish", 1)]


@pytest.mark.parametrize("options", [Options(layer_marker="mystery_a"), Options(layers=6)])
def test_overrides_find_layers_where_nothing_else_does(recorded, options):
    profile = recorded([opaque(6)], options, annotations="profiler_step", host="launches")
    assert profile.layer.tolist() == [-1, *(i for i in range(6) for _ in "abc"), -1]


def test_a_marker_inside_the_layer_keeps_the_true_boundaries(recorded):
    step = Model(layers=5).step()
    profile = recorded([step] * 2, Options(layer_marker="reshape_and_cache"))
    assert profile.layer.tolist() == truth(step, step)
    assert profile.layer_source == "--layer-marker"


def test_layers_joins_what_was_found_apart(recorded):
    step = Model(layers=6).step()
    profile = recorded([step] * 2, Options(layers=3))
    assert profile.layer.tolist() == [layer // 2 for layer in truth(step, step)]


def test_overrides_that_do_not_fit_are_warned_of(recorded):
    step = Model(layers=6).step()
    (warning,) = [x for x in recorded([step], Options(layers=5)).warnings if x.severity != "info"]
    assert warning.code == "LAYER_COUNT_NOT_MET"
    assert "no kernel runs 5 times" in warning.message
    (warning,) = [
        x
        for x in recorded([step], Options(layer_marker="absent")).warnings
        if x.code == "NO_LAYERS"
    ]
    assert "--layer-marker matches no kernel" in warning.message


def test_passes_with_no_head_are_told_apart(recorded):
    step = Model(layers=12).step("prefill")
    headless = step[: next(i for i, k in enumerate(step) if k.work == "head")]
    profile = recorded([headless] * 5)
    assert (len(profile.steps), profile.stack_sizes) == (5, (12,))


@pytest.mark.parametrize(
    ("host", "handover"), [("graph", []), ("none", ["ncclDevKernel_SendRecv"])]
)
def test_passes_of_a_pipeline_stage_are_told_apart(recorded, host, handover):
    stage = [k for k in Model(layers=7).step() if k.layer] + [Kernel(x, 9) for x in handover]
    profile = recorded([stage] * 4, host=host)
    assert (len(profile.steps), profile.stack_sizes) == (4, (6,))


def test_every_short_cut_of_a_step_gives_a_result(recorded):
    step = Model("cross_attention", 3).step()
    for start in range(0, 24, 2):
        (phase,) = compare(recorded([step[start : start + 22]])).phases
        assert phase.times.busy.a_us > 0


def test_overrides_that_contradict_the_kernels_are_warned_of(recorded):
    steps = [Model(layers=6).step()] * 4
    halved = recorded(steps, Options(layers=12))
    assert (halved.stack_sizes, len(halved.steps)) == ((12,), 4)
    assert "WEAK_LAYERS" in codes(halved)
    assert "WEAK_LAYERS" in codes(recorded(steps, Options(layer_marker="rms_norm")))
