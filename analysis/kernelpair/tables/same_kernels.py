from __future__ import annotations

from collections.abc import Iterator
from operator import itemgetter
from typing import TYPE_CHECKING

from kernelpair.tables.core.common import CALLS, EVIDENCE, OP, TIMES, WHERE, ratio, remarks
from kernelpair.tables.core.kinds import FLAG, KERNEL, PROSE, TEXT, TIME, maybe
from kernelpair.tables.core.lookalikes import told_apart
from kernelpair.tables.core.table import Field, Listing, Row, Table

if TYPE_CHECKING:
    from kernelpair.model.findings import SameKernel
    from kernelpair.model.kernel import Kernel

_CHANGES = "How its grid, block, registers, shared memory or strides differ, or empty."
_SHAPES = {
    True: ("agree", "so this compares the hardware"),
    False: ("differ", "so the two sides do different amounts of work"),
    None: ("unknown", "so the work may differ"),
}


def _rows(of: Listing) -> Iterator[Row]:
    kernels = [_kernel(of, same) for same in of.phase.same_kernels]
    marked = told_apart(filter(None, kernels))
    for same, kernel in zip(of.phase.same_kernels, kernels, strict=True):
        yield of.row(same, label=marked.get(kernel.name if kernel else "", same.name))


def _kernel(of: Listing, same: SameKernel) -> Kernel | None:
    """As its first pair has it, unless that holds several of this short name."""
    found = of.phase.find(same.pairs[0])
    kernels = (use.site.kernel for use in (found[1].a or found[1].b if found else ()))
    named = {kernel.name: kernel for kernel in kernels if kernel.short_name == same.name}
    return named.popitem()[1] if len(named) == 1 else None


def _remarks(row: Row) -> str:
    """Noise is judged on the total, which speaks for one call only if the calls are as many."""
    return remarks(row) if row["a_calls"] == row["b_calls"] else ""


def _shapes(row: Row) -> tuple[str, str]:
    return _SHAPES[row["shapes_agree"]]


SAME_KERNELS = Table(
    "same_kernels",
    "Same kernels",
    "kernel that both traces run",
    _rows,
    fields=(
        Field("name", KERNEL, "Its short name.", "kernel", words=itemgetter("label")),
        OP,
        *TIMES,
        *CALLS,
        Field("a_call_us", TIME, "Mean raw duration in A.", "A per call", get="call_a_us"),
        Field("b_call_us", TIME, "Mean raw duration in B.", "B per call", get="call_b_us"),
        ratio("call_ratio", "a_call_us / b_call_us. Null where infinite."),
        Field("shapes_agree", maybe(FLAG), "Null where shapes were not recorded."),
        Field("changes", PROSE, _CHANGES, "launched differently"),
        WHERE,
        EVIDENCE,
    ),
    columns=(
        *("name", "op", "a_call_us", "b_call_us", "call_ratio", "a_calls", "b_calls"),
        Field("shapes", TEXT, heading="shapes", words=lambda row: _shapes(row)[0]),
        Field("remarks", TEXT, words=_remarks),
        "gap_us",
        "changes",
    ),
    note="Where their shapes agree, these are the cleanest comparison of the hardware.",
    searched=("name", "op"),
    needs_two=True,
    needs_verdict=True,
    group="kernels",
    screen_only=("op", "gap_us"),
    lesser=("remarks", "op", "a_calls b_calls", "gap_us"),
    details=(
        *("name", "where", "a_us", "b_us", "changes"),
        Field("meaning", TEXT, heading="shapes", words=lambda row: ", ".join(_shapes(row))),
    ),
)
