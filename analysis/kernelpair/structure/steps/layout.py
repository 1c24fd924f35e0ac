"""Lays out one segment: its passes, and in each pass the layers and the work around them."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.model.profile import Block
from kernelpair.model.trace import SpanKind, Trace
from kernelpair.structure.layers.from_modules import Enclosing, called_stacks
from kernelpair.structure.layers.from_repetition import repeated_stacks
from kernelpair.structure.layers.from_user import evenly_spaced, marked_stacks, with_depth
from kernelpair.structure.layers.handovers import split_at_handovers
from kernelpair.structure.layers.stacks import FoundStack, layer_kind
from kernelpair.structure.passes import Design, find_passes, mark_fragments
from kernelpair.structure.steps.periods import period_starts
from kernelpair.structure.steps.training import training_parts
from kernelpair.support.arrays import Indices, Mask


@dataclass(frozen=True, eq=False)
class Shape:
    """The inside of a pass. Passes that are alike share one."""

    blocks: tuple[Block, ...]
    stack_sizes: tuple[int, ...]
    source: str
    doubt: str
    is_open: bool  # the run begins or ends inside one of its stacks
    phase: str  # a part of training, or what the kernels show; may be empty
    mixers_decode: bool  # its mixers serve decoding only


@dataclass(frozen=True)
class Placed:
    start: int
    stop: int
    shape: Shape


class Layouts:
    """Lays out the segments of one trace, each distinct one once."""

    def __init__(self, trace: Trace, is_marker: Mask | None, depth: int | None) -> None:
        """`is_marker` tells for each token whether `--layer-marker` matches it."""
        kinds = (SpanKind.MODULE, SpanKind.ANNOTATION)
        self._trees = [tree for kind in kinds if (tree := Enclosing(trace, kind)).exists]
        self._is_marker, self._depth = is_marker, depth
        self._segments: dict[tuple[bytes, bool, int], list[Placed]] = {}
        self._shapes: dict[tuple[object, ...], Shape] = {}
        self._kinds: dict[tuple[bytes, bool], str] = {}

    def of(self, run: Run, launch: Indices, *, annotated: bool, together: int) -> list[Placed]:
        """Stacks that begin among the first `together` kernels make one step."""
        key = run.key, annotated, together
        if key not in self._segments:
            self._segments[key] = [
                Placed(start + placed.start, start + placed.stop, placed.shape)
                for start, stop, phase in training_parts(run)
                for placed in self._part(
                    run[start:stop], launch[start:stop], phase, annotated, together - start
                )
            ]
        return self._segments[key]

    def _part(
        self, run: Run, launch: Indices, phase: str, annotated: bool, together: int
    ) -> list[Placed]:
        backward = phase == "backward"
        stacks = [] if phase == "optimizer" else self._stacks(run, launch, backward, annotated)
        if not stacks:
            starts = [0] if phase else period_starts(run, annotated=annotated)
            return [
                Placed(start, stop, self._shape(run[start:stop], [], [], phase))
                for start, stop in pairwise([*starts, len(run)])
            ]
        stacks = mark_fragments(run, stacks)
        designs = self._designs(run, stacks, backward)
        if phase:
            return [Placed(0, len(run), self._shape(run, stacks, designs, phase))]
        placed = []
        for found in find_passes(run, stacks, designs, together):
            own = [stacks[i].moved(-found.start) for i in found.stacks]
            kinds = [designs[i] for i in found.stacks]
            shape = self._shape(run[found.start : found.stop], own, kinds, phase)
            placed.append(Placed(found.start, found.stop, shape))
        return placed

    def _stacks(
        self, run: Run, launch: Indices, backward: bool, annotated: bool
    ) -> list[FoundStack]:
        stacks: list[FoundStack] = []
        # In a backward pass, module calls show only what checkpointing computes again.
        for tree in [] if backward else self._trees:
            stacks = stacks or called_stacks(run, launch, tree)
        # Compiled parts of a model have no module calls, so repetition reads what is left.
        bounds = [0, *(edge for x in stacks for edge in (x.start, x.stop)), len(run)]
        for start, stop in zip(bounds[::2], bounds[1::2], strict=True):
            rest = run[start:stop]
            if not stacks or rest.count(t.MIXER | t.SOFTMAX) > 1:
                for stack in repeated_stacks(rest, backward=backward):
                    stacks += split_at_handovers(run, launch, stack.moved(start))
        stacks.sort(key=lambda stack: stack.start)

        if self._is_marker is not None:
            markers = np.flatnonzero(self._is_marker[run.tokens]).tolist()
            stacks = marked_stacks(run, markers, stacks)
        elif self._depth and not stacks:
            stacks = marked_stacks(run, evenly_spaced(run, self._depth), [])
        if self._depth and stacks:
            # Too deep a stack is several passes, unless something shows where passes end.
            ends = t.SAMPLING | t.EMBEDDING
            inside = run[stacks[0].start : stacks[0].stop].count(ends)
            one_pass = not inside and (annotated or len(stacks) > 1 or run.count(ends) > 0)
            stacks = with_depth(run, stacks, self._depth, one_pass=one_pass)
        return stacks

    def _designs(self, run: Run, stacks: list[FoundStack], backward: bool) -> list[Design]:
        tokens, size = run.tokens.tobytes(), run.tokens.itemsize

        def kind(start: int, stop: int) -> str:
            key = tokens[start * size : stop * size], backward
            if key not in self._kinds:
                self._kinds[key] = layer_kind(run[start:stop], backward=backward)
            return self._kinds[key]

        return [tuple(kind(*layer) for layer in stack.layers) for stack in stacks]

    def _shape(
        self, run: Run, stacks: list[FoundStack], designs: list[Design], phase: str
    ) -> Shape:
        key = (run.key, phase, *stacks)
        if key not in self._shapes:
            self._shapes[key] = Shape(
                _blocks(len(run), stacks, designs, backward=phase == "backward"),
                tuple(len(stack.layers) for stack in stacks),
                " and ".join(dict.fromkeys(stack.source for stack in stacks)) or "none",
                next((stack.doubt for stack in stacks if stack.doubt), ""),
                any(stack.open_start or stack.open_end for stack in stacks),
                phase or _phase_of_kernels(run),
                bool(np.any(run.traits[run.where(t.MIXER)] & t.DECODE)),
            )
        return self._shapes[key]


def _blocks(
    length: int, stacks: list[FoundStack], designs: list[Design], *, backward: bool
) -> tuple[Block, ...]:
    blocks = []
    reached = 0
    for number, (stack, design) in enumerate(zip(stacks, designs, strict=True)):
        last = len(design) - 1
        for index, ((start, stop), kind) in enumerate(zip(stack.layers, design, strict=True)):
            if start > reached:  # work between two layers is listed after their stack
                blocks.append(Block(reached, start, number + (index > 0)))
            cut = (index == 0 and stack.first_is_cut) or (index == last and stack.last_is_cut)
            layer = last - index if backward else index
            blocks.append(Block(start, stop, number, layer, kind, whole=not cut))
            reached = stop
    if reached < length:
        blocks.append(Block(reached, length, len(stacks)))
    return tuple(blocks)


def _phase_of_kernels(run: Run) -> str:
    """Mixers have the say; a matrix-vector product also serves as the head of a prefill."""
    for witnesses in (t.MIXER | t.CAUSAL_CONVOLUTION, t.GEMM):
        traits = run.traits[(run.traits & witnesses) != 0]
        prefill, decode = (np.count_nonzero(traits & phase) for phase in (t.PREFILL, t.DECODE))
        if witnesses == t.GEMM and 2 * max(prefill, decode) <= len(traits):
            break
        if prefill or decode:
            return "mixed" if prefill and decode else "prefill" if prefill else "decode"
    return ""
