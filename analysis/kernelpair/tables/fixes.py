from collections.abc import Iterator
from dataclasses import replace

from kernelpair.support.text import duration
from kernelpair.tables.core.common import EVIDENCE, SOURCE, TRACE
from kernelpair.tables.core.kinds import INDEX, PROSE, TEXT, TIME, one_of
from kernelpair.tables.core.table import Field, Listing, Printed, Row, Table

_CAPPED = "GPU time that it would also save, but not wall time, since the step waits for the host."


def _rows(of: Listing) -> Iterator[Row]:
    return (of.row(fix, rank=n) for n, fix in enumerate(of.judged.fixes, 1))


def _capped(row: Row) -> str:
    if row["capped_us"] > row["saving_us"] / 20:
        return f"It saves {duration(row['capped_us'])} more only once the host keeps up."
    return ""


def _why_and_how(row: Row) -> str:
    source = f"In {row['source']}." * bool(row["source"])
    return " ".join(filter(None, (row["evidence"], source, row["remedy"], _capped(row))))


FIXES = Table(
    "fixes",
    "What to fix first",
    "thing to fix in the slower trace, the largest estimated saving first",
    _rows,
    iteration=_rows,
    only_of_iteration=True,
    fields=(
        Field("rank", INDEX, "From 1.", "#"),
        replace(TRACE, heading="in"),
        Field("kind", one_of("idle", "communication", "fusion", "kernel"), "What it is.", "kind"),
        Field("what", TEXT, "The work, or why the GPU waits.", "what"),
        Field("time_us", TIME, "Its measured time a step.", "takes"),
        Field("saving_us", TIME, "Estimated saving of wall time. Rows share none.", "could save"),
        Field("capped_us", TIME, _CAPPED),
        Field("step_us", TIME, "Estimated wall time with this fix alone.", "wall after"),
        Field("cumulative_step_us", TIME, "With the rows above too.", "with all above"),
        Field("evidence", TEXT, "What was measured, and what the estimate rests on.", "why"),
        Field("remedy", TEXT, "What to try.", "what to try"),
        SOURCE,
        EVIDENCE,
    ),
    columns=(
        *("rank", "trace", "kind", "what", "time_us", "saving_us", "step_us", "cumulative_step_us"),
        Field("advice", PROSE, heading="evidence and remedy", words=_why_and_how),
    ),
    note="Savings are estimates, and mostly the best case. No time is counted twice.",
    searched=("kind", "what", "source"),
    needs_verdict=True,
    printed=Printed(4, 5, 5, "leads"),
    bar="saving_us",
    group="fix",
    empty="Nothing that could save 0.5% of a step was found.",
    details=("remedy", "evidence", "source", Field("capped", TEXT, words=_capped)),
    lesser=("cumulative_step_us", "time_us", "kind"),
)
