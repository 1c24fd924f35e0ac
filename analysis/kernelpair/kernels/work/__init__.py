"""Counts the arithmetic and the bytes of an operator's call, from its recorded arguments."""

from __future__ import annotations

from dataclasses import replace

from kernelpair.kernels.work import attention, convolution, memory, products
from kernelpair.kernels.work.attention import Context
from kernelpair.model.kernel import Kernel
from kernelpair.model.operator_work import OperatorCall, OperatorWork

_COUNTED = ("attention", "moe_gemm", "convolution", "gemm")


def family(call: OperatorCall, kernel: Kernel) -> str:
    """The heavy operation of which this kernel is a part, if any.

    All that one of ATen's operators launches is its cost: MIOpen runs a convolution as a transpose,
    an im2col and a GEMM. An engine's operator may hold other work, such as a write to the cache.
    """
    if call.operator.startswith("aten::"):
        for op, counter in (("convolution", convolution), ("attention", attention)):
            if counter.is_named(call.name):
                return op
        if call.name in products.LEFT_MATRIX:
            return "gemm"
        if call.name.endswith("grouped_mm"):
            return "moe_gemm"
    return next((op for op in _COUNTED if op in kernel.primitives), "")


def count_work(
    call: OperatorCall, kernel: Kernel, context: Context | None = None, part: int | None = None
) -> OperatorWork | None:
    """`kernel` is the call's longest. `part` says which of the two GEMMs of its experts it is.

    None where the call has no tensor, and for light work that cannot be counted.
    """
    tensors = [tensor for tensor in call.tensors if tensor.shape]
    if not tensors or any(size < 0 for tensor in tensors for size in tensor.shape):
        return None
    found: OperatorWork | str
    match op := family(call, kernel):
        case "gemm":
            found = products.gemm(call, kernel)
        case "moe_gemm":
            found = products.experts(call, part)
        case "attention":
            found = attention.attention(call, kernel, context)
        case "convolution":
            found = convolution.convolution(call)
        case _:
            return None if call.dtype else memory.traffic(call, kernel)
    if isinstance(found, str):
        shown = [tensor for tensor in tensors if tensor.shape[1:]][:3] or tensors[:3]
        shape = " ".join(tensor.dims for tensor in shown)
        return OperatorWork(
            op, shape, kernel.dtypes or shown[0].dtype, note=f"not counted: {found}"
        )
    return _retyped(found, call.dtype) if call.dtype else found


def _retyped(work: OperatorWork, dtype: str) -> OperatorWork:
    """The arithmetic is the lender's, but not the bytes."""
    note = "its type is not the lender's, so its bytes are not known"
    return replace(work, dtype=dtype, bytes=0, note=note, is_settled=False, recipe=None)
