"""Keeps what matters of each batch of events, as columns."""

from __future__ import annotations

import re
import zlib
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import compress
from operator import attrgetter
from typing import Any

import numpy as np

from kernelpair.model.host import LONG_FRAME_NS
from kernelpair.model.trace import EventKind, Geometry, SpanKind
from kernelpair.readers.formats.chrome import xla
from kernelpair.readers.formats.chrome.arguments import read_arguments, read_inputs
from kernelpair.readers.formats.chrome.events import Args, Event, Label
from kernelpair.readers.formats.chrome.frames import MODULE_PREFIX
from kernelpair.readers.formats.chrome.halves import Halves, ended
from kernelpair.readers.recording import (
    Columns,
    Memo,
    Recording,
    Stream,
    Thread,
    per_row,
    recorded_collective,
)
from kernelpair.support.arrays import Nanoseconds

_GPU_KINDS = {
    "kernel": EventKind.KERNEL,
    "gpu_memcpy": EventKind.MEMCPY,
    "memcpy": EventKind.MEMCPY,
    "gpu_memset": EventKind.MEMSET,
    "memset": EventKind.MEMSET,
}
_GROUPS = {
    **dict.fromkeys(_GPU_KINDS, "gpu"),
    "runtime": "calls",
    **dict.fromkeys(["cpu_op", "operator"], "operators"),
    **dict.fromkeys(["gpu_user_annotation", "user"], "gpu_annotations"),
    "user_annotation": "annotations",
    "python_function": "frames",
    **dict.fromkeys(["", "gpu_launch"], "uncategorized"),  # XProf marks the ends of its arrows
}
# Old profilers file record_function ranges under operators. No operator is named like these.
_ANNOTATION = re.compile(r"^execute_(context|new|\d)|^[^:]*[#\[]")
_LONGEST_US = 4e15  # twice this still fits in 64 bits of nanoseconds


@dataclass
class Collected:
    """What a run of events held. Streams and threads still have their pid as `process`."""

    recording: Recording = field(default_factory=lambda: Recording("PyTorch profiler"))
    uncategorized: xla.Uncategorized = field(default_factory=xla.Uncategorized)
    halves: Halves = field(default_factory=Halves)
    categories: set[str] = field(default_factory=set)
    repaired: int = 0
    skipped: int = 0
    gpu_skipped: int = 0

    def absorb(self, other: Collected) -> None:
        self.recording.absorb(other.recording)
        self.uncategorized.absorb(other.uncategorized)
        self.categories |= other.categories
        self.repaired += other.repaired
        self.skipped += other.skipped
        self.gpu_skipped += other.gpu_skipped


_STREAM = attrgetter("pid", "tid", "args.device", "args.stream", "args.rank")
_THREAD = attrgetter("pid", "tid", "args.rank")
_GEOMETRY = attrgetter("args.grid", "args.block", "args.registers", "args.shared_memory")


