from collections.abc import Iterator

from kernelpair.tables.core.common import EVIDENCE, REMARKS, TIME_COLUMNS, TIMES
from kernelpair.tables.core.kinds import PROSE, TEXT, maybe, one_of
from kernelpair.tables.core.table import Excerpt, Field, Listing, Printed, Row, Table

_REASONS = one_of("queued", "synchronization", "host work", "launch overhead", "unknown")


def _rows(of: Listing) -> Iterator[Row]:
    judged = of.comparison.iteration if of.of_iteration else of.phase
    return of.each(judged.ledger if judged else ())


def _excerpts(of: Listing, rows: list[Row], limit: int) -> list[Excerpt]:
    if of.alone:
        return [Excerpt("Where the time goes", rows)]
    return [Excerpt("Where the difference is", [x for x in rows if x["gap_us"] or of.asked])]


LEDGER = Table(
    "ledger",
    "Ledger",
    "part of wall time, largest gap first; they add up to it",
    _rows,
    iteration=_rows,
    fields=(
        Field(
            "kind", one_of("compute", "communication", "copy", "idle"), "What the GPU did.", "kind"
        ),
        Field("name", TEXT, "The work, or why the GPU waited.", "name"),
        Field("where", PROSE, "The place in the model, or the host's code with its callers."),
        *TIMES,
        Field("reason", maybe(_REASONS), "Why the GPU was idle. Null in the other rows."),
        Field("advice", PROSE, "What could shorten an idle row. Empty in the other rows."),
        EVIDENCE,
    ),
    columns=("kind", "name", *TIME_COLUMNS, REMARKS, "where", "advice"),
    needs_verdict=True,
    printed=Printed(8, 5, 20, "leads"),
    excerpts=_excerpts,
    lesser=("remarks", "ratio"),
)
