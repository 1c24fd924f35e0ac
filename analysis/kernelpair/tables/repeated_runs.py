from kernelpair.support.text import printable
from kernelpair.tables.core.common import TRACE
from kernelpair.tables.core.kinds import KERNEL, TEXT, TIME
from kernelpair.tables.core.table import Field, Printed, Table

REPEATED_RUNS = Table(
    "runs",
    "Runs",
    "phase of each repeated run",
    lambda of: (of.row(run, trace=run.side) for run in of.comparison.runs),
    fields=(
        TRACE,
        Field("run", KERNEL, "Its file.", "run", get=lambda run: printable(run.path)),
        Field("phase", TEXT, "A phase, or a training iteration.", "phase"),
        Field("wall_us", TIME, "Its mean wall time a step.", "wall time"),
        Field("busy_us", TIME, "Its mean GPU busy time a step.", "busy"),
    ),
    columns=("trace", "run", "phase", "wall_us", "busy_us"),
    per_phase=False,
    worth_showing=lambda of: bool(of.comparison.runs),
    printed=Printed(20, 20, 1000),
    group="run",
    bar="wall_us",
    empty="Name several runs of each side, as in: kernelpair A1 A2 A3 vs B1 B2 B3.",
)
