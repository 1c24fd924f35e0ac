from collections import Counter
from dataclasses import replace

import pytest

import kernelpair
from sample_traces.generator import ARCHITECTURES, PAIRS, Kernel, Model, kernel_name, write_trace

NAMED = {"rms_norm", "layer_norm", "softmax", "rope", "activation", "attention"}
GEMM = Kernel(kernel_name("gemm", rows=64, columns=128), 100)


@pytest.fixture
def opportunities(tmp_path, profile_of):
    def find(steps, **recording):
        path = write_trace(tmp_path / "a.json", steps, annotations="profiler_step", **recording)
        return kernelpair.compare(profile_of(path)).phases[0].opportunities

    return find


def instances(found):
    counts = Counter()
    for o in found:
        counts[o.pattern] += o.instances
    return counts


def kernels(*keys):
    return [GEMM if key == "gemm" else Kernel(kernel_name(key), 10) for key in keys]


@pytest.mark.parametrize("vendor", ["amd", "nvidia"])
@pytest.mark.parametrize("host", ["graph", "operators"])
def test_an_eager_model_from_names_alone_and_with_shapes(opportunities, vendor, host):
    step = Model("dense", 5, vendor, fused=False).step("prefill")
    found = opportunities([step] * 3, host=host)
    assert instances(found) == {"rms_norm": 33, "rope": 30, "activation": 15, "gemm_epilogue": 30}
    assert {o.dataflow for o in found} == {"inferred"}
    assert [o.saving_us for o in found] == sorted((o.saving_us for o in found), reverse=True)
    (rope,) = (o for o in found if o.pattern == "rope")
    assert rope.where == "in all 5 layers"
    assert rope.time_us == pytest.approx(sum(k.duration_us for k in step if "rope" in k.work))
    assert rope.saving_us == pytest.approx(rope.time_us * (1 - 1 / rope.speedup))
    assert rope.measured_fused_us is None


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("host", ["graph", "operators"])
def test_no_pattern_is_invented_in_a_fused_model(opportunities, architecture, host):
    found = instances(opportunities([Model(architecture, 4).step()] * 2, host=host))
    expected = {"attention": 8} if architecture == "unfused_attention" else {}
    assert {pattern: n for pattern, n in found.items() if pattern in NAMED} == expected


@pytest.mark.parametrize(
    ("keys", "pattern", "speedup"),
    [
        ("mul add", "elementwise", 2.0),
        ("mul add rsqrt neg", "elementwise", 2.4),
        ("pow mean add_scalar rsqrt broadcast_mul", "rms_norm", 2.5),
        ("mean add pow mean add_scalar rsqrt broadcast_mul", "layer_norm", 2.5),
        ("silu mul", "activation", 1.8),
        ("mean broadcast_mul", "reduction_broadcast", 1.5),
        ("gemm gelu", "gemm_epilogue", 1.1),  # the GEMM's 100 us stay
    ],
)
def test_without_shapes_the_stated_factor_applies(opportunities, keys, pattern, speedup):
    (found,) = opportunities([kernels(*keys.split())])
    assert (found.pattern, len(found.operations)) == (pattern, len(keys.split()))
    assert found.speedup == pytest.approx(speedup)
    assert "stated factor" in found.basis


@pytest.mark.parametrize(
    "keys",
    [
        "mul all_reduce add",
        "neg gemm rsqrt",
        "add add add",
        "contiguous mul contiguous",
        "gated_residual add",
        "gemm softmax top_k gemm",
        "gemm silu_and_mul gemm",
        "gelu to_bf16",  # of the next weight: the GELU's result is bf16 already
    ],
)
def test_neighbours_that_are_no_chain(opportunities, keys):
    assert opportunities([kernels(*keys.split())]) == ()


def test_kernels_of_unlike_times_work_on_different_tensors(opportunities):
    assert opportunities([[*kernels("mul"), Kernel(kernel_name("add"), 200)]]) == ()


def test_a_norm_leaves_the_next_one_its_cast(opportunities):
    norm = [k for k in Model(fused=False).step() if k.work == "stack0.norm"]
    (found,) = opportunities([norm * 2])
    assert (found.instances, len(found.operations), found.dtype) == (2, 8, "bf16")


def test_a_read_by_the_host_ends_a_chain(opportunities):
    read = Kernel("Memcpy DtoH (Device -> Pinned)", 2, kind="gpu_memcpy")
    assert opportunities([[*kernels("mul"), read, *kernels("add")]]) == ()


def test_a_gate_after_the_down_projection_is_no_gated_activation(opportunities):
    step = kernels("gemm", "gelu", "gemm", "broadcast_mul")
    assert instances(opportunities([step])) == {"gemm_epilogue": 1}


def test_shapes_that_disagree_are_no_edge(opportunities):
    def shaped(key, shape):
        (kernel,) = kernels(key)
        return replace(kernel, operator=(f"aten::{key}",), shapes=(shape,), dtypes=("float",))

    step = [shaped("neg", (8, 64)), shaped("rsqrt", (8, 32)), shaped("pow", (8, 32))]
    (found,) = opportunities([step], host="operators")
    assert (found.operations, found.inputs) == (("rsqrt", "pow"), ("fp32[8, 32]",))
    # Each kernel has 2 us of fixed cost; half of the other 16 us goes with half of the bytes.
    assert found.saving_us == pytest.approx(2 + 8)


def test_a_side_stream_neither_splits_a_pattern_nor_joins_it(opportunities):
    step = kernels("pow", "mean", "add_scalar", "rsqrt", "broadcast_mul")
    step.insert(2, Kernel(kernel_name("neg"), 1, stream=9))
    (found,) = opportunities([step])
    assert found.operations == ("pow", "mean", "add", "rsqrt", "mul")


def test_the_fused_form_on_the_other_side_is_shown_as_measured(profile_of, tmp_path):
    eager, fused = (Model("dense", 4, fused=fused).step("prefill") for fused in (False, True))
    a, b = (write_trace(tmp_path / f"{len(step)}.json", [step] * 2) for step in (eager, fused))
    for paths, side in (((a, b), "a"), ((b, a), "b")):
        found = {
            o.pattern: o
            for o in kernelpair.compare(*map(profile_of, paths)).phases[0].opportunities
        }
        assert {o.trace for o in found.values()} == {side}
        for pattern, op in {"rope": "rope", "rms_norm": "norm"}.items():
            true = sum(k.duration_us for k in fused if op in k.op)
            assert found[pattern].measured_fused_us == pytest.approx(true)


def test_nothing_is_measured_against_another_eager_trace():
    found = kernelpair.compare(*[PAIRS / "eager.json.gz"] * 2).phases[0].opportunities
    assert {o.trace for o in found} == {"a", "b"}
    assert {o.measured_fused_us for o in found} == {None}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("qwen_h100", {"rms_norm": 49, "activation": 24, "rope": 48}),
        ("qwen_mi300x", {"rms_norm": 49, "activation": 24, "rope": 48}),
        ("owlv2_h100", {"attention": 180, "activation": 180}),
        ("qwen3_mi300x_sglang_decode", {}),
        ("gptoss_b200_vllm_eager", {}),
    ],
)
def test_real_traces(real_traces, name, expected):
    found = kernelpair.compare(real_traces / f"kineto/{name}.json.gz").phases[0].opportunities
    assert {pattern: n for pattern, n in instances(found).items() if pattern in NAMED} == expected
