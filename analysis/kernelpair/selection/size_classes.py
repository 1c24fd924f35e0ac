"""Sorts steps whose size nothing tells into classes of like time."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from kernelpair.model.profile import Profile, Step

_OTHER_SIZE = 1.35  # a jump in step time that nothing but another workload explains
_FAR_LONGER = 3.5


def time_classes(steps: list[Step]) -> list[list[Step]]:
    ranked = sorted(steps, key=lambda step: -step.busy_us)
    jumps = [
        i + 1 for i, (x, y) in enumerate(pairwise(ranked)) if x.busy_us > _OTHER_SIZE * y.busy_us
    ]
    return [ranked[start:stop] for start, stop in pairwise([0, *jumps, len(ranked)])]


def size_classes(profile: Profile, steps: list[Step]) -> list[list[Step]]:
    """Unlabelled steps, in classes of like time, the longest first.

    A class must recur or run other kernels. What does neither is an accident, and is judged
    as part of the largest class. So is a class that does the same work more slowly.
    """
    classes = time_classes(steps)
    if len(classes) == 1:
        return [steps]
    main = max(reversed(classes), key=len)
    typical = main[len(main) // 2]
    usual = _heavy_kernels(profile, typical)
    for group in [x for x in classes if x is not main]:
        opens = {x.index for x in group} == {x.index for x in steps[: len(group)]}
        rare = len(group) == 1 or (opens and 2 * len(group) <= len(main))
        # A benchmark runs one size after another, and its grid may not show that.
        in_a_row = np.ptp([x.index for x in group]) < len(group)
        is_slow = not in_a_row and _is_same_work(profile, group[len(group) // 2], typical)
        if is_slow or (rare and usual <= _heavy_kernels(profile, group[0])):
            main += group
            group.clear()
    return [sorted(group, key=lambda step: step.index) for group in classes if group]


def _is_same_work(profile: Profile, step: Step, other: Step) -> bool:
    """The same kernels at the same grids. With no grids, only a far longer time says otherwise."""
    events = profile.trace.events
    ours, theirs = (np.flatnonzero(profile.step == x.index) for x in (step, other))
    if any(
        not np.array_equal(np.sort(x[ours]), np.sort(x[theirs]))
        for x in (profile.site, events.geometry)
    ):
        return False
    low, high = sorted((step.busy_us, other.busy_us))
    return len(np.unique(events.geometry[ours])) > 1 or high < _FAR_LONGER * low


def _heavy_kernels(profile: Profile, step: Step) -> set[str]:
    sites = np.unique(profile.site[profile.step == step.index]).tolist()
    return {kernel.name for site in sites if (kernel := profile.sites[site].kernel).is_heavy}
