"""Moves events into a table with as little Python for each as will do.

Most events repeat an earlier one but for their times and ids. So each costs one look-up of
everything else, which gives its other columns ready packed.
"""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from decimal import Decimal
from itertools import compress
from typing import Any

import numpy as np

from kernelpair.readers.formats.chrome.events import PRECISE_BELOW, Event
from kernelpair.readers.recording import Columns, Memo, Table, rows
from kernelpair.support.arrays import Mask, Nanoseconds

LONGEST_US = 4e15  # twice this still fits in 64 bits of nanoseconds
_ROWS = 8192  # enough to make numpy's cost for each call small


class Batch:
    """`describe` takes the parts of a key, and gives a value for each of `columns`."""

    def __init__(self, table: Table, columns: str, describe: Callable[..., Iterable[int]]) -> None:
        self.packed: Memo[Any] = Memo(lambda key: array("i", describe(*key)).tobytes())
        self._skipped = 0  # events with no usable time
        self._table, self._columns = table, columns.split()
        self._lists: dict[str, list[Any]] = defaultdict(list)

    def add(self, events: list[Event], packed: list[bytes], **own: list[int]) -> None:
        """`own` are the columns that differ from one event to the next."""
        given: dict[str, list[Any]] = {
            "ts": [e.ts for e in events],
            "dur": [e.dur for e in events],
            "packed": packed,
        }
        for name, values in (given | own).items():
            self._lists[name] += values
        if len(self._lists["ts"]) >= _ROWS:
            self._flush()

    def finish(self) -> int:
        """Move what is waiting. Returns how many events were left out, and starts counting anew."""
        self._flush()
        skipped, self._skipped = self._skipped, 0
        return skipped

    def _flush(self) -> None:
        lists, self._lists = self._lists, defaultdict(list)
        start, duration, usable = nanoseconds(lists.pop("ts", []), lists.pop("dur", []))
        shared = np.frombuffer(b"".join(lists.pop("packed", [])), np.intc)
        columns: Columns = {
            "start": start,
            **({"end": start + duration} if "end" in self._table else {"duration": duration}),
            **dict(zip(self._columns, shared.reshape(-1, len(self._columns)).T, strict=True)),
            **{name: np.fromiter(own, np.int64, len(own)) for name, own in lists.items()},
        }
        self._skipped += len(usable) - int(usable.sum())
        self._table.add(**(columns if usable.all() else rows(columns, usable)))


def nanoseconds(starts: list[Any], durations: list[Any]) -> tuple[Nanoseconds, Nanoseconds, Mask]:
    """Both from microseconds, and where both are usable."""
    rough = np.stack([np.fromiter(times, np.float64, len(times)) for times in (starts, durations)])
    usable = (abs(rough[0]) < LONGEST_US) & (abs(rough[1]) < LONGEST_US)
    rough[:, ~usable] = 0
    # Whole microseconds first: multiplying a large double would round away its decimals.
    whole = np.floor(rough)
    times = whole.astype(np.int64) * 1000 + np.rint((rough - whole) * 1000).astype(np.int64)
    if rough[0].max(initial=0) >= PRECISE_BELOW and Decimal in set(map(type, starts)):
        times[0, usable] = [round(start * 1000) for start in compress(starts, usable)]
    return times[0], times[1], usable
