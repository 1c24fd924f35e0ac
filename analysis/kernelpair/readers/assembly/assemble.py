"""Turns a Recording into one Trace for each rank and device."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from kernelpair.model.host import HostCalls
from kernelpair.model.trace import EventKind, GpuEvents, Launches, Spans, Trace
from kernelpair.readers.assembly.collectives import collectives_of
from kernelpair.readers.assembly.devices import Share, shares
from kernelpair.readers.assembly.launches import launches_kernels
from kernelpair.readers.assembly.nesting import nest
from kernelpair.readers.recording import Columns, NoKernelsError, Recording
from kernelpair.readers.vendors import identify
from kernelpair.support.arrays import Positions, lookup, used
from kernelpair.support.text import printable

Value = TypeVar("Value")


def assemble(path: str, recording: Recording) -> list[Trace]:
    """The devices that ran a kernel, by rank and index. Empties the recording's tables."""
    if not (recording.events["kind"] == EventKind.KERNEL).any():
        raise _no_kernels(path, recording)
    return [_trace(path, recording, share) for share in shares(recording)]


def _trace(path: str, recording: Recording, share: Share) -> Trace:
    events, launches, host = share.events, share.launches, share.host
    spans, around = nest(share.spans, launches["start"], launches["thread"])
    events["collective"] = collectives_of(events, spans, around, recording)
    del spans["collective"]
    raw_names = list(recording.names)
    evidence = used(events["name"], len(raw_names)) | used(launches["name"], len(raw_names))
    labels = [t.label for t in recording.threads]
    labels += [f"stream {s.stream}" for s in recording.streams]
    threads = _compact(labels, "thread", [launches, spans, host], str)
    names = _compact([printable(name) for name in raw_names], "name", [events, spans, host], str)
    geometries = _compact(
        list(recording.geometries), "geometry", [events], lambda g: (g.grid, g.block, repr(g))
    )
    inputs = _compact(list(recording.inputs), "inputs", [spans], lambda i: (i.shapes, i.dtypes))
    arguments = _compact(list(recording.arguments), "arguments", [spans], lambda given: given)
    collectives = _compact(list(recording.collectives), "collective", [events], repr)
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
            share.device, recording.devices, (raw_names[i] for i in np.flatnonzero(evidence))
        ),
        rank=share.rank,
        events=GpuEvents(**{name: events.pop(name).take(order) for name in list(events)}),
        launches=Launches(
            **{n: launches[n] for n in ("start", "end", "kind", "thread")}, span=around
        ),
        spans=Spans(**spans),
        host=HostCalls(**host),
        names=names,
        threads=threads,
        geometries=geometries,
        inputs=inputs,
        arguments=arguments,
        collectives=collectives,
        has_python_stacks=recording.has_python_stacks,
        warnings=(*recording.warnings, *share.warnings),
    )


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


def _in_order(events: Columns) -> Positions:
    order = np.argsort(events["start"], kind="stable")
    same = np.diff(events["start"][order]) == 0
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    keys = [events[name][order[tied]] for name in ("stream", "name", "duration", "start")]
    order[tied] = order[tied][np.lexsort(keys)]
    return order


def _no_kernels(path: str, recording: Recording) -> NoKernelsError:
    cuts = [w for w in recording.warnings if w.code == "TRUNCATED_TRACE" and w.severity != "info"]
    if cuts:
        cause, remedy = "The file is cut off before its first GPU kernel.", cuts[0].suggestion
    elif not (recording.names or recording.has_python_stacks):
        cause = "The trace holds no GPU kernels, and no events of a profiler that we know."
        remedy = "Check that the profiler was running, with GPU activity on, while the model ran."
    elif recording.format == "JAX/XLA":
        cause = "The trace holds host activity only, and no GPU kernels."
        remedy = "Check that `jax.devices()` lists a GPU, and the log for CUPTI or ROCm errors."
    elif any(map(launches_kernels, recording.names)):
        cause = "The trace holds host activity only: it has kernel launches, but no GPU kernels."
        remedy = (
            "The profiler dropped its GPU records. Check its log for CUPTI or ROCm tracer errors, "
            "and record again with no other profiler attached."
        )
    else:
        cause = "The trace holds host activity only, and no GPU kernels."
        remedy = (
            "Record with GPU activity on (ProfilerActivity.CUDA in PyTorch, on ROCm too). "
            "From a serving engine, open a worker's trace and not the front end's."
        )
    return NoKernelsError(path, cause, remedy)
