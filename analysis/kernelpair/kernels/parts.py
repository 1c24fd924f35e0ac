"""The operation of a fused kernel, put together from the words of its name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from kernelpair.model.kernel import LIGHT, LIGHT_BY_RANK

Part = tuple[str, str]  # primitive, function

# Names list their parts in any order (Inductor's alphabetically); models run them in this one.
_RUNNING_ORDER = (
    *("embedding", "gemm", "moe_gemm", "convolution", "attention", "ssm", "moe_routing"),
    *("moe_finalize", "communication", "add", "norm", "rope", "softmax", "activation"),
    *("pooling", "sort", "sampling", "loss", "optimizer", "quantization", "kv_cache"),
)
# As functions, these would say no more than the operation does.
_UNSPECIFIC = ("norm", "activation", "elementwise", "reduction", "pooling", "kv_cache")


def find_parts(
    runs: Iterable[tuple[int, int, str]], known: Mapping[str, Sequence[Part]]
) -> list[Part]:
    """The longest phrase wins, so `all_reduce` is no reduction and `max_pool` no maximum."""
    longest = {start: (stop, phrase) for start, stop, phrase in runs if phrase in known}
    found: list[Part] = []
    reached = 0
    for start, (stop, phrase) in longest.items():
        if start >= reached:
            found += known[phrase]
            reached = stop
    return found


def operation(stated: tuple[str, ...], parts: Sequence[Part]) -> tuple[str, ...]:
    """A rule's primitives and those of `parts`. A light one is named only if all are light."""
    if not parts:
        return stated
    present = {primitive for primitive, _ in parts} | (set(stated) - LIGHT)
    if present <= LIGHT:
        return (min(present, key=LIGHT_BY_RANK.index),)
    present |= {"add"} & set(stated)
    return tuple(primitive for primitive in _RUNNING_ORDER if primitive in present)


def functions(stated: Iterable[str], parts: Sequence[Part]) -> tuple[str, ...]:
    named = (function for _, function in parts if function not in _UNSPECIFIC)
    return tuple(dict.fromkeys((*stated, *named)))
