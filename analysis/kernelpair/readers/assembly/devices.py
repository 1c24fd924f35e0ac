"""Divides a Recording among its ranks and devices."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.problems import TraceWarning
from kernelpair.model.trace import EventKind, SpanKind
from kernelpair.model.warnings import files as codes
from kernelpair.readers.assembly.host import host_calls
from kernelpair.readers.assembly.launches import join
from kernelpair.readers.recording import Columns, Pool, Recording, rows
from kernelpair.support.arrays import Indices, Mask, groups, lookup, used
from kernelpair.support.text import count


@dataclass(frozen=True)
class Share:
    """One device's rows. Events know their launch; other indices are still the recording's."""

    rank: int | None
    device: int
    events: Columns
    launches: Columns
    spans: Columns
    host: Columns
    warnings: tuple[TraceWarning, ...]


def shares(recording: Recording) -> Iterator[Share]:
    """The devices that ran a kernel, by rank and index. Empties the recording's tables."""
    events, calls = recording.events.take(), recording.calls.take()
    spans, marks = recording.spans.take(), recording.gpu_annotations.take()
    frames = recording.frames.take()
    streams, threads = list(recording.streams), list(recording.threads)
    processes: Pool[str] = Pool()
    process_of_thread = processes.indices(t.process for t in threads)
    process_of_stream = [-1 if s.process is None else processes[s.process] for s in streams]
    events["process"] = lookup(process_of_stream, events["stream"])
    calls["process"] = process_of_thread[calls["thread"]]
    devices = sorted({s.device for s in streams})
    slot_of_stream = np.array([devices.index(s.device) for s in streams], np.int32)
    ranks = [recording.rank if s.rank is None else s.rank for s in streams]

    # Ranks come apart first, since their correlation ids collide.
    for rank in sorted(set(ranks), key=lambda r: -1 if r is None else r):
        in_rank = np.array([r == rank for r in ranks])
        serves = np.array([t.rank in (None, rank) for t in threads], np.bool_)
        ours = events if in_rank.all() else rows(events, in_rank[events["stream"]])
        launches, ours["launch"], ambiguous = join(
            rows(calls, serves[calls["thread"]]), ours, list(recording.names)
        )
        warnings = tuple(_id_warnings(ours.pop("correlation"), len(launches["start"]), ambiguous))
        for slot, mine, asked in _by_device(ours, launches, slot_of_stream):
            if not (mine["kind"] == EventKind.KERNEL).any():
                continue
            asked, hosts = _hosts(mine, launches, asked, process_of_thread)
            mine["launch"] = lookup(np.cumsum(asked) - 1, mine["launch"])
            its_calls, its_spans, its_frames = (
                rows(table, (serves & hosts)[table["thread"]]) for table in (calls, spans, frames)
            )
            host = host_calls(its_calls, its_spans, its_frames, recording.names)
            its_spans = _with_gpu_annotations(
                its_spans,
                rows(marks, (in_rank & (slot_of_stream == slot))[marks["stream"]]),
                len(threads),
            )
            yield Share(rank, devices[slot], mine, rows(launches, asked), its_spans, host, warnings)


def _hosts(
    events: Columns, launches: Columns, asked: Mask, process_of_thread: Indices
) -> tuple[Mask, Mask]:
    """Which launches and which host threads belong to the process that ran these events."""
    process = events.pop("process")
    owners = np.flatnonzero(used(process + 1, int(process.max()) + 2)) - 1
    hosts = np.isin(process_of_thread, owners) | (owners[0] < 0)
    if len(feeding := launches["process"][used(events["launch"], len(asked))]):
        asked = asked & np.isin(launches["process"], feeding)
    asked = asked & hosts[launches["thread"]]
    # Leave out the threads that launch work only on other GPUs.
    feeds_any, feeds_this = (used(launches["thread"][m], len(hosts)) for m in (..., asked))
    return asked, hosts & (feeds_this | ~feeds_any)


def _by_device(
    events: Columns, launches: Columns, slot_of_stream: Indices
) -> Iterator[tuple[int, Columns, Mask]]:
    """Each device's events, and which launches asked it for work."""
    size = len(launches["start"])
    slots = np.unique(slot_of_stream[used(events["stream"], len(slot_of_stream))])
    if len(slots) == 1:
        yield int(slots[0]), events, np.ones(size, np.bool_)
        return
    slot_of_event = slot_of_stream[events["stream"]]
    target = np.full(size + 1, -1, np.int32)
    target[events["launch"]] = slot_of_event
    eventless = target[:-1] < 0
    # A launch with no event went where its thread's previous launch went.
    for _, mine in groups(launches["thread"]):
        if len(known := mine[~eventless[mine]]):
            target[mine] = target[known[np.maximum(np.searchsorted(known, mine, "right") - 1, 0)]]
    for slot, mine in groups(slot_of_event):
        guessed = eventless & np.isin(target[:-1], (slot, -1))
        yield slot, rows(events, mine), used(events["launch"][mine], size) | guessed


def _with_gpu_annotations(spans: Columns, marks: Columns, first_thread: int) -> Columns:
    """The spans with the GPU's annotations, whose streams are numbered after the threads."""
    size = len(marks["start"])
    marks["thread"] = marks["stream"] + first_thread
    marks["kind"] = np.full(size, SpanKind.GPU_ANNOTATION, np.uint8)
    none = np.full(size, -1, np.int32)
    return {name: np.concatenate([column, marks.get(name, none)]) for name, column in spans.items()}


def _id_warnings(ids: NDArray[Any], launches: int, ambiguous: int) -> Iterator[TraceWarning]:
    if launches and (zero := int((ids == 0).sum())):
        message = (
            f"The correlation id is 0 on {count(zero, 'GPU event')}, "
            "so the launching call, operator and module are unknown there."
        )
        yield codes.ZERO_CORRELATION_IDS(message)
    if ambiguous:
        message = (
            f"Correlation ids repeat on {count(ambiguous, 'GPU event')}, "
            "so the launching call, operator and module may be wrong there."
        )
        yield codes.REPEATED_CORRELATION_IDS(message)
