from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from kernelpair.tables.core.common import OP, TRACE
from kernelpair.tables.core.kinds import KERNEL, NUMBER, TEXT, TIME, maybe
from kernelpair.tables.core.table import Field, Listing, Printed, Row, Table

if TYPE_CHECKING:
    from kernelpair.model.pairs import KernelUse


def _rows(of: Listing) -> Iterator[Row]:
    for side in of.comparison.traces:
        found: dict[tuple[str, str], list[KernelUse]] = {}
        for pair in (pair for layer in of.phase.layers for pair in layer.pairs):
            for use in pair.a if side == "a" else pair.b:
                found.setdefault((use.site.kernel.name, use.site.kernel.op), []).append(use)
        rows = []
        for uses in found.values():
            time, calls = sum(use.time_us for use in uses), sum(use.calls for use in uses)
            mean = sum(use.calls * use.call_us for use in uses) / calls if calls else None
            kernel = uses[0].site.kernel
            rows.append(of.row(kernel, trace=side, time_us=time, calls=calls, call_us=mean))
        yield from sorted(rows, key=lambda row: -row["time_us"])


KERNELS = Table(
    "kernels",
    "Kernels",
    "distinct kernel of each trace, most time first",
    _rows,
    fields=(
        TRACE,
        Field("name", KERNEL, "Its short name.", "kernel", get="short_name"),
        OP,
        Field("library", TEXT, "Empty where unknown.", "library"),
        Field("time_us", TIME, "Busy time a step.", "time"),
        Field("calls", NUMBER, "Launches a step.", "calls"),
        Field("call_us", maybe(TIME), "Mean raw duration of a launch.", "per call"),
        Field("full_name", TEXT, "Its name as in the file.", "in the file", get="name"),
    ),
    columns=("trace", "name", "op", "time_us", "calls", "call_us"),
    searched=("name", "op"),
    printed=Printed(0, 0, 1000, "appendix"),
    group="kernels",
    tab="All kernels",
    bar="time_us",
    details=("library", "full_name"),
)
