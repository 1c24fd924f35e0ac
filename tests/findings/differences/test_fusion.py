import pytest

import kernelpair
from sample_traces.generator import Kernel, Model, kernel_name, slowed, write_trace

LAYER = {
    "input": ["rms_norm_kernel"],
    "qkv": ["qkv_gemm"],
    "rope": ["rotary_embedding_kernel"],
    "cache": ["reshape_and_cache_kernel"],
    "attention": ["flash_fwd_kernel"],
    "output": ["output_gemm"],
    "ffn": ["fused_add_rms_norm_kernel"],
    "up": ["up_gemm"],
    "activation": ["gelu_kernel"],
    "down": ["down_gemm"],
}
ADD, MUL, NEG, CAT, COPY = map(kernel_name, ("add", "mul", "neg", "cat", "contiguous"))


def model(layers=4, **changed):
    """A step of 10 us kernels, with some parts of each layer replaced."""
    names = [name for part in (LAYER | changed).values() for name in part]
    return [
        Kernel(name, 10) for name in ["embedding", *names * layers, "rms_norm_kernel", "argmax"]
    ]


def claims(phase):
    return {(found.kind, found.what, found.fused_side) for found in phase.fusion}


@pytest.mark.parametrize("host", ["launches", "python"])
def test_eager_against_fused(compared, host):
    eager, fused = (Model(fused=fused).step("prefill") for fused in (False, True))
    phase = compared(eager, fused, host=host)
    whats = "RMSNorm", "RoPE", "SwiGLU", "merged QKV projection", "merged gate and up projection"
    assert claims(phase) == {("fused", what, "b") for what in whats}
    gaps = [abs(found.times.gap_us) for found in phase.fusion]
    assert gaps == sorted(gaps, reverse=True)
    pairs = [pair for found in phase.fusion for pair in found.pairs]
    assert len(pairs) == len(set(pairs))
    assert claims(compared(fused, eager, host=host)) == {("fused", what, "a") for what in whats}


def test_a_spelled_out_norm_that_subtracts_the_mean_is_a_layer_norm(compared):
    """ATen subtracts with its add kernel, so only the second mean tells it from an RMSNorm."""
    rms = list(map(kernel_name, ("pow", "mean", "add_scalar", "rsqrt", "broadcast_mul")))
    for kernels, what in ((rms, "RMSNorm"), ([kernel_name("mean"), ADD, *rms], "LayerNorm")):
        phase = compared(model(input=kernels), model(input=["acme_norm_kernel"]))
        assert claims(phase) == {("fused", what, "b")}


def test_a_finding_says_who_fuses_what_and_what_it_costs(compared):
    phase = compared(model(qkv=["q_gemm", "k_gemm", "v_gemm"]), model())
    (found,) = phase.fusion
    assert found.message == (
        "B runs a merged QKV projection as one kernel (qkv_gemm); A runs 3 kernels"
        " (q_gemm, k_gemm, v_gemm). In all 4 layers: 120 us a step in A against 40.0 us in B."
    )
    assert (found.where, found.fused_kernels) == ("in all 4 layers", ("qkv_gemm",))
    assert phase.note(phase.find(found.pairs[0])[1]) == found.message


def test_a_finding_has_the_spread_of_its_sum_over_the_steps(profile_of, tmp_path):
    def profile(name, step, factors):
        steps = [slowed(step, factor) for factor in factors]
        return profile_of(write_trace(tmp_path / name, steps, annotations="profiler_step"))

    a = profile("a", model(qkv=["q_gemm", "k_gemm", "v_gemm"]), [1, 0.95, 1.05])
    (found,) = kernelpair.compare(a, profile("b", model(), [1] * 3)).phases[0].fusion
    assert (found.times.a_spread_us, found.times.b_spread_us) == pytest.approx((6, 0))


