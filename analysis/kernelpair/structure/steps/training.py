"""Splits training into forward, backward and optimizer.

The kernels of the backward passes are marked. What lies between two of them is an optimizer, a
forward pass, both, or nothing that matters:

    ... grad grad | clip adam adam | embedding attention ... loss | grad grad ...
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.model.profile import BACKWARD, FORWARD, INTERLEAVED, OPTIMIZER
from kernelpair.structure.repeats import common_start
from kernelpair.structure.steps.autograd import gradient_kernels
from kernelpair.support.arrays import Integers

_MIXING = t.MIXER | t.SOFTMAX
_LEAST_UPDATES = 24  # elementwise kernels in a row, where nothing else shows an optimizer
_LEAST_GEMMS = 8  # likewise; the end of a backward pass has fewer
_LEAST_LAST_UPDATES = 4  # after the last backward pass, where they cannot prepare a batch


def training_parts(run: Run) -> list[tuple[int, int, str]]:
    """(start, stop, phase) of each part; one part with no phase if `run` is no training."""
    launched, named = run.traits & t.IN_AUTOGRAD != 0, gradient_kernels(run)
    # A graph of the whole iteration is replayed by the main thread.
    exact = launched.any() and not np.any(named & ~launched & (run.traits & t.HEAVY != 0))
    marks = np.flatnonzero(launched if exact else launched | named)
    if len(marks) < 2:
        return [(0, len(run), "")]
    edges = np.concatenate([[-1], marks, [len(run)]])
    if exact and _is_interleaved(run, edges):
        return [(0, len(run), INTERLEAVED)]
    gaps = np.flatnonzero(_ends_backward(run, edges, exact=exact)).tolist()
    reader = _Gaps(run, int(marks[-1]) + 1, exact=exact)
    cuts = [cut for gap in gaps for cut in reader.cuts(int(edges[gap]) + 1, int(edges[gap + 1]))]
    parts: list[tuple[int, int, str]] = []
    for (start, phase), (stop, _) in pairwise([(0, BACKWARD), *cuts, (len(run), "")]):
        if parts and parts[-1][2] == phase:
            start = parts.pop()[0]
        if stop > start:
            parts.append((start, stop, phase))
    return parts


def _count_between(run: Run, traits: int, edges: Integers) -> Integers:
    before = np.append(0, np.cumsum((run.traits & traits) != 0))
    return np.asarray(before[edges[1:]] - before[edges[:-1] + 1])


def _is_interleaved(run: Run, edges: Integers) -> bool:
    """Whether a pipeline runs two micro-batches at once, so that no stretch holds a pass.

    attention (forward) | experts (backward) | experts (forward) | attention (backward)
    """
    inner = edges[1:-1]
    mixers = _count_between(run, t.MIXER, inner)[_count_between(run, t.HEAVY, inner) > 0]
    ends_pass = _count_between(run, t.LOSS | t.OPTIMIZER | t.EMBEDDING, inner).any()
    return len(mixers) > 2 and set(mixers.tolist()) == {0, 1} and not ends_pass


def _ends_backward(run: Run, edges: Integers, *, exact: bool) -> np.ndarray:
    """For each gap between two marks, whether it holds more than a part of the backward pass."""
    mixers, heavy = (_count_between(run, x, edges) for x in (_MIXING, t.HEAVY))
    ends = _count_between(run, t.LOSS | t.OPTIMIZER, edges) > 0
    if exact:
        ends |= heavy > 0
    elif mixers.any():
        # Activation checkpointing runs a layer forward again; a real forward pass is far longer.
        ends |= mixers >= max(2, 0.75 * _usual_most(mixers))
    else:
        ends |= heavy >= max(8, 0.75 * _usual_most(heavy))
    ends[[0, -1]] = True
    return ends


def _usual_most(counts: Integers) -> int:
    """The largest count, leaving out the ends, where evaluation may run many passes."""
    inner, ends = int(counts[1:-1].max()), int(counts[[0, -1]].max())
    return inner if inner > 2 else ends


class _Gaps:
    def __init__(self, run: Run, after_last: int, *, exact: bool) -> None:
        self._run, self._exact = run, exact
        # What a forward pass runs and no optimizer does. Muon and Shampoo run GEMMs.
        self._witness = next((x for x in (t.MIXER, t.CONVOLUTION) if run.count(x)), t.HEAVY)
        last = run[after_last:]
        self._ending = last.tokens[: 0 if self._holds_forward(last) else None]

    def cuts(self, start: int, stop: int) -> list[tuple[int, str]]:
        """Where the optimizer, the next forward pass and the next backward pass begin."""
        gap, is_last = self._run[start:stop], stop == len(self._run)
        updates = self._updates(gap, is_last=is_last) if start else _first_updates(gap)
        cuts = [(start + updates.start, OPTIMIZER)] if updates else []
        forward = updates.stop
        if start and not updates and not self._exact:
            # What also follows the last mark of all is the end of the backward pass.
            ending = len(gap) if is_last else common_start(gap.tokens, self._ending)
            forward = next(iter(gap.where(t.EMBEDDING)), ending)
        rest = gap[forward:]
        if not (self._holds_forward(rest) if is_last else rest.count(t.HEAVY)):
            return cuts if is_last or not updates else [*cuts, (stop, BACKWARD)]
        backward = stop
        # The head's gradients are plain GEMMs, which come before the first name that tells.
        if not (self._exact or is_last) and (losses := rest.where(t.LOSS)):
            backward = start + forward + losses[-1] + 1
            backward = backward if self._run[backward:stop].count(t.GEMM) else stop
        return [*cuts, (start + forward, FORWARD), (backward, BACKWARD)]

    def _holds_forward(self, run: Run) -> bool:
        return run.count(self._witness) > 0 or (run.count(t.EMBEDDING) > 0 < run.count(t.HEAVY))

    def _updates(self, gap: Run, *, is_last: bool) -> range:
        """The optimizer's place in the work after a backward pass."""
        lead = gap[: next(iter(gap.where(self._witness)), len(gap))]
        known = gap.where(t.OPTIMIZER) or _spelled_out(lead)
        # Without its operator, an embedding is only a gather.
        embedding = next(iter(lead.where(t.EMBEDDING) or lead.where(t.LOOKUP)[-1:]), len(lead))
        # A transformer runs no GEMM before its embedding, so those are the optimizer's.
        ends_in_sight = self._witness == t.MIXER and (is_last or embedding < len(lead))
        gemms = lead[:embedding].where(t.GEMM) if ends_in_sight else []
        gemms = gemms if len(gemms) >= _LEAST_GEMMS else []
        known = known or gemms
        stop = known[-1] + 1 if known else 0
        if is_last and not self._holds_forward(gap[stop:]):
            works = gap.count(t.ARITHMETIC | t.HEAVY) >= _LEAST_LAST_UPDATES
            stop = len(gap) if known or (self._exact and works) else 0
        elif gemms and gemms[-1] >= stop - 1:
            stop = embedding
        elif self._exact and len(self._ending) >= _LEAST_LAST_UPDATES:
            shared = common_start(gap.tokens, self._ending)
            stop = max(stop, shared * (2 * shared > len(self._ending)))
        return range(known[0] if known and not self._exact else 0, stop)


def _first_updates(gap: Run) -> range:
    """The recording may begin in an optimizer."""
    known = gap.where(t.OPTIMIZER)
    return range(0, known[-1] + 1) if known and not gap[: known[0]].count(t.MIXER) else range(0)


def _spelled_out(gap: Run) -> list[int]:
    """An optimizer that loops over the parameters shows as a long run of elementwise kernels."""
    others = np.flatnonzero((gap.traits & t.ARITHMETIC) == 0)
    edges = np.concatenate([[-1], others, [len(gap)]])
    longest = int(np.argmax(np.diff(edges)))
    found = range(edges[longest] + 1, edges[longest + 1])
    return list(found) if len(found) >= _LEAST_UPDATES else []
