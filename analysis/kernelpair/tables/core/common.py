"""Fields that several tables have."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from kernelpair.tables.core import kinds
from kernelpair.tables.core.kinds import FLAG, GAP, INDEX, NUMBER, TEXT, TIME, list_of, maybe
from kernelpair.tables.core.table import Field, Listing, Row
from kernelpair.tables.core.words import folded, layer_in_words

if TYPE_CHECKING:
    from kernelpair.model.pairs import Layer, Times


def ratio(name: str, doc: str, get: str = "") -> Field:
    def words(row: Row) -> str:
        return kinds.ratio(row[name]) if row["a_us"] or row["b_us"] else ""

    return Field(name, kinds.RATIO, doc, "A/B", get=get, words=words)


def kernel_lines(names: Sequence[str], calls: Sequence[float] | None, most: int) -> str:
    lines = folded(names, calls)
    if len(lines) > most:
        lines[most - 1 :] = [f"{lines[most - 1]} (+{len(lines) - most} more)"]
    return "\n".join(lines)


def kernel_names(side: str, order: str) -> Field:
    def words(row: Row) -> str:
        return kernel_lines(row[f"{side}_kernels"], None, 2)

    doc, heading = f"Short names of {side.upper()}'s kernels, {order}.", f"{side.upper()} runs"
    kind = list_of(kinds.KERNEL)
    return Field(f"{side}_kernels", kind, doc, heading, words=words, alone="kernels")


def added_up(times: Iterable[Times], *, within_noise: bool = False) -> Times:
    first, *_ = parts = list(times)
    a, b = sum(each.a_us for each in parts), sum(each.b_us for each in parts)
    return type(first)(a, b, within_noise=within_noise)  # importing Times would load numpy


def place(of: Listing, layer: Layer) -> dict[str, str | None]:
    """The values of PLACE. People are told the stack only where there are several."""
    stack = None if layer.stack is None else of.phase.stacks[layer.stack].name
    words = layer_in_words(layer) if layer.repeats > 1 else layer.name
    return {
        "stack": stack,
        "layer": layer.name,
        "stack_if_several": stack if of.phase.stacks[1:] else None,
        "layer_in_words": words,
    }


def _share(row: Row) -> float | None:
    if row.get("paused"):
        return None
    return (row.get("repeats") or 1) * row["a_us"] / row.wall_us if row.wall_us else None


def remarks(row: Row) -> str:
    holding = {
        "within noise": row.comparable and row.get("within_noise") and row["gap_us"],
        "outlier": row.get("outlier"),
        "with the pause": row.get("paused"),
        "unsure pair": row.comparable and row.get("confidence") == "low",
        "chosen": row.get("chosen"),
        "straggler": row.get("straggler"),
    }
    return ", ".join(remark for remark, holds in holding.items() if holds)


def _gap(row: Row) -> str:
    margin = row.get("margin_us")
    return GAP.words(row["gap_us"]) + (f" +/-{TIME.words(margin)}" if margin else "")


_MARGIN = "Only for repeated runs: the gap's 95% interval is gap_us less and plus this."
_SPREAD = (
    "Standard deviation of that over the counted steps, or over repeated runs. Null with too few."
)
_NOISE = "The gap is no larger than the steps, or repeated runs, vary. False with too few to tell."
_RATIO = "a_us / b_us. Null (infinite) where only A has time; 1 where neither has."
_STACK = "The name of the stack of layers. Null outside the layers."
_LAYER = "The layer's number as text, or a name for a typical layer or for work outside the layers."

# These read the item's `times`. TIME_COLUMNS are those that people are shown.
_MEANS = (
    Field("a_us", TIME, "Mean time a step in A.", "A", get="times.a_us", alone="time"),
    Field("b_us", TIME, "Mean time a step in B.", "B", get="times.b_us"),
    Field("gap_us", GAP, "a_us - b_us.", "A-B", get="times.gap_us", words=_gap, compares=True),
    replace(ratio("ratio", _RATIO, "times.ratio"), compares=True),
)
SHARE = Field("share", kinds.SHARE, heading="share", of_row=_share, only_alone=True)
TIME_COLUMNS = (*_MEANS, SHARE)
TIMES = (
    *_MEANS,
    Field("a_spread_us", maybe(TIME), _SPREAD.replace("that", "a_us"), get="times.a_spread_us"),
    Field("b_spread_us", maybe(TIME), _SPREAD.replace("that", "b_us"), get="times.b_spread_us"),
    Field("within_noise", FLAG, _NOISE, get="times.within_noise", compares=True),
    Field("margin_us", maybe(TIME), _MARGIN, get="times.margin_us", compares=True, of_repeats=True),
)
CALLS = (
    Field("a_calls", NUMBER, "Launches a step in A.", "A calls", get="calls_a", alone="calls"),
    Field("b_calls", NUMBER, "Launches a step in B.", "B calls", get="calls_b"),
)
PLACE = (
    Field("stack", maybe(TEXT), _STACK, "stack", words=lambda row: row["stack_if_several"] or ""),
    Field("layer", TEXT, _LAYER, "layer", words=lambda row: row["layer_in_words"]),
)
LAYER_KIND = Field("kind", TEXT, "What the layer holds, such as attn+mlp.", "kind")
OP = Field("op", TEXT, "The operation: primitives joined by +.", "operation")
WHERE = Field("where", TEXT, "In which layers, in words.", "where")
SOURCE = Field("source", TEXT, "The model's file, and its function's first line, or empty.")
TRACE = Field("trace", kinds.SIDE, "The trace that this row is about.")
REMARKS = Field("remarks", TEXT, words=remarks)
# The screen lists these pairs under a row, and Enter goes to the first.
EVIDENCE = Field("pairs", list_of(INDEX), "The pairs that this row stands for, by their `pair` id.")
