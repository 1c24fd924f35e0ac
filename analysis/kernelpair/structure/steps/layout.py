"""Lays out one segment: its passes, and in each pass the layers and the work around them."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.model.profile import Block
from kernelpair.structure.layers.finder import LayerFinder
from kernelpair.structure.layers.stacks import Design, FoundStack, blocks_of
from kernelpair.structure.passes import find_passes, mark_fragments
from kernelpair.structure.steps.periods import period_starts
from kernelpair.structure.steps.training import training_parts
from kernelpair.support.arrays import Indices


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

    def __init__(self, finder: LayerFinder) -> None:
        self._finder = finder
        self._segments: dict[tuple[bytes, bool, int], list[Placed]] = {}
        self._shapes: dict[tuple[object, ...], Shape] = {}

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
        stacks = (
            [] if phase == "optimizer" else self._finder.stacks(run, launch, backward, annotated)
        )
        if not stacks:
            starts = [0] if phase else period_starts(run, annotated=annotated)
            return [
                Placed(start, stop, self._shape(run[start:stop], [], [], phase))
                for start, stop in pairwise([*starts, len(run)])
            ]
        stacks = mark_fragments(run, stacks)
        designs = self._finder.designs(run, stacks, backward)
        if phase:
            return [Placed(0, len(run), self._shape(run, stacks, designs, phase))]
        placed = []
        for found in find_passes(run, stacks, designs, together):
            own = [stacks[i].moved(-found.start) for i in found.stacks]
            kinds = [designs[i] for i in found.stacks]
            shape = self._shape(run[found.start : found.stop], own, kinds, phase)
            placed.append(Placed(found.start, found.stop, shape))
        return placed

    def _shape(
        self, run: Run, stacks: list[FoundStack], designs: list[Design], phase: str
    ) -> Shape:
        key = (run.key, phase, *stacks)
        if key not in self._shapes:
            self._shapes[key] = Shape(
                blocks_of(len(run), stacks, designs, backward=phase == "backward"),
                tuple(len(stack.layers) for stack in stacks),
                " and ".join(dict.fromkeys(stack.source for stack in stacks)) or "none",
                next((stack.doubt for stack in stacks if stack.doubt), ""),
                any(stack.open_start or stack.open_end for stack in stacks),
                phase or _phase_of_kernels(run),
                bool(np.any(run.traits[run.where(t.MIXER)] & t.DECODE)),
            )
        return self._shapes[key]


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
