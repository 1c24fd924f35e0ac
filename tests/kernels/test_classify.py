from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelpair.kernels import load_rules
from kernelpair.model.kernel import PRIMITIVES

LINES = Path(__file__).with_name("kernel_names.txt").read_text().splitlines()
ROWS = [[cell.strip() for cell in line.split("|", 3)] for line in LINES if line[0] != "#"]
NAMES = [row[3] for row in ROWS]
RULES = load_rules()


def aten(functor, width="4"):
    return f"void at::native::vectorized_elementwise_kernel<{width}, at::native::{functor}>(int)"


ADD = aten("CUDAFunctor_add<float> ")
CLAMP = aten("launch_clamp_scalar(at::TensorIteratorBase&)::{lambda(float)#1}")


@pytest.mark.parametrize(("op", "traits", "functions", "name"), ROWS, ids=[n[:70] for n in NAMES])
def test_kernel(op, traits, functions, name):
    kernel = RULES.classify(name)
    assert (kernel.op, f"{kernel.helper} {kernel.phase}".strip()) == (op, traits)
    assert set(functions.split()) <= set(kernel.functions)
    assert 0 < len(kernel.short_name) <= 40


@pytest.mark.parametrize(
    ("name", "operator", "op", "functions"),
    [
        ("mystery", "aten::mm", "gemm", ()),
        ("mystery", "aten::_scaled_dot_product_flash_attention", "attention", ()),
        ("mystery", "_C::rms_norm", "norm", ("rms_norm",)),
        ("acme_pack", "aten::mm", "gemm", ()),
        ("acme_pack", "CompiledFunction", "copy", ()),
        ("mystery", "acme::pack", "other", ()),
        ("triton__0d1d2d", "triton_poi_fused_gelu_1", "activation", ("gelu",)),
        ("mystery", "CompiledFunction", "other", ()),
        ("triton_", "triton_poi_fused_mul_silu_1", "activation", ("mul", "silu")),
        ("vectorized_elementwise_kernel", "aten::silu", "activation", ("silu",)),
        (ADD, "aten::sub", "elementwise", ("sub",)),
        (ADD, "aten::add", "add", ("add",)),
        (CLAMP, "aten::clamp_min_", "activation", ("relu",)),
        (CLAMP, "aten::clamp", "elementwise", ("clamp",)),
        ("volta_sgemm_128x32_nn", "aten::cudnn_convolution", "convolution", ()),
        ("Cijk_Ailk_Bljk_SB_MT64x64x16", "aten::convolution_backward", "convolution", ()),
        # A clear name stands, and a light kernel does not become its heavy operator.
        ("volta_sgemm_128x32_nn", "aten::_scaled_dot_product_attention_math", "gemm", ()),
        ("volta_sgemm_128x32_nn", "causal_conv1d_fwd", "gemm", ()),
        (ADD, "aten::miopen_convolution", "add", ("add",)),
        (ADD, "aten::linear", "add", ("add",)),
        ("triton_poi_fused_0", "vllm::unified_attention_with_output", "elementwise", ()),
    ],
)
def test_operator_decides_where_the_name_says_little(name, operator, op, functions):
    kernel = RULES.classify(name, operator)
    assert (kernel.op, kernel.functions, kernel.name) == (op, functions, name)


@pytest.mark.parametrize(
    ("name", "short_name", "library", "dtype"),
    [
        ("Cijk_Alik_Bljk_BBS_BH_MT256x192x64_MI16x16x1", "Cijk TN 256x192x64", "hipBLASLt", "bf16"),
        (
            "nvjet_tst_192x192_64x4_2x1_v_bz_coopB_bias_TNN",
            "nvjet_tst 192x192 bias TNN",
            "cuBLAS",
            "bf16",
        ),
        (aten("CUDAFunctorOnSelf_add<c10::Half> "), "add scalar fp16", "ATen", "fp16"),
        (aten("GeluCUDAKernelImpl()::{lambda()#1}, std::array<char*, 2ul> "), "gelu", "ATen", ""),
        (aten("FillFunctor<signed char>, std::array<char *, 1> "), "fill int8", "ATen", "int8"),
        ("_ZN4vllm15rms_norm_kernelIN3c104HalfEEEvPT_", "rms_norm", "vLLM", "fp16"),
        ("triton_poi_fused_mul_silu_slice_2", "triton_poi mul_silu 2", "Inductor", ""),
        ("[CUDA memcpy Host-to-Device]", "memcpy HtoD", "", ""),
        ("", "(unnamed)", "", ""),
    ],
)
def test_description(name, short_name, library, dtype):
    kernel = RULES.classify(name)
    assert (kernel.short_name, kernel.library, kernel.dtype) == (short_name, library, dtype)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("void f<__hip_bfloat16, 8>(int)", "void f<__nv_bfloat16, 4>(int)"),
        ("void f<c10::Half, true, 4u>(int)", "void f<c10::Half, (bool)1, (unsigned int)4>(T1)"),
        ("void (anonymous namespace)::f<float>(int)", "void <unnamed>::f<float>(int)"),
        ("void flash_fwd<128, false>(int)", "void flash_fwd<(int)128, (bool)0>(int)"),
        ("_ZN4vllm15rms_norm_kernelIfEEvPT_.kd", "void vllm::rms_norm_kernel<float>(float*)"),
        (aten("CUDAFunctor_add<float> ", "8"), aten("CUDAFunctor_add<float>", "(int)4")),
        ("triton_poi_fused_mul_silu_1", "triton_poi_fused_mul_silu_12"),
    ],
)
def test_spellings_share_an_identity(one, other):
    assert RULES.classify(one).identity == RULES.classify(other).identity


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("void f<__half>(int)", "void f<__nv_bfloat16>(int)"),
        ("void f<float, true>(int)", "void f<float, false>(int)"),
        ("void f<(Kind)1>(int)", "void f<(Kind)2>(int)"),
        ("void vllm::act_and_mul<&silu>(int)", "void vllm::act_and_mul<&gelu>(int)"),
        ("void vllm::rms_norm<float>(int)", "void aiter::rms_norm<float>(int)"),
        ("void flash_fwd<128>(int)", "void flash_fwd<64>(int)"),
        (ADD, aten("CUDAFunctor_add<c10::Half> ")),
        (ADD, aten("CUDAFunctorOnSelf_add<float> ")),
        ("triton_poi_fused_mul_silu_1", "triton_poi_fused_gelu_mul_1"),
    ],
)
def test_different_kernels_differ_in_identity(one, other):
    assert RULES.classify(one).identity != RULES.classify(other).identity


