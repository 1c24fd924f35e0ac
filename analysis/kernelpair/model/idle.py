"""When the GPU ran nothing at all, and why."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kernelpair.support.arrays import Indices, Nanoseconds

Reason = Literal["queued", "synchronization", "host work", "launch overhead", "unknown"]
WAITS_FOR_HOST: tuple[Reason, ...] = ("synchronization", "host work", "launch overhead")


@dataclass(frozen=True)
class IdleCause:
    reason: Reason
    is_long: bool  # else it is one of the many short gaps between kernels
    is_replay: bool  # a graph's kernel ends it
    calls: tuple[str, ...] = ()  # the host's code, and then its callers
    awaits_request: bool = False  # that code is a server's wait for work


@dataclass(frozen=True, eq=False)
class Gaps:
    """Every stretch of idle time between the first GPU event and the last, in order."""

    start: Nanoseconds
    end: Nanoseconds
    event: Indices  # the GPU event that ends it
    cause: Indices  # into `causes`
    causes: tuple[IdleCause, ...]

    def time_between(self, begin: Nanoseconds, end: Nanoseconds) -> Nanoseconds:
        """The idle time in each stretch. Each begins and ends while the GPU is busy."""
        before = np.append(0, np.cumsum(self.end - self.start))
        first, stop = np.searchsorted(self.start, begin), np.searchsorted(self.start, end)
        return np.asarray(before[stop] - before[first])


@dataclass(frozen=True, eq=False)
class Clock:
    """Steps tile the recording: step `i` has the time from `edges[i]` to `edges[i + 1]`."""

    edges: Nanoseconds
    gaps: Gaps
    end: Nanoseconds  # for each GPU event; an impossible duration is cut short
