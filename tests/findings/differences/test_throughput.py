import pytest

from kernelpair.findings.throughput import throughput
from kernelpair.kernels import load_rules
from kernelpair.model.pairs import KernelUse, Pair, Times
from kernelpair.model.profile import Site
from kernelpair.model.trace import Inputs

RULES = load_rules()
BF16 = "c10::BFloat16"
ROWS = (1000, 500)  # a megabyte of bf16


def use(name, operator="", *shapes, dtypes=(), calls=1.0, call_us=1.0):
    inputs = Inputs(shapes, dtypes or (BF16,) * len(shapes)) if shapes else None
    site = Site(RULES.classify(name, operator), operator, operator, inputs)
    return KernelUse(site, calls, calls * call_us, call_us, 0)


def achieved(*uses):
    pair = Pair(0, "", "", "only_a", "high", "", uses, (), Times(1, 0), (0,))
    assert throughput(pair, "b") is None
    found = throughput(pair, "a")
    return found and (pytest.approx(found.value), found.unit)


MM = use("sgemm", "aten::mm", (100, 50), (50, 200))  # 2 MFLOP
HEADS_LAST, HEADS_FIRST = [(2, 10, 8, 64), (2, 100, 2, 64)], [(2, 8, 10, 64), (2, 2, 100, 64)]


@pytest.mark.parametrize(
    ("uses", "tflops"),
    [
        ([MM], 2),
        ([use("sgemm", "aten::addmm", (200,), (100, 50), (50, 200), (), ())], 2),
        ([use("sgemm", "aten::bmm", (3, 100, 50), (3, 50, 200))], 6),
        ([MM, use("splitKreduce", "aten::mm", call_us=3)], 0.5),
        ([MM, use("sgemm", "aten::mm", (100, 50), (50, 200), calls=0.5, call_us=4)], 1),
        ([use("flash_fwd", "aten::_flash_attention_forward", *HEADS_LAST, HEADS_LAST[1])], 4.096),
        ([use("sdpa", "aten::_cudnn_attention_forward", *HEADS_FIRST, HEADS_FIRST[1])], 4.096),
    ],
)
def test_arithmetic(uses, tflops):
    assert achieved(*uses) == (tflops, "TFLOP/s")


@pytest.mark.parametrize(
    ("kernel", "megabytes"),
    [
        (use("silu", "aten::silu", ROWS), 2),
        (use("add", "aten::add", ROWS, ROWS, ()), 3),
        (use("mul", "aten::mul", ROWS, (500,)), 2.001),
        (use("mul", "aten::mul", ROWS, (), dtypes=(BF16, "double")), 2),
        (use("mul", "aten::mul", ROWS, ROWS, dtypes=(BF16, "float")), 5),
        (use("mul", "aten::mul_", ROWS, ROWS, dtypes=(BF16, "float")), 4),
        (use("clamp", "aten::clamp_min", ROWS, (), ROWS), 2),
        (use("copy", "aten::copy_", ROWS, ROWS, dtypes=("float", BF16)), 3),
        (use("mean", "aten::mean", ROWS, ()), 1),
        (use("fused_add_rms_norm", "_C::fused_add_rms_norm", ROWS, ROWS, (500,)), 4),
    ],
)
def test_memory(kernel, megabytes):
    assert achieved(kernel) == (megabytes * 1000, "GB/s")


@pytest.mark.parametrize(
    "uses",
    [
        [use("sgemm", "aten::mm")],
        [MM, use("sgemm", "aten::mm")],
        [use("sgemm", "aten::mm", (100, 50), (49, 200))],
        [use("sgemm", "aten::mm", (100, 50), (50, 200), call_us=0)],
        [use("sgemm", "aten::cudnn_convolution", (8, 3, 9, 9), (4, 3, 9, 9))],
        [use("flash_fwd", "aten::_flash_attention_forward", *[(90, 8, 64)] * 3)],
        [use("paged_attention", "vllm::unified_attention", *[(90, 8, 64)] * 3)],
        [use("index_select", "aten::index_select", (32000, 500), (4,))],
        [use("silu", "aten::silu", ROWS), use("cat", "aten::cat", ())],
        [use("Memcpy HtoD", "aten::copy_", ROWS, ROWS)],
    ],
)
def test_nothing_where_the_shapes_do_not_settle_the_work(uses):
    assert achieved(*uses) is None