@pytest.mark.parametrize(
    ("name", "dtypes"),
    [
        ("_matmul_ogs_NNT_bf16xbf16xmxfp4_16x128x256x1", "bf16 x fp4"),
        ("bmm_Bfloat16_MxE2m1MxE4m3_Fp32_t128x16x256_dynBatch_sm100f", "fp8 x fp4"),
        ("void acme::gemm_w4a16<__half, 4>(int)", "fp16 x 4-bit"),
        ("gemm_w8a16", "? x 8-bit"),
        ("gemm_a4w4", "fp4"),
        ("void marlin::Marlin<__half, 1125899907892224l, 256, 1>(int4 const*)", "fp16 x int4"),
        ("marlin::Marlin<(long)1125899906909960, (long)2814749767172868, (int)128>", "bf16 x fp8"),
        ("marlin::Marlin<1125899906909960l, 562949953487106l, 1125899906909960l>", "bf16 x fp4"),
        ("marlin::Marlin<2814749767172868l, 2814749767172868l, 1125899906909960l>", "fp8"),
        ("void marlin::Marlin<__nv_bfloat16, 128, 1>(int4 const*)", "bf16"),
        ("void quantized_gemm<__half, 1125899907892224l, 256>(int4 const*)", "fp16 x int4"),
        ("void seeded_gemm<__half, 1234567890123456l>(int4 const*)", "fp16"),  # no type's number
        ("quantize_bf16_fp4", "fp4"),
        ("triton_tem_fused__int_mm_mul_2", "int8"),
        ("triton_poi_fused__int_mm_mul_2", ""),
        ("_ZN2ck11kernel_gemmINS_12GridwiseGemmIDB8_DB8_fDF16bEEEEvv", "fp8"),
    ],
)
def test_types_of_activations_and_weights(name, dtypes):
    assert RULES.classify(name).dtypes == dtypes


def test_the_runtime_s_copies_and_a_compiler_s_numbered_names_are_marked():
    runtime = ["__amd_rocclr_copyBuffer", "MEMORY_COPY_HOST_TO_DEVICE", "Memset (Device)"]
    anonymous = ["triton__0d1d2d", "triton_poi_fused_0", "triton_"]
    others = ["memcpy_triton_kernel", aten("FillFunctor<int>"), "triton_poi_fused_add_0"]
    kernels = [RULES.classify(name) for name in runtime + anonymous + others]
    assert [kernel.name for kernel in kernels if kernel.runtime] == runtime
    assert [kernel.name for kernel in kernels if kernel.anonymous] == anonymous


def test_a_mangled_name_cut_short_is_still_read():
    cut = "_ZN7cutlass13device_kernelINS_4gemm6kernel13GemmUniversalIN4cute5tupl"
    assert RULES.classify(cut).op == "gemm"
    assert RULES.classify("_ZN4vllm15rms_norm_kernelIN3c104Ha").op == "norm"


@pytest.mark.parametrize("piece", ["a", "aB", "<", "(a", "_Z1", "a::", "1x", "_", "(int)", "A_"])
@pytest.mark.parametrize("start", ["", "void f<", "triton_poi_fused_", "kernel_cutlass_", "_Z"])
def test_very_long_names(start, piece):
    assert len(RULES.classify(start + piece * 20_000).short_name) <= 40


@given(st.sampled_from(NAMES), st.integers(0, 200), st.text(max_size=30))
def test_any_text_is_classified(name, cut, tail):
    kernel = RULES.classify(name[:cut] + tail, tail)
    assert kernel.primitives
    assert set(kernel.primitives) <= set(PRIMITIVES)
    assert kernel.short_name
