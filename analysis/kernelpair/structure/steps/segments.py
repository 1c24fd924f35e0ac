"""Puts the GPU events in launch order, and cuts them at the step annotations."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kernelpair.model.trace import EventKind, SpanKind, Trace
from kernelpair.structure.steps.annotations import CAPTURE_PHASE, Label, read_label
from kernelpair.support.arrays import Indices, Mask

_LARGEST_SWAP = 6  # how far side-stream kernels may move between two replays of one graph


@dataclass(frozen=True)
class Segment:
    """Positions `start` to `stop` of the launch order. It may hold several passes."""

    start: int
    stop: int
    label: Label | None = None
    inside: int = 0  # how many of its events were launched before the annotation ended
    left_over: bool = False  # launched before the recording began


def launch_order(trace: Trace, usable: Mask) -> tuple[Indices, Indices]:
    """The usable events as they were launched, and the launch of each.

    Events of one graph launch stay in the GPU's order. An event whose launch is unknown follows
    the event that ran before it.
    """
    events = np.flatnonzero(usable).astype(np.int32)
    launch = trace.events.launch[events]
    if np.any(launch < 0):
        launch = launch[np.maximum.accumulate(np.where(launch >= 0, np.arange(len(launch)), 0))]
    if np.any(launch[1:] < launch[:-1]):
        order = np.argsort(launch, kind="stable")
        return events[order], launch[order]
    return events, launch


def find_segments(trace: Trace, order: Indices, launch: Indices) -> list[Segment]:
    """Work launched between two annotations, such as sampling, goes with the earlier one."""
    launched = launch >= 0
    early = 0
    if np.count_nonzero(launched) and trace.events.start[order[0]] > 0:
        early = _left_over(trace, order, int(np.argmax(launched)))
    starts, ends, labels = _annotations(trace, SpanKind.ANNOTATION)
    if labels and launched.any():
        times = np.where(launched, trace.launches.start[launch], trace.events.start[order])
    else:  # without launches, the host's annotations say nothing about what the GPU runs
        starts, ends, labels = _annotations(trace, SpanKind.GPU_ANNOTATION)
        times = trace.events.start[order]
    segments = [Segment(0, early, left_over=True)] if early else []
    if not labels:
        return [*segments, Segment(early, len(order))]
    times = np.maximum.accumulate(times[early:])
    cuts = (early + np.searchsorted(times, starts)).tolist()
    closes = (early + np.searchsorted(times, ends, side="right")).tolist()
    segments.append(Segment(early, cuts[0]))
    for (start, stop), close, label in zip(
        pairwise([*cuts, len(order)]), closes, labels, strict=True
    ):
        segments.append(Segment(start, stop, label, min(close, stop) - start))
    return [segment for segment in segments if segment.stop > segment.start]


def _left_over(trace: Trace, order: Indices, orphans: int) -> int:
    """How many leading events come from launches that the recording missed."""
    is_kernel = trace.events.kind[order] == EventKind.KERNEL
    later = trace.events.launch[order[orphans:]][is_kernel[orphans:]]
    # Where many later kernels lack a launch too, its absence means nothing.
    trusted = len(later) and np.mean(later >= 0) > 0.75
    return orphans if trusted else 0


def _annotations(trace: Trace, kind: SpanKind) -> tuple[list[int], list[int], list[Label]]:
    spans = trace.spans
    chosen = np.flatnonzero(spans.kind == kind)
    read = {name: read_label(trace.names[name]) for name in set(spans.name[chosen].tolist())}
    known = {name: label for name, label in read.items() if label}
    best = min((x.family for x in known.values() if x.phase != CAPTURE_PHASE), default=-1)
    chosen = chosen[np.isin(spans.name[chosen], [n for n, x in known.items() if x.family <= best])]
    starts: list[int] = []
    ends: list[int] = []
    labels = []
    for start, end, name in zip(
        *(column[chosen].tolist() for column in (spans.start, spans.end, spans.name)), strict=True
    ):
        if not ends or (start + end) // 2 > ends[-1]:
            starts.append(start)
            ends.append(end)
            labels.append(known[name])
        else:  # a label inside another, or repeated on a second stream, is the same step
            ends[-1] = max(ends[-1], end)
    return starts, ends, labels


def undo_swaps(order: Indices, site: Indices, segments: list[Segment]) -> None:
    """Give one order to segments that differ only in how side streams interleaved."""
    noise = np.random.default_rng(0).integers(1 << 40, size=int(site.max()) + 1)
    sums = np.add.reduceat(noise[site[order]], [segment.start for segment in segments])
    alike = defaultdict(list)
    for segment, total in zip(segments, sums.tolist(), strict=True):
        alike[segment.stop - segment.start, total].append(order[segment.start : segment.stop])
    for group in alike.values():
        model = site[group[len(group) // 2]]
        places = np.argsort(model, kind="stable")
        for events in group:
            if site[events].tobytes() != model.tobytes():
                own = np.argsort(site[events], kind="stable")
                if np.abs(own - places).max() <= _LARGEST_SWAP:
                    events[places] = events[own]
