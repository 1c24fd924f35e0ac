from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelpair import InputError
from kernelpair.kernels import load_rules
from kernelpair.kernels.gpus import find_gpu, load_gpus
from kernelpair.kernels.work import count_work
from kernelpair.kernels.work.attention import Context
from kernelpair.model.operator_work import OperatorCall
from kernelpair.model.trace import Arguments, Device, Inputs

RULES, GPUS = load_rules(), load_gpus()
BF16, FP8 = "c10::BFloat16", "c10::Float8_e4m3fn"
ROWS = (1000, 500)  # a megabyte of bf16


def work(kernel, operator, *arguments, strides=(), **more):
    """A tuple is a bf16 tensor, a list is a type and a shape, and a text is a scalar."""
    shapes = tuple(
        () if isinstance(x, str) else x[1] if isinstance(x, list) else x for x in arguments
    )
    dtypes = tuple(x[0] if isinstance(x, list) else BF16 for x in arguments)
    scalars = tuple(x if isinstance(x, str) else "" for x in arguments)
    call = OperatorCall(operator, Inputs(shapes, dtypes), Arguments(scalars, strides))
    return count_work(call, RULES.classify(kernel, operator), **more)


X, W, W_T, OUT = (100, 64), (64, 200), (200, 64), (100, 200)


@pytest.mark.parametrize(
    ("operator", "arguments", "dtype"),
    [
        ("aten::mm", [X, W], "bf16"),
        ("aten::addmm", [(200,), X, W, "1", "1"], "bf16"),
        ("aten::matmul", [(4, 25, 64), W], "bf16"),
        ("aten::_scaled_mm", [[FP8, X], [FP8, W], "", ""], "fp8"),
        ("_C::cutlass_scaled_mm", [OUT, [FP8, X], [FP8, W], ["float", (100, 1)]], "fp8"),
        ("aiter::gemm_a8w8", [[FP8, X], [FP8, W_T], (100, 1), (200, 1), OUT], "fp8"),
        ("vllm::rocm_unquantized_gemm", [X, W_T], "bf16"),
        ("_rocm_C::wvSplitK", [W_T, X], "bf16"),
        ("aiter::gemm_a4w4", [["c10::Float4_e2m1fn_x2", (n, 32)] for n in (100, 200)], "fp4"),
        ("_C::gptq_marlin_gemm", [X, ["int", (4, 400)], "100", "200", "64"], "bf16 x 4-bit"),
        ("_C::awq_gemm", [X, ["int", (64, 25)]], "bf16 x 4-bit"),
        ("_C::gptq_gemm", [X, ["int", (8, 200)]], "bf16 x 4-bit"),
    ],
)
def test_one_gemm_in_many_spellings(operator, arguments, dtype):
    found = work("some_gemm_kernel", operator, *arguments)
    assert (found.sizes, found.flops, found.dtype) == ((1, 100, 200, 64), 2_560_000, dtype)


def test_a_batched_gemm_moves_its_three_matrices():
    strides = (6400, 64, 1), (12800, 1, 64)
    found = work("sgemm", "aten::bmm", (3, *X), (3, *W), strides=strides)
    assert (found.sizes, found.bytes) == ((3, 100, 200, 64), 2 * 3 * (6400 + 12800 + 20000))
    assert found.layout == "row-major x column-major"


QKV = [(2, 100, 8, 64), (2, 100, 2, 64), (2, 100, 2, 64)]
HEADS_FIRST = [(2, 8, 100, 64)] * 3
SCORE = 4 * 2 * 8 * 64  # operations for one query and one key, in all heads of the batch
LENGTHS = "", "", "100", "100", "0."


