"""Communication between GPUs."""

from __future__ import annotations

import re
from dataclasses import dataclass

from kernelpair.support.arrays import Indices, Nanoseconds

# Found in the letters of a call's or a kernel's name. The first that fits counts.
_KINDS = {
    "reduce_scatter": "reducescatter",
    "all_reduce": "allreduce|crossdevicereduce|quickreduce",
    "all_gather": "allgather",
    "all_to_all": "alltoall",
    "send_recv": "send|recv",
    **{kind: kind for kind in ("broadcast", "barrier", "reduce", "gather", "scatter")},
}


def collective_kind(name: str) -> str:
    """`all_gather` for `_allgather_base` or `ncclDevKernel_AllGather_RING_LL`. Empty if unknown."""
    letters = re.sub("[^a-z]", "", name.lower())
    return next((kind for kind, pattern in _KINDS.items() if re.search(pattern, letters)), "")


@dataclass(frozen=True)
class Collective:
    """What the framework recorded of one call. None or empty where it did not."""

    kind: str
    bytes_in: int | None = None  # of this rank
    bytes_out: int | None = None
    dtype: str = ""  # `bf16`
    group_size: int | None = None
    group: str = ""  # the process group's name, which all its ranks share


@dataclass(frozen=True, eq=False)
class RankCollectives:
    """One GPU's communication kernels, by start. Kept of every rank, whose Trace is not.

    The last four columns describe the stretch since the GPU's previous such kernel ended.
    """

    names: tuple[str, ...]
    records: tuple[Collective, ...]
    event: Indices  # into its Trace's events
    name: Indices  # into `names`
    record: Indices  # into `records`
    start: Nanoseconds
    duration: Nanoseconds
    launched: Nanoseconds  # -1 where the launch is unknown
    compute: Nanoseconds
    idle: Nanoseconds
    longest_kernel: Indices  # into `names`
    host_call: Indices  # into `names`: what the host was in during the longest gap
