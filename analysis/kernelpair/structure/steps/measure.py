"""Turns the laid-out segments into steps with their times, and groups equal steps."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from math import inf
from statistics import median

import numpy as np

from kernelpair.model.profile import Sequence, Step
from kernelpair.model.trace import EventKind, GpuEvents
from kernelpair.structure.busy_time import Timing
from kernelpair.structure.steps.annotations import Label
from kernelpair.structure.steps.layout import Shape
from kernelpair.support.arrays import Indices, Mask

UNKNOWN_PHASE = "forward"
_PREFILL_FACTOR = 3
TRAINING_PHASES = ("forward", "backward", "optimizer")


@dataclass(frozen=True)
class Draft:
    """A step before it is measured: positions `start` to `stop` of the launch order."""

    start: int
    stop: int
    shape: Shape
    label: Label | None
    left_over: bool
    annotation: int | None  # passes of one annotation share this number

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def is_whole(self) -> bool:
        return not (self.left_over or self.shape.is_open)

    @property
    def phase(self) -> str:
        said = self.label.phase if self.label else ""
        if self.shape.phase in TRAINING_PHASES:
            return self.shape.phase
        return said or self.shape.phase or UNKNOWN_PHASE


def measure(
    drafts: list[Draft], events: GpuEvents, order: Indices, timing: Timing, communicates: Mask
) -> list[Step]:
    starts = [draft.start for draft in drafts]
    is_kernel = events.kind[order] == EventKind.KERNEL
    share, begin, end = timing.share[order], events.start[order], timing.end[order]

    def total(values: np.ndarray, mask: Mask | None = None) -> list[float]:
        picked = values if mask is None else values * mask
        return list((np.add.reduceat(picked, starts) / 1000).tolist())

    kernels = np.add.reduceat(is_kernel, starts, dtype=np.int64)
    # A copy for the next step may run long before that step's kernels.
    bounds = is_kernel | np.repeat(kernels == 0, [x.size for x in drafts])
    first = np.minimum.reduceat(np.where(bounds, begin, np.iinfo(np.int64).max), starts)
    last = np.maximum.reduceat(np.where(bounds, end, np.iinfo(np.int64).min), starts)
    busy_times = total(share)
    columns = zip(
        drafts,
        _phases(drafts, busy_times),
        kernels.tolist(),
        first.tolist(),
        total(end - begin, is_kernel),
        busy_times,
        total(share, ~is_kernel),
        total(share, communicates[order]),
        ((last - first) / 1000).tolist(),
        strict=True,
    )
    steps = []
    for index, (draft, phase, count, start, raw, busy, copies, exposed, wall) in enumerate(columns):
        label = draft.label or Label()
        steps.append(
            Step(
                index, phase, label.text, label.batch, label.tokens, count, start,
                raw, busy, copies, exposed, wall, draft.annotation, label.context,
            )
        )  # fmt: skip
    return steps


def _phases(drafts: list[Draft], busy: list[float]) -> list[str]:
    """Passes through different models, such as a text encoder and a denoiser, differ in phase."""
    designs: dict[str, Counter[tuple[int, ...]]] = defaultdict(Counter)
    for draft in drafts:
        if draft.shape.stack_sizes and draft.is_whole:
            designs[draft.phase][draft.shape.stack_sizes] += draft.size
    usual = {phase: sizes.most_common(1)[0][0] for phase, sizes in designs.items()}
    decodes = defaultdict(list)
    for draft, time in zip(drafts, busy, strict=True):
        if draft.shape.mixers_decode and not draft.shape.is_open:
            decodes[draft.shape.stack_sizes].append(time)
    slower = {sizes: _PREFILL_FACTOR * median(times) for sizes, times in decodes.items() if sizes}
    names = []
    for draft, time in zip(drafts, busy, strict=True):
        sizes = draft.shape.stack_sizes
        main = usual.get(draft.phase, sizes)
        whole = sizes and draft.is_whole
        if whole and (len(sizes) != len(main) or abs(sum(sizes) - sum(main)) > sum(main) / 4):
            names.append(f"{draft.phase}:{'+'.join(map(str, sizes))}")
        elif (
            not draft.shape.phase and draft.phase == UNKNOWN_PHASE and time > slower.get(sizes, inf)
        ):
            names.append("prefill")  # far slower than decoding, and without its kernels
        else:
            names.append(draft.phase)
    return names


def adopt_strays(drafts: list[Draft]) -> list[Draft]:
    """Work with no layers that comes just before the first annotation prepares that step."""
    index = int(drafts[0].left_over)
    if len(drafts) < index + 2:
        return drafts
    stray, step = drafts[index : index + 2]
    small = stray.size < step.size / 10
    if stray.label or not step.label or stray.shape.stack_sizes or not small:
        return drafts
    shift = stray.size
    blocks = [replace(x, start=x.start + shift, stop=x.stop + shift) for x in step.shape.blocks]
    shape = replace(step.shape, blocks=(*stray.shape.blocks, *blocks))
    return [*drafts[:index], replace(step, start=stray.start, shape=shape), *drafts[index + 2 :]]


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
