"""Depths of public recordings, as their models' configurations give them. See docs/layers.md."""

from dataclasses import replace

import pytest

from tests.analysis.test_real_traces import from_gpu_events_alone


@pytest.mark.parametrize(
    ("file", "depth", "depth_without_names"),
    [
        ("kineto/bert_h100.json.gz", 4, 4),
        ("kineto/qwen_h100.json.gz", 24, 24),
        ("kineto/owlv2_h100.json.gz", 36, 36),
        ("kineto/gptoss_amd_vllm_decode.json.gz", 24, 24),
        ("kineto/gptoss_amd_vllm_mixed.json.gz", 24, 24),
        ("kineto/gptoss_b200_vllm_eager.json.gz", 36, 36),
        ("kineto/qwen3_mi300x_sglang_decode.json.gz", 36, 36),
        ("kineto/qwen35_gb10_vllm_hybrid.json.gz", 64, 64),
        ("kineto/vitb_big_bf16.json.gz", 12, 12),
        ("kineto/vitb_big_int8.json.gz", 12, 12),
        ("nsys/cs336_2b7_eager.sqlite.gz", 32, 32),
        ("nsys/qwen3_l20_cuda_gpu_trace.csv", 28, 28),
        ("rocm/llama_vllm.rpd", 32, 32),
        ("training/nanogpt_oct_before.json.gz", 11, None),
        ("kineto/flux_mi300x_xdit.json.gz", 57, None),
        ("kineto/dsv3_2layer_h200.json.gz", 2, None),
        ("kineto/resnet_mi210_gpu_only.json.gz", 8, None),
        ("training/resnet50_workers0.json.gz", 16, None),
        ("rocm/qwen35_llamacpp_kernel_trace.csv", 32, None),
    ],
)
def test_depth(real_traces, profile_of, file, depth, depth_without_names):
    """Where the depth is missed without names, a warning must say so."""
    profile = profile_of(real_traces / file)
    assert sum(profile.stack_sizes) == sum(from_gpu_events_alone(profile).stack_sizes) == depth
    names = tuple(f"k{number}" for number in range(len(profile.trace.names)))
    blind = from_gpu_events_alone(replace(profile, trace=replace(profile.trace, names=names)))
    assert {"WEAK_LAYERS", "NO_LAYERS"} & {warning.code for warning in blind.warnings}
    assert depth_without_names in (None, sum(blind.stack_sizes))
