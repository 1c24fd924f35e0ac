"""Against what PyTorch itself recorded of small programs; see recordings/record.py.

They ran on a CPU, so each operator is given the kernel that it would have launched on a GPU.
"""

import gzip
import json
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from kernelpair import Options, TraceInput, compare
from kernelpair.readers.execution_trace import read_execution_trace
from kernelpair.support.errors import InputError
from sample_traces.generator import PAIRS, kernel_name

RECORDINGS = Path(__file__).with_name("recordings")
EXECUTION_TRACE = RECORDINGS / "execution_trace.json.gz"
CALLS = json.loads(gzip.decompress((RECORDINGS / "profile.json.gz").read_bytes()))
NODES = json.loads(gzip.decompress(EXECUTION_TRACE.read_bytes()))
POINTWISE = "add sub mul div neg pow exp log cos abs sqrt rsqrt erf tanh sigmoid silu sgn"
KERNELS = {
    **{
        function: f"void at::native::vectorized_elementwise_kernel<4, at::native::{function}"
        "_kernel_cuda(at::TensorIteratorBase&)::{lambda(float)#1}>(int)"
        for function in POINTWISE.split()
    },
    **{
        function: f"void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, "
        f"at::native::{functor}Ops<float>, unsigned int, float, 4> >(int)"
        for function, functor in {
            "sum": "Sum",
            "mean": "Mean",
            "max": "Max",
            "var": "Welford",
        }.items()
    },
    "mm": kernel_name("gemm", rows=64, columns=128),
    "_softmax": kernel_name("softmax"),
    "cat": kernel_name("cat"),
    "copy": kernel_name("to_float"),
}


def write_profile(folder, program, without=()):
    (span,) = (c for c in CALLS if c["name"] == program)
    calls = [c for c in CALLS if span["ts"] < c["ts"] < span["ts"] + span["dur"]]
    events, busy_until = [], 0
    for number, call in enumerate(sorted(calls, key=lambda c: c["ts"]), 1):
        name = KERNELS.get(call["name"].removeprefix("aten::").rstrip("_"))
        if call["ts"] < busy_until:
            continue  # how the CPU carries out an operator
        events.append(call | {"args": {k: v for k, v in call["args"].items() if k not in without}})
        if name:
            busy_until = call["ts"] + call["dur"]
            launch = {"cat": "cuda_runtime", "name": "cudaLaunchKernel", "dur": 0.01}
            events.append(
                call | launch | {"ts": call["ts"] + 0.05, "args": {"correlation": number}}
            )
            args = {"correlation": number, "device": 0, "stream": 7}
            start = span["ts"] + span["dur"] + 11 * len(events)
            events.append(
                call | {"cat": "kernel", "name": name, "ts": start, "dur": 10, "args": args}
            )
    path = folder / "profile.json"
    path.write_text(json.dumps({"traceEvents": events}))
    return path


@pytest.fixture(scope="module")
def opportunities(profile_of):
    """Reads both files in this process, since there are a hundred of them."""
    read = cache(read_execution_trace)

    def find(path, execution_trace=EXECUTION_TRACE, **options):
        graph = read(execution_trace) if execution_trace else None
        profile = replace(profile_of(path), execution_trace=graph)
        comparison = compare(profile, None, Options(**options))
        return [found for phase in comparison.phases for found in phase.opportunities]

    return find


def summary(found):
    return sorted(
        f"{o.pattern}: {' '.join(o.operations)}" for o in found for _ in range(o.instances)
    )


PATTERNS = {
    "softmax": ["softmax: max sub exp sum div"],
    "layer_norm": ["layer_norm: mean sub pow mean add sqrt div mul add"],
    "layer_norm_with_var": ["layer_norm: mean var sub add rsqrt mul mul add"],
    "rms_norm": ["rms_norm: cast pow mean add rsqrt mul mul cast"],
    "gelu": ["activation: mul pow mul add mul tanh add mul"],
    "gelu_with_erf": ["activation: mul div erf add mul"],
    "quick_gelu": ["activation: mul sigmoid mul"],
    "swiglu": ["activation: silu mul"],
    "attention": ["attention: gemm div softmax gemm"],
    "spelled_out_attention": ["attention: gemm div max sub exp sum div gemm"],
    "rope": ["rope: mul neg cat mul add"],
    "normalize": ["reduction_broadcast: sum div"],
    "epilogue": ["gemm_epilogue: gemm add sigmoid"],
    "chain": ["elementwise: add cos abs sqrt exp"],
    "through_a_gemm": ["elementwise: abs sqrt", "elementwise: cos exp"],
}
ONLY_DATAFLOW_TELLS = {
    "branch": ["elementwise: abs sqrt", "elementwise: add cos", "elementwise: neg exp"],
    "independent": [],
    "interleaved": ["elementwise: abs sqrt neg", "elementwise: cos exp log"],
    "in_place": ["elementwise: cos add mul abs"],
    "interrupted_softmax": ["softmax: max sub exp sum div"],
    "leaking_softmax": ["elementwise: sub exp", "reduction_broadcast: sum div"],
    "swiglu_in_a_chain": ["elementwise: silu mul add cos"],
}


@pytest.mark.parametrize(("program", "expected"), (PATTERNS | ONLY_DATAFLOW_TELLS).items())
def test_recorded_dataflow_gives_the_true_groups(opportunities, tmp_path, program, expected):
    found = opportunities(write_profile(tmp_path, program))
    assert summary(found) == expected
    assert all(o.dataflow == "exact" for o in found)


