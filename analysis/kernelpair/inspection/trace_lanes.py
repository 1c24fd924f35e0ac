"""One trace as the lanes of a timeline: its steps, host, layers, idle gaps and streams."""

from __future__ import annotations

import numpy as np

from kernelpair.inspection.gaps import gap_in_words
from kernelpair.inspection.lanes import CallLane, Lane
from kernelpair.model.comparison import ComparedTrace
from kernelpair.model.host import HostCalls
from kernelpair.model.trace import EventKind, SpanKind, Spans
from kernelpair.structure.clock.gaps import clock_offset
from kernelpair.support.arrays import Integers, Mask, Positions, groups

_MOST_STREAMS = 4
_MOST_THREADS = 2  # training launches from autograd's thread too


class TraceLanes:
    """Times are nanoseconds from the first GPU event."""

    def __init__(self, trace: ComparedTrace) -> None:
        self.trace, self.profile = trace, trace.profile
        profile, clock, events = trace.profile, trace.profile.clock, trace.profile.trace.events
        origin = self.origin = int(clock.edges[0])
        self.start, self.end = events.start - origin, clock.end - origin
        self.edges = clock.edges - origin
        self.gap_start, self.gap_end = clock.gaps.start - origin, clock.gaps.end - origin
        self.usable = np.flatnonzero(profile.step >= 0)
        # Communication and copies run beside the model's kernels, and so out of their order.
        communicates = np.array([site.kernel.communicates for site in profile.sites])
        self.computes = (events.kind == EventKind.KERNEL) & ~communicates[profile.site]
        self.computes &= profile.step >= 0

        self.steps = Lane(self.edges[:-1], self.edges[1:], self._step_names)
        self.idle = Lane(self.gap_start, self.gap_end, lambda gap: gap_in_words(profile, gap)[:1])
        self.layer_starts, self.layers = self._layers()
        by_stream = [self.usable[own] for _, own in groups(events.stream[self.usable])]
        by_stream.sort(key=lambda own: -int(profile.time[own].sum()))
        self._streams = [self._stream_lanes(by_stream, n + 1) for n in range(_MOST_STREAMS)]
        host, spans = profile.trace.host, profile.trace.spans
        self._host_origin = origin - clock_offset(profile.trace, profile.step >= 0)
        self.host = self._calls(host, np.ones(len(host), bool))
        self.operators = self._calls(spans, spans.kind < SpanKind.ANNOTATION)

    def streams(self, most: int) -> dict[str, Lane]:
        """The busiest first. The last lane holds all that have none of their own."""
        return self._streams[min(most, _MOST_STREAMS) - 1]

    def of_events(self, events: Integers) -> Lane:
        sites, site = self.profile.sites, self.profile.site

        def names(item: int) -> list[str]:
            return [sites[site[events[item]]].kernel.short_name]

        return Lane(self.start[events], self.end[events], names)

    def events_of(self, pair: int, step: int) -> Positions:
        begin = min(self.edges[step], self.profile.steps[step].start_ns - self.origin)
        first, stop = np.searchsorted(self.start, [begin, self.edges[step + 1] + 1])
        own = (self.trace.pair[first:stop] == pair) & (self.profile.step[first:stop] == step)
        return np.asarray(first + np.flatnonzero(own))

    def longest_named(self, short_name: str) -> int | None:
        """Of the counted events."""
        named = np.array([site.kernel.short_name == short_name for site in self.profile.sites])
        events = np.flatnonzero(named[self.profile.site] & self.trace.counted)
        return int(events[self.profile.time[events].argmax()]) if len(events) else None

    def _step_names(self, index: int) -> list[str]:
        name, why = f"{self.profile.steps[index].phase} {index}", self.trace.set_aside[index]
        return [f"{name}, set aside: {why}"] * bool(why) + [name, str(index)]

    def _layers(self) -> tuple[Positions, Lane]:
        events = np.flatnonzero(self.computes)
        layer = self.profile.layer[events]
        place = self.profile.step[events].astype(np.int64) << 32 | (layer + 1)
        first = np.flatnonzero(np.diff(place, prepend=-1))
        end = np.maximum.reduceat(self.end[events], first) if len(first) else self.end[:0]
        inside = layer[first] >= 0
        starts, number = events[first[inside]], layer[first[inside]]
        lane = Lane(
            self.start[starts], end[inside], lambda n: [f"layer {number[n]}", str(number[n])]
        )
        return starts, lane

    def _stream_lanes(self, by_stream: list[Positions], most: int) -> dict[str, Lane]:
        stream = self.profile.trace.events.stream
        own = len(by_stream) if len(by_stream) <= most else most - 1
        named = {
            f"stream {stream[events[0]]}" if stream[events[0]] >= 0 else "GPU": events
            for events in by_stream[:own]
        }
        if rest := by_stream[own:]:
            named["others" if own else "GPU"] = np.sort(np.concatenate(rest))
        return {name: self.of_events(events) for name, events in named.items()}

    def _calls(self, calls: HostCalls | Spans, wanted: Mask) -> list[CallLane]:
        """For each of the threads that launch most."""
        threads, names = self.profile.trace.launches.thread, self.profile.trace.names
        counts = np.bincount(threads[threads >= 0])
        busiest = [x for x in np.argsort(-counts, kind="stable")[:_MOST_THREADS] if counts[x]]
        owns = (wanted & (calls.thread == thread) for thread in busiest)

        def label(call: int) -> list[str]:
            """A Python frame, `path/file.py(12): function`, may do without its file."""
            name = names[calls.name[call]]
            return [name.rpartition("/")[2], name.rpartition("): ")[2]] if "): " in name else [name]

        return [CallLane(calls, own, self._host_origin, label) for own in owns if own.any()]
