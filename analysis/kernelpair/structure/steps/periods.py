"""Finds the steps of a run that has no layers, from the period of its kernel sequence."""

from __future__ import annotations

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run

_SHORTEST = 8
_SHORTEST_INSIDE_A_STEP = 20
_CANDIDATES = 48
_AGREEMENT = 0.9


def period_starts(run: Run, *, annotated: bool) -> list[int]:
    """Where each repetition starts; just `[0]` if the run does not repeat.

    Inside an annotated step, only an exact and long repetition is taken for several passes.
    """
    kept = np.flatnonzero((run.traits & t.HELPER) == 0)
    tokens = run.tokens[kept]
    counts = np.bincount(tokens)
    repeated = np.flatnonzero(counts >= 2)
    if len(repeated) < 3:
        return [0]
    best: list[int] = []
    best_agreement = _AGREEMENT
    for token in repeated[np.argsort(counts[repeated], kind="stable")][:_CANDIDATES].tolist():
        places = np.flatnonzero(tokens == token)
        # A kernel may run a few times in each step, so every n-th call is tried as well.
        for stride in range(1, min(len(places) // 2, 4) + 1):
            anchors = places[::stride]
            agreement = _agreement(tokens, anchors)
            finer = len(anchors) > len(best) and agreement >= best_agreement
            if agreement > best_agreement + 0.005 or finer:
                best, best_agreement = anchors.tolist(), agreement
        if best_agreement > 0.995:
            break
    if not best:
        return [0]
    period = int(np.median(np.diff(best)))
    exact = best_agreement == 1 and len(tokens) == period * len(best)
    if annotated and not (exact and period >= _SHORTEST_INSIDE_A_STEP):
        return [0]
    # The recording most likely starts with a step. If what precedes the first anchor does not
    # recur, it is set-up work, and steps start where the first two passes begin to agree.
    lead = 0
    while (
        lead < min(best[0], period - 1) and tokens[best[0] - lead - 1] == tokens[best[1] - lead - 1]
    ):
        lead += 1
    starts = [anchor - lead for anchor in best]
    if len(tokens) - starts[-1] > period + _SHORTEST:
        starts.append(starts[-1] + period)
    later = [_with_helpers(run, int(kept[start])) for start in starts if start >= _SHORTEST]
    return sorted({0, *later})


def _with_helpers(run: Run, start: int) -> int:
    """Move a start back over the helpers that the run itself opens with."""
    leading = int(np.argmax((run.traits & t.HELPER) == 0))
    fits = start >= leading and np.array_equal(
        run.tokens[start - leading : start], run.tokens[:leading]
    )
    return start - leading if fits else start


def _agreement(tokens: np.ndarray, anchors: np.ndarray) -> float:
    """The share of the run that repeats from one anchor to the next."""
    spacing = np.diff(anchors)
    period = int(np.median(spacing))
    if period < _SHORTEST or len(tokens) < 1.9 * period:
        return 0.0
    around = len(tokens) - (anchors[-1] - anchors[0])
    if around > 3 * period and around > len(tokens) / 2:
        return 0.0
    sample = np.linspace(0, len(anchors) - 2, min(len(anchors) - 1, 32)).astype(int).tolist()
    shares = []
    for index in sample:
        first, second = int(anchors[index]), int(anchors[index + 1])
        # Forwards and backwards from both anchors, so that one extra kernel shifts nothing.
        ahead = min(period, len(tokens) - second)
        behind = min(period, first)
        same = np.count_nonzero(tokens[first : first + ahead] == tokens[second : second + ahead])
        back = np.count_nonzero(tokens[first - behind : first] == tokens[second - behind : second])
        shares.append(
            min(1.0, max(same + back if ahead + behind <= period else 0, same, back) / period)
        )
    return float(np.median(shares)) if len(shares) > 2 else float(min(shares))
