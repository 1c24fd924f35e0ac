from collections.abc import Iterator

from kernelpair.tables.core.common import TRACE
from kernelpair.tables.core.kinds import (
    COUNT,
    INDEX,
    KERNEL,
    NUMBER,
    PROSE,
    TEXT,
    TIME,
    maybe,
    number,
    one_of,
)
from kernelpair.tables.core.table import Field, Listing, Printed, Row, Table


def _rows(of: Listing) -> Iterator[Row]:
    import numpy as np

    from kernelpair.findings.collectives.totals import collective_totals

    judged = of.comparison.iteration if of.of_iteration else of.phase
    if judged is None:
        return
    for index, (side, trace) in enumerate(of.comparison.traces.items()):
        if trace.profile.trace.is_snapshot:
            continue
        steps, weights = list((judged.steps_a, judged.steps_b)[index]), np.zeros(len(trace.weight))
        weights[steps] = 1 / judged.laps[index] if of.of_iteration else trace.weight[steps]
        yield from of.each(collective_totals(trace.profile, weights), trace=side)


def _communicates(of: Listing) -> bool:
    profiles = (trace.profile for trace in of.comparison.traces.values())
    return any(site.kernel.communicates for profile in profiles for site in profile.sites)


def _size(row: Row) -> str:
    size = row["bytes"] or 0
    power = min((len(str(size)) - 1) // 3, 3)
    return f"{size / 1000**power:.3g} {('B', 'kB', 'MB', 'GB')[power]}" if size else ""


def _late(row: Row) -> str:
    if (late := row.item.late) is None:
        return ""
    words = f"Last to come, for {row['late_share']:.0%} of the waiting: {late.label}"
    return f"{words}, which was {row['late_doing']}." if row["late_doing"] else f"{words}."


_UNKNOWN = "Null where it was not recorded."
_UNTOLD = "Null where neither ranks nor repeats tell."
_NOT_LATE = "Null with one rank, or where none is late."
COLLECTIVES = Table(
    "collectives",
    "Collectives",
    "kind, size and group of communication in each trace, most exposed time first",
    _rows,
    iteration=_rows,
    fields=(
        TRACE,
        Field(
            "kind",
            TEXT,
            "Such as all_reduce. Empty if unknown.",
            "kind",
            get="call.kind",
            words=lambda row: row["kind"] or row["kernel"],
        ),
        Field("kernel", KERNEL, "The kernel's short name.", "kernel"),
        Field(
            "bytes",
            maybe(COUNT),
            f"The larger of one call's input and output. {_UNKNOWN}",
            "size",
            get="size",
            words=_size,
        ),
        Field("dtype", TEXT, "The elements' type, or empty.", "type", get="call.dtype"),
        Field("group", TEXT, "The process group's name, or empty.", "group", get="call.group"),
        Field("group_size", maybe(COUNT), f"Its ranks. {_UNKNOWN}", "ranks", get="call.group_size"),
        Field("calls", NUMBER, "Kernels a step.", "calls"),
        Field("total_us", TIME, "Their durations a step, added up.", "total"),
        Field("hidden_us", TIME, "The part of that in which other work ran.", "hidden"),
        Field("exposed_us", TIME, "The rest, which adds to wall time.", "exposed"),
        Field("transfer_us", maybe(TIME), f"total_us less waiting_us. {_UNTOLD}", "transfer"),
        Field(
            "waiting_us", maybe(TIME), f"The estimated wait for other ranks. {_UNTOLD}", "waiting"
        ),
        Field(
            "waiting_from",
            maybe(one_of("ranks", "repeats")),
            f"The evidence. {_UNTOLD}",
            "waiting from",
        ),
        Field(
            "bus_gb_s",
            maybe(NUMBER),
            "Bus bandwidth of the transfer. Null without bytes and group_size.",
            "bus GB/s",
            words=lambda row: (
                "" if row["bus_gb_s"] is None else number(float(f"{row['bus_gb_s']:.3g}"))
            ),
        ),
        Field(
            "late_rank",
            maybe(INDEX),
            f"The rank that causes the most waiting. {_NOT_LATE}",
            get=lambda total: total.late and total.late.rank,
        ),
        Field(
            "late_device",
            maybe(INDEX),
            f"Its GPU. {_NOT_LATE}",
            get=lambda total: total.late and total.late.device.index,
        ),
        Field("late_share", maybe(NUMBER), f"Its part of the waiting, from 0 to 1. {_NOT_LATE}"),
        Field("late_doing", TEXT, "What it did before, in words."),
    ),
    columns=(
        *("trace", "kind", "bytes", "group_size", "calls", "total_us", "exposed_us"),
        *("transfer_us", "waiting_us", "bus_gb_s", Field("late", PROSE, words=_late)),
    ),
    note="Waiting is an estimate. Without all ranks' traces, a rank that is late every time counts "
    "as transfer.",
    searched=("kind", "kernel", "dtype", "late"),
    worth_showing=_communicates,
    printed=Printed(6, 6, 50),
    group="run",
    bar="exposed_us",
    empty="No GPU communicates in these steps. (A snapshot does not keep its collectives.)",
    lesser=("group_size", "bus_gb_s", "transfer_us", "calls"),
    details=("late", "kernel", "dtype", "group", "hidden_us", "waiting_from"),
)
