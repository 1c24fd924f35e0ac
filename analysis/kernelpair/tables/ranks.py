from collections.abc import Iterator

from kernelpair.support.text import duration, printable
from kernelpair.tables.core.common import REMARKS, TRACE
from kernelpair.tables.core.kinds import COUNT, FLAG, INDEX, TEXT, TIME, maybe
from kernelpair.tables.core.table import Field, Listing, Printed, Row, Table


def _rows(of: Listing) -> Iterator[Row]:
    for side, trace in of.comparison.traces.items():
        ranks = trace.profile.ranks
        # A collective ends on all ranks at once, so it is shortest on the one that comes last.
        longest = max((rank.communication_us for rank in ranks if rank.ran_model), default=0)
        for rank in ranks:
            late = longest - rank.communication_us if rank.ran_model and longest else None
            yield of.row(
                rank, trace=side, exposed_communication_us=rank.communication_us, late=late
            )


def _lateness(row: Row) -> str:
    if not row["late"]:
        return "None: this rank waits longest for the others." * (row["late"] is not None)
    return (
        f"Over the whole recording it spends {duration(row['late'])} less in collectives than the "
        "rank that waits longest. A rank that comes late has little to wait for."
    )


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
        *("idle_us", REMARKS, Field("late", maybe(TIME), heading="total lateness")),
    ),
    note="Times are of the whole recording. Communication is what compute does not hide.",
    searched=("rank", "device", "gpu", "straggler"),
    per_phase=False,
    worth_showing=lambda of: any(t.profile.ranks[1:] for t in of.comparison.traces.values()),
    printed=Printed(32, 16, 1000),
    group="run",
    bar="late",
    empty="Each trace holds one GPU. Open a folder of per-rank traces to see its ranks.",
    screen_only=("gpu", "late"),
    lesser=("gpu", "kernels", "device", "idle_us"),
    details=(
        Field("standing", TEXT, heading="straggler", words=_standing),
        Field("lateness", TEXT, heading="lateness", words=_lateness),
        "gpu",
        "path",
    ),
)
