from dataclasses import replace

from kernelpair.tables.core.common import CALLS, REMARKS, TIME_COLUMNS
from kernelpair.tables.core.table import Excerpt, Listing, Printed, Row, Table
from kernelpair.tables.operations import OPERATIONS, total_rows


def _excerpts(of: Listing, rows: list[Row], limit: int) -> list[Excerpt]:
    verdict = of.phase.verdict
    if verdict.outcome == "single":
        return [Excerpt("Largest costs", rows)]
    causal = verdict.outcome != "no_difference" and verdict.like_for_like
    title = of.table.title if causal else "Largest differences"
    return [Excerpt(title, [row for row in rows if row["gap_us"] or of.asked])]


CAUSES = Table(
    "causes",
    "Largest causes",
    "place in the layer, over all layers, largest gap first",
    # With the verdict withheld there is no gap to trust, so none to explain.
    lambda of: total_rows(of, () if of.withheld else of.phase.causes),
    fields=OPERATIONS.fields,
    columns=(
        replace(OPERATIONS.by_name["name"], heading="work"),
        *TIME_COLUMNS,
        *CALLS,
        "a_kernels",
        "b_kernels",
        REMARKS,
    ),
    searched=("name",),
    needs_verdict=True,
    printed=Printed(6, 5, 12),
    excerpts=_excerpts,
    screen_only=("a_calls", "b_calls"),
    lesser=("remarks", "a_kernels b_kernels", "a_calls b_calls", "ratio"),
)
