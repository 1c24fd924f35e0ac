from collections.abc import Iterator
from dataclasses import replace
from types import SimpleNamespace

from kernelpair.model.warnings.comparison import LONG_PAUSE
from kernelpair.tables.core.common import REMARKS, TIME_COLUMNS, TIMES
from kernelpair.tables.core.kinds import FLAG, TEXT, one_of
from kernelpair.tables.core.table import Excerpt, Field, Listing, Printed, Row, Table

# Each with its words for people, and its meaning.
MEASURES = {
    "kernel": ("kernels, added up", "Raw kernel durations, added up."),
    "busy": ("GPU busy", "Time in which the GPU ran anything. Layers and pairs add up to it."),
    "exposed_communication": (
        "of it, only communicating",
        "The part of busy with only communication.",
    ),
    "copies": ("of it, copies", "The part of busy in memcpys and memsets."),
    "idle": ("idle within a step", "The part of step in which the GPU ran nothing."),
    "step": (
        "first kernel to last",
        "From the start of a step's first kernel to the end of its last.",
    ),
    "wall": ("wall time", "From the end of the step before to the end of this one."),
}
OUTCOME = one_of("a_faster", "b_faster", "no_difference", "withheld", "single")


def _rows(of: Listing) -> Iterator[Row]:
    for measure in MEASURES:
        times = getattr(of.phase.times, measure)
        # Wall time leaves a lone pause out, but these keep it.
        paused = measure in ("idle", "step") and LONG_PAUSE in of.phase.verdict.codes
        item = SimpleNamespace(measure=measure, times=times, verdict=of.phase.verdict)
        yield of.row(item, paused=paused)


def _excerpts(of: Listing, rows: list[Row], limit: int) -> list[Excerpt]:
    kept = [row for row in rows if row["a_us"] or row["b_us"] or row["measure"] in ("busy", "wall")]
    return [Excerpt(of.table.title, kept)]


SUMMARY = Table(
    "summary",
    "The mean step",
    "measure of the mean step",
    _rows,
    fields=(
        Field("measure", one_of(**{name: words for name, (words, _) in MEASURES.items()})),
        *TIMES,
        Field("outcome", OUTCOME, get="verdict.outcome"),
        Field("like_for_like", FLAG, get="verdict.like_for_like", compares=True),
        Field("verdict", TEXT, get="verdict.text"),
        Field("caveat", TEXT, get="verdict.caveat"),
    ),
    columns=(
        "measure",
        *TIME_COLUMNS,
        replace(TIMES[4], heading="A varies by", alone="varies by"),
        replace(TIMES[5], heading="B varies by"),
        REMARKS,
    ),
    searched=(),
    in_json="never",  # a phase's `times` and `verdict` hold it
    printed=Printed(len(MEASURES), len(MEASURES), len(MEASURES)),
    excerpts=_excerpts,
    group="run",
    tab="Mean step",
    lesser=("remarks", "a_spread_us b_spread_us"),
)
