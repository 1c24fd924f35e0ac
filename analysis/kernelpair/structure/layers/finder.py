"""Chooses among the sources of layers: the user, module calls, annotations, repetition."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.model.trace import SpanKind, Trace
from kernelpair.structure.layers.anatomy import TELLS_THE_KIND, layer_kind
from kernelpair.structure.layers.confidence import Judge
from kernelpair.structure.layers.damage import with_damage_undone
from kernelpair.structure.layers.from_mixers import mixer_stacks
from kernelpair.structure.layers.from_modules import Enclosing, called_stacks
from kernelpair.structure.layers.from_repetition import repeated_stacks
from kernelpair.structure.layers.from_user import evenly_spaced, marked_stacks, with_depth
from kernelpair.structure.layers.handovers import split_at_handovers
from kernelpair.structure.layers.stacks import Design, FoundStack
from kernelpair.support.arrays import Indices, Mask

_Source = Callable[[Run, bool], list[FoundStack]]


class LayerFinder:
    """Finds the layers in runs of one trace's kernels."""

    def __init__(
        self,
        trace: Trace,
        is_marker: Mask | None,
        depth: int | None,
        marks_step: Callable[[str], object],
    ) -> None:
        """`is_marker` tells for each token whether `--layer-marker` matches it."""
        trees = (Enclosing(trace, x, marks_step) for x in (SpanKind.MODULE, SpanKind.ANNOTATION))
        self._trees = [tree for tree in trees if tree.exists]
        self._is_marker, self._depth = is_marker, depth
        self._judge = Judge()
        self._found: dict[tuple[object, ...], list[FoundStack]] = {}
        self._kinds: dict[tuple[bytes, bool], str] = {}

    def stacks(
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
                for stack in self._read(mixer_stacks, rest, backward):
                    stacks += split_at_handovers(run, stack.moved(start))
        stacks.sort(key=lambda stack: stack.start)
        stacks = stacks or self._read(repeated_stacks, run, backward)
        stacks = self._judge.weigh(run, stacks, backward=backward)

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

    def _read(self, source: _Source, run: Run, backward: bool) -> list[FoundStack]:
        """Runs that differ only in strays are read once. A stray goes with the kernel before it."""
        if run.count(t.STRAY):
            steady, kept = run.without(t.STRAY)
            places = [0, *kept[1:].tolist(), len(run)]
            return [
                replace(stack, layers=tuple((places[a], places[b]) for a, b in stack.layers))
                for stack in self._read(source, steady, backward)
            ]
        key = source, run.key, backward
        if key not in self._found:
            self._found[key] = source(run, backward)
        return self._found[key]

    def designs(self, run: Run, stacks: list[FoundStack], backward: bool) -> list[Design]:
        """The kind of each layer. It is worked out once for the kernels that tell it."""
        telling = np.flatnonzero((run.traits & TELLS_THE_KIND != 0) & (run.traits & t.STRAY == 0))
        traits = run.traits[telling].tobytes()
        places = (np.searchsorted(telling, np.arange(len(run) + 1)) * run.traits.itemsize).tolist()

        def kind(start: int, stop: int) -> str:
            key = traits[places[start] : places[stop]], backward
            if key not in self._kinds:
                self._kinds[key] = layer_kind(run[start:stop], backward=backward)
            return self._kinds[key]

        return [with_damage_undone(run, x, [kind(*layer) for layer in x.layers]) for x in stacks]
