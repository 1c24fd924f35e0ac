from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from kernelpair.tables.core.common import EVIDENCE, TRACE
from kernelpair.tables.core.kinds import (
    INDEX,
    KERNEL,
    NUMBER,
    PROSE,
    TEXT,
    TIME,
    Kind,
    list_of,
    maybe,
    one_of,
)
from kernelpair.tables.core.table import Field, Listing, Printed, Row, Table

if TYPE_CHECKING:
    from kernelpair.model.headroom import Shape

PERCENT = Kind(
    "number", lambda x: f"{x:.0f}%" if x >= 9.5 else f"{x:.1f}%", "number", nullable=True
)
BOUND = maybe(one_of("arithmetic", "memory"))
ROOFLINE = (
    "Of the roofline, 25% memory is a quarter of the speed that peak bandwidth would allow. Calls "
    "are those of a step. For a script that times a shape, run kernelpair reproduce on these "
    "traces with --shape ID."
)


def rate(value: float, unit: str) -> str:
    digits = 0 if value >= 100 else 1 if value >= 1 else 3
    return f"{value:,.{digits}f} {unit}"


def achieved(shape: Shape) -> str:
    if shape.tflops:
        return rate(shape.tflops, "TFLOP/s")
    return rate(shape.gbps, "GB/s") if shape.gbps else ""


def near_roofline(shape: Shape) -> str:
    return (
        f"{PERCENT.words(shape.roofline_percent)} {shape.roofline.bound}" if shape.roofline else ""
    )


def named(shape: Shape) -> str:
    return "~" * shape.is_borrowed + shape.name


def described(shape: Shape) -> str:
    """All that a kernel's author needs besides the sizes."""
    call = ", ".join(filter(None, (shape.call.operator, shape.work.dtype, shape.work.layout)))
    source = f", from {shape.call.source}" * bool(shape.call.source)
    return f"{call}{source}." + f" Note: {shape.note}." * bool(shape.note)


def _size(name: str, doc: str) -> Field:
    place = ("batch", "m", "n", "k").index(name)
    return Field(
        name, maybe(INDEX), doc, get=lambda x: x.work.sizes[place] if x.work.sizes else None
    )


def _of_roofline(name: str) -> Callable[[Shape], object]:
    return lambda shape: getattr(shape.roofline, name, None)


def _worth_showing(of: Listing) -> bool:
    """Of two traces, `shape_pairs` shows the same side by side."""
    return of.alone and bool(of.phase.headroom.shapes)


def _words(words: Callable[[Shape], str]) -> Callable[[Row], str]:
    return lambda row: words(row.item)


SHAPES = Table(
    "shapes",
    "Shapes",
    "trace, operation and shape, the most time first",
    lambda of: (
        of.row(x, reproducible=x if x.work.recipe else None) for x in of.phase.headroom.shapes
    ),
    fields=(
        TRACE,
        Field("id", INDEX, "Unique in the report. `kernelpair reproduce --shape` takes it.", "id"),
        Field("op", TEXT, "gemm, attention, convolution, softmax and so on.", get="work.op"),
        _size("batch", "Of a GEMM; of attention, times its heads; of a convolution, its groups."),
        _size("m", "Of [m, k] x [k, n]. Of attention, its queries."),
        _size("n", "Of attention, its keys."),
        _size("k", "Of attention, a head's width."),
        Field("shape", TEXT, "The sizes in words.", "shape", get="work.shape", words=_words(named)),
        Field("dtype", TEXT, "Such as bf16, or activations x weights.", get="work.dtype"),
        Field("layout", TEXT, "How its tensors lie in memory, or empty.", get="work.layout"),
        Field("calls", NUMBER, "Calls a step.", "calls"),
        Field("call_us", TIME, "Mean raw duration of all the kernels of a call.", "per call"),
        Field("time_us", TIME, "calls times call_us.", "per step"),
        Field("tflops", maybe(NUMBER), "Achieved TFLOP/s. Null where no arithmetic is counted."),
        Field("gbps", maybe(NUMBER), "The least traffic over the time, in GB/s."),
        Field(
            "roofline_us", maybe(TIME), "A call at the GPU's peaks.", get=_of_roofline("time_us")
        ),
        Field("roofline_percent", PERCENT, "That over call_us. Null for an unknown GPU or work."),
        Field(
            "peak",
            maybe(TEXT),
            "The type whose peak holds, such as tf32.",
            get=_of_roofline("type"),
        ),
        Field("bound", BOUND, "Which peak sets the roofline.", get=_of_roofline("bound")),
        Field(
            "reachable_us",
            maybe(TIME),
            "A call at the best rates known.",
            get=_of_roofline("reachable_us"),
        ),
        Field("operator", TEXT, "Such as aten::addmm.", get="call.operator"),
        Field(
            "kernels",
            list_of(KERNEL),
            "Short names, the most time first.",
            "kernels",
            words=_words(lambda x: "\n".join(x.kernels[:3])),
        ),
        Field("full_name", TEXT, "Of the longest kernel."),
        Field("module", TEXT, "The modules around the call, or empty.", get="call.module"),
        Field(
            "source", TEXT, "The model's file, and its function's first line.", get="call.source"
        ),
        Field("borrowed_from", TEXT, "The file that lent the shape, or empty.", get="call.lender"),
        Field("note", TEXT, "What the figures assume, or why there are none."),
        EVIDENCE,
    ),
    columns=(
        *("trace", "id", "shape", "calls", "call_us", "time_us"),
        Field("achieves", TEXT, heading="achieves", words=_words(achieved)),
        Field(
            "roofline", TEXT, heading="of roofline", words=_words(near_roofline), legend=ROOFLINE
        ),
        "kernels",
        Field("call", PROSE, heading="call", words=_words(described)),
    ),
    searched=("op", "shape", "dtype", "operator", "kernels", "source"),
    worth_showing=_worth_showing,
    printed=Printed(6, 10, 100),
    bar="time_us",
    group="fix",
    empty="No shapes were recorded. Record with record_shapes=True, or pass --shapes-from FILE.",
    lesser=("kernels", "achieves", "id", "calls"),
    details=("call", "full_name"),
)
