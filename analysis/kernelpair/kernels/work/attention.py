"""Attention: dense, windowed, paged and backward. Returns the reason where it cannot count."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from kernelpair.model.kernel import Kernel
from kernelpair.model.operator_calls import Tensor
from kernelpair.model.operator_work import OperatorCall, OperatorWork, Recipe

_HEADS_FIRST = re.compile(r"scaled_dot_product|cudnn_attention")
_TOKENS_FIRST = re.compile(r"(flash|efficient)_att(entio)?n|mha_(v3_)?(fwd|bwd)")
_BACKWARD = re.compile(r"backward|bwd")
_REAL = re.compile(r"-?\d*\.\d*(e[-+]?\d+)?|-?\de[-+]?\d+")
_BACKWARD_COST = 2.5  # five products against two, with the scores computed again


@dataclass(frozen=True)
class Context:
    """What a serving engine's step attends to, over all its requests."""

    keys: float
    scores: float  # pairs of a query and a key that it may see
    is_windowed: bool = False  # this layer seems to see only a part of that


def is_named(operator: str) -> bool:
    return "attention" in operator and "multi_head" not in operator


def attention(call: OperatorCall, kernel: Kernel, context: Context | None) -> OperatorWork | str:
    backward = bool(_BACKWARD.search(call.name))
    three = call.tensors[backward : backward + 3]  # the gradient comes first
    if [len(x.shape) for x in three] == [4, 4, 4] and len({x.shape[0] for x in three}) == 1:
        if _HEADS_FIRST.search(call.operator):
            return _dense(call, three, backward)
        if _TOKENS_FIRST.search(call.operator):
            return _dense(call, [_heads_first(x) for x in three], backward)
        return "the order of its tensors' axes is not known"
    if context is None or backward:
        return "the lengths of its sequences were not recorded"
    if context.is_windowed:
        return "far quicker than in other layers, so it has a window, whose size was not recorded"
    return _paged(call, kernel, context)


def _heads_first(tensor: Tensor) -> Tensor:
    def swap(axes: tuple[int, ...]) -> tuple[int, ...]:
        return (axes[0], axes[2], axes[1], axes[3]) if len(axes) == 4 else ()

    return replace(tensor, shape=swap(tensor.shape), strides=swap(tensor.strides))


def _mask(scalars: tuple[str, ...]) -> tuple[bool, int] | None:
    """Whether it is causal, and how far back it looks; 0 is no limit.

    In ATen, FlashAttention and AITER alike, the flag is the first argument after the dropout or the
    scale that is no real number, and the window is the next whole number.
    """
    given = [x for x in scalars if x]
    first = next((i for i, x in enumerate(given) if _REAL.fullmatch(x)), len(given))
    rest = [x for x in given[first:] if not _REAL.fullmatch(x)]
    if not rest or rest[0] not in ("True", "False", "0", "1", "2"):
        return None
    window = next((int(x) for x in rest[1:] if re.fullmatch(r"-?\d{1,18}", x)), 0)
    return rest[0] not in ("False", "0"), max(window, 0)


def _causal_scores(queries: int, keys: int, window: int) -> float:
    """The last query sees the last key, and `window` keys before that."""

    def up_to(position: int) -> float:
        full = min(position, window + 1) if window else position
        return full * (full + 1) / 2 + (position - full) * full

    return up_to(keys) - up_to(max(keys - queries, 0))


def _dense(call: OperatorCall, three: list[Tensor], backward: bool) -> OperatorWork:
    query, key, value = three
    (batch, heads, queries, width), (_, key_heads, keys, _) = query.shape, key.shape
    mask = _mask(call.scalars)
    causal, window = mask or (False, 0)
    window *= window < keys
    scores = _causal_scores(queries, keys, window) if causal else queries * keys
    note = "" if mask else "if unmasked; half that if causal"
    if window and not causal:
        note = "if unmasked; it has a window on both sides"
    elif causal and queries != keys and call.operator.startswith("aten::"):
        note = "if its mask ends at the last key; far less if it starts at the first"
    if call.lender and queries == 1:
        note = "if it has as many keys as the lender had"
    flops = 2 * batch * heads * scores * (width + value.shape[-1])
    moved = sum(x.bytes for x in three) + query.bytes * value.shape[-1] / (width or 1)
    words = (
        f"batch {batch}, {_heads(heads, key_heads)}, {queries} x {keys}, width {width}",
        *[f"value width {value.shape[-1]}"] * (value.shape[-1] != width),
        *["causal"] * causal,
        *[f"window {window}"] * bool(window),
        *["backward"] * backward,
    )
    settings = ("causal", causal), ("backward", backward)
    return OperatorWork(
        "attention",
        ", ".join(words),
        query.dtype,
        flops * (_BACKWARD_COST if backward else 1),
        moved * (1 + backward),
        (batch * heads, queries, keys, width),
        note,
        is_settled=not note,
        layout=f"query strides {list(query.strides)}" if query.strides else "",
        recipe=None if window else Recipe("attention", tuple(three), settings),
    )


def _heads(heads: int, key_heads: int) -> str:
    return f"{heads} head{'s' * (heads != 1)}" + f" on {key_heads}" * (key_heads != heads)


def _paged(call: OperatorCall, kernel: Kernel, context: Context) -> OperatorWork | str:
    """Queries are `[tokens, heads, width]`. The cache, or else the new keys, show its heads."""
    tensors = [x for x in call.tensors if x.size]
    query = next((x for x in tensors if len(x.shape) == 3), None)
    if not query or re.search("mla", call.operator + kernel.demangled.partition("<")[0], re.I):
        return "the layout of its cache is not known"
    tokens, heads, width = query.shape
    caches = [x for x in tensors if len(x.shape) > 3 and x.shape[0] != tokens]
    new = [x for x in tensors if len(x.shape) == 3 and x.shape[::2] == (tokens, width)]
    match caches[0].shape if caches else new[1].shape if new[2:] else ():
        case [_, key_heads, outer, _, inner] if outer * inner == width:
            pass
        case [*_, key_heads, last] if last == width and not heads % key_heads:
            pass
        case _:
            return "the layout of its cache is not known"
    item_bytes = caches[0].item_bytes if caches else query.item_bytes
    item_bytes = 1 if kernel.dtype == "fp8" else item_bytes
    return OperatorWork(
        "attention",
        f"{tokens} tokens, {_heads(heads, key_heads)}, width {width}, paged",
        query.dtype,
        4 * heads * width * context.scores,
        2 * query.bytes + 2 * context.keys * key_heads * width * item_bytes,
        note=f"from the steps' labels: {context.keys:,.0f} keys, with no window or shared prefix"
        + ", cached in the queries' type" * (not caches),
    )
