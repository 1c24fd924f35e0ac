from kernelpair.tables.core.common import CALLS, EVIDENCE, OP, TIMES, WHERE, ratio, remarks
from kernelpair.tables.core.kinds import FLAG, KERNEL, PROSE, TEXT, TIME, maybe
from kernelpair.tables.core.table import Field, Row, Table

_CHANGES = "How its grid, block, registers, shared memory or strides differ, or empty."
_SHAPES = {
    True: ("agree", "so this compares the hardware"),
    False: ("differ", "so the two sides do different amounts of work"),
    None: ("unknown", "so the work may differ"),
}


def _remarks(row: Row) -> str:
    """Noise is judged on the total, which speaks for one call only if the calls are as many."""
    return remarks(row) if row["a_calls"] == row["b_calls"] else ""


def _shapes(row: Row) -> tuple[str, str]:
    return _SHAPES[row["shapes_agree"]]


SAME_KERNELS = Table(
    "same_kernels",
    "Same kernels",
    "kernel that both traces run",
    lambda of: of.each(of.phase.same_kernels),
    fields=(
        Field("name", KERNEL, "Its short name.", "kernel"),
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
