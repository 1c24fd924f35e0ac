"""Events with no category, as JAX, XLA and the legacy autograd profiler write them.

Their meaning depends on the names of their process and thread, which may come anywhere in the file.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import numpy as np

from kernelpair.model.trace import EventKind, Geometry, SpanKind
from kernelpair.model.warnings import files as codes
from kernelpair.readers.formats.chrome.events import Event
from kernelpair.readers.recording import Columns, Recording, Stream, Thread, rows
from kernelpair.support.arrays import Nanoseconds

_GPU = re.compile(r"/device:GPU:(\d{1,9})")
_STREAM = re.compile(r"Stream #(\d{1,20})")
# Rows that XLA derives from the streams, and that would count each kernel again.
_DERIVED = re.compile(r"XLA|Steps|Name Scope|Ops$|Source|Launch Stats|NVTX|Overhead")
_SHAPE = re.compile(r"grid:(\d{1,10}(?:,\d{1,10})*) block:(\d{1,10}(?:,\d{1,10})*)")
_RESOURCES = re.compile(r"regs:(\d{1,9}) static_shared:(\d{1,9}) dynamic_shared:(\d{1,9})")
_XLA_EVENT_LIMIT = 1_000_000


@dataclass
class Uncategorized:
    """`timeline.events` holds them all, each with its pid and tid in its stream's `process`."""

    timeline: Recording = field(default_factory=lambda: Recording(""))
    processes: dict[str, str] = field(default_factory=dict)
    threads: dict[Thread, str] = field(default_factory=dict)

    def add_label(self, event: Event) -> None:
        if event.name == "process_name":
            self.processes[str(event.pid)] = str(event.args.name)
        elif event.name == "thread_name":
            self.threads[Thread(str(event.pid), str(event.tid))] = str(event.args.name)

    def add(self, events: list[Event], start: Nanoseconds, duration: Nanoseconds) -> None:
        into = self.timeline
        shapes = [_geometry(e.args.kernel_details) for e in events]
        into.events.add(
            start=start,
            duration=duration,
            name=into.names.indices(map(_name, events)),
            kind=0,
            stream=into.streams.indices(Stream(0, 0, f"{e.pid}\0{e.tid}") for e in events),
            correlation=[_correlation(str(e.args.correlation_id)) for e in events],
            geometry=[into.geometries[shape] if shape else -1 for shape in shapes],
        )

    def absorb(self, other: Uncategorized) -> None:
        self.timeline.absorb(other.timeline)
        self.processes |= other.processes
        self.threads |= other.threads

    def interpret(self) -> Recording | None:
        """The recording that these events make, if they come from a profiler that we know."""
        source = self.timeline
        lanes = [_lane(stream) for stream in source.streams]
        if any(_GPU.search(name) for name in self.processes.values()):
            return self._xla(source.events.take(), lanes)
        if any(lane.process == "CUDA functions" for lane in lanes):
            return self._autograd(source.events.take(), lanes)
        return None

    def _xla(self, events: Columns, lanes: list[Thread]) -> Recording:
        names = list(self.timeline.names)
        result = Recording(
            "JAX/XLA", names=self.timeline.names, geometries=self.timeline.geometries
        )
        kinds = np.array([_event_kind(name) for name in names], np.uint8)
        is_step = np.array([name.startswith("ProfilerStep#") for name in names], np.bool_)
        is_frame = np.array([name.startswith("$") for name in names], np.bool_)
        for index, lane in enumerate(lanes):
            mine = rows(events, events["stream"] == index)
            label = self.threads.get(lane, "")
            if gpu := _GPU.search(self.processes.get(lane.process, "")):
                stream = _STREAM.search(label)
                if stream or not _DERIVED.search(label):
                    place = Stream(int(gpu[1]), int(stream[1]) if stream else index)
                    mine["kind"], mine["stream"][:] = kinds[mine["name"]], result.streams[place]
                    result.events.add(**mine)
                continue
            thread = result.threads[lane]
            calls = rows(mine, mine["correlation"] > 0)
            result.calls.add(**_range(calls), thread=thread, correlation=calls["correlation"])
            result.frames.add(**_range(rows(mine, is_frame[mine["name"]])), thread=thread)
            spans = rows(mine, (mine["correlation"] <= 0) & ~is_frame[mine["name"]])
            kind = np.where(is_step[spans["name"]], SpanKind.ANNOTATION, SpanKind.OPERATOR)
            result.spans.add(**_range(spans), thread=thread, kind=kind)
        if 0.99 * _XLA_EVENT_LIMIT <= len(events["start"]) <= _XLA_EVENT_LIMIT:
            message = (
                "The trace is at XLA's limit of a million events, so later ones may be missing."
            )
            result.warnings.append(codes.TRUNCATED_TRACE(message, "Record fewer steps."))
        return result

    def _autograd(self, events: Columns, lanes: list[Thread]) -> Recording:
        result = Recording("PyTorch autograd profiler", names=self.timeline.names)
        for index, lane in enumerate(lanes):
            if lane.process == "CUDA functions":
                mine = rows(events, events["stream"] == index)
                mine = rows(mine, np.lexsort((-mine["duration"], mine["start"])))
                # Operators nest, and only the innermost may count.
                middle = mine["start"] + mine["duration"] // 2
                innermost = np.append(middle[1:] >= _range(mine)["end"][:-1], True)
                device = int(lane.thread) if re.fullmatch(r"[0-9]{1,9}", lane.thread) else 0
                mine["stream"][:] = result.streams[Stream(device, 0)]
                result.events.add(**rows(mine, innermost))
        message = (
            "The legacy autograd profiler times whole operators with CUDA events. "
            "Each row is an operator, not a kernel, and includes the gaps inside it."
        )
        result.warnings.append(codes.OPERATOR_TIMES_ONLY(message))
        return result


def _lane(stream: Stream) -> Thread:
    process, _, thread = (stream.process or "").partition("\0")
    return Thread(process, thread)


def _range(events: Columns) -> Columns:
    start = events["start"]
    return {"start": start, "end": start + events["duration"], "name": events["name"]}


def _name(event: Event) -> str:
    """A StepTraceAnnotation may have any name, so it gets the one that marks steps elsewhere."""
    is_step = event.args.step_num is not None and event.args.correlation_id is None
    return f"ProfilerStep#{event.args.step_num}" if is_step else event.name


def _correlation(text: str) -> int:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else -1


def _geometry(details: str) -> Geometry | None:
    if not (found := _SHAPE.search(details)):
        return None
    grid, block = (tuple(map(int, part.split(","))) for part in found.groups())
    used = _RESOURCES.search(details)
    return Geometry(grid, block, *((int(used[1]), int(used[2]) + int(used[3])) if used else ()))


def _event_kind(name: str) -> EventKind:
    if name.startswith("Memcpy"):
        return EventKind.MEMCPY
    return EventKind.MEMSET if name.startswith("Memset") else EventKind.KERNEL