@pytest.mark.parametrize("program", PATTERNS)
def test_order_and_shapes_give_the_same_patterns_and_tensors(opportunities, tmp_path, program):
    path = write_profile(tmp_path, program)
    inferred, exact = opportunities(path, None), opportunities(path)
    assert summary(inferred) == PATTERNS[program]
    assert {o.dataflow for o in inferred} == {"inferred"}
    assert [(o.inputs, o.output) for o in inferred] == [(o.inputs, o.output) for o in exact]


@pytest.mark.parametrize("program", ["rms_norm", "layer_norm", "softmax", "rope"])
def test_pairing_takes_each_named_pattern_for_one_operation_too(profile_of, tmp_path, program):
    """`patterns` and `kernels.idioms` recognize these by other evidence, and must agree."""
    (phase,) = compare(profile_of(write_profile(tmp_path, program))).phases
    (found,) = phase.opportunities
    places = {phase.find(pair)[1].key.split("/")[-2] for pair in found.pairs}
    assert places - {"cast"} == {program.split("_")[-1]}


def test_a_value_kept_for_the_backward_pass_has_two_consumers(opportunities, tmp_path):
    found = summary(opportunities(write_profile(tmp_path, "saved_for_backward")))
    assert "elementwise: abs exp" in found
    assert "elementwise: mul add" in found


def test_an_execution_trace_may_be_a_pipe(tmp_path):
    with subprocess.Popen(["cat", EXECUTION_TRACE], stdout=subprocess.PIPE) as cat:
        pipe = f"/dev/fd/{cat.stdout.fileno()}"
        (phase,) = compare(
            TraceInput(write_profile(tmp_path, "branch"), execution_trace=pipe)
        ).phases
    assert summary(phase.opportunities) == ONLY_DATAFLOW_TELLS["branch"]


def test_external_inputs_and_bytes(opportunities, tmp_path):
    (found,) = opportunities(write_profile(tmp_path, "layer_norm"))
    assert found.inputs == ("fp32[64, 256]", "fp32[256]", "fp32[256]")
    assert (found.output, found.dtype) == ("fp32[64, 256]", "fp32")
    assert found.basis.endswith("becomes 133 kB, with 8 fewer launches")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"max_group": 3}, ["elementwise: add cos abs", "elementwise: sqrt exp"]),
        ({"max_group": 3, "min_group": 3}, ["elementwise: add cos abs"]),
        ({"min_group": 6}, []),
    ],
)
def test_group_sizes_can_be_set(opportunities, tmp_path, options, expected):
    assert summary(opportunities(write_profile(tmp_path, "chain"), **options)) == expected


@pytest.mark.parametrize("without", [["Record function id"], ["Record function id", "Input Dims"]])
def test_the_old_schema_is_joined_by_order(opportunities, tmp_path, without):
    def old(node):
        flat = {"id": node["id"], "name": node["name"], "parent": node["ctrl_deps"]}
        for side in ("input", "output"):
            lists = node[f"{side}s"]
            flat[f"{side}s"] = lists["values"]
            flat |= {f"{side}_{key}": lists[key] for key in ("shapes", "types")}
        return flat | {attribute["name"]: attribute["value"] for attribute in node["attrs"]}

    path = tmp_path / "old.json"
    path.write_text(json.dumps({"schema": "1.0.1", "nodes": list(map(old, NODES["nodes"]))}))
    found = opportunities(write_profile(tmp_path, "branch", without), path)
    assert summary(found) == ONLY_DATAFLOW_TELLS["branch"]
    assert all(o.inputs == ("fp32[64, 256]",) for o in found)


@pytest.mark.parametrize(
    ("trace", "cause"), [("eager", "not those of any step"), ("mamba_amd", "no operators")]
)
def test_an_execution_trace_of_something_else_is_refused(opportunities, trace, cause):
    with pytest.raises(InputError, match=cause) as error:
        opportunities(PAIRS / f"{trace}.json.gz")
    assert error.value.source == str(EXECUTION_TRACE)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not a PyTorch execution trace"),
        ('{"nodes": [1, 2], "edges": []}', "not a PyTorch execution trace"),
        ('{"traceEvents": []}', "a profiler trace"),
        (json.dumps(NODES)[:5000], "cut off"),
        ('{"schema": "9", "nodes": [{"id": 1}]}', "schema 9"),
        ('{"schema": "1.0.1", "nodes": 3}', "damaged"),
        ('{"schema": "1.0.1", "nodes": []}', "no operators"),
    ],
    ids=range(7),
)
def test_a_bad_execution_trace_is_named_with_its_cause(opportunities, tmp_path, content, cause):
    path = tmp_path / "calls.json"
    path.write_text(content)
    with pytest.raises(InputError, match=cause) as error:
        opportunities(write_profile(tmp_path, "chain"), path)
    assert error.value.source == str(path)


@pytest.mark.parametrize(
    ("profile", "calls"),
    [("execution_trace/linear_kineto*", "linear_et"), ("dlrm_8_ranks/worker0*", "dlrm_worker0_et")],
)
def test_real_gpu_recordings_are_joined(opportunities, real_traces, profile, calls):
    (path,) = real_traces.glob(profile)
    found = opportunities(path, real_traces / f"execution_trace/{calls}.json.gz")
    assert any(o.pattern == "gemm_epilogue" and o.dataflow == "exact" for o in found)
    with pytest.raises(InputError, match="not those of any step"):
        opportunities(path, real_traces / "execution_trace/resnet_et.json.gz")
