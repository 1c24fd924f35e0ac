"""Lays out every segment, and tells apart the work that is no step like the others."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from statistics import median_low

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.model.profile import (
    BACKWARD,
    EPILOGUE,
    EVALUATION,
    FORWARD,
    PROLOGUE,
    Block,
    Evidence,
)
from kernelpair.structure.steps.annotations import Label
from kernelpair.structure.steps.layout import Layouts, Placed, Shape
from kernelpair.structure.steps.rounds import ANNOTATIONS, GRAPHS, SEQUENCE
from kernelpair.structure.steps.segments import Segment
from kernelpair.support.arrays import Indices

_SET_UP = 100  # events before the first layer, beyond those that other steps have there
FINISHING = 8  # heavy kernels after the last layer, likewise
_RECURS = 3  # times
_CHORES = 3  # in a row; more are a workload of their own
_LONGER = 1.7  # times a forward pass of training: more than one pass


@dataclass(frozen=True)
class Draft:
    """A step before it is measured: positions `start` to `stop` of the launch order."""

    start: int
    stop: int
    shape: Shape
    label: Label | None = None
    left_over: bool = False
    annotation: int | None = None  # passes of one annotation share this number
    source: str = SEQUENCE
    dispute: str = ""

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def part(self) -> slice:
        return slice(self.start, self.stop)

    @property
    def is_whole(self) -> bool:
        return not (self.left_over or self.shape.is_open)

    @property
    def phase(self) -> str:
        return self.shape.part or (self.label and self.label.phase) or self.shape.phase or FORWARD

    @property
    def phase_source(self) -> Evidence:
        if self.label and self.label.phase and not self.shape.part:
            return "label"
        return "kernels" if self.shape.part or self.shape.phase else ""


def find_drafts(
    segments: list[Segment], layouts: Layouts, run: Run, launch: Indices
) -> list[Draft]:
    cutter = _Cutter(layouts, run, launch)
    repeats = sum(segment.label is not None for segment in segments) > 1
    drafts = [
        draft
        for number, segment in enumerate(segments)
        for draft in cutter.passes(segment, number, repeats=repeats)
    ]
    drafts = _adopt_chores(drafts)
    if any(draft.phase == BACKWARD for draft in drafts):
        drafts = cutter.with_evaluation(drafts)
    return cutter.with_epilogues(cutter.with_prologue(_adopt_strays(drafts)))


class _Cutter:
    def __init__(self, layouts: Layouts, run: Run, launch: Indices) -> None:
        self._layouts, self._run, self._launch = layouts, run, launch
        self._heavy_before = np.append(0, np.cumsum(run.traits & (t.HEAVY | t.UNKNOWN) != 0))
        self._convolving = np.flatnonzero(run.traits & t.CONVOLUTION)

    def _heavy(self, start: int, stop: int) -> int:
        return int(self._heavy_before[stop] - self._heavy_before[start])

    def _convolutions(self, draft: Draft) -> int:
        before, after = self._convolving.searchsorted((draft.start, draft.stop))
        return int(after - before)

    def passes(self, segment: Segment, number: int, *, repeats: bool) -> list[Draft]:
        part, label = slice(segment.start, segment.stop), segment.label
        found = self._layouts.of(
            self._run[part],
            self._launch[part],
            annotated=bool(label),
            together=max(segment.inside, 1) if label and label.is_one_step else 0,
            repeats=repeats and bool(label),
        )
        is_all = repeats or sum(x.shape.part in ("", FORWARD) for x in found) == 1
        drafts = []
        for placed in found:
            draft = _draft(placed, segment.start, left_over=segment.left_over)
            # A further pass that the annotation does not cover is not what the label describes.
            first_layer = next((x.start for x in placed.shape.layers), 0)
            if label and (not placed.start or placed.start + first_layer < segment.inside):
                source = ANNOTATIONS if is_all else placed.source
                draft = replace(draft, label=label, annotation=number, source=source)
            drafts.append(draft)
        return drafts

    def with_evaluation(self, drafts: list[Draft]) -> list[Draft]:
        """Forward passes that no backward pass follows: F B O F B O  F F F F  F B O."""
        runs = [
            (forward, list(own))
            for forward, own in groupby(drafts, lambda x: x.phase == FORWARD and not x.left_over)
        ]
        work = [self._heavy(own[0].start, own[-1].stop) for _, own in runs]
        trains = [own[0].phase == BACKWARD for _, own in runs[1:]] + [False]
        # A pipeline opens each iteration with several forward passes, and later runs single ones.
        opening = [i for i, (forward, _) in enumerate(runs) if forward and trains[i]]
        opening = [i for i in opening[1:] if runs[i - 1][1][-1].phase != BACKWARD] or opening
        usual = median_low([work[i] for i in opening] or [0])
        long = [i for i, (forward, _) in enumerate(runs) if forward and work[i] > _LONGER * usual]
        is_rare = 3 * sum(trains[i] for i in long) <= sum(trains)
        for index in long if usual else []:
            if is_rare or not trains[index]:
                runs[index] = True, self._evaluation(runs[index][1], usual * trains[index])
        return [draft for _, own in runs for draft in own]

    def _evaluation(self, drafts: list[Draft], training: int) -> list[Draft]:
        """The last passes, with this many heavy kernels, belong to the next iteration."""
        passes = []
        for draft in drafts:
            run, launch = self._run[draft.part], self._launch[draft.part]
            for placed in self._layouts.steps(run, launch):
                own = _draft(placed, draft.start)
                passes.append(replace(own, label=draft.label, annotation=draft.annotation))
        parts = {x.shape: replace(x.shape, part=EVALUATION) for x in passes if not x.shape.part}
        first = next(
            (
                i
                for i, x in enumerate(passes)
                if self._heavy(x.start, passes[-1].stop) < 1.3 * training
            ),
            len(passes) - bool(training),
        )
        found = [replace(x, shape=parts.get(x.shape, x.shape)) for x in passes[:first]]
        if training:
            found.append(self._part(passes[first], passes[first].start, passes[-1].stop, FORWARD))
        return found

    def with_prologue(self, drafts: list[Draft]) -> list[Draft]:
        """The first step of a whole process begins with the loading of the model."""
        first, sizes = drafts[0], drafts[0].shape.stack_sizes
        peers = [x for x in drafts[1:9] if x.shape.stack_sizes == sizes and x.phase != BACKWARD]
        if first.label or first.left_over or not sizes or not peers:
            return drafts
        extra = first.shape.layers[0].start - max(x.shape.layers[0].start for x in peers)
        if extra < _SET_UP:
            return drafts
        parts = self._part(first, 0, extra, PROLOGUE), self._part(first, extra, first.stop)
        return [*parts, *drafts[1:]]

    def with_epilogues(self, drafts: list[Draft]) -> list[Draft]:
        """The last step of a loop may run on into other work, as a denoiser does into its VAE."""
        found = drafts[:1]
        for before, draft, after in zip(drafts, drafts[1:], [*drafts[2:], None], strict=False):
            cut = self._end_like(draft, before)
            goes_on = after and after.shape.stack_sizes == draft.shape.stack_sizes
            # With several images, the loop goes on after each one's VAE.
            goes_on = goes_on and self._convolutions(draft) < self._convolutions(before) + FINISHING
            tokens = self._run.tokens
            if (
                not cut
                or goes_on
                or self._heavy(cut, draft.stop) < FINISHING
                or np.isin(tokens[cut : draft.stop], tokens[before.part]).all()
            ):
                found.append(draft)
            else:
                found.append(self._part(draft, draft.start, cut))
                found.append(
                    self._part(Draft(cut, draft.stop, draft.shape), cut, draft.stop, EPILOGUE)
                )
        return found

    def _end_like(self, draft: Draft, model: Draft) -> int:
        """Where the step would end if it had the stacks and the head of `model`; or 0."""
        sizes, is_engine = model.shape.stack_sizes, draft.label and draft.label.is_one_step
        if not sizes or draft.shape.part or is_engine or not model.is_whole:
            return 0
        if draft.shape.stack_sizes[: len(sizes)] != sizes or draft.phase != model.phase:
            return 0
        head = model.size - model.shape.layers[-1].stop
        return min(draft.start + draft.shape.layers[sum(sizes) - 1].stop + head, draft.stop)

    def _part(self, draft: Draft, start: int, stop: int, part: str = "") -> Draft:
        run, launch = self._run[start:stop], self._launch[start:stop]
        shape = self._layouts.whole(run, launch, part or draft.shape.part).shape
        return replace(draft, start=start, stop=stop, shape=shape)


def _draft(placed: Placed, offset: int, *, left_over: bool = False) -> Draft:
    start, stop = offset + placed.start, offset + placed.stop
    return Draft(start, stop, placed.shape, None, left_over, None, placed.source, placed.dispute)


def _adopt_chores(drafts: list[Draft]) -> list[Draft]:
    """Work with no layers that recurs between steps, such as an EMA update, is the workload's.

    Under an annotation of its own too, it goes with the step before it.
    """

    def is_chore(draft: Draft) -> bool:
        named = draft.shape.part or (draft.label and draft.label.phase)
        is_replay = draft.shape.phase == "decode" and draft.source == GRAPHS
        return not (draft.shape.stack_sizes or named or is_replay or draft.left_over)

    runs = [(chores, list(own)) for chores, own in groupby(drafts, is_chore)]
    found = {
        index
        for index, (chores, own) in enumerate(runs)
        if chores and index and len(own) <= _CHORES and not runs[index - 1][1][-1].left_over
    }
    if len(found) < _RECURS:
        return drafts
    longer = cache(_with_tail)
    joined: list[Draft] = []
    for index, (_, own) in enumerate(runs):
        if index in found:
            step, stop = joined[-1], own[-1].stop
            joined[-1] = replace(step, stop=stop, shape=longer(step.shape, stop - step.start))
        else:
            joined += own
    return joined


def _with_tail(shape: Shape, size: int) -> Shape:
    *blocks, last = shape.blocks
    if last.layer is not None:
        blocks.append(last)
        last = Block(last.stop, size, len(shape.stack_sizes))
    return replace(shape, blocks=(*blocks, replace(last, stop=size)))


def _adopt_strays(drafts: list[Draft]) -> list[Draft]:
    """Work with no layers that comes just before the first annotation prepares that step."""
    index = int(drafts[0].left_over)
    if len(drafts) < index + 2:
        return drafts
    stray, step = drafts[index : index + 2]
    small = stray.size < step.size / 10
    if stray.label or stray.left_over or not step.label or stray.shape.stack_sizes or not small:
        return drafts
    shift = stray.size
    blocks = [replace(x, start=x.start + shift, stop=x.stop + shift) for x in step.shape.blocks]
    shape = replace(step.shape, blocks=(*stray.shape.blocks, *blocks))
    return [*drafts[:index], replace(step, start=stray.start, shape=shape), *drafts[index + 2 :]]
