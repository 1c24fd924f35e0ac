from kernelpair.support.text import duration
from kernelpair.tables.core.common import EVIDENCE, TRACE, WHERE
from kernelpair.tables.core.kinds import COUNT, FACTOR, PROSE, TEXT, TIME, list_of, maybe, one_of
from kernelpair.tables.core.table import Field, Printed, Row, Table
from kernelpair.tables.core.words import folded

_FUSED = "Time a step of the same work in the other trace, where that runs it fused."


def _chain_and_remedy(row: Row) -> str:
    chain = ", ".join(folded(row["operations"]))
    facts = ", ".join(filter(None, (row["dtype"], f"dataflow {row['dataflow']}")))
    fused = row["measured_fused_us"]
    measured = "" if fused is None else f" Fused in the other trace, it takes {duration(fused)}."
    return f"{chain} {row['where']} ({facts}).{measured} {row['remedy']}"


OPPORTUNITIES = Table(
    "opportunities",
    "Fusion opportunities",
    "chain that could be fused, the largest estimated saving first",
    lambda of: of.each(of.phase.opportunities),
    fields=(
        TRACE,
        Field("pattern", TEXT, "rms_norm, activation, attention and so on.", "pattern"),
        Field("instances", COUNT, "Occurrences in all counted steps.", "instances"),
        Field("time_us", TIME, "Measured time a step.", "takes"),
        Field("saving_us", TIME, "Estimated saving a step.", "could save"),
        Field("speedup", FACTOR, "Estimated speed-up of these kernels.", "speed-up"),
        Field("basis", TEXT, "What the estimate rests on.", "estimate from"),
        Field("measured_fused_us", maybe(TIME), _FUSED, compares=True),
        Field("operations", list_of(TEXT), "The operations to fuse.", "operations"),
        Field("inputs", list_of(TEXT), "What they read from outside the group.", "inputs"),
        Field("output", TEXT, "What they leave.", "output"),
        Field("dtype", TEXT, "Empty where unknown."),
        Field("dataflow", one_of("exact", "inferred"), "exact needs an execution trace."),
        Field("signature", TEXT, "Equal for repeats of one chain."),
        WHERE,
        Field("remedy", TEXT, "The usual way to fuse them."),
        EVIDENCE,
    ),
    columns=(
        *("trace", "pattern", "operations", "where", "instances", "time_us", "saving_us"),
        "speedup",
        Field("advice", PROSE, heading="chain and remedy", words=_chain_and_remedy),
    ),
    note="Savings and speed-ups are estimates. Instances are those of all counted steps.",
    searched=("pattern", "dtype", "operations"),
    printed=Printed(3, 3, 5),
    group="fix",
    bar="saving_us",
    screen_only=("operations", "where"),
    lesser=("instances", "speedup", "where"),
    details=("advice", "basis", "inputs", "output"),
)
