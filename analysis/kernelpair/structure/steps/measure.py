"""Turns the laid-out segments into steps with their times, and groups equal steps."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from kernelpair.model.profile import Sequence, Step
from kernelpair.model.trace import EventKind, GpuEvents
from kernelpair.structure.busy_time import Timing
from kernelpair.structure.steps.annotations import Label
from kernelpair.structure.steps.drafts import Draft
from kernelpair.structure.steps.layout import Shape
from kernelpair.structure.steps.tokens import Tokens
from kernelpair.support.arrays import Indices, Mask, Nanoseconds

_NEVER = np.iinfo(np.int64).max


def measure(
    drafts: list[Draft],
    events: GpuEvents,
    order: Indices,
    timing: Timing,
    communicates: Mask,
    tokens: Tokens,
) -> list[Step]:
    starts = [draft.start for draft in drafts]
    is_kernel, share = events.kind == EventKind.KERNEL, timing.share

    def total(values: np.ndarray, mask: Mask | None = None) -> list[float]:
        picked = values[order]
        if mask is not None:
            picked *= mask[order]
        return list((np.add.reduceat(picked, starts) / 1000).tolist())

    kernels = np.add.reduceat(is_kernel[order], starts, dtype=np.int64)
    # A copy for the next step may run long before that step's kernels.
    bounds = is_kernel[order] | np.repeat(kernels == 0, [x.size for x in drafts])

    def extreme(of: np.ufunc, times: Nanoseconds, never: int) -> Nanoseconds:
        picked = times[order]
        picked[~bounds] = never
        return np.asarray(of.reduceat(picked, starts))

    first = extreme(np.minimum, events.start, _NEVER)
    last = extreme(np.maximum, timing.end, -_NEVER)
    columns = zip(
        drafts,
        kernels.tolist(),
        first.tolist(),
        total(timing.end - events.start, is_kernel),
        total(share),
        total(share, ~is_kernel),
        total(share, communicates),
        ((last - first) / 1000).tolist(),
        strict=True,
    )
    steps = []
    for index, (draft, count, start, raw, busy, copies, exposed, wall) in enumerate(columns):
        label = draft.label or Label()
        size, told_by = tokens.of(draft)
        steps.append(
            Step(
                index, draft.phase, label.text, label.batch, size, count, start,
                raw, busy, copies, exposed, wall, draft.annotation, label.context,
                phase_source=draft.phase_source, tokens_source=told_by,
            )
        )  # fmt: skip
    return steps


def group_steps(drafts: list[Draft], order: Indices, site: Indices) -> tuple[Sequence, ...]:
    sites = site[order]
    groups: dict[tuple[bytes, Shape], list[int]] = defaultdict(list)
    for index, draft in enumerate(drafts):
        groups[sites[draft.start : draft.stop].tobytes(), draft.shape].append(index)
    return tuple(
        Sequence(
            steps=np.array(members, np.int32),
            sites=np.frombuffer(key, np.int32),
            events=np.stack([order[drafts[i].start : drafts[i].stop] for i in members]),
            blocks=shape.blocks,
        )
        for (key, shape), members in groups.items()
    )
