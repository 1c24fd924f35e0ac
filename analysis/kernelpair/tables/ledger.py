from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING

from kernelpair.model.problems import SIDES, Side
from kernelpair.support.text import count
from kernelpair.tables.core.common import EVIDENCE, REMARKS, SOURCE, TIME_COLUMNS, TIMES, added_up
from kernelpair.tables.core.kinds import PROSE, TEXT, maybe, one_of
from kernelpair.tables.core.table import Excerpt, Field, Listing, Printed, Row, Table
from kernelpair.tables.core.words import brief_names

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison, Judged
    from kernelpair.model.ledger import LedgerRow
    from kernelpair.model.pairs import Pair

KINDS = ("compute", "communication", "copy", "idle")
_SIZEABLE = 0.1  # of the largest gap
_REASONS = one_of("queued", "synchronization", "host work", "launch overhead", "unknown")


def by_kind(judged: Judged, side: Side) -> dict[str, float]:
    """One side's wall time, for its stacked bar."""
    rows = judged.ledger
    return {x: max(sum(row.times.of(side) for row in rows if row.kind == x), 0) for x in KINDS}


def bar_cells(judged: Judged, side: Side, width: int) -> list[int]:
    """The length of each of KINDS, where the longer side's bar has `width`."""
    scale = width / (max(judged.times.wall.a_us, judged.times.wall.b_us) or 1)
    ends = [min(round(end * scale), width) for end in accumulate(by_kind(judged, side).values())]
    return [end - start for start, end in zip([0, *ends], ends, strict=False)]


def ranked(of: Listing) -> list[Row]:
    """The largest gap first, but a sizeable one that is beyond noise before any that is not."""
    rows = [row for row in of.rows() if row["gap_us"] and not of.withheld]
    least = _SIZEABLE * max((abs(row["gap_us"]) for row in rows), default=0)
    return sorted(
        rows, key=lambda x: (x.comparable and x["within_noise"]) or abs(x["gap_us"]) < least
    )


def _rows(of: Listing) -> Iterator[Row]:
    return of.each(of.judged.ledger, comparison=of.comparison)


def _source(row: Row) -> str:
    phase = row["comparison"].phase_of(row.item.pairs)
    return phase.headroom.source(row.item.pairs) if phase else ""


def _cause(row: Row) -> str:
    return row["name"] if row["kind"] != "idle" else f"GPU idle: {row['name']}"


def _place(item: LedgerRow) -> str:
    """Without what the row's name has said: `host work in X`, `between steps: X`."""
    place, _, code = item.where.rpartition(": ")
    return "" if item.kind == "copy" else place if item.name.endswith(f" in {code}") else item.where


def _evidence(row: Row) -> str:
    item: LedgerRow = row.item
    comparison: Comparison = row["comparison"]
    phase = comparison.phase_of(item.pairs)
    if not phase or not (found := phase.find(item.pairs[0])):
        return _place(item)
    pair, where = found[1], ", from ".join(filter(None, (item.where, row["source"])))
    if any(item.times.of(side) and not getattr(pair, side) for side in comparison.traces):
        return where  # its largest pair is one-sided, and so does not stand for it
    if note := phase.note(pair):
        return note + f" From {row['source']}." * bool(row["source"])
    a, b = (brief_names(pair, side, "and {} more") for side in SIDES)
    if not comparison.b:
        runs = "" if a == item.name else a
    elif a and b:
        runs = f"both run {a}" if a == b else f"A runs {a}; B runs {b}"
    else:
        runs = f"only {'A' if a else 'B'} runs {'it' if item.name == (a or b) else a or b}"
    places = filter(None, map(phase.find, item.pairs))
    among = ", among others" * any(_kernels(other) - _kernels(pair) for _, other in places)
    return f"{runs}{among} ({where})" if runs else where


def _kernels(pair: Pair) -> set[str]:
    return {use.site.kernel.short_name for use in (*pair.a, *pair.b)}


def _excerpts(of: Listing, rows: list[Row], limit: int) -> list[Excerpt]:
    """The rows that do not fit become one, so that the table still adds up."""
    title = "Where the time goes" if of.alone else "Where the difference comes from"
    rows = rows if of.asked else ranked(of)
    if len(rows) > limit:
        shown = rows[: limit - 1]
        rest = [x for x in of.judged.ledger if all(x is not row.item for row in shown)]
        times, where = (
            added_up(x.times for x in rest),
            "The whole ledger lists each (--table ledger).",
        )
        name = count(len(rest), "smaller part")
        one = replace(
            rest[0], kind="compute", name=name, where=where, times=times, pairs=(), advice=""
        )
        rows = [*shown, of.row(one, comparison=of.comparison)]
    return [Excerpt(title, rows)]


CAUSE = Field("cause", TEXT, heading="cause", words=_cause, alone="part")
EXPLANATION = Field("evidence", PROSE, heading="evidence", words=_evidence)

LEDGER = Table(
    "ledger",
    "Wall time",
    "part of wall time, largest gap first",
    _rows,
    iteration=_rows,
    fields=(
        Field("kind", one_of(*KINDS), "What the GPU did.", "kind"),
        Field("name", TEXT, "The work, or why the GPU waited."),
        Field(
            "where", TEXT, "The place in the model, or the host's code with its callers.", "where"
        ),
        *TIMES,
        Field("reason", maybe(_REASONS), "Why the GPU was idle. Null in the other rows."),
        Field(
            "advice", PROSE, "What could shorten an idle row. Empty in the others.", "what to try"
        ),
        replace(SOURCE, of_row=_source),
        EVIDENCE,
    ),
    columns=(CAUSE, "kind", *TIME_COLUMNS, REMARKS, EXPLANATION, "advice"),
    note="The rows add up to wall time.",
    searched=("kind", "name", "where"),
    needs_verdict=True,
    printed=Printed(7, 7, 9, "leads"),
    excerpts=_excerpts,
    tab="Wall time",
    screen_only=("kind",),
    lesser=("remarks", "kind", "ratio"),
    details=("where", "advice"),
)