@pytest.mark.parametrize(
    ("what", "unfused", "fused"),
    [
        ("GEMM + GELU", {}, {"up": ["up_gemm_gelu"], "activation": []}),
        ("GEMM + bias", {"up": ["nvjet_tst_64x64_TNT", ADD]}, {"up": ["nvjet_tst_64x64_bias_TNT"]}),
        ("attention", {"attention": ["qk_gemm", MUL, "softmax_warp_forward", "pv_gemm"]}, {}),
        ("add + RMSNorm", {"ffn": [ADD, "rms_norm_kernel"]}, {}),
        (
            "all-reduce + add + RMSNorm",
            {"ffn": ["ncclDevKernel_AllReduce", "fused_add_rms_norm_kernel"]},
            {"ffn": ["allreduce_rmsnorm_kernel"]},
        ),
        ("RoPE + KV-cache write", {}, {"rope": [], "cache": ["rope_reshape_and_cache"]}),
        ("RoPE", {"rope": [MUL, NEG, CAT, MUL, ADD]}, {"rope": ["qk_norm_rope_kernel"]}),
        (
            "GeGLU",
            {"activation": ["gelu_kernel", MUL]},
            {"activation": ["gelu_tanh_and_mul_kernel"]},
        ),
    ],
)
def test_a_fused_kernel_against_its_parts(compared, what, unfused, fused):
    assert claims(compared(model(**unfused), model(**fused))) == {("fused", what, "b")}


def test_a_loop_over_experts_against_grouped_gemms(compared):
    routed = ["router_gemm", "topk_softmax"]
    expert = ["up_gemm", "gelu_kernel", "down_gemm"]
    loop = model(up=routed + expert * 4, activation=[], down=[])
    grouped = model(up=[*routed, "fused_moe_kernel"], down=["fused_moe_kernel"])
    assert ("fused", "the loop over experts", "b") in claims(compared(loop, grouped))


def test_a_fusable_kernel_on_one_side_is_a_guess(compared):
    (found,) = compared(model(), model(rope=[])).fusion
    assert (found.kind, found.what, found.fused_side) == ("maybe_fused", "RoPE", "b")
    assert "may be fused elsewhere in B" in found.message
    assert (found.times.a_us, found.times.b_us) == (pytest.approx(40), 0)


def test_a_guess_tells_how_much_more_often_the_operation_runs(compared):
    a = model(attention=[COPY, "flash_fwd_kernel", COPY])
    (found,) = compared(a, model(attention=[COPY, "flash_fwd_kernel"])).fusion
    assert "A launches copy 2.0 times as often as B (8 against 4)" in found.message


def test_more_launches_of_one_operation_are_not_called_fusion(compared):
    (found,) = compared(model(cache=["k_set_rows"] * 2), model()).fusion
    assert (found.kind, found.what, found.fused_side) == ("launch_count", "KV-cache write", "b")
    assert "2.0 times as often" in found.message


@pytest.mark.parametrize(
    "other",
    [
        model(),
        model(layers=6),
        model(cache=[]),
        model(down=["down_gemm", "splitKreduce_kernel"]),
        model(attention=["prepare_varlen_num_blocks", "flash_fwd_splitkv", "flash_fwd_combine"]),
        model(output=["output_gemm", "ncclDevKernel_AllReduce"]),
        model(down=["down_gemm", "adapter_gemm", "relu_kernel", "adapter_gemm"]),
        model(activation=["relu_kernel"]),
        [*model(), Kernel(COPY, 10)],
    ],
    ids=[
        "itself",
        "more layers",
        "no KV cache",
        "split-K",
        "attention helpers",
        "communication",
        "unmatched GEMMs",
        "another activation",
        "outside the layers",
    ],
)
def test_no_claim(compared, other):
    assert claims(compared(model(), other)) == set()


def test_without_layers_only_what_one_side_never_runs_is_guessed_at(compared):
    names = ["conv2d_a", "batch_norm", "conv2d_b", "max_pool", "conv2d_c", "a_gemm", "argmax"]
    a, b = ([Kernel(n, 10) for n in step] for step in (names, names))
    a[3:3] = [Kernel("batch_norm", 10), Kernel("relu", 10)]
    assert claims(compared(a, b)) == {("maybe_fused", "ReLU", "b")}


def test_real_eager_against_served(real_traces):
    names = "qwen_h100", "qwen3_mi300x_sglang_decode"
    (phase,) = kernelpair.compare(*(real_traces / f"kineto/{n}.json.gz" for n in names)).phases
    whats = "RMSNorm", "RoPE", "SwiGLU", "merged QKV projection"
    assert {("fused", what, "b") for what in whats} <= claims(phase)


@pytest.mark.parametrize("model_name", ["qwen", "bert", "owlv2"])
def test_real_runs_of_one_program_have_no_fusion_difference(real_traces, model_name):
    paths = (real_traces / f"kineto/{model_name}_{gpu}.json.gz" for gpu in ("h100", "mi300x"))
    assert [phase.fusion for phase in kernelpair.compare(*paths).phases] == [()]
