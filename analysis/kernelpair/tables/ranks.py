from collections.abc import Iterator

from kernelpair.support.text import printable
from kernelpair.tables.core.common import REMARKS, TRACE
from kernelpair.tables.core.kinds import COUNT, FLAG, INDEX, TEXT, TIME, maybe
from kernelpair.tables.core.table import Field, Listing, Printed, Row, Table


def _rows(of: Listing) -> Iterator[Row]:
    for side, trace in of.comparison.traces.items():
        for rank in trace.profile.ranks:
            yield of.row(rank, trace=side, exposed_communication_us=rank.communication_us)


def _standing(row: Row) -> str:
    return "The other ranks wait for this one." if row["straggler"] else ""


RANKS = Table(
    "ranks",
    "Ranks",
    "GPU of each rank, over the whole recording",
    _rows,
    fields=(
        TRACE,
        Field("rank", maybe(INDEX), "Null where the file does not say.", "rank"),
        Field("device", INDEX, "The GPU's index.", "device", get="device.index"),
        Field("gpu", TEXT, "The GPU's name.", "GPU", get="device.label"),
        Field("kernels", COUNT, "Kernels in the recording.", "kernels"),
        Field("compute_us", TIME, "Time in anything but communication.", "compute"),
        Field("exposed_communication_us", TIME, "What compute does not hide.", "communication"),
        Field("idle_us", TIME, "The rest.", "idle"),
        Field("chosen", FLAG, "This is the one that was compared."),
        Field("straggler", FLAG, "The others wait for this one."),
        Field("path", TEXT, "Its file.", "file", get=lambda rank: printable(rank.path)),
    ),
    columns=(
        *("trace", "rank", "device", "gpu", "kernels", "compute_us", "exposed_communication_us"),
        *("idle_us", REMARKS),
    ),
    note="Times are of the whole recording. Communication is what compute does not hide.",
    searched=("rank", "device", "gpu", "straggler"),
    per_phase=False,
    worth_showing=lambda of: any(t.profile.ranks[1:] for t in of.comparison.traces.values()),
    printed=Printed(32, 16, 1000),
    bar="compute_us",
    empty="Each trace holds one GPU. Open a folder of per-rank traces to see its ranks.",
    screen_only=("gpu",),
    lesser=("gpu", "kernels"),
    details=(Field("standing", TEXT, heading="straggler", words=_standing), "gpu", "path"),
)
