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
    assert phase.verdict.text == "A is 1.05x faster: 33.1 ms against 34.9 ms a step"
    assert phase.verdict.caveat.startswith("GPU time: A 29.7 ms, B 31.9 ms.")
    assert (phase.stacks[0].layers_a, phase.stacks[0].layers_b) == (24, 24)
    assert [x.trace for x in result.warnings if x.code == "PARTIAL_STEP"] == ["a", "b"]


def test_faster_kernels_in_a_slower_step(real_traces):
    result = compare(*(real_traces / f"kineto/bert_{gpu}.json.gz" for gpu in ("mi300x", "h100")))
    assert result.verdict.text.startswith("A is 1.12x faster")
    assert result.verdict.caveat.startswith("GPU time favours B")
    assert result.judged[0].ledger[0].reason == "launch overhead"


def test_a_data_loader_with_no_workers(real_traces):
    result = compare(*(real_traces / f"training/resnet50_workers{n}.json.gz" for n in (0, 4)))
    assert result.verdict.text == "B is 1.25x faster: 121 ms against 152 ms an iteration"
    assert result.judged[0].ledger[0].name == "host work in enumerate(DataLoader)"


def test_images_resized_between_steps(real_traces):
    (phase,) = compare(real_traces / "kineto/owlv2_h100.json.gz").phases
    assert phase.times.wall.a_us == pytest.approx(240_500, rel=0.005)
    assert phase.times.idle.a_us == pytest.approx(2325, abs=1)
    assert "resize (image_processing_owlv2.py:301)" in phase.ledger[0].where


def test_opaque_graph_replays_are_compared_as_a_whole(real_traces):
    result = compare(
        *(real_traces / f"nsys/cs336_2b7_{x}.sqlite.gz" for x in ("eager", "compiled"))
    )
    assert result.verdict.text.startswith("B is 1.08x faster") and result.verdict.like_for_like
    assert result.judged[0].ledger[0].name == "all kernels"
