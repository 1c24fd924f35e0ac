from __future__ import annotations

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import TYPE_CHECKING

from kernelpair.model.problems import SIDES, Side
from kernelpair.tables.core import kinds
from kernelpair.tables.core.common import EVIDENCE, TIME_COLUMNS
from kernelpair.tables.core.kinds import (
    INDEX,
    KERNEL,
    NUMBER,
    PROSE,
    RATIO,
    TEXT,
    TIME,
    list_of,
    maybe,
)
from kernelpair.tables.core.table import Field, Listing, Printed, Row, Table
from kernelpair.tables.shapes import (
    BOUND,
    PERCENT,
    ROOFLINE,
    SHAPES,
    achieved,
    described,
    named,
    near_roofline,
)

if TYPE_CHECKING:
    from kernelpair.model.headroom import Shape, ShapePair

_SPLIT = "A/B = hardware x kernel: what the two GPUs' peaks explain, and what the kernels add."


def _rows(of: Listing) -> Iterator[Row]:
    for pair in of.phase.headroom.shape_pairs:
        yield of.row(pair, reproducible=pair.slower if pair.slower.work.recipe else None)


def _of_side(side: Side, path: str) -> Callable[[ShapePair], object]:
    return lambda pair: attrgetter(path)(own) if (own := pair.of(side)) else None


def _fields(side: Side) -> tuple[Field, ...]:
    name = side.upper()

    def kernels(pair: ShapePair) -> tuple[str, ...]:
        return own.kernels if (own := pair.of(side)) else ()

    def bound(pair: ShapePair) -> str | None:
        own = pair.of(side)
        return own.roofline.bound if own and own.roofline else None

    return (
        Field(
            f"{side}_id",
            maybe(INDEX),
            f"Its row in shapes. Null where {name} lacks it.",
            get=_of_side(side, "id"),
        ),
        Field(f"{side}_calls", maybe(NUMBER), "Calls a step.", get=_of_side(side, "calls")),
        Field(
            f"{side}_call_us",
            maybe(TIME),
            "Mean time of a call.",
            f"{name} per call",
            get=_of_side(side, "call_us"),
        ),
        Field(f"{side}_tflops", maybe(NUMBER), "Achieved TFLOP/s.", get=_of_side(side, "tflops")),
        Field(
            f"{side}_roofline_percent",
            PERCENT,
            "The roofline time over that of a call.",
            f"{name} of roofline",
            get=_of_side(side, "roofline_percent"),
            words=lambda row: near_roofline(own) if (own := row.item.of(side)) else "",
        ),
        Field(f"{side}_bound", BOUND, "Which peak sets the roofline.", get=bound),
        Field(f"{side}_kernels", list_of(KERNEL), "Short names, the most time first.", get=kernels),
    )


def _sides(row: Row) -> list[Shape]:
    return [shape for shape in (row.item.a, row.item.b) if shape]


def _calls(row: Row) -> str:
    return " / ".join(dict.fromkeys(kinds.number(shape.calls) for shape in _sides(row)))


def _particulars(row: Row) -> str:
    shapes = _sides(row)
    alike = len({described(shape) for shape in shapes}) == 1
    words = [described(shapes[0])] if alike else []
    for shape in shapes:
        rate = f" at {achieved(shape)}" * bool(achieved(shape))
        words.append(
            f"{shape.trace.upper()} (id {shape.id}) runs {' + '.join(shape.kernels[:3])}{rate}"
        )
        words[-1] += "." if alike else f": {described(shape)}"
    return " ".join(words)


SHAPE_PAIRS = Table(
    "shape_pairs",
    "Shapes side by side",
    "operation and shape in either trace; those in both first, by their gap",
    _rows,
    fields=(
        Field("op", TEXT, "As in shapes.", get="slower.work.op"),
        Field(
            "shape",
            TEXT,
            "As in shapes.",
            "shape",
            get="slower.work.shape",
            words=lambda row: max(map(named, _sides(row))),
        ),
        Field("dtype", TEXT, "Of the trace with the slower call.", get="slower.work.dtype"),
        *TIME_COLUMNS[:3],
        Field("call_ratio", RATIO, "a_call_us / b_call_us. Null where one lacks it.", "A/B"),
        Field(
            "hardware_ratio",
            RATIO,
            "The same for the two roofline times.",
            "hardware",
            legend=f"{_SPLIT} {ROOFLINE}",
        ),
        Field("kernel_ratio", RATIO, "call_ratio / hardware_ratio.", "kernel"),
        *(field for both in zip(*map(_fields, SIDES), strict=True) for field in both),
        Field("source", TEXT, "As in shapes.", get=lambda x: x.slower.call.source),
        EVIDENCE,
    ),
    columns=(
        "shape",
        Field("calls", TEXT, heading="calls", words=_calls),
        *("a_call_us", "b_call_us", "gap_us", "call_ratio", "hardware_ratio", "kernel_ratio"),
        *("a_roofline_percent", "b_roofline_percent"),
        Field("particulars", PROSE, heading="call and kernels", words=_particulars),
    ),
    searched=("op", "shape", "dtype", "a_kernels", "b_kernels", "source"),
    needs_two=True,
    needs_verdict=True,
    worth_showing=lambda of: bool(of.phase.headroom.shape_pairs),
    printed=Printed(5, 12, 100),
    group="fix",
    tab="Shapes",
    empty=SHAPES.empty,
    lesser=("calls", "hardware_ratio kernel_ratio", "a_roofline_percent b_roofline_percent"),
)
