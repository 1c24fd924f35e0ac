"""Moves events into a table with as little Python for each as will do.

Most events repeat an earlier one but for their times and ids. So each costs one look-up of
everything else, which gives the number of a row with its other columns.
"""

from __future__ import annotations

import struct
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from decimal import Decimal
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelpair.readers.formats.chrome.events import PRECISE_BELOW, Event
from kernelpair.readers.recording import Columns, Memo, Table, rows
from kernelpair.support.arrays import Mask, Nanoseconds

LONGEST_US = 4e15  # twice this still fits in 64 bits of nanoseconds
_ROWS = 8192  # enough to make numpy's cost for each call small


class Batch:
    """`describe` takes the parts of a key, and gives a value for each of `columns`."""

    def __init__(self, table: Table, columns: str, describe: Callable[..., Iterable[int]]) -> None:
        self.numbers: Memo[Any] = Memo(self._number)
        self._describe, self._described = describe, array("i")
        self._skipped = 0  # events with no usable time
        self._table, self._columns = table, columns.split()
        self._lists: dict[str, list[Any]] = defaultdict(list)

    def add(self, events: list[Event], numbers: list[int], **own: list[int]) -> None:
        """`own` are the columns that differ from one event to the next."""
        given: dict[str, list[Any]] = {
            "ts": [e.ts for e in events],
            "dur": [e.dur for e in events],
            "number": numbers,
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

    def _number(self, key: tuple[Any, ...]) -> int:
        self._described.extend(self._describe(*key))
        return len(self._described) // len(self._columns) - 1

    def _flush(self) -> None:
        lists, self._lists = self._lists, defaultdict(list)
        start, duration, usable = nanoseconds(lists.pop("ts", []), lists.pop("dur", []))
        described = np.frombuffer(self._described, np.intc).reshape(-1, len(self._columns))
        shared = described.take(_array(lists.pop("number", []), "q"), axis=0)
        columns: Columns = {
            "start": start,
            **({"end": start + duration} if "end" in self._table else {"duration": duration}),
            **dict(zip(self._columns, shared.T, strict=True)),
            **{name: _array(own, "q") for name, own in lists.items()},
        }
        self._skipped += len(usable) - int(usable.sum())
        self._table.add(**(columns if usable.all() else rows(columns, usable)))


def nanoseconds(starts: list[Any], durations: list[Any]) -> tuple[Nanoseconds, Nanoseconds, Mask]:
    """Both from microseconds, and where both are usable."""
    rough = np.stack([_array(starts, "d"), _array(durations, "d")])
    usable = (abs(rough[0]) < LONGEST_US) & (abs(rough[1]) < LONGEST_US)
    rough[:, ~usable] = 0
    # Whole microseconds first: multiplying a large double would round away its decimals.
    whole = np.floor(rough)
    times = whole.astype(np.int64) * 1000 + np.rint((rough - whole) * 1000).astype(np.int64)
    if rough[0].max(initial=0) >= PRECISE_BELOW and Decimal in set(map(type, starts)):
        times[0, usable] = [round(start * 1000) for start in compress(starts, usable)]
    return times[0], times[1], usable


def _array(values: list[Any], code: str) -> NDArray[Any]:
    """Takes a third of np.fromiter's time."""
    return np.frombuffer(struct.Struct(f"{len(values)}{code}").pack(*values), code)
