"""What the text of an NVTX or ROCTx range means: an annotation, a module or an operator."""

from __future__ import annotations

import re
from typing import NamedTuple

from kernelpair.model.trace import Inputs, SpanKind

# PyTorch's emit_nvtx writes `aten::mm, seq = 4, op_id = 9, sizes = [[2, 3]], input_op_ids = [..]`.
_COUNTERS = re.compile(r", (?:(?:stashed seq|op_id) ?= ?-?\d+|input_op_ids = .*)")
_SEQUENCE = re.compile(r", seq ?= ?-?\d+")
_OPERATOR = re.compile(
    r"(aten|prims|c10d|vllm|sglang|sgl_kernel|aiter|trtllm|flash_attn|_\w+)::\w+$"
    r"|autograd::engine::evaluate_function: "
)
_LIBRARY = re.compile(r"nccl[A-Z]|cub::|thrust::|roctx[A-Z]")
_LAYERWISE = re.compile(r"""\{['"]Module['"]: ['"]([^'"]*)""")
_SHAPE = re.compile(r"\[\[.*?\]\]|\[([0-9, ]{0,200})\]")


class Meaning(NamedTuple):
    name: str  # empty where the range says nothing about the model
    kind: SpanKind = SpanKind.ANNOTATION
    inputs: Inputs | None = None


def without_counters(text: str) -> str:
    """The label less what differs in every call, so that a million ranges have few labels."""
    return _SEQUENCE.sub(", seq", _COUNTERS.sub("", text)) if "=" in text else text


def meaning(label: str) -> Meaning:
    if layer := _LAYERWISE.match(label):  # vLLM, SGLang and TensorRT-LLM, with layerwise NVTX on
        return Meaning(layer[1])
    name, _, sizes = label.partition(", sizes = ")
    is_differentiable = name.endswith(", seq")
    name = name.removesuffix(", seq")
    if _LIBRARY.match(name):
        return Meaning("")
    if name.startswith("nn.Module: "):
        return Meaning(name.removeprefix("nn.Module: "), SpanKind.MODULE)
    if not is_differentiable and not _OPERATOR.match(name):
        return Meaning(name)
    shapes = tuple(
        tuple(int(size) for size in re.findall(r"\d{1,18}", shape))
        for shape in _SHAPE.findall(sizes[1:-1])
    )
    return Meaning(name, SpanKind.OPERATOR, Inputs(shapes, ("",) * len(shapes)) if shapes else None)
