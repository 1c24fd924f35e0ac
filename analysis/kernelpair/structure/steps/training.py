"""Splits training iterations into forward, backward and optimizer."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run

_LEAST_UPDATES = 24


def training_parts(run: Run) -> list[tuple[int, int, str]]:
    """(start, stop, phase) of each part; one part with no phase if `run` is no training."""
    marks = np.flatnonzero(run.traits & (t.BACKWARD | t.IN_AUTOGRAD))
    if len(marks) < 2:
        return [(0, len(run), "")]
    cuts = []
    edges = [-1, *marks.tolist(), len(run)]
    mixers = _count_between(run, t.MIXER | t.SOFTMAX, edges)
    # Activation checkpointing runs a layer forward again; a real forward pass is far longer.
    is_forward = mixers >= max(2, 0.75 * mixers.max())
    is_forward |= _count_between(run, t.LOSS, edges) > 0
    if not mixers.any():
        heavy = _count_between(run, t.HEAVY, edges)
        is_forward |= heavy >= max(8, 0.75 * heavy.max())
    ends_backward = is_forward | (_count_between(run, t.OPTIMIZER, edges) > 0)
    ends_backward[[0, -1]] = True
    for gap in np.flatnonzero(ends_backward).tolist():
        start, stop = edges[gap] + 1, edges[gap + 1]
        cuts += _between_backward_passes(run, start, stop)
    cuts = [(0, "backward"), *cuts, (len(run), "")]
    parts: list[tuple[int, int, str]] = []
    for (start, phase), (stop, _) in pairwise(cuts):
        if parts and parts[-1][2] == phase:
            start = parts.pop()[0]
        if stop > start:
            parts.append((start, stop, phase))
    return parts


def _count_between(run: Run, traits: int, edges: list[int]) -> np.ndarray:
    before = np.append(0, np.cumsum((run.traits & traits) != 0))
    return np.asarray(before[edges[1:]] - before[np.array(edges[:-1]) + 1])


def _between_backward_passes(run: Run, start: int, stop: int) -> list[tuple[int, str]]:
    """Where the optimizer, the next forward pass and the next backward pass begin."""
    gap = run[start:stop]
    updates = gap.where(t.OPTIMIZER) or (_spelled_out_updates(gap) if start else [])
    cuts = []
    forward = 0
    if updates:
        cuts.append((start + updates[0], "optimizer"))
        forward = updates[-1] + 1
    elif start:
        forward = next(iter(gap.where(t.EMBEDDING)), len(gap) if stop == len(run) else 0)
    if not gap[forward:].count(t.HEAVY):
        return cuts if stop == len(run) or not updates else [*cuts, (stop, "backward")]
    losses = gap.where(t.LOSS)
    backward = start + losses[-1] + 1 if losses and losses[-1] >= forward else stop
    if stop == len(run) or not gap[backward - start :].count(t.GEMM):
        backward = stop
    return [*cuts, (start + forward, "forward"), (backward, "backward")]


def _spelled_out_updates(gap: Run) -> list[int]:
    """An optimizer that loops over the parameters shows as a long run of elementwise kernels."""
    others = np.flatnonzero((gap.traits & t.ARITHMETIC) == 0)
    edges = np.concatenate([[-1], others, [len(gap)]])
    longest = int(np.argmax(np.diff(edges)))
    found = range(edges[longest] + 1, edges[longest + 1])
    return list(found) if len(found) >= _LEAST_UPDATES else []
