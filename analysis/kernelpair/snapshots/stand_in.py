"""The Trace of a restored snapshot: made-up events, with the recorded device and warnings."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

import numpy as np

from kernelpair.model.host import HostCalls
from kernelpair.model.problems import TraceWarning
from kernelpair.model.trace import (
    Arguments,
    Device,
    EventKind,
    Geometry,
    GpuEvents,
    Inputs,
    Launches,
    LaunchKind,
    SpanKind,
    Spans,
    Trace,
)
from kernelpair.model.warnings import CODES
from kernelpair.model.warnings.runs import SNAPSHOT
from kernelpair.snapshots import stored
from kernelpair.support.arrays import Indices, Nanoseconds
from kernelpair.support.errors import InputError
from kernelpair.support.text import count, printable

_NO_ROWS: Any = np.zeros(0, np.int32)
_KINDS = {"memcpy": EventKind.MEMCPY, "memset": EventKind.MEMSET}
_LAUNCHES = {"kernel": LaunchKind.KERNEL, "graph": LaunchKind.GRAPH}


def stand_in_trace(
    path: str,
    snapshot: stored.Snapshot,
    start: Nanoseconds,
    raw: Nanoseconds,
    entry: Indices,
    grid: Indices,
    stream: Indices,
) -> Trace:
    sites, gpu = snapshot.sites, snapshot.gpu
    is_launched = np.array([bool(site.launched_as) for site in sites])
    launched = [site for site in sites if site.launched_as]
    last = 0 if snapshot.queued_at_end is None else (start + raw).max() - snapshot.queued_at_end
    launches, spans = _host_side(launched, last)
    events = GpuEvents(
        start=start,
        duration=raw,
        name=np.array([site.kernel for site in sites], np.int32)[entry],
        kind=np.array([_KINDS.get(x.kind, EventKind.KERNEL) for x in sites], np.uint8)[entry],
        stream=stream,
        launch=np.where(is_launched, np.cumsum(is_launched) - 1, -1).astype(np.int32)[entry],
        geometry=grid,
        bytes=np.full(len(start), -1, np.int64),
        collective=np.full(len(start), -1, np.int32),
    )
    name, vendor, runtime, capability = map(
        printable, (gpu.name, gpu.vendor, gpu.runtime, gpu.capability)
    )
    return Trace(
        path=printable(path),
        format=f"snapshot of {printable(snapshot.format)}",
        device=Device(0, name, vendor, runtime, gpu.compute_units, gpu.memory_bytes, capability),
        rank=snapshot.rank,
        events=events,
        launches=launches,
        spans=spans,
        host=HostCalls(*[_NO_ROWS] * len(fields(HostCalls))),
        names=tuple(map(printable, snapshot.kernels)),
        threads=(),
        geometries=tuple(
            Geometry(x.grid, x.block, x.registers, x.shared_memory) for x in snapshot.grids
        ),
        inputs=tuple(inputs_of(x) or Inputs((), ()) for x in launched),
        arguments=tuple(Arguments((*map(printable, x.scalars),), x.strides) for x in launched),
        collectives=(),
        has_python_stacks=snapshot.python_stacks,
        warnings=(*(_warning(path, x) for x in snapshot.warnings), _about(snapshot)),
        is_snapshot=True,
    )


def _host_side(sites: list[stored.Site], when: int) -> tuple[Launches, Spans]:
    """One launch and one operator for each site, which only carry its kind and its arguments."""
    each, time = np.arange(len(sites), dtype=np.int32), np.full(len(sites), when, np.int64)
    none = np.full(len(sites), -1, np.int32)
    kinds = np.array([_LAUNCHES.get(x.launched_as, LaunchKind.COPY) for x in sites], np.uint8)
    return Launches(time, time, kinds, thread=none, span=each), Spans(
        start=time,
        end=time,
        name=none,
        kind=np.full(len(sites), SpanKind.OPERATOR, np.uint8),
        thread=none,
        parent=none,
        inputs=each,
        arguments=each,
        record_id=none.astype(np.int64),
    )


def _warning(path: str, note: stored.Note) -> TraceWarning:
    """Another release may have made the file, with other codes and severities."""
    message, suggestion = printable(note.message), printable(note.suggestion) or SNAPSHOT.suggestion
    code = CODES.get(note.code)
    if code and note.severity in (code.severity, *code.other_severities):
        return code(message, suggestion, severity=note.severity)
    if note.severity == "error":
        cause = f"The kernelpair that made this snapshot found its times false: {message}"
        raise InputError(path, cause, "Make it again, from a sound trace.")
    return SNAPSHOT(message, suggestion, severity=note.severity)


def _about(snapshot: stored.Snapshot) -> TraceWarning:
    kept, recorded = len(snapshot.steps.pattern), sum(snapshot.steps.stands_for)
    steps = count(recorded, "step") + f", merged into {kept:,}" * (kept < recorded)
    error = f"{snapshot.ledger_error:.2%} of wall time"
    rows = "as the trace's" if snapshot.ledger_error < 5e-5 else f"within {error} of the trace's"
    return SNAPSHOT(f"A snapshot of {steps}. Its ledger's rows are {rows}.")


def inputs_of(site: stored.Site) -> Inputs | None:
    return None if site.shapes is None else Inputs(site.shapes, (*map(printable, site.dtypes),))
