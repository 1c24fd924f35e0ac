"""Adds up a trace's collectives by kind, size and group."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kernelpair.findings.collectives.waits import Waits, find_waits
from kernelpair.model.collectives import Collective
from kernelpair.model.profile import Profile
from kernelpair.model.trace import RankTimes
from kernelpair.support.arrays import Positions, groups, weighted

_LEAST_LATENESS = 0.1  # of the collectives' time on the first rank to come; less is noise
# How often the data crosses a link, for each of the other ranks' shares: as in nccl-tests.
_CROSSINGS = {"all_reduce": 2, "all_gather": 1, "reduce_scatter": 1, "all_to_all": 1}
_WHOLE_MESSAGE = ("broadcast", "reduce", "send_recv")


@dataclass(frozen=True)
class CollectiveTotal:
    """Times are microseconds in the mean step."""

    call: Collective
    kernel: str
    calls: float
    total_us: float
    exposed_us: float
    waiting_us: float | None
    waiting_from: Literal["ranks", "repeats"] | None
    late: RankTimes | None  # the rank that causes the most waiting
    late_share: float | None  # of that waiting
    late_doing: str

    @property
    def size(self) -> int | None:
        return max(self.call.bytes_in or 0, self.call.bytes_out or 0) or None

    @property
    def hidden_us(self) -> float:
        return max(self.total_us - self.exposed_us, 0)

    @property
    def transfer_us(self) -> float | None:
        return None if self.waiting_us is None else self.total_us - self.waiting_us

    @property
    def bus_gb_s(self) -> float | None:
        kind, ranks, time = self.call.kind, self.call.group_size, self.transfer_us or self.total_us
        if not (self.size and ranks and time):
            return None
        factor = 1 if kind in _WHOLE_MESSAGE else _CROSSINGS.get(kind, 0) * (ranks - 1) / ranks
        return factor * self.size * self.calls / time / 1000 or None


def collective_totals(profile: Profile, weights: NDArray[np.float64]) -> list[CollectiveTotal]:
    """The most exposed time first. `weights` gives each step's part in the mean."""
    waits = find_waits(profile)
    weight = weights[profile.step[waits.events]]
    rows = defaultdict(list)
    for call, mine in groups(np.where(weight > 0, waits.call, -1)):
        if call >= 0:
            kernel = profile.sites[profile.site[waits.events[mine[0]]]].kernel
            rows[waits.calls[call], kernel.short_name].append(mine)
    totals = []
    for (given, name), parts in rows.items():
        mine = np.concatenate(parts)
        totals.append(_total(profile, waits, given, name, mine, weight[mine]))
    return sorted(totals, key=lambda total: (-total.exposed_us, -total.total_us))


def _total(
    profile: Profile,
    waits: Waits,
    call: Collective,
    kernel: str,
    mine: Positions,
    weight: NDArray[np.float64],
) -> CollectiveTotal:
    total_us, waiting = float(weighted(waits.duration[mine], weight)) / 1000, waits.waiting[mine]
    known = ~np.isnan(waiting)
    is_told = 2 * weight[known].sum() > weight.sum()
    from_ranks = bool(2 * weight[waits.late[mine] >= 0].sum() > weight.sum())
    lateness = waits.lateness[mine] * weight / 1000
    waiting_us = float(weighted(waiting[known], weight[known])) / 1000
    late, share, doing = None, None, ""
    if from_ranks and lateness.sum() > _LEAST_LATENESS * (total_us - waiting_us + lateness.sum()):
        by_rank = np.bincount(waits.late[mine] + 1, lateness)[1:]
        late, share = profile.ranks[by_rank.argmax()], float(by_rank.max() / by_rank.sum())
        activities: Counter[str] = Counter()
        its = waits.late[mine] == by_rank.argmax()
        for words, time in zip(waits.doing[mine[its]], lateness[its], strict=True):
            activities[words] += time
        doing = activities.most_common(1)[0][0]
    return CollectiveTotal(
        call=call,
        kernel=kernel,
        calls=float(weight.sum()),
        total_us=total_us,
        exposed_us=float(weighted(profile.time[waits.events[mine]], weight)) / 1000,
        waiting_us=waiting_us if is_told else None,
        waiting_from="ranks" if from_ranks else "repeats" if is_told else None,
        late=late,
        late_share=share,
        late_doing=doing,
    )
