"""Turns a recorded sequence into one pass of synthetic kernels, with the truth about each.

A file in sequences/ has a line for each distinct module call. Operators are in lower case, a matrix
product has its sizes, and `@0` marks a member of the model's first list of layers:

    BertEncoder = BertLayer@0 BertLayer@0
    BertOutput = addmm:16x64x256 add native_layer_norm
"""

from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

from sample_traces.generator import Kernel, kernel_name

SEQUENCES = Path(__file__).with_name("sequences")
MODELS = sorted(path.stem for path in SEQUENCES.glob("*.txt"))
LIGHT_US, MIXER_US, PRODUCTS_PER_US = 3, 20, 8192

# The generator's kernels, with the operators that run each on a GPU.
CATALOGUED = {
    "gemm": "mm addmm",
    "bmm": "bmm baddbmm",
    "convolution": "convolution",
    "prefill_attention": "attention",
    "prefill_conv": "causal_conv1d_fn",
    "prefill_scan": "mamba_selective_scan",
    "softmax": "softmax safe_softmax",
    "layer_norm": "native_layer_norm",
    "embedding": "embedding",
    "add": "add sub",
    "add_scalar": "add_scalar sub_scalar",
    "mul_scalar": "mul_scalar div_scalar",
    "cat": "cat stack",
    "contiguous": "clone copy repeat constant_pad_nd",
    "to_bf16": "to_other",
    **{x: x for x in "mul pow mean rsqrt neg silu gelu sort argmax to_float".split()},  # noqa: SIM905
}
LOOP = "void at::native::vectorized_elementwise_kernel<4, at::native::{}, std::array<char*, 2ul> >"
REDUCE = "void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, at::native::{} > >"
INDEX = "void at::native::index_elementwise_kernel<128, 4, at::native::gpu_index_kernel<{} > >"
NAMED = {
    "cutlass_grouped_gemm_bf16": "grouped_mm",
    "_chunk_scan_fwd_kernel": "mamba2_chunk_scan",
    "chunk_gated_delta_rule_fwd_kernel_h_blockdim64": "torch_chunk_gated_delta_rule",
    "void at::native::conv_depthwise2d_forward_kernel_generic<float, int>": "depthwise",
    "void cudnn::bn_fw_inf_1C11_kernel_NCHW<float>": "native_batch_norm",
    "void at::native::GroupNorm1dForward<float>": "native_group_norm",
    "void at::native::sbtopk::gatherTopK<float>": "topk",
    "void at::native::kernelHistogram1D<float>": "histc",
    "void at::native::tensor_kernel_scan_innermost_dim<long>": "cumsum",
    "void at::native::vectorized_gather_kernel<16, long>": "gather",
    LOOP.format(
        "FillFunctor<float>"
    ): "zeros zeros_like ones new_ones full full_like scalar_tensor",
    LOOP.format("CompareFunctor<long>"): "eq ne ge gt le lt",
    LOOP.format("launch_clamp_scalar<float>"): "relu clamp clamp_min",
    REDUCE.format("sum_functor<float>"): "sum",
    REDUCE.format("NormTwoOps<float>"): "linalg_vector_norm",
    REDUCE.format("MaxOps<float>"): "max",
    REDUCE.format("or_kernel_cuda"): "any is_all_true",
    INDEX.format("at::native::index_kernel_impl"): "index",
    INDEX.format("at::native::index_put_kernel_impl"): "index_put",
}


@cache
def kernel_of(word):
    operator, _, sizes = word.partition(":")
    rows, columns, depth = map(int, sizes.split("x")) if sizes else (0, 0, 0)
    tile = {"rows": min(rows, 128), "columns": min(columns, 256)}
    names = [
        *(kernel_name(key, **tile) for key, own in CATALOGUED.items() if operator in own.split()),
        *(name for name, own in NAMED.items() if operator in own.split()),
        LOOP.format(f"{operator}_kernel_cuda"),
    ]
    if operator == "attention" or operator.endswith(("scan", "delta_rule")):
        return Kernel(names[0], MIXER_US, work="mixer")
    return Kernel(names[0], LIGHT_US * (1 + bool(sizes)) + rows * columns * depth / PRODUCTS_PER_US)


def one_pass(sequence):
    """The kernels in running order. Stacks are numbered in that order too."""
    lines = (line.split(" = ") for line in sequence.splitlines())
    calls = {name: words.split() for name, words in lines}
    instances, depths = Counter(), Counter()

    def play(name, place):
        for word in calls[name]:
            if word[0].islower():
                yield replace(kernel_of(word), **place)
                continue
            callee, _, stack = word.partition("@")
            cls = callee.partition(".")[0]
            inside = place | {"module": (*place["module"], f"{cls}_{instances[cls]}")}
            instances[cls] += 1
            if stack:
                depths[stack] += 1
                inside |= {"stack": list(depths).index(stack), "layer": depths[stack] - 1}
            yield from play(callee, inside)

    return list(play("model", {"module": ()}))