@pytest.mark.parametrize(
    ("operator", "arguments", "scores"),
    [
        ("aten::_flash_attention_forward", [*QKV, *LENGTHS, "False", "False", "0.125"], 10000),
        ("aten::_flash_attention_forward", [*QKV, *LENGTHS, "True", "False", "0.125"], 5050),
        ("aten::_flash_attention_backward", [QKV[0], *QKV, *LENGTHS, "True"], 2.5 * 5050),
        ("aten::_efficient_attention_forward", [*QKV, "", "0.", "1", "False"], 5050),
        ("aten::_cudnn_attention_forward", [*HEADS_FIRST, "100", "True", "0.", "False"], 10000),
        ("aiter::mha_fwd", [*QKV, "0.", "0.125", "True", "9", "0"], 55 + 90 * 10),
        ("aiter::fmha_v3_fwd", [(2, 1, 8, 64), *QKV[1:], "0.", "0.125", "True", "-1"], 100),
    ],
)
def test_attention_counts_what_its_mask_leaves(operator, arguments, scores):
    found = work("flash_fwd_kernel", operator, *arguments)
    assert (found.flops, found.is_settled) == (SCORE * scores, True)


def test_attention_with_no_recorded_mask_gets_a_rate_but_no_roofline():
    found = work("flash_fwd_kernel", "aten::_flash_attention_forward", *QKV)
    assert found.flops == SCORE * 10000 and "half that if causal" in found.note
    assert (
        find_gpu(Device(name="NVIDIA H200"), GPUS).roofline(
            found, RULES.classify("flash_fwd_kernel")
        )
        is None
    )


def test_paged_attention_reads_the_cache_in_its_own_type():
    arguments = (
        (4, 8, 64),
        ["unsigned char", (9000, 16, 2, 64)],
        ["unsigned char", (9000, 16, 2, 64)],
    )
    found = work("paged_attention", "ops::paged_attention", *arguments, context=Context(500, 500))
    assert (found.flops, found.bytes) == (4 * 8 * 64 * 500, 2 * 4096 + 2 * 500 * 2 * 64)


@pytest.mark.parametrize(
    ("kernel", "operator", "is_counted"),
    [
        ("paged_attention_kernel", "ops::paged_attention", True),
        ("paged_attention_kernel<GemmLayout>", "ops::paged_attention", True),
        ("paged_attention_kernel", "vllm::unified_mla_attention", False),
        ("flashinfer::mla::BatchPagedAttentionKernel<int>", "ops::paged_attention", False),
        ("split_paged_attention_of_one_token_for_MLA_with_long_keys", "ops::attention", False),
    ],
)
def test_latent_attention_is_told_by_the_operator_or_the_whole_name(kernel, operator, is_counted):
    found = work(kernel, operator, (4, 8, 64), (9000, 16, 2, 64), context=Context(500, 500))
    assert (found.op, found.flops > 0) == ("attention", is_counted)


@pytest.mark.parametrize(
    ("operator", "op"),
    [
        ("aten::_efficient_attention_forward", "attention"),
        ("aten::_native_multi_head_attention", "gemm"),  # it holds the projections too
        ("vllm::unified_attention", "gemm"),
    ],
)
def test_all_that_an_attention_operator_of_aten_launches_is_attention(operator, op):
    assert work("some_gemm_kernel", operator, *QKV).op == op


IMAGE, FILTERS = (2, 16, 10, 10), (32, 16, 3, 3)
ONE, TWO, NONE = "[1, 1]", "[2, 2]", "[0, 0]"
BACKWARD = (2, 32, 10, 10), IMAGE, FILTERS, "[0]", ONE, ONE, ONE, "False", NONE, "1"


