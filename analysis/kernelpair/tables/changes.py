from kernelpair.tables.core.common import EVIDENCE
from kernelpair.tables.core.kinds import KERNEL, TEXT, TIME, maybe, one_of
from kernelpair.tables.core.table import Excerpt, Field, Listing, Printed, Row, Table

_KINDS = one_of("system", "workload", "model", "shape", "type", "grid", "kernel")
_NOTABLE = 0.01  # of a step's busy time


def _is_notable(of: Listing, row: Row) -> bool:
    busy = of.phase.times.busy
    return row["a_us"] is None or row["a_us"] + row["b_us"] >= _NOTABLE * max(busy.a_us, busy.b_us)


def _excerpts(of: Listing, rows: list[Row], limit: int) -> list[Excerpt]:
    shown = [row for row in rows if of.asked or _is_notable(of, row)]
    return [Excerpt(of.table.title, shown, len(rows) - len(shown))]


CHANGES = Table(
    "changes",
    "What changed",
    "difference between the runs other than time, the widest first",
    lambda of: of.each(of.phase.changes),
    fields=(
        Field("kind", _KINDS, "What it is about.", "kind"),
        Field("name", KERNEL, "The fact, the place in the model, or the kernel.", "name"),
        Field("a", TEXT, "How A has it.", "in A"),
        Field("b", TEXT, "How B has it.", "in B"),
        Field(
            "a_us",
            maybe(TIME),
            "A's time in these kernels. Null where it is about the whole step.",
            "A time",
            get=lambda change: change.times and change.times.a_us,
        ),
        Field(
            "b_us",
            maybe(TIME),
            "The same for B.",
            "B time",
            get=lambda change: change.times and change.times.b_us,
        ),
        EVIDENCE,
    ),
    needs_two=True,
    worth_showing=lambda of: bool(of.phase.changes),
    excerpts=_excerpts,
    printed=Printed(5, 5, 5, "leads"),
    bar="",
    empty="The traces show no change in the system, the workload or the kernels.",
    lesser=("a_us b_us", "kind"),
)
