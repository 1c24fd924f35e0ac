import pytest

from kernelpair.model.options import TraceInput
from kernelpair.model.trace import EventKind, LaunchKind
from kernelpair.readers.load import load


@pytest.mark.parametrize(
    ("name", "choice", "kernels", "total_ns", "replays", "gpu"),
    [
        ("nsys/dit_before.sqlite", {"device": 0}, 1993, 270_875_926, 0, "NVIDIA GPU"),
        ("nsys/dit_after.sqlite", {"device": 1}, 1794, 251_362_038, 0, "NVIDIA GPU"),
        ("nsys/microbenchmark_gb10.sqlite", {}, 143, 466_132_992, 0, "NVIDIA GB10"),
        ("nsys/qwen3_l20_cuda_gpu_trace.csv", {}, 14961, 322_147_523, 0, "NVIDIA L20"),
        ("rocm/qwen35_llamacpp_kernel_trace.csv", {}, 1128, 66_066_571, 1, "AMD GPU"),
        ("rocm/llama_vllm.rpd", {}, 8948, 407_137_675, 20, "AMD GPU"),
        ("rocm/rocprofv3_results.json.gz", {}, 43915, 4_441_741_378, 0, "AMD Instinct MI350X"),
        ("rocm/rocprof_v1_results.csv", {}, 1004, 2_648_556_655, 0, "AMD GPU"),
        ("dlrm_8_ranks", {"rank": 3}, 315, 11_014_000, 0, "Tesla V100-SXM2-32GB"),
    ],
)
def test_totals(real_traces, name, choice, kernels, total_ns, replays, gpu):
    source = TraceInput(real_traces / name, **choice)
    trace, _ = load(source, is_communication=lambda name: "nccl" in name, cache=False)
    durations = trace.events.duration[trace.events.kind == EventKind.KERNEL]
    assert (len(durations), durations.sum(), trace.device.label) == (kernels, total_ns, gpu)
    assert (trace.launches.kind == LaunchKind.GRAPH).sum() == replays
