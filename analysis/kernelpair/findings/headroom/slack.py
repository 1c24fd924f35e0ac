"""How much a step gains from quicker kernels, given that the GPU may then wait for the host."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.comparison import ComparedTrace
from kernelpair.model.host import HostKind
from kernelpair.model.idle import WAITS_FOR_HOST
from kernelpair.support.arrays import weighted


@dataclass(frozen=True, eq=False)
class Slack:
    share: NDArray[np.float64]  # for each pair: the part of its time that the step waits for
    most_us: float  # that all kernels together can gain a step


def slack_of(trace: ComparedTrace, weight: NDArray[np.float64], wall_us: float) -> Slack:
    """`weight` is each step's part in the mean. Late launches cut the recording into stretches.

    A quicker kernel ends its stretch sooner. If the host was not waiting for the GPU, the next
    launch comes no sooner, and nothing is gained. If it was, the gain is at most its wait.
    """
    profile = trace.profile
    gaps, events, host = profile.clock.gaps, profile.trace.events, profile.trace.host
    late = np.array([x.reason in WAITS_FOR_HOST for x in gaps.causes], bool)[gaps.cause]
    ends = np.append(gaps.start[late], profile.clock.end.max())
    begins = np.append(events.start[profile.step >= 0].min(), gaps.end[late])
    stretch = np.minimum(np.searchsorted(begins, events.start, "right") - 1, len(ends) - 1)

    blocks = host.kind >= HostKind.COPY_CALL
    start, end = host.start[blocks], host.end[blocks]
    own = np.maximum(np.searchsorted(begins, end, "right") - 1, 0)
    waited = np.maximum(np.minimum(end, ends[own]) - np.maximum(start, begins[own]), 0)
    room = np.bincount(own, waited, len(ends)).astype(float)
    # Where nothing is late for a whole step, the host waits in ways that leave no record.
    room[(ends - begins) / 1000 >= 0.9 * wall_us] = np.inf
    if profile.trace.is_snapshot:  # it keeps the reasons for gaps, but no host calls
        waits = np.array([x.reason == "synchronization" for x in gaps.causes], bool)
        room[np.append(waits[gaps.cause[late]], False)] = np.inf
    if len(profile.trace.launches):
        room[-1] = max(room[-1], ends[-1] - profile.trace.launches.start[-1])
    else:
        room[-1] = np.inf

    counted = np.flatnonzero(trace.pair >= 0)
    time, stretch = weight[profile.step[counted]] * profile.time[counted], stretch[counted]
    part = np.minimum(room / np.maximum(ends - begins, 1), 1)[stretch]
    total = np.bincount(trace.pair[counted], time)
    share = np.bincount(trace.pair[counted], time * (part > 0)) / np.maximum(total, 1e-9)
    return Slack(share, float(weighted(time, part)) / 1000)
