"""Turns a Recording into one Trace for each rank and device."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.problems import InputError, TraceWarning
from kernelpair.model.text import count, printable
from kernelpair.model.trace import (
    EventKind,
    GpuEvents,
    Indices,
    Launches,
    Mask,
    SpanKind,
    Spans,
    Trace,
)
from kernelpair.readers.launches import join
from kernelpair.readers.nesting import groups, nest
from kernelpair.readers.recording import Columns, Pool, Recording, lookup, rows, used
from kernelpair.readers.vendors import identify

Value = TypeVar("Value")


class NoKernelsError(InputError):
    """A well-formed trace in which no GPU ran a kernel, such as a server's front end."""


def assemble(path: str, recording: Recording) -> list[Trace]:
    """The devices that ran a kernel, by rank and index. Empties the recording's tables."""
    events, calls = recording.events.take(), recording.calls.take()
    spans, marks = recording.spans.take(), recording.gpu_annotations.take()
    if not (events["kind"] == EventKind.KERNEL).any():
        raise _no_kernels(path, recording)

    streams, threads = list(recording.streams), list(recording.threads)
    processes: Pool[str] = Pool()
    process_of_thread = processes.indices(t.process for t in threads)
    process_of_stream = [-1 if s.process is None else processes[s.process] for s in streams]
    events["process"] = lookup(process_of_stream, events["stream"])
    calls["process"] = process_of_thread[calls["thread"]]
    ranks = [recording.rank if s.rank is None else s.rank for s in streams]

    traces = []
    for rank in sorted(set(ranks), key=lambda r: -1 if r is None else r):
        in_rank = np.array([r == rank for r in ranks])
        serves = np.array([t.rank in (None, rank) for t in threads], np.bool_)
        ours = dict(events) if in_rank.all() else rows(events, in_rank[events["stream"]])
        if in_rank.all():
            events.clear()  # lets each column be freed as soon as it is sorted
        launches, ours["launch"], ambiguous = join(
            rows(calls, serves[calls["thread"]]), ours, list(recording.names)
        )
        warnings = (*recording.warnings, *_id_warnings(ours, len(launches["start"]), ambiguous))
        del ours["correlation"]
        indices = sorted({s.device for s, r in zip(streams, ranks, strict=True) if r == rank})
        slots = {device: slot for slot, device in enumerate(indices)}
        slot_of_stream = np.where(in_rank, [slots.get(s.device, -1) for s in streams], -1)
        for slot, mine, its_launches in _by_device(ours, launches, slot_of_stream):
            if not (mine["kind"] == EventKind.KERNEL).any():
                continue
            owners = np.flatnonzero(used(mine.pop("process") + 1, len(processes) + 1)) - 1
            relevant = serves & (np.isin(process_of_thread, owners) | (owners[0] < 0))
            its_launches &= relevant[launches["thread"]]
            # A thread that only ever feeds other GPUs has nothing to say about this one.
            relevant &= used(launches["thread"][its_launches], len(threads)) | ~used(
                launches["thread"], len(threads)
            )
            mine["launch"] = lookup(np.cumsum(its_launches) - 1, mine["launch"])
            its_spans = _with_gpu_annotations(
                rows(spans, relevant[spans["thread"]]),
                rows(marks, slot_of_stream[marks["stream"]] == slot),
                len(threads),
            )
            parts = mine, rows(launches, its_launches), its_spans
            traces.append(_trace(path, recording, rank, indices[slot], *parts, warnings))
    return traces


def _by_device(
    events: Columns, launches: Columns, slot_of_stream: NDArray[Any]
) -> Iterator[tuple[int, Columns, Mask]]:
    """Each device's events, and which launches asked it for work."""
    size = len(launches["start"])
    slots = np.unique(slot_of_stream[used(events["stream"], len(slot_of_stream))])
    if len(slots) == 1:
        yield int(slots[0]), events, np.ones(size, np.bool_)
        return
    slot_of_event = slot_of_stream[events["stream"]].astype(np.int32)
    target = np.full(size + 1, -1, np.int32)
    target[events["launch"]] = slot_of_event
    barren = target[:-1] < 0
    # A launch with no event went where its thread's previous launch went.
    for _, mine in groups(launches["thread"]):
        if len(known := mine[~barren[mine]]):
            target[mine] = target[known[np.maximum(np.searchsorted(known, mine, "right") - 1, 0)]]
    for slot, mine in groups(slot_of_event):
        guessed = barren & np.isin(target[:-1], (slot, -1))
        yield slot, rows(events, mine), used(events["launch"][mine], size) | guessed


