"""Achieved TFLOP/s and GB/s, for operators whose recorded shapes settle how much work they do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import zip_longest
from math import prod

from kernelpair.model.findings import Throughput
from kernelpair.model.operator_calls import Tensor, recorded_arguments
from kernelpair.model.pairs import KernelUse, Pair
from kernelpair.model.problems import Side
from kernelpair.model.profile import Site


def _each(names: str, value: int) -> dict[str, int]:
    return dict.fromkeys(names.split(), value)


# The argument that is the left matrix; the right one follows it.
_PRODUCTS = _each("mm bmm matmul scaled_mm int_mm", 0) | _each("addmm baddbmm addmm_activation", 1)
# The axis of query and key that counts tokens; the other middle one counts heads.
_ATTENTION = _each(
    "flash_attention_forward efficient_attention_forward flash_attn_forward mha_fwd fmha_v3_fwd", 1
) | _each(
    "scaled_dot_product_attention scaled_dot_product_flash_attention cudnn_attention_forward"
    " scaled_dot_product_efficient_attention scaled_dot_product_cudnn_attention",
    2,
)
# How many leading arguments are read to write one result of their broadcast shape.
_POINTWISE = (
    _each("abs neg exp log sqrt rsqrt reciprocal sin cos erf clamp clamp_min clamp_max", 1)
    | _each("relu gelu silu elu sigmoid tanh softplus softmax log_softmax", 1)
    | _each("native_layer_norm fused_rms_norm", 1)
    | _each("add sub rsub mul div pow maximum minimum masked_fill", 2)
    | _each("threshold_backward gelu_backward silu_backward", 2)
    | _each("where addcmul addcdiv", 3)
)
# How many leading arguments are each read or written once.
_ONE_PASS = _each("sum mean amax amin argmax argmin linalg_vector_norm fill", 1) | _each("copy", 2)
# vLLM's operators, by how often each leading argument crosses memory.
_ENGINE = {
    "_C::rms_norm": (1, 1),
    "_C::fused_add_rms_norm": (2, 2),
    "_C::silu_and_mul": (1, 1),
    "_C::gelu_and_mul": (1, 1),
    "_C::gelu_tanh_and_mul": (1, 1),
    "_C::static_scaled_fp8_quant": (1, 1),
}


def throughput(pair: Pair, side: Side) -> Throughput | None:
    """Work over the raw time of all the side's kernels. None unless all of the work is known."""
    uses = pair.a if side == "a" else pair.b
    microseconds = sum(use.calls * use.call_us for use in uses)
    if microseconds <= 0:
        return None
    if heavy := [use for use in uses if use.site.kernel.is_heavy]:
        flops = _total(heavy, _flops)
        masked = any("attention" in use.site.kernel.primitives for use in heavy)
        note = "if unmasked; half that if causal" if masked else ""
        return Throughput(flops / microseconds / 1e6, "TFLOP/s", note) if flops else None
    moved = _total([use for use in uses if not use.site.kernel.helper], _bytes)
    return Throughput(moved / microseconds / 1e3, "GB/s") if moved else None


def _total(uses: Sequence[KernelUse], work: Callable[[Site, list[Tensor]], int]) -> float:
    each = [work(use.site, recorded_arguments(use.site.inputs)) * use.calls for use in uses]
    return sum(each) if all(each) else 0


def _operator(site: Site) -> str:
    return site.inner_operator.rpartition("::")[2].strip("_")


def _flops(site: Site, arguments: list[Tensor]) -> int:
    operator, primitives = _operator(site), site.kernel.primitives
    shapes = [argument.shape for argument in arguments]
    if "gemm" in primitives and operator in _PRODUCTS and site.inner_operator.startswith("aten::"):
        match shapes[_PRODUCTS[operator] :]:
            case [[*left_batch, m, k], [*right_batch, rows, n], *_] if k == rows:
                return 2 * m * k * n * _broadcast_size([left_batch, right_batch])
    if "attention" in primitives and operator in _ATTENTION:  # unmasked: shapes show no mask
        match shapes:
            case [[batch, x, y, width], [_, _, _, _] as key, [_, _, _, value_width], *_]:
                return 2 * batch * x * y * key[_ATTENTION[operator]] * (width + value_width)
    return 0


def _bytes(site: Site, arguments: list[Tensor]) -> int:
    operator = _operator(site)
    if not any(argument.shape for argument in arguments):
        return 0
    if passes := _ENGINE.get(site.inner_operator):
        return sum(times * tensor.bytes for times, tensor in zip(passes, arguments, strict=False))
    if not site.inner_operator.startswith("aten::") or site.kernel.direction:
        return 0
    if operator in _ONE_PASS:
        return sum(tensor.bytes for tensor in arguments[: _ONE_PASS[operator]])
    read = [tensor for tensor in arguments[: _POINTWISE.get(operator, 0)] if tensor.shape]
    if not read:
        return 0
    floats = [tensor for tensor in read if tensor.is_float]
    in_place = site.inner_operator.endswith("_")
    item_bytes = max(tensor.item_bytes for tensor in (read[:1] if in_place else floats or read))
    written = _broadcast_size([tensor.shape for tensor in read]) * item_bytes
    return sum(tensor.bytes for tensor in read) + written


def _broadcast_size(shapes: Sequence[Sequence[int]]) -> int:
    return prod(map(max, zip_longest(*map(reversed, shapes), fillvalue=1)))
