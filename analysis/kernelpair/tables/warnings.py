from kernelpair.tables.core.kinds import INDEX, SIDE, TEXT, maybe, one_of
from kernelpair.tables.core.table import Field, Table

WARNINGS = Table(
    "warnings",
    "Warnings",
    "reason to read the result with care, the most severe first",
    lambda of: of.each(of.comparison.warnings),
    fields=(
        Field("code", TEXT, "Stable; match on this and not on the message."),
        Field("severity", one_of("error", "warning", "info"), "error withholds the verdict."),
        Field("trace", maybe(SIDE), "Null where it is about both, or about the comparison."),
        Field("message", TEXT, "What was seen."),
        Field("suggestion", TEXT, "What to do."),
        Field("step", maybe(INDEX), "A step that shows it."),
    ),
    searched=("code", "severity", "message"),
    per_phase=False,
    in_json="always",
)
