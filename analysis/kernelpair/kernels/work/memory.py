"""The bytes that a memory-bound operator must move: each input read once, each result written."""

from __future__ import annotations

import re
from itertools import zip_longest
from math import prod

from kernelpair.model.kernel import Kernel
from kernelpair.model.operator_calls import Tensor
from kernelpair.model.operator_work import OperatorCall, OperatorWork


def _each(names: str, value: int) -> dict[str, int]:
    return dict.fromkeys(names.split(), value)


# How many leading arguments are read to write one result of their broadcast shape.
_POINTWISE = (
    _each("abs neg exp log sqrt rsqrt reciprocal sin cos erf clamp clamp_min clamp_max", 1)
    | _each("relu gelu silu elu sigmoid tanh softplus softmax log_softmax", 1)
    | _each("native_layer_norm fused_rms_norm native_group_norm", 1)
    | _each("native_batch_norm cudnn_batch_norm miopen_batch_norm", 1)
    | _each("add sub rsub mul div pow maximum minimum masked_fill", 2)
    | _each("threshold_backward gelu_backward silu_backward sigmoid_backward tanh_backward", 2)
    | _each("softmax_backward_data log_softmax_backward_data native_layer_norm_backward", 2)
    | _each("native_batch_norm_backward cudnn_batch_norm_backward miopen_batch_norm_backward", 2)
    | _each("where addcmul addcdiv", 3)
)
# How many leading arguments are each read or written once.
_ONE_PASS = _each("sum mean amax amin argmax argmin linalg_vector_norm fill", 1) | _each("copy", 2)
# Operators of vLLM, SGLang and AITER, by how often each leading argument crosses memory.
_ENGINE: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("rms_norm", "rmsnorm", "gemma_rmsnorm", "static_scaled_fp8_quant"), (1, 1)),
    **dict.fromkeys(("silu_and_mul", "gelu_and_mul", "gelu_tanh_and_mul"), (1, 1)),
    **dict.fromkeys(("fused_add_rms_norm", "fused_add_rmsnorm", "gemma_fused_add_rmsnorm"), (2, 2)),
    **dict.fromkeys(
        ("add_rmsnorm", "rmsnorm2d_fwd_with_add", "rmsnorm2d_fwd_with_add_ck"), (1,) * 4
    ),
}
_COMPILED = re.compile(r"triton_(poi|per|red)_")
_READS_A_PART = re.compile(
    r"index|embedding|gather|scatter|slice|select|split|nll_loss|cat|fused_\d"
)


def traffic(call: OperatorCall, kernel: Kernel) -> OperatorWork | None:
    if kernel.direction or kernel.communicates:
        return None
    tensors, note = call.tensors, ""
    if _COMPILED.match(call.operator) and not _READS_A_PART.search(call.operator):
        moved, note = (
            sum(x.stored_bytes for x in tensors if x.shape),
            "if it moves each tensor once",
        )
    elif not call.operator.startswith("aten::"):
        tensors = tensors[: len(passes := _ENGINE.get(call.name, ()))]
        moved = sum(times * x.bytes for times, x in zip(passes, tensors, strict=False) if x.shape)
    elif call.name in _ONE_PASS:
        tensors = tensors[: _ONE_PASS[call.name]]
        moved = sum(x.stored_bytes for x in tensors if x.shape)
    else:
        tensors = tensors[: _POINTWISE.get(call.name, 0)]
        moved = _pointwise([x for x in tensors if x.shape], in_place=call.operator.endswith("_"))
    if not moved:
        return None
    tensors = sorted((x for x in tensors if x.shape), key=lambda x: -x.size)[:3]
    name = kernel.short_name if note else call.name
    shape = " ".join((name, *(x.dims for x in tensors[: 1 if name == "copy" else 3])))
    dtype = ", ".join(dict.fromkeys(x.dtype for x in tensors))
    return OperatorWork(kernel.op, shape, dtype, 0, moved, note=note, is_settled=not note)


def _pointwise(read: list[Tensor], *, in_place: bool) -> int:
    if not read:
        return 0
    floats = [tensor for tensor in read if tensor.is_float]
    item_bytes = max(tensor.item_bytes for tensor in (read[:1] if in_place else floats or read))
    size = prod(map(max, zip_longest(*(x.shape[::-1] for x in read), fillvalue=1)))
    return sum(tensor.stored_bytes for tensor in read) + size * item_bytes
