"""Keeps what matters of each batch of events, as columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import compress, count
from typing import Any

import numpy as np

from kernelpair.model.host import LONG_FRAME_NS
from kernelpair.readers.formats.chrome import xla
from kernelpair.readers.formats.chrome.batches import LONGEST_US, nanoseconds
from kernelpair.readers.formats.chrome.events import Event
from kernelpair.readers.formats.chrome.frames import MODULE_PREFIX
from kernelpair.readers.formats.chrome.halves import Halves, ended
from kernelpair.readers.formats.chrome.tables import GPU_KINDS, OPERATORS, Home, Tables, category
from kernelpair.readers.recording import Columns, Memo, Recording, rows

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
        self._places = 0

    def make_room(self, events: int) -> int:
        """The first of that many new places."""
        self._places += events
        return self._places - events

    def add(self, events: list[Event], places: Iterable[int] | None = None) -> None:
        """`collected` holds them after `flush`, in the order of their places."""
        groups, group_of = self._groups, self._group_of
        halves: list[Event] = []
        for event, place in zip(events, places or count(self.make_room(len(events))), strict=False):
            if event.ph == "X":
                event.place = place
                group_of[event.cat].append(event)
            elif event.ph == "M":
                self.collected.uncategorized.add_label(event)
            elif event.ph in ("B", "E"):
                halves.append(event)
        for event in self.collected.halves.paired(halves):
            event.place = self._places
            group_of[event.cat].append(event)
        # XLA ends its array with an empty object.
        if named := [event for event in groups["uncategorized"] if event.name]:
            start, duration, usable = nanoseconds([e.ts for e in named], [e.dur for e in named])
            timed = list(compress(named, usable))
            self.collected.skipped += len(named) - len(timed)
            self.collected.uncategorized.add(timed, start[usable], duration[usable])
        for home, kept in self._by_home():
            self._tables.add(home, kept)

    def home_of(self, event: Event) -> tuple[Home, int] | None:
        """The table that keeps such events, and their number there. None: only `add` takes them."""
        if event.ph != "X":
            return None if event.ph in ("M", "B", "E") else (Home.NOWHERE, 0)
        if _group(category(event.cat)) == "uncategorized":
            return None
        self._group_of[event.cat].append(event)
        for home, kept in self._by_home():
            return home, self._tables.numbers(home, kept)[0]
        return Home.NOWHERE, 0

    def _by_home(self) -> list[tuple[Home, list[Event]]]:
        """Empties the groups."""
        groups = {name: group.copy() for name, group in self._groups.items()}
        for group in self._groups.values():
            group.clear()
        self._into.has_python_stacks |= bool(groups["frames"])
        modules, frames = _modules_and_long_frames(groups["frames"])
        homes = {
            Home.GPU: groups["gpu"],
            Home.SPANS: groups["operators"] + groups["annotations"] + modules,
            Home.CALLS: groups["calls"],
            Home.FRAMES: frames,
            Home.MARKS: groups["gpu_annotations"],
        }
        return [(home, events) for home, events in homes.items() if events]

    def flush(self, repeated: Mapping[int, Columns] | None = None) -> None:
        """`repeated` has more rows for each Home, which were read without decoding."""
        more = dict(repeated or {})
        if frames := more.get(Home.FRAMES):
            more[Home.FRAMES] = rows(
                frames, frames["usable"] & (frames["duration"] >= LONG_FRAME_NS)
            )
        skipped = self._tables.flush(more)
        self.collected.categories.update(map(category, self._group_of))
        self.collected.skipped += sum(skipped.values())
        self.collected.gpu_skipped += skipped[Home.GPU]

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
