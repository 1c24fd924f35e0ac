"""Tells which steps of a phase do the same amount of work."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.profile import Profile, Step
from kernelpair.support.arrays import Mask

Workload = tuple[int | None, int | None]  # batch and tokens
WARM_UP = "warm-up"
OUTLIER = "outlier"

NEAR_TOKENS = 1.02
_SAME_MIX = 0.04  # the sum of the differences between the workloads' shares
_OTHER_SIZE = 1.35  # a jump in step time that nothing but another workload explains
_DEVIATIONS = 5
_LEAST_EXCESS = 0.2
_MOST_OUTLIERS = 1 / 3  # more than this is a second kind of step, not an accident


def workload(step: Step) -> Workload:
    return step.batch, step.tokens


def same_batches(sides: list[list[Step]]) -> list[list[Step]]:
    """Unless both traces have one mix of labelled workloads, keep the shared one with most time."""
    if len(sides) == 1:
        return sides
    rounded: dict[int | None, int | None] = {None: None}
    lowest = 0
    for tokens in sorted({x.tokens for steps in sides for x in steps if x.tokens is not None}):
        lowest = rounded[tokens] = lowest if tokens <= lowest * NEAR_TOKENS else tokens
    keys: list[Callable[[Step], Workload]] = [
        lambda step: (step.batch, rounded[step.tokens]),
        lambda step: (step.batch if step.phase == "decode" else None, None),
    ]
    for key in keys:
        a, b = (Counter(map(key, steps)) for steps in sides)
        shared = {x for x in a if x in b and x != (None, None)}
        if not shared:
            continue
        if sum(abs(a[x] / a.total() - b[x] / b.total()) for x in a | b) >= _SAME_MIX:
            times: list[dict[Workload, float]] = [defaultdict(float), defaultdict(float)]
            for own, steps in zip(times, sides, strict=True):
                for step in steps:
                    own[key(step)] += step.busy_us
            shared = {max(shared, key=lambda x: (times[0][x] * times[1][x], repr(x)))}
        return [[step for step in steps if key(step) in shared] for steps in sides]
    return sides


def size_classes(profile: Profile, steps: list[Step]) -> list[list[Step]]:
    """Unlabelled steps, in classes of like time, the longest first.

    A class must recur or run other kernels. What does neither is an accident, and is left to
    `odd_steps` as part of the largest class.
    """
    if any(step.batch is not None for step in steps):
        return [steps]
    ranked = sorted(steps, key=lambda step: -step.busy_us)
    jumps = [
        i + 1 for i, (x, y) in enumerate(pairwise(ranked)) if x.busy_us > _OTHER_SIZE * y.busy_us
    ]
    classes = [ranked[start:stop] for start, stop in pairwise([0, *jumps, len(ranked)])]
    if len(classes) == 1:
        return [steps]
    main = max(reversed(classes), key=len)
    usual = _heavy_kernels(profile, main[len(main) // 2])
    for group in [x for x in classes if x is not main]:
        opens = {x.index for x in group} == {x.index for x in steps[: len(group)]}
        rare = len(group) == 1 or (opens and 2 * len(group) <= len(main))
        if rare and usual <= _heavy_kernels(profile, group[0]):
            main += group
            group.clear()
    return [sorted(group, key=lambda step: step.index) for group in classes if group]


def _heavy_kernels(profile: Profile, step: Step) -> set[str]:
    sites = np.unique(profile.site[profile.step == step.index]).tolist()
    return {kernel.name for site in sites if (kernel := profile.sites[site].kernel).is_heavy}


def stand_out(times: NDArray[np.float64], least_excess: float) -> Mask:
    """The times that lie several robust deviations, and at least this share, from the median."""
    usual = np.median(times)
    deviation = np.abs(times - usual)
    limit = max(_DEVIATIONS * 1.4826 * np.median(deviation), least_excess * usual)
    return np.asarray(deviation > limit)


def odd_steps(steps: list[Step]) -> dict[int, str]:
    """Steps that take far longer, or far less, than the others of their workload."""
    by_workload = defaultdict(list)
    for step in steps:
        by_workload[workload(step)].append(step)
    odd = {}
    for group in by_workload.values():
        if len(group) < 3:
            continue
        busy, wall = np.array([(step.busy_us, step.wall_us) for step in group]).T
        unusual = stand_out(busy, _LEAST_EXCESS) | (wall > 3 * np.median(wall))
        if unusual.mean() <= _MOST_OUTLIERS:
            slow = unusual & ((busy > np.median(busy)) | (wall > np.median(wall)))
            warming = np.logical_and.accumulate(slow) & (group[0] is steps[0])
            for index in np.flatnonzero(unusual).tolist():
                odd[group[index].index] = WARM_UP if warming[index] else OUTLIER
    return odd
