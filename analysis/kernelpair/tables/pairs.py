from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING

from kernelpair.model.problems import SIDES, Side
from kernelpair.tables.core import common
from kernelpair.tables.core.common import PLACE, REMARKS, TIME_COLUMNS, TIMES
from kernelpair.tables.core.kinds import (
    INDEX,
    NUMBER,
    PROSE,
    RATIO,
    TEXT,
    TIME,
    list_of,
    maybe,
    one_of,
)
from kernelpair.tables.core.lookalikes import lookalikes
from kernelpair.tables.core.table import Field, Listing, Printed, Row, Table
from kernelpair.tables.shapes import BOUND, PERCENT, rate

if TYPE_CHECKING:
    from kernelpair.model.findings import Throughput
    from kernelpair.model.headroom import Headroom
    from kernelpair.model.pairs import Layer, Pair


def pair_rows(of: Listing, layers: Iterable[Layer]) -> Iterator[Row]:
    headroom = of.phase.headroom
    unknown = {} if headroom.work else {x.name: x.unknown for x in _FROM_SHAPES}
    unknown |= {} if headroom.calls else {"source": ""}
    for layer in layers:
        where = common.place(of, layer) | {"kind": layer.kind, "repeats": layer.repeats}
        yield from of.each(layer.pairs, **where, **unknown, phase=of.phase)


def _kernel_fields(side: Side) -> tuple[Field, ...]:
    uses, name = attrgetter(f"item.{side}"), side.upper()

    def kernels(row: Row) -> tuple[list[str], list[float], float, float | None]:
        """The values of all four fields, in one pass."""
        if len(own := uses(row)) == 1 and own[0].calls == 1:  # nearly every pair
            return [own[0].site.kernel.short_name], [1.0], 1.0, own[0].call_us
        names, each, total, time_us = [], [], 0, 0
        for site, calls, _, call_us, _ in own:
            names.append(site.kernel.short_name)
            each.append(round(calls, 4) if calls % 1 else float(calls))
            total += calls
            time_us += calls * call_us
        return names, each, total, time_us / total if total else None

    def words(row: Row) -> str:
        marked, own = lookalikes(row.item), (use.site.kernel for use in uses(row))
        shown = [marked.get(kernel.name, kernel.short_name) for kernel in own]
        return common.kernel_lines(shown, row[f"{side}_kernel_calls"], 10)

    mean = f"Mean raw duration of a launch in {name}. Null where {name} has none."
    fields = (
        replace(common.kernel_names(side, "in running order"), words=words),
        Field(f"{side}_kernel_calls", list_of(NUMBER), "Launches a step of each."),
        common.CALLS[side == "b"],
        Field(f"{side}_call_us", maybe(TIME), mean),
    )
    return tuple(replace(x, of_row=kernels, then=itemgetter(n)) for n, x in enumerate(fields))


def rate_in_words(found: Throughput) -> str:
    """`611 TFLOP/s, 62% of its arithmetic roofline`."""
    near = (
        f", {PERCENT.words(found.percent)} of its {found.bound} roofline" if found.percent else ""
    )
    return rate(found.value, found.unit) + near


def _rate_fields(side: Side) -> tuple[Field, ...]:
    name = f"{side}_throughput"

    def achieved(row: Row) -> Throughput | None:
        return _headroom(row).throughput(row.item, side)

    def words(row: Row) -> str:
        return rate_in_words(found) if (found := achieved(row)) else ""

    def part(whole: Field, attribute: str, unknown: str | None = None) -> Field:
        return replace(whole, of_row=achieved, then=attrgetter(attribute), unknown=unknown)

    doc = f"What {side.upper()} achieved, from its shapes. Null where unknown."
    value = Field(name, maybe(NUMBER), doc, f"{side.upper()} achieves", alone="achieves")
    return (
        part(replace(value, words=words), "value"),
        part(Field(f"{name}_unit", maybe(one_of("TFLOP/s", "GB/s")), "Its unit."), "unit"),
        part(Field(f"{name}_note", TEXT, "What it assumes, or empty."), "note", ""),
        part(Field(f"{side}_roofline_percent", PERCENT, "Roofline time over its."), "percent"),
        part(Field(f"{side}_bound", BOUND, "Which peak sets that roofline."), "bound"),
    )


