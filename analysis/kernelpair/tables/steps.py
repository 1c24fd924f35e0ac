from __future__ import annotations

from collections.abc import Iterator

from kernelpair.tables.core.common import TRACE
from kernelpair.tables.core.kinds import COUNT, FLAG, INDEX, TEXT, TIME, maybe
from kernelpair.tables.core.table import Excerpt, Field, Listing, Printed, Row, Table


def _rows(of: Listing) -> Iterator[Row]:
    for side, trace in of.comparison.traces.items():
        for step, reason in zip(trace.profile.steps, trace.set_aside, strict=True):
            yield of.row(step, trace=side, set_aside=reason, counted=not reason)


def _excerpts(of: Listing, rows: list[Row], limit: int) -> list[Excerpt]:
    several = len(rows) > len(of.comparison.traces)
    return [Excerpt(of.table.title, rows if several or of.asked else [])]


_WAIT = Field("wait", maybe(TIME), heading="wait before", get=lambda step: step.wait_us or None)

STEPS = Table(
    "steps",
    "Steps",
    "step of each trace",
    _rows,
    fields=(
        TRACE,
        Field("step", INDEX, "Its number, from 0.", "step", get="index"),
        Field("phase", TEXT, "prefill, decode, forward and so on.", "phase"),
        Field("kernels", COUNT, "The kernels that it launched.", "kernels"),
        Field("counted", FLAG, "It enters the comparison.", "counted"),
        Field("set_aside", TEXT, "Why it does not, or empty.", "set aside"),
        Field("kernel_us", TIME, "Raw kernel durations, added up.", "kernel time"),
        Field("busy_us", TIME, "Time in which the GPU ran anything.", "busy"),
        Field("idle_us", TIME, "The part of step_us in which the GPU ran nothing.", "idle"),
        Field("exposed_communication_us", TIME, "The part of busy_us with only communication."),
        Field("copies_us", TIME, "The part of busy_us in memcpys and memsets.", get="copy_us"),
        Field("step_us", TIME, "From its first kernel to its last.", "step time", get="span_us"),
        Field("batch", maybe(COUNT), "Null where unknown.", "batch"),
        Field("tokens", maybe(COUNT), "Null where unknown.", "tokens"),
        Field("label", TEXT, "Its annotation, or empty.", "label"),
        Field("wall_us", TIME, "From the end of the step before to its own end.", "wall time"),
        Field(
            "iteration",
            maybe(INDEX),
            "The whole training iteration that it is in, or null.",
            "iteration",
        ),
    ),
    columns=(
        *("trace", "step", "phase", "label", "batch", "tokens", "kernels"),
        *("busy_us", "idle_us", _WAIT, "wall_us", "set_aside"),
    ),
    searched=("step", "phase", "label", "set_aside"),
    per_phase=False,
    in_json="asked",  # there may be thousands, and `traces` sums them up
    printed=Printed(0, 0, 1000, "appendix"),
    excerpts=_excerpts,
    group="run",
    bar="wall_us",
    screen_only=("label", "tokens"),
    lesser=("label", "batch tokens", "kernels"),
    details=("phase", "label", "counted", "set_aside", "kernel_us", "busy_us", "wall_us"),
)
