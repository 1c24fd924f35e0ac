"""Cuts the launch order at the step annotations."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from random import Random

import numpy as np

from kernelpair.model.trace import SpanKind, Trace
from kernelpair.structure.steps.annotations import CAPTURE_PHASE, Label, read_label
from kernelpair.structure.steps.launch_order import Order
from kernelpair.support.arrays import Indices

_LEAST_LEAD = 0.05  # of a step: how long after another label the next step can begin
_LARGEST_SWAP = 6  # how far side-stream kernels may move between two replays of one graph


@dataclass(frozen=True)
class Segment:
    """Positions `start` to `stop` of the launch order. It may hold several passes."""

    start: int
    stop: int
    label: Label | None = None
    inside: int = 0  # how many of its events were launched before the annotation ended
    left_over: bool = False  # launched before the recording began


@dataclass(frozen=True)
class _Range:
    start: int
    end: int
    thread: int
    label: Label


def find_segments(trace: Trace, order: Order) -> list[Segment]:
    """Work launched between two annotations, such as sampling, goes with the earlier one."""
    early, size = order.left_over, len(order.events)
    launched, times = order.launch >= 0, trace.events.start[order.events]
    ranges = _ranges(trace, SpanKind.ANNOTATION)
    if ranges and launched.any():
        times = np.where(launched, trace.launches.start[order.launch], times)
    else:  # without launches, the host's annotations say nothing about what the GPU runs
        ranges = _ranges(trace, SpanKind.GPU_ANNOTATION)
    times = np.maximum.accumulate(times[early:])
    cuts = [*(early + np.searchsorted(times, [x.start for x in ranges])).tolist(), size]
    closes = (early + np.searchsorted(times, [x.end for x in ranges], side="right")).tolist()
    segments = [Segment(0, early, left_over=True), Segment(early, cuts[0])]
    for (start, stop), close, own in zip(pairwise(cuts), closes, ranges, strict=True):
        segments.append(Segment(start, stop, own.label, min(close, stop) - start))
    segments = [segment for segment in segments if segment.stop > segment.start]
    began = np.maximum.accumulate(trace.events.start[order.events])
    for seam in np.searchsorted(began, [part.start_ns for part in trace.parts[1:]]).tolist():
        segments = [own for segment in segments for own in _cut_at(segment, seam)]
    return segments


def _cut_at(segment: Segment, seam: int) -> list[Segment]:
    """No step runs on from one file into the next."""
    if not segment.start < seam < segment.stop:
        return [segment]
    inside = min(segment.inside, seam - segment.start)
    return [replace(segment, stop=seam, inside=inside), Segment(seam, segment.stop)]


def _ranges(trace: Trace, kind: SpanKind) -> list[_Range]:
    """The range of each step, from the best family of labels that the trace has."""
    spans = trace.spans
    chosen = np.flatnonzero(spans.kind == kind)
    read = {name: read_label(trace.names[name]) for name in set(spans.name[chosen].tolist())}
    known = {name: label for name, label in read.items() if label}
    best = min((x.family for x in known.values() if x.phase != CAPTURE_PHASE), default=-1)
    chosen = chosen[np.isin(spans.name[chosen], [n for n, x in known.items() if x.family <= best])]
    columns = (x[chosen].tolist() for x in (spans.start, spans.end, spans.thread, spans.name))
    found = [
        _Range(start, end, thread, known[name])
        for start, end, thread, name in zip(*columns, strict=True)
    ]
    ranges: list[_Range] = []
    for own, following in zip(found, [*found[1:], None], strict=False):
        if not ranges or (own.start + own.end) // 2 > ranges[-1].end:
            ranges.append(own)
        elif _was_left_open(ranges[-1], own, following):
            ranges[-1:] = replace(ranges[-1], end=own.start), own
        else:  # a label inside another, or repeated on a second stream, is the same step
            ranges[-1] = replace(ranges[-1], end=max(ranges[-1].end, own.end))
    return _with_drafts(ranges)


def _was_left_open(outer: _Range, inner: _Range, following: _Range | None) -> bool:
    """A step ends where the next of its kind begins. A label written twice begins at once."""
    stems = {re.sub(r"\d+", "", x.label.text) for x in (outer, inner)}
    of_its_kind = len(stems) == 1 or (outer.label.is_one_step and inner.label.is_one_step)
    length = min(inner.end, following.start if following else inner.end) - inner.start
    return (
        of_its_kind
        and outer.thread == inner.thread
        and inner.start - outer.start > _LEAST_LEAD * length
    )


def _with_drafts(ranges: list[_Range]) -> list[_Range]:
    """Speculative decoding labels each pass: DRAFT, VERIFY, DRAFT_EXTEND. They are one step."""
    joined: list[_Range] = []
    for own in ranges:
        if joined and joined[-1].label.joins == "next":
            label = joined[-1].label if own.label.joins else own.label
            joined[-1] = replace(joined[-1], end=own.end, label=label)
        elif joined and own.label.joins == "previous":
            joined[-1] = replace(joined[-1], end=own.end)
        else:
            joined.append(own)
    return joined


def undo_swaps(order: Indices, site: Indices, segments: list[Segment]) -> None:
    """Give one order to segments that differ only in how side streams interleaved."""
    noise = np.frombuffer(Random(0).randbytes(8 * (int(site.max()) + 1)), np.uint64)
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
