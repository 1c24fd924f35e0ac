"""GEMMs: plain, batched, quantized and of experts. Returns the reason where it cannot count."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from math import prod

from kernelpair.model.kernel import Kernel
from kernelpair.model.operator_calls import Tensor
from kernelpair.model.operator_work import OperatorCall, OperatorWork, Recipe

# Which argument of ATen's operator it is; the right matrix follows it.
LEFT_MATRIX = dict.fromkeys(("mm", "bmm", "matmul", "scaled_mm", "int_mm", "mv"), 0)
LEFT_MATRIX |= dict.fromkeys(("addmm", "baddbmm", "addmm_activation", "addmv"), 1)
_PRODUCT = re.compile(r"gemm|gemv|mm(?![a-z])|matmul|linear|splitk|llmm", re.I)
# A fused or grouped operator does more, or less, than the product of two of its tensors.
_NOT_ONE_PRODUCT = re.compile(r"backward|bwd|group|moe|lora|sparse|mlp|mm_plus_mm", re.I)
_WEIGHTS_FIRST = re.compile(r"wvsplitk|llmm", re.I)  # vLLM's skinny GEMMs on ROCm
_PACKED = ("int32", "uint8", "fp4x2")
_RESULT_BYTES = 2  # of a GEMM whose operands are narrower


def gemm(call: OperatorCall, kernel: Kernel) -> OperatorWork | str:
    tensors = call.tensors
    if call.operator.startswith("aten::") and call.name in LEFT_MATRIX:
        first = LEFT_MATRIX[call.name]
        match tensors[first : first + 2]:
            case [left, right]:
                if len(right.shape) == 1:
                    right = Tensor((*right.shape, 1), right.dtype)
                if _fit(left, right):
                    return _product(left, right, kernel, tensors[:first])
    elif _PRODUCT.search(call.name) and not _NOT_ONE_PRODUCT.search(call.name):
        matrices = [tensor for tensor in tensors if tensor.shape[1:]]
        if _WEIGHTS_FIRST.search(call.name):
            matrices[:2] = matrices[1::-1]
        if found := _packed(call, matrices):
            return found
        if operands := _operands(matrices):
            return _product(*operands, kernel, [])
    return "its arguments do not show the two matrices"


def _fit(left: Tensor, right: Tensor) -> bool:
    return bool(left.shape[1:] and right.shape[1:]) and left.shape[-1] == right.shape[-2]


def _transposed(tensor: Tensor) -> Tensor:
    def swap(axes: tuple[int, ...]) -> tuple[int, ...]:
        return (*axes[:-2], *axes[:-3:-1])

    return replace(tensor, shape=swap(tensor.shape), strides=swap(tensor.strides))


def _operands(matrices: list[Tensor]) -> tuple[Tensor, Tensor] | None:
    """Libraries pass `(x, w)`, `(x, w, scales..., out)` or `(out, x, w)`, with w either way round.

    A reading whose result is among the other arguments is preferred.
    """

    def readings(at: int) -> Iterator[tuple[Tensor, Tensor]]:
        if len(matrices) > at + 1:
            left, right = matrices[at : at + 2]
            yield from ((left, x) for x in (right, _transposed(right)) if _fit(left, x))

    for at in (0, 1):
        others = {(x.size, x.shape[-1]) for x in matrices[:at] + matrices[at + 2 :]}
        for left, right in readings(at):
            if (prod(left.shape[:-1]) * right.shape[-1], right.shape[-1]) in others:
                return left, right
    return next(readings(0), None)


def _product(left: Tensor, right: Tensor, kernel: Kernel, added: list[Tensor]) -> OperatorWork:
    (*outer, m, k), n = left.shape, right.shape[-1]
    batch = prod(map(max, zip_longest(outer[::-1], right.shape[-3::-1], fillvalue=1)))
    if not right.shape[2:]:  # one matrix of weights for all rows
        batch, m = 1, batch * m
    moved = sum(x.stored_bytes for x in (left, right, *added) if x.shape)
    moved += batch * m * n * max(left.item_bytes, _RESULT_BYTES)
    dtype = " x ".join(dict.fromkeys((left.dtype, right.dtype)))
    recipe: Recipe | None = Recipe("gemm", (left, right, *(x for x in added if x.shape)))
    if left.dtype in ("uint8", "fp4x2"):
        recipe = None
        if "fp4" in (left.dtype[:3], kernel.dtype):  # two to a byte
            dtype, k = "fp4", 2 * k
    layout = " x ".join(map(_order, (left, right))) if left.strides and right.strides else ""
    return replace(_of_sizes(batch, m, n, k, dtype, moved), layout=layout, recipe=recipe)


def _order(matrix: Tensor) -> str:
    """With the leading dimension, where that is not the plain one."""
    if len(matrix.strides) == len(matrix.shape):
        (rows, columns), (down, across) = matrix.shape[-2:], matrix.strides[-2:]
        if across == 1 and (down != 1 or columns == 1):
            return "row-major" + f" (ld {down})" * (down != columns and rows > 1)
        if down == 1:
            return "column-major" + f" (ld {across})" * (across != rows and columns > 1)
    return f"strides {list(matrix.strides)}"


def _of_sizes(batch: int, m: int, n: int, k: int, dtype: str, moved: float) -> OperatorWork:
    each = f"{batch}," * (batch != 1)
    shape = f"[{each}{m},{k}] x [{each}{k},{n}]"
    return OperatorWork("gemm", shape, dtype, 2 * batch * m * n * k, moved, (batch, m, n, k))


def _packed(call: OperatorCall, matrices: list[Tensor]) -> OperatorWork | None:
    """16-bit or 8-bit activations, and weights of which several share an element."""
    left = next(iter(matrices), None)
    weights = next((x for x in matrices[1:] if x.dtype in _PACKED), None)
    if not left or not weights or left.dtype in _PACKED or not left.size:
        return None
    m, k = prod(left.shape[:-1]), left.shape[-1]
    numbers = [int(x) if x.isdecimal() and len(x) < 19 else 0 for x in call.scalars]
    sizes = zip(numbers, numbers[1:], numbers[2:], strict=False)
    n = next((n for rows, n, inner in sizes if (rows, inner) == (m, k)), 0)  # as Marlin is told
    if not n and len(weights.shape) == 2:
        rows, columns = weights.shape
        each = 2 * weights.item_bytes  # 4-bit weights in an element
        if weights.dtype == "int32":  # AWQ packs along n, GPTQ along k
            n = columns * each if rows == k else columns if rows * each == k else 0
        elif columns * each == k:
            n = rows
    if not n:
        return None
    dtype = f"{left.dtype} x {round(8 * weights.bytes / (n * k))}-bit"
    return _of_sizes(1, m, n, k, dtype, left.bytes + weights.bytes + m * n * _RESULT_BYTES)


def _grouped(left: Tensor, right: Tensor) -> OperatorWork | str:
    """Each row of `[rows, k]` meets one expert's matrix in `[experts, k, n]`."""
    if (len(left.shape), len(right.shape)) != (2, 3) or not _fit(left, right):
        return "its arguments do not show the rows and the experts' weights"
    (rows, k), (count, _, n) = left.shape, right.shape
    moved = left.bytes + right.bytes * min(1, rows / (count or 1)) + rows * n * _RESULT_BYTES
    work = _of_sizes(1, rows, n, k, left.dtype, moved)
    note = "assumes that every row holds a token, spread evenly over the experts"
    return replace(work, op="moe_gemm", shape=f"{work.shape}, {count} experts", note=note)


