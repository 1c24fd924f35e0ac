from dataclasses import replace

from kernelpair.tables.core.common import CALLS, REMARKS, SOURCE, TIME_COLUMNS
from kernelpair.tables.core.kinds import PROSE
from kernelpair.tables.core.table import Printed, Table
from kernelpair.tables.operations import OPERATIONS, total_rows

CAUSES = Table(
    "causes",
    "By place in the layer",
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
        replace(SOURCE, kind=PROSE, heading="source"),
    ),
    searched=("name",),
    needs_verdict=True,
    printed=Printed(0, 0, 200, "appendix"),  # the ledger has them, with the idle time
    screen_only=("a_calls", "b_calls"),
    lesser=("remarks", "a_kernels b_kernels", "a_calls b_calls", "ratio"),
)
