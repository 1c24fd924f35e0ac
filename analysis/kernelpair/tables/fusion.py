from kernelpair.tables.core.common import EVIDENCE, REMARKS, TIME_COLUMNS, TIMES, WHERE
from kernelpair.tables.core.kinds import KERNEL, PROSE, SIDE, TEXT, list_of, one_of
from kernelpair.tables.core.table import Field, Printed, Table

_HOW = one_of(fused="fused", maybe_fused="may be fused", launch_count="fewer launches")

FUSION = Table(
    "fusion",
    "Fusion differences",
    "piece of work that one trace runs in fewer kernels",
    lambda of: of.each(of.phase.fusion),
    fields=(
        Field("kind", _HOW, "maybe_fused is a guess.", "how"),
        Field("what", TEXT, "The work, such as RMSNorm.", "what"),
        Field("fused_trace", SIDE, "The trace with fewer kernels.", "in", get="fused_side"),
        *TIMES,
        Field("fused_kernels", list_of(KERNEL), "Short names in that trace.", "fused"),
        Field("unfused_kernels", list_of(KERNEL), "Short names in the other.", "unfused"),
        WHERE,
        Field("message", PROSE, "The finding in words.", "finding"),
        EVIDENCE,
    ),
    columns=("what", "kind", "fused_trace", WHERE, *TIME_COLUMNS, REMARKS, "message"),
    searched=("what", "message", "fused_kernels", "unfused_kernels"),
    needs_two=True,
    needs_verdict=True,
    printed=Printed(html=100),
    screen_only=("kind", "fused_trace", "where"),
    lesser=("remarks", "ratio", "where", "a_us b_us"),
    details=("message", "fused_kernels", "unfused_kernels"),
)