def experts(call: OperatorCall, part: int | None) -> OperatorWork | str:
    """From the tokens `[t, hidden]`, two stacks of weights and the choices `[t, top_k]`."""
    tensors = call.tensors
    if call.name.endswith("grouped_mm") and tensors[1:]:
        return _grouped(*tensors[:2])
    stacks = [x for x in tensors if len(x.shape) == 3][:2]
    flat = [x for x in tensors if len(x.shape) == 2]
    chosen = next((x for x in flat[1:] if x.dtype in ("int32", "int64")), None)
    if len(stacks) < 2 or not chosen or not chosen.size or chosen.shape[0] != flat[0].shape[0]:
        return "its arguments do not show the experts' weights and the tokens' choices"
    (tokens, hidden), top_k = flat[0].shape, chosen.shape[1]
    (count, wide, packed), (_, back, narrow) = stacks[0].shape, stacks[1].shape
    if back != hidden or hidden not in (packed, 2 * packed) or not 0 < top_k <= count:
        return "the layout of the experts' weights is not known"
    if part is None:
        return "it does not run as two GEMMs"
    n, k = (hidden, narrow * hidden // packed) if part else (wide, hidden)
    weights, rows = stacks[part], tokens * top_k
    read = 1 - (1 - top_k / count) ** tokens
    moved = read * weights.bytes + ((rows if part else tokens) * k + rows * n) * flat[0].item_bytes
    kept = weights.dtype if packed == hidden else "4-bit"
    # 8-bit weights are multiplied with activations that the operator first quantizes.
    dtype = kept if kept in (flat[0].dtype, "fp8", "int8") else f"{flat[0].dtype} x {kept}"
    work = _of_sizes(1, rows, n, k, dtype, moved)
    note = "assumes that tokens spread evenly over the experts, all of them on this GPU"
    return replace(work, op="moe_gemm", shape=f"{work.shape}, {count} experts", note=note)
