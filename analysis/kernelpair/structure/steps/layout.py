"""Lays out one segment: its passes, and in each pass the layers and the work around them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.model.profile import BACKWARD, EPILOGUE, INTERLEAVED, OPTIMIZER, PROLOGUE, Block
from kernelpair.structure.layers.finder import LayerFinder
from kernelpair.structure.layers.stacks import REPETITION, Design, FoundStack, blocks_of
from kernelpair.structure.passes import Pass, find_passes, mark_fragments
from kernelpair.structure.repeats import common_start
from kernelpair.structure.steps.rounds import (
    FRAMES,
    GRAPHS,
    SEQUENCE,
    HostMarks,
    are_alike,
    extended,
    have_equal_work,
    hidden_rounds,
    loop_bounds,
)
from kernelpair.structure.steps.training import training_parts
from kernelpair.support.arrays import Indices
from kernelpair.support.text import count

_SMALL_BLOCK = 4  # kernels
_DEEPEST = 200  # layers
_FEW_ROUNDS = 3
_LONG_ROUND = 20  # kernels


@dataclass(frozen=True, eq=False)
class Shape:
    """The inside of a pass. Passes that are alike share one."""

    blocks: tuple[Block, ...]
    stack_sizes: tuple[int, ...]
    source: str
    doubt: str
    is_open: bool  # the run begins or ends inside one of its stacks
    part: str  # of training, or what comes before or after the steps; else empty
    phase: str  # of serving, where the kernels show it
    mixers_decode: bool  # its mixers serve decoding only

    @cached_property
    def layers(self) -> list[Block]:
        return [block for block in self.blocks if block.layer is not None]


@dataclass(frozen=True)
class Placed:
    start: int
    stop: int
    shape: Shape
    source: str = SEQUENCE  # of the cut
    dispute: str = ""  # what another source says against it

    def moved(self, offset: int) -> Placed:
        return Placed(
            self.start + offset, self.stop + offset, self.shape, self.source, self.dispute
        )


class Layouts:
    """Lays out the segments of one trace, each distinct one once."""

    def __init__(self, finder: LayerFinder, host: HostMarks) -> None:
        self._finder, self._host = finder, host
        self._segments: dict[tuple[bytes, bool, int], list[Placed]] = {}
        self._shapes: dict[tuple[object, ...], Shape] = {}

    def of(
        self, run: Run, launch: Indices, *, annotated: bool, together: int, repeats: bool
    ) -> list[Placed]:
        """Stacks that begin among the first `together` kernels make one step.

        `repeats`: its label is one of several, and so marks a round of the user's loop.
        """
        key = run.key, annotated, together
        if key not in self._segments:
            self._segments[key] = [
                placed.moved(start)
                for start, stop, phase in training_parts(run)
                for placed in (
                    [self.whole(run[start:stop], launch[start:stop], phase, annotated=annotated)]
                    if phase
                    else self.steps(run, launch, annotated, together, repeats)
                )
            ]
        return self._segments[key]

    def whole(self, run: Run, launch: Indices, phase: str, *, annotated: bool = True) -> Placed:
        backward, stacks = phase == BACKWARD, []
        if phase not in (OPTIMIZER, INTERLEAVED, PROLOGUE):
            stacks = self._finder.stacks(run, launch, backward, annotated)
        stacks = mark_fragments(run, stacks) if stacks else []
        designs = self._finder.designs(run, stacks, backward)
        return Placed(0, len(run), self._shape(run, stacks, designs, phase))

    def steps(
        self,
        run: Run,
        launch: Indices,
        annotated: bool = False,
        together: int = 0,
        repeats: bool = False,
    ) -> list[Placed]:
        """The passes that the layers show, unless the host's calls show that they are too long."""
        if not together and (rows := hidden_rounds(run)):
            return self._around_hidden(run, launch, rows)
        passes = self._passes(run, launch, annotated, together)
        if together:
            return passes
        if not passes[0].shape.stack_sizes:
            return self._without_layers(run, launch, repeats) or passes
        if passes[0].shape.source != REPETITION:  # the user or module calls have shown the layers
            return [replace(x, source=passes[0].shape.source) for x in passes]
        if len(passes) == 1 and (bounds := self._benchmark(run, launch, passes[0].shape, repeats)):
            return self._rounds(run, launch, bounds, SEQUENCE)
        layers = np.array([x.start + y.start for x in passes for y in x.shape.layers])
        starts = np.array([x.start for x in passes])
        dispute = ""
        for marks in self._host.covering(run, launch):
            if np.median(marks.count(layers)) < 2 or not have_equal_work(marks, run):
                continue
            ahead, behind = (np.searchsorted(starts, x) for x in (marks.starts + 1, marks.stops))
            if np.all(ahead[1:] > behind[:-1]):  # a pass begins between each two calls
                if np.all(ahead == behind):
                    return [replace(x, source=marks.source) for x in passes]
            elif 0 < (heads := run[marks.starts[0] :].count(t.SAMPLING | t.LOSS)) < len(marks) / 2:
                dispute = dispute or (
                    f"{marks.name} runs {len(marks)} times, but only {count(heads, 'kernel')} "
                    "can end a pass. Steps follow the kernels."
                )
            else:
                return self._rounds(run, launch, marks.bounds(run), marks.source)
        return [replace(x, dispute=dispute) for x in passes]

    def _around_hidden(self, run: Run, launch: Indices, rows: list[list[int]]) -> list[Placed]:
        """An engine that shows the kernels of some steps replays whole graphs only to decode."""
        decoding = cache(lambda shape: replace(shape, phase="decode"))
        placed, done = [], 0
        for bounds in [*rows, [len(run)]]:
            if done < bounds[0]:
                part = slice(done, bounds[0])
                placed += [x.moved(done) for x in self._passes(run[part], launch[part], False, 0)]
            for start, stop in pairwise(np.unique(np.maximum(bounds, done)).tolist()):
                shape = self._shape(run[start:stop], [], [], "")
                samples = run[start:stop].count(t.SAMPLING)
                placed.append(Placed(start, stop, decoding(shape) if samples else shape, GRAPHS))
            done = bounds[-1]
        return placed

    def _benchmark(self, run: Run, launch: Indices, shape: Shape, repeats: bool) -> list[int]:
        """One block that is called again and again looks like a stack of layers.

        It is a loop if it is too small or too often called for a model, or if the host repeats it
        with no embedding or head around.
        """
        layers = shape.layers
        if repeats or len(shape.stack_sizes) > 1:
            return []
        middle = layers[len(layers) // 2]
        block = run[middle.start : middle.stop]
        is_layer = block.count(t.MIXER) and block.count(t.ANY_NORM | t.UNKNOWN)
        is_small = len(block) - block.count(t.HELPER) <= _SMALL_BLOCK and not is_layer

        def is_all(start: int, stop: int) -> bool:
            return not any(
                x.count(t.HEAVY | t.PASS_EDGE | t.LOOKUP) for x in (run[:start], run[stop:])
            )

        is_loop = (
            len(layers) > _DEEPEST
            or (is_small and not shape.is_open and is_all(layers[0].start, layers[-1].stop))
            or any(
                len(x) == len(layers) and x.source != FRAMES and is_all(x.starts[0], x.stops[-1])
                for x in self._host.covering(run, launch)
            )
        )
        return loop_bounds(run) if is_loop else []

    def _passes(
        self, run: Run, launch: Indices, annotated: bool, together: int, *, is_round: bool = False
    ) -> list[Placed]:
        stacks = self._finder.stacks(run, launch, False, annotated)
        if not stacks:
            return [Placed(0, len(run), self._shape(run, [], [], ""))]
        if is_round:  # the host shows that it is whole
            stacks = [replace(x, open_start=False, open_end=False) for x in stacks]
        else:
            stacks = mark_fragments(run, stacks)
        designs = self._finder.designs(run, stacks, False)
        passes = find_passes(run, stacks, designs, together)
        depths = [sum(len(designs[i]) for i in x.stacks) for x in passes]
        # An engine may run its draft model after the annotation has ended.
        if together and 2 * max(depths[1:], default=0) <= depths[0]:
            passes = [Pass(0, len(run), tuple(range(len(stacks))))]
        placed = []
        for found in passes:
            own = [stacks[i].moved(-found.start) for i in found.stacks]
            kinds = [designs[i] for i in found.stacks]
            shape = self._shape(run[found.start : found.stop], own, kinds, "")
            placed.append(Placed(found.start, found.stop, shape))
        return placed

    def _without_layers(self, run: Run, launch: Indices, repeats: bool) -> list[Placed]:
        bounds = loop_bounds(run)
        # Inside a labelled step, a short repeat is a part of the model and no step of its own.
        if repeats and bounds and not _is_exact(bounds, len(run)):
            bounds = []
        for marks in self._host.covering(run, launch):
            # A range around each block repeats too, but the kernels show the longer loop.
            is_finer = bounds and len(marks) >= 2 * (len(bounds) - 1) and marks.source != GRAPHS
            is_block = repeats and not _is_exact(marks.bounds(run), len(run))
            if marks.source != FRAMES and not (is_finer or is_block) and are_alike(marks, run):
                return self._rounds(run, launch, marks.bounds(run), marks.source)
        return self._rounds(run, launch, bounds, SEQUENCE) if bounds else []

    def _rounds(self, run: Run, launch: Indices, bounds: list[int], source: str) -> list[Placed]:
        bounds = extended(run, bounds)
        known: dict[bytes, list[Placed]] = {}
        placed = []
        for start, stop in pairwise(bounds):
            own = run[start:stop]
            if own.key not in known:
                found = self._passes(own, launch[start:stop], True, 1, is_round=True)
                known[own.key] = [replace(x, source=source) for x in found]
            placed += [x.moved(start) for x in known[own.key]]
        first, last, usual = bounds[0], bounds[-1], run[bounds[-2] : bounds[-1]]
        before = self._beyond(run[:first], launch[:first], usual, PROLOGUE)
        after = self._beyond(run[last:], launch[last:], usual, EPILOGUE)
        return [*before, *placed, *(x.moved(last) for x in after)]

    def _beyond(self, run: Run, launch: Indices, usual: Run, phase: str) -> list[Placed]:
        """Work before or after a loop: more steps, a round that was cut, or something else."""
        if not len(run):
            return []
        step = -1 if phase == PROLOGUE else 1
        is_cut = len(usual) > len(run) == common_start(run.tokens[::step], usual.tokens[::step])
        if not is_cut and run.count(t.HEAVY | t.UNKNOWN) and 2 * _time(run) > _time(usual):
            found = self.steps(run, launch)
            if len(found) > _FEW_ROUNDS or any(x.shape.stack_sizes for x in found):
                return found
        shape = self.whole(run, launch, "" if is_cut else phase).shape
        return [Placed(0, len(run), replace(shape, is_open=is_cut))]

    def _shape(
        self, run: Run, stacks: list[FoundStack], designs: list[Design], phase: str
    ) -> Shape:
        key = (run.key, phase, *stacks)
        if key not in self._shapes:
            self._shapes[key] = Shape(
                blocks_of(len(run), stacks, designs, backward=phase == BACKWARD),
                tuple(len(stack.layers) for stack in stacks),
                " and ".join(dict.fromkeys(stack.source for stack in stacks)) or "none",
                next((stack.doubt for stack in stacks if stack.doubt), ""),
                any(stack.open_start or stack.open_end for stack in stacks),
                phase,
                _phase_of_kernels(run),
                bool(np.any(run.traits[run.where(t.MIXER)] & t.DECODE)),
            )
        return self._shapes[key]


def _time(run: Run) -> int:
    return len(run) if run.durations is None else int(run.durations.sum())


def _is_exact(bounds: list[int], size: int) -> bool:
    """Whether long rounds of one length make up the whole run."""
    lengths = set(np.diff(bounds).tolist())
    return bounds[-1] - bounds[0] == size and len(lengths) == 1 and min(lengths) >= _LONG_ROUND


def _phase_of_kernels(run: Run) -> str:
    """Attention and scans decide, or else most GEMMs: the head of a prefill is a GEMV too."""
    for witnesses in (t.MIXER | t.CAUSAL_CONVOLUTION, t.GEMM):
        traits = run.traits[(run.traits & witnesses) != 0]
        prefill, decode = (np.count_nonzero(traits & phase) for phase in (t.PREFILL, t.DECODE))
        if witnesses == t.GEMM and 2 * max(prefill, decode) <= len(traits):
            break
        if prefill or decode:
            return "mixed" if prefill and decode else "prefill" if prefill else "decode"
    return ""
