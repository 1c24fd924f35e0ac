"""One trace's idle gaps: each in words, and all by the pair that they come before."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from kernelpair.findings.ledger.idle_wording import advice_for, name_of, where_of
from kernelpair.model.comparison import ComparedTrace, PhaseComparison
from kernelpair.model.profile import Profile


def gap_in_words(profile: Profile, gap: int) -> tuple[str, str, str]:
    """Its cause, the host's code with its callers where those are known, and what to try."""
    gaps = profile.clock.gaps
    cause, after = gaps.causes[gaps.cause[gap]], profile.sites[profile.site[gaps.event[gap]]]
    callers = where_of(cause, "", "", 1) if cause.calls else ""
    return name_of(cause, "", after.kernel.op), callers, advice_for(cause, profile, gap)


@lru_cache(maxsize=1)
def idle_before(trace: ComparedTrace, phase: PhaseComparison) -> dict[int, float]:
    """The mean idle time before each pair's kernels. The wait between two steps is no pair's."""
    profile, gaps = trace.profile, trace.profile.clock.gaps
    own = (trace.pair[gaps.event] >= 0) & ~np.isin(gaps.start, profile.clock.edges)
    event = gaps.event[own]
    times = (gaps.end - gaps.start)[own] * trace.weight[profile.step[event]] / 1e3
    times[times > phase.times.wall.a_us] = 0  # a lone pause, which wall time leaves out too
    return dict(enumerate(np.bincount(trace.pair[event], times).tolist()))