def _with_gpu_annotations(spans: Columns, marks: Columns, first_thread: int) -> Columns:
    """Streams count as further threads, after the host's."""
    size = len(marks["start"])
    marks["thread"] = marks["stream"] + first_thread
    marks["kind"] = np.full(size, SpanKind.GPU_ANNOTATION, np.uint8)
    marks["inputs"] = marks["record_id"] = np.full(size, -1, np.int32)
    return {name: np.concatenate([column, marks[name]]) for name, column in spans.items()}


def _trace(
    path: str,
    recording: Recording,
    rank: int | None,
    device: int,
    events: Columns,
    launches: Columns,
    spans: Columns,
    warnings: tuple[TraceWarning, ...],
) -> Trace:
    spans, around = nest(spans, launches["start"], launches["thread"])
    raw_names = list(recording.names)
    evidence = used(events["name"], len(raw_names)) | used(launches["name"], len(raw_names))
    labels = [thread_label(t.process, t.thread) for t in recording.threads]
    labels += [f"stream {s.stream}" for s in recording.streams]
    threads = _compact(labels, "thread", [launches, spans], str)
    names = _compact([printable(name) for name in raw_names], "name", [events, spans], str)
    geometries = _compact(list(recording.geometries), "geometry", [events], astuple)
    inputs = _compact(list(recording.inputs), "inputs", [spans], lambda i: (i.shapes, i.dtypes))
    numbers = [s.stream for s in recording.streams]
    if not all(0 <= number < 2**31 for number in numbers):  # handles, not numbers
        places = {number: place for place, number in enumerate(sorted(set(numbers)))}
        numbers = [places[number] for number in numbers]
    events["stream"] = lookup(numbers, events["stream"])
    order = _in_order(events)
    return Trace(
        path=printable(path),
        format=recording.format,
        device=identify(
            device, recording.devices, (raw_names[i] for i in np.flatnonzero(evidence))
        ),
        rank=rank,
        events=GpuEvents(**{name: events.pop(name)[order] for name in list(events)}),
        launches=Launches(launches["start"], launches["kind"], launches["thread"], around),
        spans=Spans(**spans),
        names=names,
        threads=threads,
        geometries=geometries,
        inputs=inputs,
        has_python_stacks=recording.has_python_stacks,
        warnings=warnings,
    )


def thread_label(process: str, thread: str) -> str:
    return printable(f"{process}/{thread}")


def _compact(
    values: Sequence[Value], column: str, tables: list[Columns], key: Callable[[Value], Any]
) -> tuple[Value, ...]:
    """The values in use, sorted so that file order leaves no mark. Renumbers the tables."""
    in_use = np.logical_or.reduce([used(table[column], len(values)) for table in tables])
    kept = sorted({values[i] for i in np.flatnonzero(in_use).tolist()}, key=key)
    places = {value: place for place, value in enumerate(kept)}
    renumbered = [places.get(value, -1) for value in values]
    for table in tables:
        table[column] = lookup(renumbered, table[column])
    return tuple(kept)


def _in_order(events: Columns) -> Indices:
    order = np.argsort(events["start"], kind="stable").astype(np.int32)
    same = np.diff(events["start"][order]) == 0
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    keys = [events[name][order[tied]] for name in ("stream", "name", "duration", "start")]
    order[tied] = order[tied][np.lexsort(keys)]
    return order


def _id_warnings(events: Columns, launches: int, ambiguous: int) -> Iterator[TraceWarning]:
    remedy = "Their times are unaffected. A newer profiler or GPU runtime usually records the ids."
    if launches and (zero := int((events["correlation"] == 0).sum())):
        message = (
            f"The correlation id is 0 on {count(zero, 'GPU event')}, "
            "so the launching call, operator and module are unknown there."
        )
        yield TraceWarning("ZERO_CORRELATION_IDS", "warning", message, remedy)
    if ambiguous:
        message = (
            f"Correlation ids repeat on {count(ambiguous, 'GPU event')}, "
            "so the launching call, operator and module may be wrong there."
        )
        yield TraceWarning("REPEATED_CORRELATION_IDS", "warning", message, remedy)


def _no_kernels(path: str, recording: Recording) -> NoKernelsError:
    if cut := next((w for w in recording.warnings if w.code == "TRUNCATED_TRACE"), None):
        return NoKernelsError(
            path, "The file is cut off before its first GPU kernel.", cut.suggestion
        )
    if not (recording.names or recording.has_python_stacks):
        return NoKernelsError(
            path,
            "The trace holds no GPU kernels, and no events of a profiler that we know.",
            "Check that the profiler was running, with GPU activity on, while the model ran.",
        )
    return NoKernelsError(
        path,
        "The trace holds host activity only, and no GPU kernels.",
        "Record with GPU activity on (ProfilerActivity.CUDA in PyTorch, on ROCm too). "
        "From a serving engine, open a worker's trace and not the front end's.",
    )
