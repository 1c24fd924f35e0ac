"""What paged attention attends to. Its shapes do not say, but an engine's annotations may."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.profile import Profile
from kernelpair.model.trace import SpanKind, Trace
from kernelpair.support.arrays import Mask, Nanoseconds, Positions, number_distinct

_WINDOWED = 0.6  # of the time of the slowest layer
# Sums over the requests: of queries, keys, queries times queries, and queries times keys.
_SUMS = [re.compile(rf"(?<![a-z]){name}=?(\d{{1,18}})") for name in ("sq", "sk", "sqsq", "sqsk")]


def _keys_and_scores(label: str) -> tuple[float, float]:
    queries, keys, new, full = (sum(map(int, x.findall(label))) for x in _SUMS)
    if keys and full >= new >= queries > 0:
        return keys, full - (new - queries) / 2
    return 0, 0


def _annotated(trace: Trace, moments: Nanoseconds) -> NDArray[np.float64]:
    """The keys and scores of the annotation around each moment on the host's clock."""
    spans = trace.spans
    labels = [number for number, name in enumerate(trace.names) if "sqsk" in name]
    own = np.flatnonzero(np.isin(spans.name, labels) & (spans.kind == SpanKind.ANNOTATION))
    sums = np.array([*(_keys_and_scores(trace.names[x]) for x in spans.name[own]), (0, 0)], float)
    latest = np.searchsorted(spans.start[own], moments, "right") - 1
    return np.asarray(sums[np.where(moments <= np.append(spans.end[own], -1)[latest], latest, -1)])


def contexts(
    profile: Profile, events: Positions, time: NDArray[np.float64]
) -> tuple[NDArray[np.float64], Mask]:
    """For each call of attention: its keys and scores, or zeros, and whether it has a window."""
    trace, step, layer = profile.trace, profile.step[events], profile.layer[events]
    found = _annotated(trace, np.append(trace.launches.start, -1)[trace.events.launch[events]])
    # With one query a request, each key has one score.
    keys = np.array([(x.context or 0) * (x.tokens == x.batch) for x in profile.steps], float)[step]
    found = np.where(found > 0, found, keys[:, None])
    # Two calls in a layer share the step's requests in a way that is not recorded.
    place, _ = number_distinct(step, layer)
    found[(np.bincount(place) > 1)[place]] = 0
    means = np.bincount(layer + 1, time) / np.maximum(np.bincount(layer + 1), 1)
    return found, (means < _WINDOWED * means.max(initial=0))[layer + 1] & (found[:, 0] > 0)