@pytest.mark.parametrize(
    ("operator", "arguments", "pixels"),
    [
        ("aten::cudnn_convolution", [IMAGE, FILTERS, ONE, TWO, ONE, "1"], 25),
        ("aten::miopen_convolution", [IMAGE, FILTERS, (32,), NONE, ONE, TWO, "1"], 36),
        ("aten::convolution", [IMAGE, FILTERS, "", TWO, ONE, ONE, "False", NONE, "1"], 25),
        ("aten::cudnn_convolution", [IMAGE, (32, 4, 3, 3), ONE, ONE, ONE, "4"], 100 / 4),
        ("aten::cudnn_convolution_transpose", [IMAGE, (16, 32, 3, 3), NONE, NONE, TWO, ONE], 100),
        ("aten::convolution_backward", [*BACKWARD, "[True, True, False]"], 200),
        ("aten::convolution_backward", [*BACKWARD, "[False, True, False]"], 100),
        ("aten::cudnn_convolution_backward_input", ["", (2, 32, 5, 5), FILTERS], 25),
    ],
)
def test_convolutions(operator, arguments, pixels):
    assert work("sgemm", operator, *arguments).flops == 2 * 2 * pixels * 32 * 16 * 9


def test_expert_gemms_take_each_token_once_for_each_choice():
    arguments = (1, 64), (8, 256, 64), (8, 64, 128), ["float", (1, 2)], ["int", (1, 2)]
    up, down = (work("fused_moe_kernel", "vllm::fused_experts", *arguments, part=n) for n in (0, 1))
    assert (up.sizes, down.sizes) == ((1, 2, 256, 64), (1, 2, 64, 128))
    assert up.bytes == 2 * (2 * 256 * 64 + 64 + 2 * 256)  # two experts of the eight
    assert work("k", "aten::_grouped_mm", X, (8, *W)).flops == 2_560_000


@pytest.mark.parametrize(
    ("operator", "arguments", "megabytes"),
    [
        ("aten::silu", [ROWS], 2),
        ("aten::add", [ROWS, ROWS, "1"], 3),
        ("aten::mul", [ROWS, (500,)], 2.001),
        ("aten::mul", [ROWS, ["double", ()]], 2),
        ("aten::mul", [ROWS, ["float", ROWS]], 5),
        ("aten::mul_", [ROWS, ["float", ROWS]], 4),
        ("aten::clamp_min", [ROWS, "0", ROWS], 2),
        ("aten::copy_", [["float", ROWS], ROWS], 3),
        ("aten::mean", [ROWS, "[-1]"], 1),
        ("_C::fused_add_rms_norm", [ROWS, ROWS, (500,)], 4),
        ("triton_poi_fused_add_1", [ROWS, ROWS, ROWS, "500000"], 3),
    ],
)
def test_memory(operator, arguments, megabytes):
    assert work("kernel", operator, *arguments).bytes == pytest.approx(megabytes * 1e6)


def test_an_expanded_tensor_is_read_once():
    assert work("mul", "aten::mul", ROWS, ROWS, strides=((500, 1), (0, 1))).bytes == 2_001_000


@pytest.mark.parametrize(
    ("kernel", "operator", "arguments"),
    [
        ("sgemm", "aten::mm", [X, (49, 200)]),
        ("sgemm", "aten::mm", [(-100, 64), W]),
        ("sgemm", "mine::fused_mlp", [X, W, W_T]),
        ("sgemm", "aten::cudnn_convolution", [IMAGE, FILTERS]),
        ("flash_fwd", "aten::_flash_attention_forward", [(90, 8, 64)] * 3),
        ("flash_fwd", "mine::attend", QKV),
        ("fused_moe_kernel", "vllm::moe_forward", [X, (100, 8)]),
        ("index_select", "aten::index_select", [(32000, 500), (4,)]),
        ("triton_poi_fused_embedding_0", "triton_poi_fused_embedding_0", [(32000, 500), X]),
        ("Memcpy HtoD", "aten::copy_", [ROWS, ROWS]),
    ],
)
def test_no_count_where_the_shapes_do_not_settle_the_work(kernel, operator, arguments):
    found = work(kernel, operator, *arguments)
    assert not found or (found.flops == found.bytes == 0 and found.note.startswith("not counted"))


