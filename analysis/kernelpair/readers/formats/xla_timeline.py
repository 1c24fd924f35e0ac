"""What the rows of XLA's timeline mean, whether they come from its JSON or from an .xplane.pb."""

from __future__ import annotations

import re

import numpy as np

from kernelpair.model.trace import OPAQUE_GRAPH, EventKind, Geometry, SpanKind
from kernelpair.model.warnings import files as codes
from kernelpair.readers.recording import Columns, Memo, Recording, Stream, Thread, rows
from kernelpair.support.text import count

GPU = re.compile(r"/device:GPU:([0-9]{1,9})")
# Every other row of a GPU is derived from these, and would count each kernel again.
_STREAM = re.compile(r"Stream #([0-9]{1,20})")
_SIZES = r"[0-9]{1,10}(?:,[0-9]{1,10})*"
_SHAPE = re.compile(rf"grid:({_SIZES}) block:({_SIZES})")
_RESOURCES = re.compile(r"regs:(\d{1,9}) static_shared:(\d{1,9}) dynamic_shared:(\d{1,9})")
_NO_WORK = -1
_ON_A_STREAM = (
    (r"Memcpy", EventKind.MEMCPY),
    (r"Memset", EventKind.MEMSET),
    (r"(cu|hip)[A-Z]\w*(Synchronize|WaitEvent)$|Memory(Alloc|Free|Residency)$", _NO_WORK),
    (r"", EventKind.KERNEL),
)


def event_name(name: str, step: object = None) -> str:
    """A StepTraceAnnotation may have any name, so it gets the one that marks steps elsewhere."""
    if step is not None:
        return f"ProfilerStep#{step}"
    return OPAQUE_GRAPH if name.startswith("CudaGraphExec:") else name


def whole_number(value: object) -> int:
    """Ids and sizes may be written as text. -1 for anything else."""
    text = str(value)
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else -1


def geometry(details: str) -> Geometry | None:
    if not (found := _SHAPE.search(details)):
        return None
    grid, block = (tuple(map(int, part.split(","))) for part in found.groups())
    used = _RESOURCES.search(details)
    return Geometry(grid, block, *((int(used[1]), int(used[2]) + int(used[3])) if used else ()))


def add_row(into: Recording, plane: str, label: str, lane: Thread, events: Columns) -> None:
    """`plane` is `/device:GPU:0` or `/host:CPU`. Names and geometries are those of `into`."""
    names, name = list(into.names), events["name"]
    if gpu := GPU.search(plane):
        if stream := _STREAM.match(label):
            kind = Memo[int](lambda index: _kind(names[index])).indices(name.tolist())
            place = into.streams[Stream(int(gpu[1]), int(stream[1]), rank=lane.rank)]
            work = rows(events | {"kind": kind}, kind != _NO_WORK)
            into.events.add(**work, stream=place)
    elif "/device:" not in plane:
        thread, ids = into.threads[lane], events["correlation"]
        ranges = {
            "start": events["start"],
            "end": events["start"] + events["duration"],
            "name": name,
        }
        is_frame = Memo[int](lambda index: names[index].startswith("$")).indices(name.tolist()) > 0
        into.calls.add(**rows(ranges, ids > 0), thread=thread, correlation=ids[ids > 0])
        into.frames.add(**rows(ranges, is_frame), thread=thread)
        spans = rows(ranges, (ids <= 0) & ~is_frame)
        kinds = Memo[int](lambda index: _span_kind(names[index])).indices(spans["name"].tolist())
        into.spans.add(**spans, thread=thread, kind=kinds)


def warn_of_hidden_graphs(recording: Recording) -> None:
    opaque = recording.names.get(OPAQUE_GRAPH, -1)
    if replays := int(np.count_nonzero(recording.events["name"] == opaque)):
        message = (
            f"XLA recorded {count(replays, 'CUDA graph replay')} without the kernels inside. "
            "Each replay counts as one kernel."
        )
        suggestion = "Record again with XLA_FLAGS=--xla_gpu_enable_command_buffer= to see them."
        recording.warnings.append(codes.HIDDEN_GRAPH_KERNELS(message, suggestion))


def _kind(name: str) -> int:
    return next(kind for pattern, kind in _ON_A_STREAM if re.match(pattern, name))


def _span_kind(name: str) -> int:
    return SpanKind.ANNOTATION if name.startswith("ProfilerStep#") else SpanKind.OPERATOR
