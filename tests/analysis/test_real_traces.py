"""Public recordings. The layer counts are those of the models' configurations."""

from collections import Counter
from dataclasses import fields, replace

import numpy as np
import pytest

from kernelpair import Options, compare
from kernelpair.kernels import load_rules
from kernelpair.structure.build import build_profile


def from_gpu_events_alone(profile):
    def emptied(columns):
        return type(columns)(*(getattr(columns, field.name)[:0] for field in fields(columns)))

    trace = profile.trace
    events = replace(trace.events, launch=np.full_like(trace.events.launch, -1))
    bare = replace(
        trace, events=events, launches=emptied(trace.launches), spans=emptied(trace.spans)
    )
    return build_profile(bare, load_rules(), Options())


@pytest.mark.parametrize(
    ("file", "architecture", "stacks", "phases"),
    [
        ("kineto/bert_h100.json.gz", "transformer", (4,), {"forward": 1}),
        ("kineto/qwen_mi300x.json.gz", "transformer", (24,), {"forward": 1}),
        ("kineto/owlv2_h100.json.gz", "transformer", (24, 12), {"forward": 5}),
        ("kineto/gptoss_b200_vllm_eager.json.gz", "MoE", (36,), {"prefill": 1}),
        ("kineto/gptoss_amd_vllm_mixed.json.gz", "MoE", (24,), {"mixed": 1}),
        ("kineto/qwen3_mi300x_sglang_decode.json.gz", "transformer", (36,), {"decode": 1}),
        ("kineto/qwen35_gb10_vllm_hybrid.json.gz", "hybrid", (64,), {"decode": 10}),
        (
            "kineto/flux_mi300x_xdit.json.gz",
            "transformer",
            (19, 38),
            {"diffusion": 4, "diffusion:12+24": 1, "epilogue": 1},
        ),
        (
            "kineto/resnet50_v100_2021.json.gz",
            "unknown",
            (3, 4, 6, 3),
            {"forward": 6, "backward": 6, "optimizer": 6},
        ),
        ("kineto/vitb_big_int8.json.gz", "transformer", (12,), {"forward": 5}),
        ("rocm/llama_vllm.rpd", "transformer", (32,), {"prefill": 2, "decode": 20}),
        ("rocm/qwen35_llamacpp_kernel_trace.csv", "hybrid", (32,), {"forward": 1}),
    ],
)
def test_structure(real_traces, profile_of, file, architecture, stacks, phases):
    profile = profile_of(real_traces / file)
    assert (profile.architecture.name, profile.stack_sizes) == (architecture, stacks)
    assert Counter(step.phase for step in profile.steps if not step.flaw) == phases
    bare = from_gpu_events_alone(profile)
    assert bare.stack_sizes == stacks
    assert np.mean((bare.layer == profile.layer)[profile.trace.events.kind == 0]) > 0.99


def test_an_embedding_compiled_into_the_first_norms_does_not_end_a_pass(real_traces, profile_of):
    assert profile_of(real_traces / "nsys/qwen3_l20_cuda_gpu_trace.csv").stack_sizes == (28,)


def test_qwen_on_two_vendors(real_traces):
    result = compare(*(real_traces / f"kineto/qwen_{gpu}.json.gz" for gpu in ("mi300x", "h100")))
    (phase,) = result.phases
    assert phase.verdict.text == "A is 1.07x faster: 29.7 ms against 31.8 ms a step"
    assert (phase.stacks[0].layers_a, phase.stacks[0].layers_b) == (24, 24)
    assert [x.trace for x in result.warnings if x.code == "PARTIAL_STEP"] == ["a", "b"]


def test_bert_is_host_bound(real_traces):
    result = compare(*(real_traces / f"kineto/bert_{gpu}.json.gz" for gpu in ("mi300x", "h100")))
    assert result.phases[0].verdict.text.startswith("B's kernels are 1.2")
    assert "Host-bound" in result.phases[0].verdict.caveat