@pytest.mark.parametrize(
    ("device", "bandwidth"),
    [
        (Device(name="NVIDIA H20"), 4000),
        (Device(name="NVIDIA H200"), 4800),
        (Device(name="NVIDIA L20 (0)"), 864),
        (Device(name="AMD Instinct MI300X VF", compute_units=304), 5300),
        (Device(compute_units=304, memory_bytes=206_141_652_992), 5300),
        (Device(compute_units=304, memory_bytes=256 << 30), 6000),
        (Device(name="AMD Instinct MI300X", compute_units=38), None),  # a partition
        (Device(name="NVIDIA A100-SXM4-40GB MIG 1g.5gb"), None),
        (Device(name="NVIDIA H2000", compute_units=132, memory_bytes=80 << 30), None),
        (Device(), None),
    ],
)
def test_a_gpu_is_known_by_its_whole_name_or_else_by_its_size(device, bandwidth):
    assert getattr(find_gpu(device, GPUS), "bandwidth", None) == bandwidth


def test_fp32_is_held_to_the_peak_of_the_units_that_it_runs_on():
    a100 = find_gpu(Device(name="NVIDIA A100-SXM4-40GB"), GPUS)
    product = work("sgemm", "aten::mm", ["float", X], ["float", W])
    plain, tensor = (
        a100.roofline(product, RULES.classify(name)).arithmetic_us
        for name in ("ampere_sgemm_128x64_tn", "cutlass_80_tensorop_s1688gemm_64x64_32x6_nn")
    )
    assert plain / tensor == pytest.approx(156 / 19.5)
    assert a100.roofline(work("sgemm", "aten::mm", [FP8, X], [FP8, W]), RULES.classify("k")) is None


@pytest.mark.parametrize(
    "text",
    [
        b"",
        b"\xff",
        b"[[gpu]",
        b'[[gpu]]\nnames = ["X"]\nbandwidth = 0',
        b'[[gpu]]\nnames = ["X"]\nbandwidth = 1\ntflops = { bf17 = 1 }',
    ],
)
def test_a_bad_file_of_gpus_is_refused_by_name(tmp_path, text):
    (path := tmp_path / "mine.toml").write_bytes(text)
    with pytest.raises(InputError, match=r"mine\.toml: It is not a list of GPUs"):
        load_gpus([path])


SHAPES = st.lists(st.sampled_from([0, 1, 2, 8]), max_size=5).map(tuple)
SCALARS = st.sampled_from(
    ["", "0", "1", "8", "0.", "True", "[0, 0]", "[1, 1]", "[True, False, True]", "²"]
)
CALLS = [
    ("sgemm", "aten::addmm"),
    ("sgemm", "aten::matmul"),
    ("sgemm", "ops::awq_gemm"),
    ("sgemm", "aten::_grouped_mm"),
    ("sgemm", "aten::cudnn_convolution"),
    ("sgemm", "aten::convolution_backward"),
    ("sgemm", "aten::cudnn_convolution_backward_input"),
    ("fused_moe_kernel", "ops::fused_experts"),
    ("flash_fwd", "aten::_flash_attention_forward"),
    ("paged_attention", "ops::paged_attention"),
    ("add", "aten::add"),
]


@pytest.mark.parametrize(("kernel", "operator"), CALLS)
@given(st.lists(SHAPES | SHAPES.map(lambda x: ["int", x]), max_size=5), st.lists(SCALARS))
def test_any_arguments_give_a_count_or_none(kernel, operator, tensors, scalars):
    found = work(kernel, operator, *tensors, *scalars, context=Context(5, 5), part=1)
    assert not found or (found.flops >= 0 and found.bytes >= 0)


def test_one_borrowed_query_may_have_had_other_keys():
    inputs = Inputs(((2, 1, 8, 64), *QKV[1:]), (BF16,) * 3)
    call = OperatorCall("aiter::mha_fwd", inputs, Arguments(("0.", "False"), ()))
    kernel = RULES.classify("flash_fwd_kernel")
    assert count_work(call, kernel).is_settled
    assert not count_work(replace(call, lender="eager.json"), kernel).is_settled
