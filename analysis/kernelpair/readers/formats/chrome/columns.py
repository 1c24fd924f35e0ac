"""Keeps what matters of each batch of events, as columns."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from kernelpair.model.host import LONG_FRAME_NS
from kernelpair.readers.formats.chrome import xla
from kernelpair.readers.formats.chrome.batches import LONGEST_US, nanoseconds
from kernelpair.readers.formats.chrome.events import Event
from kernelpair.readers.formats.chrome.frames import MODULE_PREFIX
from kernelpair.readers.formats.chrome.halves import Halves, ended
from kernelpair.readers.formats.chrome.tables import GPU_KINDS, OPERATORS, Tables, category
from kernelpair.readers.recording import (
    Memo,
    Recording,
)

_GROUPS = {
    **dict.fromkeys(GPU_KINDS, "gpu"),
    "runtime": "calls",
    **dict.fromkeys(OPERATORS, "operators"),
    **dict.fromkeys(["gpu_user_annotation", "user"], "gpu_annotations"),
    "user_annotation": "annotations",
    "python_function": "frames",
    **dict.fromkeys(["", "gpu_launch"], "uncategorized"),  # XProf marks the ends of its arrows
}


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


class Collector:
    def __init__(self, collected: Collected | None = None) -> None:
        self.collected = collected or Collected()
        self._into = self.collected.recording
        self._groups: dict[str, list[Event]] = {name: [] for name in (*_GROUPS.values(), "other")}
        self._group_of: dict[Any, list[Event]] = Memo(
            lambda cat: self._groups[_group(category(cat))]
        )
        self._tables = Tables(self._into)

    def add(self, events: list[Event]) -> None:
        """`collected` holds them after `flush`."""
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
        self._into.has_python_stacks |= bool(groups["frames"])
        modules, frames = _modules_and_long_frames(groups["frames"])
        self._tables.add_gpu_events(groups["gpu"])
        self._tables.add_spans(groups["operators"] + groups["annotations"] + modules)
        self._tables.add_ranges(groups["calls"], frames, groups["gpu_annotations"])
        # XLA ends its array with an empty object.
        if named := [event for event in groups["uncategorized"] if event.name]:
            start, duration, usable = nanoseconds([e.ts for e in named], [e.dur for e in named])
            timed = list(compress(named, usable))
            self.collected.skipped += len(named) - len(timed)
            self.collected.uncategorized.add(timed, start[usable], duration[usable])
        for group in groups.values():
            group.clear()

    def flush(self) -> None:
        gpu_skipped, others = self._tables.flush()
        self.collected.skipped += gpu_skipped + others
        self.collected.gpu_skipped += gpu_skipped

    def absorb(self, later: Collected) -> None:
        """Add the next part of the file, which may end events that began in this one."""
        halves = self.collected.halves
        self.collected.absorb(later)
        self.add(later.halves.unpaired())
        self.flush()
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
        self.flush()
        return self.collected


def _modules_and_long_frames(frames: list[Event]) -> tuple[list[Event], list[Event]]:
    """A frame with no usable time is no loss, and must not count as damage."""
    modules, long, least = [], [], LONG_FRAME_NS / 1000
    for frame in frames:
        if frame.name.startswith(MODULE_PREFIX):
            modules.append(frame)
        elif least <= frame.dur < LONGEST_US and abs(frame.ts) < LONGEST_US:
            long.append(frame)
    return modules, long


def _group(category: str) -> str:
    """Each accelerator's calls have categories of their own: `cuda_driver`, `xpu_runtime`."""
    return _GROUPS.get(category, "calls" if category.endswith(("_runtime", "_driver")) else "other")
