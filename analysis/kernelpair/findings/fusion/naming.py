"""The user's words for what some kernels do: `add + RMSNorm`, `SwiGLU`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kernelpair.kernels.idioms import is_rms_norm
from kernelpair.model.kernel import ARITHMETIC, Kernel

# A kernel that shows the operation where it is spelled out: a norm has a reduction.
_SIGNS = {
    "norm": ("reduction",),
    "rope": ("elementwise",),
    "activation": ("elementwise",),
    "softmax": ("reduction",),
    "attention": ("softmax",),
    "moe_routing": ("softmax", "sort"),
}
_NORMS = {
    "rms_norm": "RMSNorm",
    "layer_norm": "LayerNorm",
    "batch_norm": "batch norm",
    "group_norm": "group norm",
}
_ACTIVATIONS = {"silu": ("SiLU", "SwiGLU"), "gelu": ("GELU", "GeGLU"), "relu": ("ReLU", "ReGLU")}
_PRIMITIVES = {
    "gemm": "GEMM",
    "moe_gemm": "expert GEMM",
    "moe_routing": "MoE routing",
    "moe_finalize": "MoE finalizing",
    "kv_cache": "KV-cache write",
    "rope": "RoPE",
    "ssm": "SSM scan",
    "elementwise": "elementwise work",
}


class Term(NamedTuple):
    primitive: str
    words: str


What = tuple[Term, ...]
ADD = Term("add", "add")


def in_words(what: What) -> str:
    return " + ".join(term.words for term in what)


def label(kernels: Sequence[Kernel], spelled_out: Sequence[Kernel] = ()) -> What:
    """`spelled_out` is the same work on the other side, which may tell which norm it is."""
    primitives = list(dict.fromkeys(p for kernel in kernels for p in kernel.primitives))
    functions = [f for kernel in kernels for f in kernel.functions]
    hints = [f for kernel in spelled_out for f in kernel.functions]
    if spelled_out:  # a fused kernel may do more than the kernels that it is paired with
        theirs = {p for kernel in spelled_out for p in kernel.primitives}
        shared = [p for p in primitives if p in theirs or not theirs.isdisjoint(_SIGNS.get(p, ()))]
        primitives = shared or primitives
    if not ARITHMETIC.issuperset(primitives):
        primitives = [p for p in primitives if p == "add" or p not in ARITHMETIC]
    elif len(primitives) > 1:
        primitives = ["norm" if is_rms_norm(functions) else "elementwise"]
    return tuple(Term(x, _words(x, functions, hints)) for x in primitives)


def _spelled_out_norm(functions: list[str]) -> str:
    """ATen subtracts with its add kernel, so a LayerNorm may show only by its second mean."""
    if not is_rms_norm(functions):
        return "norm"
    return "LayerNorm" if functions.count("mean") > functions.count("rsqrt") else "RMSNorm"


def _words(primitive: str, functions: list[str], hints: list[str]) -> str:
    if primitive == "norm":
        guess = _spelled_out_norm(functions + hints)
        return next((_NORMS[f] for f in functions + hints if f in _NORMS), guess)
    if primitive == "activation":
        names = next((_ACTIVATIONS[f] for f in functions + hints if f in _ACTIVATIONS), None)
        # A spelled-out norm or GELU multiplies too, so only a lone `mul` is a gate.
        gated = "mul" in functions or [f for f in hints if f not in _ACTIVATIONS] == ["mul"]
        return names[gated] if names else primitive
    if primitive == "communication" and "all_reduce" in functions + hints:
        return "all-reduce"
    return _PRIMITIVES.get(primitive, primitive)
