"""Puts each kind of event into its table of the Recording."""

from __future__ import annotations

import re
from collections.abc import Mapping
from enum import IntEnum
from typing import Any

from kernelpair.model.collectives import Collective
from kernelpair.model.trace import EventKind, Geometry, SpanKind
from kernelpair.readers.formats.chrome.arguments import read_arguments, read_inputs
from kernelpair.readers.formats.chrome.batches import Batch
from kernelpair.readers.formats.chrome.events import Args, Event, Label
from kernelpair.readers.formats.chrome.frames import MODULE_PREFIX
from kernelpair.readers.formats.chrome.lanes import label_text, stream_of, thread_of
from kernelpair.readers.recording import Columns, Memo, Recording, recorded_collective

GPU_KINDS = {
    "kernel": EventKind.KERNEL,
    "gpu_memcpy": EventKind.MEMCPY,
    "memcpy": EventKind.MEMCPY,
    "gpu_memset": EventKind.MEMSET,
    "memset": EventKind.MEMSET,
}
OPERATORS = ("cpu_op", "operator")
# Old profilers file record_function ranges under operators. No operator is named like these.
_ANNOTATION = re.compile(r"^execute_(context|new|\d)|^[^:]*[#\[]")


class Home(IntEnum):
    """Which table keeps an event."""

    NOWHERE = 0
    GPU = 1
    SPANS = 2
    CALLS = 3
    FRAMES = 4
    MARKS = 5


class Tables:
    def __init__(self, into: Recording) -> None:
        self._into = into
        self._inputs: Memo[Any] = Memo(lambda texts: into.inputs.index(read_inputs(*texts)))
        self._batches = {
            Home.GPU: Batch(
                into.events, "name stream kind geometry bytes collective", self._gpu_event
            ),
            Home.SPANS: Batch(
                into.spans, "name thread kind inputs arguments collective", self._span
            ),
            Home.CALLS: Batch(into.calls, "name thread", self._on_thread),
            Home.FRAMES: Batch(into.frames, "name thread", self._on_thread),
            Home.MARKS: Batch(into.gpu_annotations, "name stream", self._on_stream),
        }

    def add(self, home: Home, events: list[Event]) -> None:
        self._batches[home].add(events, self.numbers(home, events))

    def flush(self, more: Mapping[int, Columns]) -> dict[Home, int]:
        """How many events of each table have had no usable time since the last call."""
        return {home: batch.flush(more.get(home)) for home, batch in self._batches.items()}

    def numbers(self, home: Home, events: list[Event]) -> list[int]:
        """The keys are spelled out, since a call for each event would double the cost."""
        known = self._batches[home].numbers
        if home == Home.GPU:
            return [
                known[
                    (
                        e.name,
                        e.cat,
                        e.pid,
                        e.tid,
                        a.device,
                        a.stream,
                        a.rank,
                        a.grid,
                        a.block,
                        a.registers,
                        a.shared_memory,
                        a.bytes,
                        a.collective and _collective(a),
                    )
                ]
                for e in events
                for a in [e.args]
            ]
        if home == Home.SPANS:
            self._into.has_python_stacks |= any(e.args.call_stack for e in events[:10])
            join = b"\0".join
            return [
                known[e.name, e.cat, e.pid, e.tid, a.rank, texts, a.collective and _collective(a)]
                for e in events
                for a in [e.args]
                for texts in [join((a.shapes or a.old_shapes, a.dtypes, a.scalars, a.strides))]
            ]
        if home == Home.MARKS:
            return [
                known[e.name, e.pid, e.tid, e.args.device, e.args.stream, e.args.rank]
                for e in events
            ]
        return [known[e.name, e.pid, e.tid, e.args.rank] for e in events]

    def _on_thread(self, name: str, *thread: Label) -> tuple[int, ...]:
        return self._into.names[name], self._into.threads[thread_of(*thread)]

    def _on_stream(self, name: str, *stream: Label) -> tuple[int, ...]:
        return self._into.names[name], self._into.streams[stream_of(*stream)]

    def _gpu_event(self, name: str, cat: str, *rest: Any) -> tuple[int, ...]:
        *stream, grid, block, registers, shared, size, collective = rest
        geometry = Geometry(grid, block, registers, shared) if grid and block else None
        return (
            *self._on_stream(name, *stream),
            GPU_KINDS[category(cat)],
            self._into.geometries.index(geometry),
            size,
            self._into.collectives.index(collective or None),
        )

    def _span(self, name: str, cat: str, *rest: Any) -> tuple[int, ...]:
        *thread, texts, collective = rest
        shapes, dtypes, scalars, strides = texts.split(b"\0")
        is_operator = category(cat) in OPERATORS and not _ANNOTATION.search(name)
        kind = SpanKind.OPERATOR if is_operator else SpanKind.ANNOTATION
        return (
            *self._on_thread(name.removeprefix(MODULE_PREFIX), *thread),
            SpanKind.MODULE if name.startswith(MODULE_PREFIX) else kind,
            self._inputs[shapes, dtypes],
            self._into.arguments.index(read_arguments(scalars, strides)),
            self._into.collectives.index(collective or None),
        )


def _collective(args: Args) -> Collective:
    dtype, elements = label_text(args.dtype), (args.elements_in, args.elements_out)
    group = args.group_size, label_text(args.group)
    return recorded_collective(args.collective, dtype, elements, *group)


def category(cat: str | None) -> str:
    return (cat or "").strip().lower()
