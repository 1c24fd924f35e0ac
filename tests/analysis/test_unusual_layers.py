"""Layers where names say little, or where the stack is not a row of equal blocks."""

from dataclasses import replace
from random import Random

import pytest

from kernelpair import Options, compare
from sample_traces.generator import UNUSUAL, Kernel, Model, kernel_name, write_trace
from tests.analysis.test_layers import codes, truth


def blind(step):
    numbers = {}
    return [replace(k, name=f"k{numbers.setdefault(k.name, len(numbers))}") for k in step]


def kinds(profile):
    return [x.kind for x in profile.sequences[0].blocks if x.layer is not None]


@pytest.mark.parametrize(
    "architecture", ["dense", "post_norm", "moe", "moe_leading_dense", "mamba2", "qwen3_5"]
)
@pytest.mark.parametrize(("fused", "phase", "steps"), [(True, "decode", 4), (False, "prefill", 1)])
def test_depth_and_steps_need_no_name(recorded, architecture, fused, phase, steps):
    profile = recorded([blind(Model(architecture, 16, fused=fused).step(phase))] * steps)
    assert (profile.stack_sizes, len(profile.steps)) == ((16,), steps)
    assert "WEAK_LAYERS" in codes(profile)


def test_a_loop_with_no_work_around_it_has_steps_and_no_layers(recorded):
    profile = recorded([[Kernel(f"k{i}", 5) for i in range(9)]] * 20)
    assert (profile.stack_sizes, len(profile.steps)) == ((), 20)


@pytest.mark.parametrize("names", [list, blind])
def test_kernels_that_turn_up_anywhere_move_no_layer(recorded, names):
    random, whole = Random(0), names(Model(layers=12).step())
    steps = [list(whole) for _ in range(10)]
    for step in steps:
        for _ in range(24):
            step.insert(random.randrange(3, len(step) - 6), Kernel("side", 2, work="stray"))
    profile, plain = recorded(steps), recorded([whole] * 10)
    steady = [k.work != "stray" for step in steps for k in step]
    assert profile.layer[steady].tolist() == plain.layer.tolist()
    assert (profile.stack_sizes, len(profile.steps)) == ((12,), 10)


def test_long_work_after_a_short_last_layer_does_not_make_the_step_a_cut_one(recorded):
    step = Model(layers=6).step()
    last = max(i for i, k in enumerate(step) if k.work == "attention.output")
    profile = recorded([step[: last + 1] + [Kernel(kernel_name("mul"), 3)] * 100])
    assert (profile.stack_sizes, profile.steps[0].flaw) == ((6,), "")


def test_a_pass_that_lacks_a_layer_does_not_join_the_others(recorded):
    step = [k for k in Model(layers=8).step() if k.work not in ("sampling", "embedding")]
    step += [Kernel(f"k{i}", 2) for i in range(6)]
    short = [k for k in step if k.layer != 3]
    profile = recorded([step[30:], step, short, step, step[:50]])
    assert max(block.layer or 0 for x in profile.sequences for block in x.blocks) == 7


def test_a_benchmark_of_attention_has_no_layers(recorded):
    turn = [Kernel(kernel_name(key), 9) for key in ("contiguous", "prefill_attention", "add")]
    assert recorded([turn] * 20).stack_sizes == ()


def test_a_layer_ends_with_the_unknown_kernels_behind_its_attention(recorded):
    known = ("attention.qkv", "attention.core")
    step = [k for k in Model("twin_stacks", 8).step("prefill") if k.stack == 0]
    step = [k if k.work in known else Kernel(k.work, 9, layer=k.layer) for k in step]
    step = [Kernel("patches", 3), *step, Kernel("head", 3)]
    assert recorded([step]).layer.tolist() == truth(step)


@pytest.mark.parametrize("architecture", UNUSUAL)
@pytest.mark.parametrize("steps", [1, 3])
def test_unusual_models_give_every_boundary(recorded, architecture, steps):
    model = Model(architecture, 12, fused=False)
    step = model.step("prefill")
    profile = recorded([step] * steps)
    assert (profile.stack_sizes, len(profile.steps)) == (model.stack_sizes, steps)
    assert profile.layer.tolist() == truth(*[step] * steps)
    assert "WEAK_LAYERS" not in codes(profile)


def test_passes_with_an_unknown_head_and_embedding_are_told_apart(recorded):
    layers = [k for k in Model("post_norm", 7).step("prefill") if k.layer is not None]
    step = [Kernel("k0", 2), Kernel("k1", 2), *layers, Kernel("k2", 2), Kernel("k3", 2)]
    profile = recorded([step] * 5)
    assert (profile.stack_sizes, [x.kernels for x in profile.steps]) == ((7,), [len(step)] * 5)


