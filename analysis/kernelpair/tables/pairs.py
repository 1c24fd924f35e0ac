from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING

from kernelpair.model.problems import SIDES, Side
from kernelpair.tables.core import common
from kernelpair.tables.core.common import PLACE, REMARKS, TIME_COLUMNS, TIMES
from kernelpair.tables.core.kinds import INDEX, NUMBER, PROSE, TEXT, TIME, list_of, maybe, one_of
from kernelpair.tables.core.table import Field, Listing, Printed, Row, Table

if TYPE_CHECKING:
    from kernelpair.model.findings import Throughput
    from kernelpair.model.pairs import Layer, Pair


def pair_rows(of: Listing, layers: Iterable[Layer]) -> Iterator[Row]:
    for layer in layers:
        where = common.place(of, layer) | {"kind": layer.kind, "repeats": layer.repeats}
        yield from (of.row(pair, **where, fusion_note=of.phase.note(pair)) for pair in layer.pairs)


def _kernel_fields(side: Side) -> tuple[Field, ...]:
    uses, name = attrgetter(side), side.upper()

    def names(pair: Pair) -> list[str]:
        return [use.site.kernel.short_name for use in uses(pair)]

    def each(pair: Pair) -> list[float]:
        return [round(float(use.calls), 4) for use in uses(pair)]

    def calls(pair: Pair) -> float:
        return sum(use.calls for use in uses(pair))

    def call_us(pair: Pair) -> float | None:
        return sum(u.calls * u.call_us for u in uses(pair)) / calls(pair) if calls(pair) else None

    mean = f"Mean raw duration of a launch in {name}. Null where {name} has none."
    return (
        replace(common.kernel_names(side, "in running order", 10), get=names),
        Field(f"{side}_kernel_calls", list_of(NUMBER), "Launches a step of each.", get=each),
        replace(common.CALLS[side == "b"], get=calls),
        Field(f"{side}_call_us", maybe(TIME), mean, get=call_us),
    )


def rate_in_words(rate: Throughput) -> str:
    digits = 0 if rate.value >= 100 else 1 if rate.value >= 1 else 3
    return f"{rate.value:,.{digits}f} {rate.unit}"


def _rate_fields(side: Side) -> tuple[Field, ...]:
    name = f"{side}_throughput"

    def achieved(pair: Pair) -> Throughput | None:
        from kernelpair.findings.throughput import throughput  # imports numpy

        return throughput(pair, side) if getattr(pair, side) else None

    def words(row: Row) -> str:
        return rate_in_words(rate) if (rate := achieved(row.item)) else ""

    def part(attribute: str, unknown: str | None = None) -> Callable[[Pair], object]:
        return lambda pair: getattr(achieved(pair), attribute, unknown)

    doc = f"What {side.upper()} achieved, from its recorded shapes. Null where unknown."
    rate = Field(name, maybe(NUMBER), doc, f"{side.upper()} achieves", alone="achieves")
    return (
        replace(rate, get=part("value"), words=words),
        Field(f"{name}_unit", maybe(one_of("TFLOP/s", "GB/s")), "Its unit.", get=part("unit")),
        Field(f"{name}_note", TEXT, "What it assumes, or empty.", get=part("note", "")),
    )


def _rate_note(row: Row) -> str:
    notes = dict.fromkeys(filter(None, (row["a_throughput_note"], row["b_throughput_note"])))
    return f"Throughput {'; '.join(notes)}." if notes else ""


MATCH = Field(
    "match",
    one_of(same="=", counterpart="~", regrouped="*", only_a="A", only_b="B"),
    "regrouped is the same work in a different number of kernels.",
    compares=True,
    legend="= same kernel, ~ counterpart, * fused or split on one side, A or B one side only.",
)
PAIR_FIELDS = (
    replace(common.OP, words=lambda row: row.item.label),
    Field("role", TEXT, "qkv, output, up, down, router and so on. Empty where unknown."),
    Field("key", TEXT, "Its place in the model, the same in every comparison. See pairs.md."),
    *TIMES,
    *chain(*zip(*map(_kernel_fields, SIDES), strict=True)),
    *chain(*map(_rate_fields, SIDES)),
    MATCH,
    Field("confidence", one_of("high", "medium", "low"), "How sure the pairing is.", compares=True),
    Field("reason", TEXT, "Why these kernels were paired.", compares=True),
    Field("fusion_note", TEXT, "The fusion difference that it shows, or empty.", compares=True),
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
