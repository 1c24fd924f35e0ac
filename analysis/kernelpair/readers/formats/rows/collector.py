"""Gathers batches of rows into a Recording, and settles what only the whole file can tell."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kernelpair.model.host import LONG_CALL_NS
from kernelpair.model.trace import EventKind, Geometry
from kernelpair.readers.formats.rows import labels
from kernelpair.readers.formats.rows.replays import infer_launches
from kernelpair.readers.recording import (
    Columns,
    Pool,
    Recording,
    Stream,
    Table,
    Thread,
    per_row,
    rows,
)
from kernelpair.support.arrays import Indices, Nanoseconds, lookup

LATEST = 2**62  # no real time is later, and sums of such times do not overflow
OPEN_END = -1  # the end of a range that was still open when the recording stopped
# In the names of the calls that matter however short they are.
CALL_WORDS = ("Launch", "Memcpy", "Memset", "BeginCapture", "EndCapture", "Synchronize")


class Place(NamedTuple):
    """Where a GPU event ran."""

    process: str | None
    device: int
    stream: int
    queue: int = 0  # stands in for the stream where the file numbers every stream 0


def times(values: ArrayLike) -> Nanoseconds:
    """Impossible times become 0, which later stages treat as lost."""
    column = np.array(values, np.int64)
    column[(column > LATEST) | (column < -LATEST)] = 0
    return column


class Collector:
    def __init__(self, format: str) -> None:
        self.recording = Recording(format)
        self.names = self.recording.names
        self.places: Pool[Place] = Pool()
        self.threads = per_row(self.thread)
        self._ranges = Table("start end label thread correlation")
        self._labels: Pool[str] = Pool()
        self._last = 0

    def thread(self, process: object, thread: object) -> int:
        return self.recording.threads[Thread(str(process), str(thread))]

    def place(self, process: str | None, device: int, stream: int, queue: int = 0) -> int:
        return self.places[Place(process, device, stream, queue)]

    def geometry(self, sizes: Sequence[int], *, in_work_items: bool = False) -> int:
        """`sizes` is the grid's x, y and z, the block's, and any registers and shared bytes."""
        grid, block = tuple(sizes[:3]), tuple(sizes[3:6])
        if min(grid + block) <= 0:
            return -1
        if in_work_items:
            grid = tuple(-(-items // size) for items, size in zip(grid, block, strict=True))
        resources = (size if size >= 0 else None for size in sizes[6:])
        return self.recording.geometries[Geometry(grid, block, *resources)]

    def events(
        self, *, start: ArrayLike, end: ArrayLike, place: Indices, **more: ArrayLike
    ) -> None:
        """`place` indexes `places`, and `more` are the other columns of `Recording.events`."""
        start, end = times(start), times(end)
        self._last = max(self._last, int(end.max(initial=0)))
        duration = np.where(start != 0, np.maximum(end - start, 0), _from_zero(end))
        # `finish` turns places into streams.
        self.recording.events.add(start=start, duration=duration, stream=place, **more)

    def calls(
        self, start: ArrayLike, end: ArrayLike, name: Indices, thread: Indices, ids: ArrayLike
    ) -> None:
        """Runtime and driver calls. Most are short, launch nothing, and are dropped here."""
        calls: Columns = {"start": times(start), "end": times(end), "name": name, "thread": thread}
        calls["correlation"] = np.asarray(ids, np.int64)
        texts = list(self.names)
        wanted = [n for n in np.unique(name).tolist() if any(w in texts[n] for w in CALL_WORDS)]
        keep = np.isin(name, wanted) | (calls["end"] - calls["start"] >= LONG_CALL_NS)
        self.recording.calls.add(**rows(calls, keep))

    def ranges(
        self,
        start: ArrayLike,
        end: ArrayLike,
        texts: Iterable[str],
        thread: Indices,
        ids: ArrayLike = -1,
    ) -> None:
        """NVTX or ROCTx ranges, with their correlation ids where they have any."""
        label = self._labels.indices(map(labels.without_counters, texts))
        self._ranges.add(
            start=times(start), end=times(end), label=label, thread=thread, correlation=ids
        )

    def finish(self) -> Recording:
        self._add_ranges()
        self.recording.events.renumber("stream", self.recording.streams.indices(self._streams()))
        if not len(self.recording.calls):
            infer_launches(self.recording, self._ranges["correlation"])
        return self.recording

    def _add_ranges(self) -> None:
        meanings = [labels.meaning(label) for label in self._labels]
        inputs = self.recording.inputs
        start, end, label = (self._ranges[column] for column in ("start", "end", "label"))
        name = lookup([self.names.index(m.name or None) for m in meanings], label)
        end = np.where(end == OPEN_END, self._last, end)
        spans = {
            "start": start,
            "end": end,
            "name": name,
            "kind": lookup([m.kind for m in meanings], label),
            "thread": self._ranges["thread"],
            "inputs": lookup([inputs.index(m.inputs) for m in meanings], label),
        }
        self.recording.spans.add(**rows(spans, (end > start) & (name >= 0)))

    def _streams(self) -> list[Stream]:
        """Where several processes ran kernels, each is a rank, in the order of their ids."""
        places = list(self.places)
        events = self.recording.events
        launched = events["stream"][events["kind"] == EventKind.KERNEL]
        counts = np.bincount(launched, minlength=len(places))
        kernels: Counter[tuple[str, int]] = Counter()
        for place, number in zip(places, counts.tolist(), strict=True):
            if number and place.process is not None:
                kernels[place.process, place.device] += number
        # A launcher that runs a handful of kernels must not take rank 0 from the workers.
        most = max(kernels.values(), default=0)
        workers = {process for (process, _), number in kernels.items() if number * 100 >= most}
        processes = sorted({p for p, _ in kernels}, key=lambda p: (p not in workers, len(p), p))
        ranks = {p: rank for rank, p in enumerate(processes)} if len(processes) > 1 else {}
        main_user = {device: process for (process, device), _ in kernels.most_common()[::-1]}
        by_queue = not any(place.stream for place in places)
        streams = []
        for process, device, stream, queue in places:
            process = main_user.get(device) if process is None else process
            rank = None if process is None else ranks.get(process)
            streams.append(Stream(device, queue if by_queue else stream, process, rank))
        return streams


def _from_zero(end: Nanoseconds) -> Nanoseconds:
    """A start of 0 is a lost start, unless the clock itself starts there and the end is near."""
    return np.where((end > 0) & (end < 10**9), end, 0)