@pytest.mark.parametrize("architecture", ["qwen3_5", "jamba", "nemotron_h", "mamba1"])
def test_an_unknown_scan_costs_no_layer(recorded, architecture):
    known = Model(architecture, 12).step()
    step = [replace(k, name="mystery") if k.work == "ssm.scan" else k for k in known]
    a, b = recorded([known] * 3), recorded([step] * 3)
    assert b.layer.tolist() == truth(step, step, step)
    assert (b.architecture.name, kinds(b)) == (a.architecture.name, kinds(a))
    assert compare(a, b).phases[0].verdict.outcome == "no_difference"


def test_a_backward_pass_whose_gemms_are_dealt_out_unevenly_is_one_stack(recorded):
    """A compiler puts off the weight gradients of every second layer until the next."""
    step, held = [], []
    for k in Model("training", 10).step():
        if k.phase == "backward" and k.layer in (3, 5, 7) and k.work.startswith("mlp"):
            held.append(k)
            continue
        step.append(k)
        if k.op == "attention" and k.layer in (2, 4, 6):
            step, held = step + held, []
    profile = recorded([step] * 2)
    stacks = [{x.stack for x in s.blocks if x.layer is not None} for s in profile.sequences]
    assert [x for x in stacks if x] == [{0}, {0}]
    assert profile.stack_sizes == (10,)


def test_the_last_norm_of_an_encoder_is_in_no_layer(recorded):
    encoder = Model("unfused_attention", 5).step("prefill")
    encoder = encoder[: next(i for i, k in enumerate(encoder) if k.work == "head")]
    # The decoder's norms are a library's that no rule knows.
    decoder = [replace(k, name="mystery") if k.op == "norm" else k for k in Model(layers=6).step()]
    profile = recorded([encoder + decoder])
    assert profile.stack_sizes == (5, 6)
    assert profile.layer[len(encoder) - 1 : len(encoder) + 1].tolist() == [-1, -1]


@pytest.mark.parametrize("work", ["mlp.up", "attention.output", "attention.core"])
def test_a_layer_that_lost_a_heavy_kernel_keeps_its_kind(recorded, work):
    step = [k for k in Model(layers=10).step() if (k.layer, k.work) != (4, work)]
    profile = recorded([step])
    assert kinds(profile) == ["attn+mlp"] * 10
    assert "UNEVEN_LAYERS" in codes(profile)


def test_layers_are_weak_where_repetition_counts_more(recorded):
    """Only every fourth layer attends; the others mix with a kernel that passes for a copy."""
    copy = kernel_name("contiguous")
    step = [
        replace(k, name=copy) if k.op == "attention" and k.layer % 4 else k
        for k in Model(layers=16).step("prefill")
    ]
    (warning,) = [x for x in recorded([step]).warnings if x.code == "WEAK_LAYERS"]
    assert "in a stack of 4" in warning.message


def test_layers_are_weak_where_they_explain_little(recorded):
    head = [Kernel(kernel_name("gemm", rows=8, columns=i), 9) for i in range(40)]
    (warning,) = [
        x for x in recorded([Model(layers=3).step() + head]).warnings if x.code == "WEAK_LAYERS"
    ]
    assert "of the heavy kernels" in warning.message


def test_each_trace_can_be_given_its_own_depth(tmp_path):
    a, b = (write_trace(tmp_path / f"{n}.json", [Model(layers=n).step()] * 2) for n in (6, 8))
    result = compare(a, b, options=Options(layers=(3, 4)))
    assert [x.profile.stack_sizes for x in result.traces.values()] == [(3,), (4,)]


@pytest.mark.parametrize(("period", "layers"), [(2, 8), (4, 12), (8, 16)])
def test_an_unknown_scan_needs_no_convolution_before_it(recorded, period, layers):
    step = [k for k in Model(layers=layers).step() if not k.helper]
    others = {"attention", "rope", "kv_cache"}
    hybrid = [
        replace(k, name="qz7_wide") if is_scan else k
        for k in step
        for is_scan in [k.op in others and k.layer % period != period - 1]
        if not is_scan or k.op == "attention"
    ]
    profile = recorded([hybrid] * 3)
    assert (profile.stack_sizes, len(profile.steps)) == ((layers,), 3)
    assert compare(recorded([step] * 3), profile).verdict.outcome != "withheld"


def test_a_cut_recording_of_compiled_passes_keeps_their_depth(recorded):
    layer = [Kernel("zq_a", 7), Kernel("ampere_sgemm_128x64_tn", 28), Kernel("zq_b", 5)]
    layer += [Kernel("flash::flash_fwd_kernel", 14), *(Kernel(f"zq_{x}", 20) for x in "cdeb")]
    step = [Kernel("zq_stem", 90), Kernel("zq_pad", 9), *layer * 12, Kernel("zq_head", 6)]
    profile = recorded([step[43:], *[step] * 3, step[:60]])
    assert (profile.stack_sizes, len(profile.steps)) == ((12,), 5)


def test_attention_with_its_projections_alone_is_a_benchmark(recorded):
    gemm = Kernel("ampere_sgemm_128x64_tn", 30)
    profile = recorded([[gemm, Kernel("flash::flash_fwd_kernel", 100), gemm]] * 20)
    assert (profile.stack_sizes, len(profile.steps)) == ((), 20)
