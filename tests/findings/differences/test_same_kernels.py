from dataclasses import replace

import pytest

from sample_traces.generator import Kernel, Model


def step(norm, microseconds, *extra):
    layer = [Kernel(norm, microseconds), Kernel("a_gemm", 50), Kernel("flash_fwd", 30), *extra]
    return [Kernel("embedding", 1), *[*layer, Kernel("b_gemm", 50)] * 4, Kernel("argmax", 1)]


def by_name(phase):
    return {same.name: same for same in phase.same_kernels}


def test_vendor_spellings_are_one_kernel(compared):
    a = step("void rms_norm_kernel<__hip_bfloat16, 8>(int)", 6)
    b = step("void rms_norm_kernel<__nv_bfloat16, (int)4>(int)", 4)
    phase = compared(a, b)
    norm = by_name(phase)["rms_norm"]
    assert (norm.calls_a, norm.calls_b, norm.where) == (4, 4, "in all 4 layers")
    assert (norm.call_a_us, norm.call_b_us, norm.call_ratio) == pytest.approx((6, 4, 1.5))
    assert (norm.times.a_us, norm.times.b_us) == pytest.approx((24, 16))
    assert norm.shapes_agree is None
    totals = [same.times.a_us + same.times.b_us for same in phase.same_kernels]
    assert totals == sorted(totals, reverse=True)


def test_other_types_anonymous_kernels_and_copies_are_left_out(compared):
    memcpy = Kernel("Memcpy DtoD (Device -> Device)", 2, kind="gpu_memcpy")
    a = step("void rms_norm_kernel<__half>(int)", 6, Kernel("triton_poi_fused_0", 1), memcpy)
    b = step("void rms_norm_kernel<float>(int)", 6, Kernel("triton_poi_fused_3", 1), memcpy)
    assert set(by_name(compared(a, b))) == {"embedding", "a_gemm", "flash_fwd", "b_gemm", "argmax"}


def test_a_kernel_that_does_other_work_on_each_side_is_marked(compared):
    a = step("rms_norm", 6, Kernel("cumsum", 3))
    b = [*step("rms_norm", 6), Kernel("cumsum", 1)]
    same = by_name(compared(a, b))["cumsum"]
    assert (same.calls_a, same.calls_b, same.where) == (4, 1, "at different places in A and B")


def test_layers_that_one_side_lacks_do_not_count(compared):
    phase = compared(Model(layers=4).step(), Model(layers=6).step())
    rope = by_name(phase)["rotary_embedding"]
    assert (rope.calls_a, rope.calls_b) == (4, 4)


def test_shapes(compared):
    a = Model().step("prefill")
    b = [replace(k, shapes=((7, 7), *k.shapes[1:])) if k.op == "rope" else k for k in a]
    found = by_name(compared(a, b, host="operators"))
    assert found["act_and_mul"].shapes_agree is True
    assert found["rotary_embedding"].shapes_agree is False
