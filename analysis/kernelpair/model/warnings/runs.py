"""Warnings about repeated runs, snapshots and corrections."""

from kernelpair.model.warnings.code import Code

REPEATED_RUNS = Code(
    "REPEATED_RUNS",
    "info",
    "Times are means over runs, and noise is the variation between runs.",
    "The runs table has each run's time.",
    evidence="runs",
)
FEW_RUNS = Code(
    "FEW_RUNS",
    "info",
    "A side has fewer than three runs, so the intervals are wide.",
    "Record five runs of each side, in turns.",
    evidence="runs",
)
RUNS_LACK_PHASE = Code(
    "RUNS_LACK_PHASE",
    "warning",
    "Some of the repeated runs lack a phase that the first runs have.",
    "Record the same requests in every run, or choose a phase with --phase.",
    remark="Some runs lack this phase.",
    evidence="runs",
)
SNAPSHOT = Code(
    "SNAPSHOT",
    "info",
    "A snapshot stands in for this trace. The message says how closely. It is a warning where it "
    "passes on one of a later release.",
    "Timelines, launches, stacks, ranks, other layer settings and some fixes need the trace.",
    other_severities=("warning",),
)
CORRECTED = Code(
    "CORRECTED",
    "warning",
    "A kernelpair.toml, or a correction made in the app, changed the result.",
    "To see the result without them, pass --no-corrections.",
)
MATCHES_NOTHING = Code(
    "MATCHES_NOTHING",
    "warning",
    "A rule or a correction of yours has no effect on these traces.",
    "If it is meant for these traces, check its spelling. Names change with library versions.",
)