class Collector:
    def __init__(self, collected: Collected | None = None) -> None:
        self.collected = collected or Collected()
        into = self._into = self.collected.recording
        self._groups: dict[str, list[Event]] = {name: [] for name in (*_GROUPS.values(), "other")}
        self._group_of: dict[Any, list[Event]] = Memo(
            lambda cat: self._groups[_group(category(cat))]
        )
        self._gpu_kind: Memo[Any] = Memo(lambda cat: _GPU_KINDS[category(cat)])
        self._stream: Memo[Any] = Memo(lambda key: into.streams[_stream(*key)])
        self._thread: Memo[Any] = Memo(lambda key: into.threads[thread_of(*key)])
        self._geometry: Memo[Any] = Memo(
            lambda key: into.geometries[Geometry(*key)] if all(key[:2]) else -1
        )
        self._inputs = per_row(lambda *texts: into.inputs.index(read_inputs(*texts)))
        self._arguments = per_row(lambda *texts: into.arguments.index(read_arguments(*texts)))
        self._name: Memo[str] = Memo(lambda name: into.names[name.removeprefix(MODULE_PREFIX)])

    def add(self, events: list[Event]) -> None:
        groups, group_of = self._groups, self._group_of
        halves: list[Event] = []
        for event in events:
            if event.ph == "X":
                group_of[event.cat].append(event)
            elif event.ph == "M":
                self.collected.uncategorized.add_label(event)
            elif event.ph in ("B", "E"):
                halves.append(event)
        for event in self.collected.halves.paired(halves):
            group_of[event.cat].append(event)
        self.collected.categories.update(map(category, group_of))
        into, frames = self._into, groups["frames"]
        into.has_python_stacks |= bool(frames)
        modules = [event for event in frames if event.name.startswith(MODULE_PREFIX)]
        self._add_gpu_events(groups["gpu"])
        self._add_spans(groups["operators"], SpanKind.OPERATOR)
        self._add_spans(groups["annotations"] + modules, SpanKind.ANNOTATION)
        if groups["calls"]:
            events, ranges = self._ranges(groups["calls"], "thread")
            into.calls.add(**ranges, correlation=[e.args.correlation for e in events])
        if long := [e for e in frames if e.dur >= LONG_FRAME_NS / 1000 and _is_usable_frame(e)]:
            into.frames.add(**self._ranges(long, "thread")[1])
        if groups["gpu_annotations"]:
            into.gpu_annotations.add(**self._ranges(groups["gpu_annotations"], "stream")[1])
        # XLA ends its array with an empty object.
        if named := [event for event in groups["uncategorized"] if event.name]:
            self.collected.uncategorized.add(*self._timed(named))
        for group in groups.values():
            group.clear()

    def absorb(self, later: Collected) -> None:
        """Add the next part of the file, which may end events that began in this one."""
        halves = self.collected.halves
        self.collected.absorb(later)
        self.add(later.halves.unpaired())
        halves.latest = max(halves.latest, later.halves.latest)

    def finish(self) -> Collected:
        """Half a GPU event is damage. An annotation that never ends lasts as long as the rest."""
        halves, ranges = self.collected.halves, []
        for half in halves.unpaired():
            group = _group(category(half.cat))
            self.collected.skipped += group == "gpu"
            self.collected.gpu_skipped += group == "gpu"
            if half.ph == "B" and group == "annotations":
                ranges.append(half)
        events = self._into.events
        last = int(np.max(events["start"] + events["duration"], initial=0)) / 1000
        self.add([ended(half, max(halves.latest, last)) for half in ranges])
        return self.collected

    def _timed(self, events: list[Event]) -> tuple[list[Event], Nanoseconds, Nanoseconds]:
        """The events that have a start and a duration, and those."""
        starts, durations = [e.ts for e in events], [e.dur for e in events]
        rough = np.array([starts, durations], np.float64)
        usable = (abs(rough[0]) < _LONGEST_US) & (abs(rough[1]) < _LONGEST_US)
        if not usable.all():
            self.collected.skipped += len(events) - int(usable.sum())
            return self._timed(list(compress(events, usable)))
        # Whole microseconds first: multiplying a large double would round away its decimals.
        whole = np.floor(rough)
        times = whole.astype(np.int64) * 1000 + np.rint((rough - whole) * 1000).astype(np.int64)
        if starts and isinstance(starts[0], Decimal):
            times[0] = [round(start * 1000) for start in starts]
        return events, times[0], times[1]

    def _add_gpu_events(self, given: list[Event]) -> None:
        if given:
            events, start, duration = self._timed(given)
            self.collected.gpu_skipped += len(given) - len(events)
            self._into.events.add(
                start=start,
                duration=duration,
                name=self._into.names.indices([e.name for e in events]),
                kind=self._gpu_kind.indices([e.cat for e in events]),
                stream=self._stream.indices(map(_STREAM, events)),
                correlation=[e.args.correlation for e in events],
                geometry=self._geometry.indices(map(_GEOMETRY, events)),
                bytes=[e.args.bytes for e in events],
                collective=[self._collective(e.args) if e.args.collective else -1 for e in events],
            )

    def _collective(self, args: Args) -> int:
        elements = args.elements_in, args.elements_out
        return self._into.collectives[
            recorded_collective(
                args.collective, _text(args.dtype), elements, args.group_size, _text(args.group)
            )
        ]

    def _ranges(self, given: list[Event], lane: str) -> tuple[list[Event], Columns]:
        """The events that have times, and their times, names and `thread` or `stream`."""
        events, start, duration = self._timed(given)
        lanes, key = (self._thread, _THREAD) if lane == "thread" else (self._stream, _STREAM)
        name, where = self._name.indices([e.name for e in events]), lanes.indices(map(key, events))
        return events, {"start": start, "end": start + duration, "name": name, lane: where}

    def _add_spans(self, given: list[Event], kind: SpanKind) -> None:
        if given:
            events, ranges = self._ranges(given, "thread")
            args = [e.args for e in events]
            shapes, dtypes = [a.shapes or a.old_shapes for a in args], [a.dtypes for a in args]
            scalars, strides = [a.scalars for a in args], [a.strides for a in args]
            self._into.has_python_stacks |= any(a.call_stack for a in args[:10])
            self._into.spans.add(
                **ranges,
                kind=Memo[str](lambda name: span_kind(name, kind)).indices(
                    [e.name for e in events]
                ),
                inputs=self._inputs(map(bytes, shapes), map(bytes, dtypes)),
                arguments=self._arguments(map(bytes, scalars), map(bytes, strides)),
                collective=[self._collective(a) if a.collective else -1 for a in args],
                record_id=[a.record_id for a in args],
            )


def _is_usable_frame(frame: Event) -> bool:
    """One with no usable time is no loss, and must not count as damage. Modules are spans."""
    has_times = frame.dur < _LONGEST_US and abs(frame.ts) < _LONGEST_US
    return has_times and not frame.name.startswith(MODULE_PREFIX)


def category(cat: str | None) -> str:
    return (cat or "").strip().lower()


def _group(category: str) -> str:
    """Each accelerator's calls have categories of their own: `cuda_driver`, `xpu_runtime`."""
    return _GROUPS.get(category, "calls" if category.endswith(("_runtime", "_driver")) else "other")


def span_kind(name: str, by_category: SpanKind) -> int:
    if name.startswith(MODULE_PREFIX):
        return SpanKind.MODULE
    return SpanKind.ANNOTATION if _ANNOTATION.search(name) else by_category


def thread_of(pid: Label, tid: Label, rank: Label = None) -> Thread:
    return Thread(_text(pid), _text(tid), _number(rank))


def _stream(pid: Label, tid: Label, device: Label, stream: Label, rank: Label) -> Stream:
    def first_number(*labels: Label) -> int:
        numbers = (number for label in labels if (number := _number(label)) is not None)
        return next(numbers, zlib.crc32(_text(labels[-1]).encode()) >> 1 if labels[-1] else 0)

    return Stream(first_number(device, pid), first_number(stream, tid), _text(pid), _number(rank))


def _text(label: Label) -> str:
    return "" if label is None else str(label).strip().removesuffix(".0")


def _number(label: Label) -> int | None:
    """The number in `7`, `stream 7`, `128_hack` or `[TP00] 7`."""
    text = _text(label).rpartition("]")[2]
    if address := re.fullmatch(r"0x[0-9a-fA-F]{1,16}", text):
        return int(address[0], 16)
    return int(digits[0]) if (digits := re.search(r"[0-9]{1,20}", text)) else None