def _headroom(row: Row) -> Headroom:
    headroom: Headroom = row.values["phase"].headroom
    return headroom


def _split(row: Row) -> tuple[float, float] | None:
    return _headroom(row).split(row.item)


def _factor(name: str, place: int, doc: str) -> Field:
    return Field(name, RATIO, doc, compares=True, of_row=_split, then=itemgetter(place))


def why_it_differs(headroom: Headroom, pair: Pair) -> list[str]:
    """A sentence on the hardware's part in the ratio, and one on the kernel's launch."""
    words = []
    if both := headroom.split(pair):
        hardware, kernel = map(RATIO.words, both)
        words.append(f"The GPUs' peaks explain {hardware} of A/B, and the kernels {kernel}.")
    if change := headroom.change(pair):
        words.append(f"Launched differently: {change}.")
    return words


def _rate_note(row: Row) -> str:
    notes = dict.fromkeys(filter(None, (row["a_throughput_note"], row["b_throughput_note"])))
    words = [f"Throughput: {'; '.join(notes)}."] * bool(notes)
    return " ".join(words + why_it_differs(_headroom(row), row.item) * row.comparable)


_CHANGE = "How the same kernel is launched differently in A and B, or empty."
_NOTE = "The fusion difference that it shows, or empty."
MATCH = Field(
    "match",
    one_of(same="=", counterpart="~", regrouped="*", only_a="A", only_b="B"),
    "regrouped is the same work in a different number of kernels.",
    compares=True,
    legend="= same kernel, ~ counterpart, * fused or split on one side, A or B one side only.",
)
_FROM_SHAPES = (
    *chain(*map(_rate_fields, SIDES)),
    _factor("hardware_ratio", 0, "A's roofline time over B's, where they do the same work."),
    _factor("kernel_ratio", 1, "The rest of the ratio of their raw times."),
)
PAIR_FIELDS = (
    replace(common.OP, words=lambda row: row.item.label),
    Field("role", TEXT, "qkv, output, up, down, router and so on. Empty where unknown."),
    Field("key", TEXT, "Its place in the model, the same in every comparison. See pairs.md."),
    *TIMES,
    *chain(*zip(*map(_kernel_fields, SIDES), strict=True)),
    *_FROM_SHAPES,
    Field(
        "launch_change", TEXT, _CHANGE, compares=True, of_row=lambda x: _headroom(x).change(x.item)
    ),
    replace(common.SOURCE, of_row=lambda row: _headroom(row).source(row.item.members)),
    MATCH,
    Field("confidence", one_of("high", "medium", "low"), "How sure the pairing is.", compares=True),
    Field("reason", TEXT, "Why these kernels were paired.", compares=True),
    Field(
        "fusion_note", TEXT, _NOTE, compares=True, of_row=lambda x: x.values["phase"].note(x.item)
    ),
)
PAIR_COLUMNS: tuple[Field | str, ...] = (
    MATCH,
    "op",
    *TIME_COLUMNS,
    "a_kernels",
    "b_kernels",
    REMARKS,
)
RATE_COLUMNS: tuple[Field | str, ...] = (
    "a_throughput",
    "b_throughput",
    Field("assumed", PROSE, words=_rate_note),
)

PAIRS = Table(
    "pairs",
    "Kernel pairs",
    "set of kernels of A and of B that do the same work in one layer, in running order",
    lambda of: pair_rows(of, of.phase.layers if of.scope.layer is None else [of.scope.layer]),
    fields=(
        *PLACE,
        Field("pair", INDEX, "Unique in the report. The launches table has the same.", get="id"),
        *PAIR_FIELDS,
    ),
    columns=(*PLACE, *PAIR_COLUMNS, *RATE_COLUMNS),
    searched=("op", "a_kernels", "b_kernels"),
    needs_verdict=True,
    printed=Printed(0, 0, 3000, "appendix"),
)
