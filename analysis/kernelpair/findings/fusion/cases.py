"""What one pair shows about fusion, judged from its kernels alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from kernelpair.findings.fusion.naming import ADD, Term, What, label
from kernelpair.model.kernel import ARITHMETIC, Kernel
from kernelpair.model.pairs import KernelUse, Pair, Times
from kernelpair.model.problems import Side

Kind = Literal["fused", "maybe_fused", "launch_count"]
Uses = Sequence[KernelUse]

FUSABLE = (ARITHMETIC - {"memset"}) | {"norm", "rope", "activation", "softmax", "quantization"}
# The kernels that each operation is made of, where it is spelled out.
_MADE_OF = {
    "attention": ARITHMETIC | {"gemm", "softmax", "index"},
    "moe_routing": ARITHMETIC | {"softmax", "activation", "sort", "index"},
    "moe_finalize": ARITHMETIC | {"index"},
    "rope": ARITHMETIC | {"index"},
    "loss": ARITHMETIC | {"softmax"},
    **dict.fromkeys(("norm", "activation", "softmax", "quantization", "optimizer"), ARITHMETIC),
}
_ACTIVATIONS = frozenset({"silu", "gelu", "relu", "sigmoid", "tanh"})
MERGED = {  # by role
    "qkv": (Term("gemm", "merged QKV projection"),),
    "up": (Term("gemm", "merged gate and up projection"),),
}
_EXPERT_LOOP = (Term("moe_gemm", "the loop over experts"),)


@dataclass(frozen=True)
class Case:
    kind: Kind
    what: What
    fused_side: Side  # the one with fewer launches
    fused: Uses
    unfused: Uses
    pair: Pair


def launches(uses: Uses) -> float:
    return sum(use.calls for use in uses)


def working(uses: Uses) -> list[KernelUse]:
    """Helpers are part of an algorithm, not work that could have been fused."""
    return [use for use in uses if not use.site.kernel.helper]


def two_sided_case(pair: Pair) -> Case | None:
    a, b = working(pair.a), working(pair.b)
    # Calls are means over steps, so kernel variants that take turns add up to one launch.
    if not a or not b or abs(launches(a) - launches(b)) < 0.5:
        return None
    side: Side = "a" if launches(a) < launches(b) else "b"
    few, many = (a, b) if side == "a" else (b, a)
    extra = [use for use in many if not any(_alike(use, other) for other in few)]
    if pair.role in MERGED and _gemms(many) >= _gemms(few) + 0.5 > 1:
        return Case("fused", MERGED[pair.role], side, few, many, pair)
    if (
        _gemms(many) > 1
        and not _gemms(few)
        and any("moe_gemm" in k.primitives for k in _kernels(few))
    ):
        return Case("fused", _EXPERT_LOOP, side, few, many, pair)
    if not extra:
        return Case("launch_count", label(_kernels(few)), side, few, many, pair)
    fused = [use for use in few if not any(_alike(other, use) for other in many)]
    if not any(map(_adds_bias, many)):
        fused += [use for use in few if _adds_bias(use) and use not in fused]
    if fused and _accounts_for(fused, extra):
        kind: Kind = "maybe_fused" if pair.confidence == "low" else "fused"
        return Case(kind, _fusion_label(fused, extra), side, few, many, pair)
    named = {primitive for kernel in _kernels(few) for primitive in kernel.primitives}
    missing = [use for use in extra if not named.issuperset(use.site.kernel.primitives)]
    if missing and all(FUSABLE.issuperset(kernel.primitives) for kernel in _kernels(missing)):
        return Case("maybe_fused", label(_kernels(missing)), side, (), missing, pair)
    return None


def with_bias_joined(pairs: Sequence[Pair]) -> list[Pair]:
    """A lone add after a GEMM joins that pair, where only the other side's GEMM adds a bias."""
    joined: list[Pair] = []
    for pair in pairs:
        if joined and pair.op == "add" and _lacks_only_bias(before := joined[-1], pair):
            times = Times(before.times.a_us + pair.times.a_us, before.times.b_us + pair.times.b_us)
            a, b, members = before.a + pair.a, before.b + pair.b, before.members + pair.members
            joined[-1] = replace(before, a=a, b=b, times=times, members=members)
        else:
            joined.append(pair)
    return joined


def _lacks_only_bias(gemm: Pair, add: Pair) -> bool:
    ours, theirs = map(working, (gemm.a, gemm.b) if add.a else (gemm.b, gemm.a))
    if gemm.op != "gemm" or (add.a and add.b) or not ours or not theirs:
        return False
    # Few libraries name the bias, so a GEMM lacks one only if its library or operator would say.
    libraries = {use.site.kernel.library for use in (*ours, *theirs)}
    known = len(libraries) == 1 or all(use.site.inner_operator for use in ours)
    plain = all(use.site.kernel.op == "gemm" and not _adds_bias(use) for use in ours)
    return known and plain and all(map(_adds_bias, theirs))


def _fusion_label(fused: Uses, parts: Uses) -> What:
    kernels, spelled_out = _kernels(fused), _kernels(parts)
    if all(map(_is_opaque, kernels)):
        return label(spelled_out)
    what = label(kernels, spelled_out)
    added = any("add" in k.primitives or "bias" in k.functions for k in spelled_out)
    if what[0].primitive == "gemm" and added and ADD not in what:
        return (what[0], Term("add", "bias"), *what[1:])
    return what


def _alike(use: KernelUse, other: KernelUse) -> bool:
    """Whether `use` by itself does all that `other` is known to do."""
    mine, theirs = use.site.kernel, other.site.kernel
    if mine.primitives != theirs.primitives:
        return False
    if ARITHMETIC.issuperset(mine.primitives) or "activation" in mine.primitives:
        return set(mine.functions) == set(theirs.functions)
    return True


def _accounts_for(fused: Uses, parts: Uses) -> bool:
    done: set[str] = set()
    for use in fused:
        kernel = use.site.kernel
        done.update(kernel.primitives, *(_MADE_OF.get(p, ()) for p in kernel.primitives))
        if _adds_bias(use):
            done.add("add")
        if _is_opaque(kernel):
            done |= FUSABLE | {"memset", "index"}
    covered = all(done.issuperset(use.site.kernel.primitives) for use in parts)
    return covered and _activations_agree(_kernels(fused), _kernels(parts))


def _activations_agree(fused: list[Kernel], parts: list[Kernel]) -> bool:
    """A sigmoid or tanh is part of a SiLU or GELU only beside a multiplication."""
    ours, theirs = ({f for kernel in side for f in kernel.functions} for side in (fused, parts))
    named, other = ours & _ACTIVATIONS, (theirs & _ACTIVATIONS) - ours
    return not named or not other or (other <= {"sigmoid", "tanh"} and "mul" in theirs)


def _is_opaque(kernel: Kernel) -> bool:
    """A compiler's fusion of whatever lay between two heavy kernels."""
    return kernel.library in ("Inductor", "XLA") and ARITHMETIC.issuperset(kernel.primitives)


def _adds_bias(use: KernelUse) -> bool:
    return "bias" in use.site.kernel.functions or "addmm" in use.site.inner_operator


def _gemms(uses: Uses) -> float:
    return launches([use for use in uses if "gemm" in use.site.kernel.primitives])


def _kernels(uses: Uses) -> list[Kernel]:
    return [use.site.kernel for use in uses]
