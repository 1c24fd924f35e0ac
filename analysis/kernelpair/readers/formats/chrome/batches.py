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
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelpair.readers.formats.chrome.events import PRECISE_BELOW, Event
from kernelpair.readers.recording import Columns, Memo, Table, rows
from kernelpair.support.arrays import Mask, Nanoseconds

LONGEST_US = 4e15  # twice this still fits in 64 bits of nanoseconds


class Batch:
    """`describe` takes the parts of a key, and gives a value for each of `columns`."""

    def __init__(self, table: Table, columns: str, describe: Callable[..., Iterable[int]]) -> None:
        self.numbers: Memo[Any] = Memo(self._number)
        self._describe, self._described = describe, array("q")
        self._table, self._columns = table, columns.split()
        self._id = next((name for name in ("correlation", "record_id") if name in table), None)
        self._lists: dict[str, list[Any]] = defaultdict(list)

    def add(self, events: list[Event], numbers: list[int]) -> None:
        lists = self._lists
        lists["ts"] += [e.ts for e in events]
        lists["dur"] += [e.dur for e in events]
        lists["place"] += [e.place for e in events]
        lists["number"] += numbers
        if self._id:
            lists["id"] += map(attrgetter(f"args.{self._id}"), events)

    def flush(self, more: Columns | None) -> int:
        """Move what is waiting and `more` to the table. Returns how many had no usable time."""
        parts = [part for part in (self._waiting(), more) if part]
        if not parts:
            return 0
        names = ("start", "duration", "usable", "place", "number")
        columns = {name: np.concatenate([part[name] for part in parts]) for name in names}
        if self._id:
            columns[self._id] = np.concatenate([part["id"] for part in parts])
        # Of two calls with the same times, the one that was written first holds the other.
        order, usable = np.argsort(columns.pop("place"), kind="stable"), columns.pop("usable")
        if len(parts) > 1 or not usable.all():
            columns = rows(columns, order[usable[order]])
        described = np.frombuffer(self._described, np.int64).reshape(-1, len(self._columns))
        columns |= zip(self._columns, described.take(columns.pop("number"), axis=0).T, strict=True)
        if "end" in self._table:
            columns["end"] = columns["start"] + columns.pop("duration")
        self._table.add(**columns)
        return len(usable) - len(columns["start"])

    def _number(self, key: tuple[Any, ...]) -> int:
        self._described.extend(self._describe(*key))
        return len(self._described) // len(self._columns) - 1

    def _waiting(self) -> Columns | None:
        lists, self._lists = self._lists, defaultdict(list)
        if not lists:
            return None
        start, duration, usable = nanoseconds(lists.pop("ts"), lists.pop("dur"))
        times: Columns = {"start": start, "duration": duration, "usable": usable}
        return times | {name: _array(values, "q") for name, values in lists.items()}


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
