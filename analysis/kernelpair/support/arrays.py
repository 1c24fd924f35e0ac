"""Small array idioms that several stages need."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Indices = NDArray[np.int32]
Mask = NDArray[np.bool_]
Nanoseconds = NDArray[np.int64]
Positions = NDArray[np.intp]
Integers = NDArray[np.integer[Any]]
_TABLE_A_ROW = 8  # up to this many entries a row, a look-up table is far quicker than a sort


def number_distinct(*columns: Integers | Mask) -> tuple[Indices, Indices]:
    """Number the distinct rows of columns that hold -1 or more.

    Gives each row's number, and for each number the position of one row that has it.
    """
    rows = len(columns[0])
    largest_table = _TABLE_A_ROW * rows + 1024
    key, size = np.add(columns[0], 1, dtype=np.int64), int(columns[0].max(initial=0)) + 2
    for column in columns[1:]:
        values = int(column.max(initial=0)) + 2
        if size * values > largest_table:
            numbers, first = _closed_up(key, size, largest_table)
            key, size = numbers.astype(np.int64), len(first)
        key *= values
        key += column
        key += 1
        size *= values
    return _closed_up(key, size, largest_table)


def _closed_up(key: NDArray[np.int64], size: int, largest_table: int) -> tuple[Indices, Indices]:
    """Keys below `size`, renumbered in their order with no number unused, and the first of each."""
    if size > largest_table:
        _, places, numbers = np.unique(key, return_index=True, return_inverse=True)
        return numbers.astype(np.int32), places.astype(np.int32)
    table = np.zeros(size, np.int32)
    table[key[::-1]] = np.arange(len(key), 0, -1, dtype=np.int32)
    found = np.flatnonzero(table != 0)
    first = table[found] - 1
    table[found] = np.arange(len(found))
    return table.take(key), first


def weighted(values: NDArray[Any], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """`values @ weights`, whose last bits would differ by row and by CPU, and so break ties."""
    return np.asarray((values * weights).sum(axis=-1))


def groups(keys: NDArray[np.int32]) -> Iterator[tuple[int, Positions]]:
    """Each distinct key with its positions, in their order."""
    if len(keys) and keys.min() == keys.max():  # as with one stream, or one process
        yield int(keys[0]), np.arange(len(keys))
        return
    is_small = np.abs(keys).max(initial=0) < 1 << 15  # numpy sorts 16 bits in linear time
    order = np.argsort(keys.astype(np.int16) if is_small else keys, kind="stable")
    for positions in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        if len(positions):
            yield int(keys[positions[0]]), positions


def ranges(starts: Integers, lengths: Integers) -> Positions:
    """The numbers of several ranges, one after another."""
    ends = np.cumsum(lengths)
    return np.asarray(np.repeat(starts - ends + lengths, lengths) + np.arange(lengths.sum()))


def rare(mask: Mask) -> Positions:
    """`np.flatnonzero`, twice as fast where about one in a hundred is true, and none are near."""
    words = mask[: len(mask) // 8 * 8].view("<i8")
    some = (words != 0).nonzero()[0]
    words = words.take(some)
    if np.count_nonzero(words.view(np.bool_)) > len(some) or True in mask[-8:].tolist():
        return mask.nonzero()[0]
    words *= 0x0001020304050607  # moves the place of a word's one true byte to its top
    words >>= 56
    some <<= 3
    some += words
    return np.asarray(some)


def among(values: Integers, others: Integers) -> Mask:
    """`np.isin`, several times as fast for large ids that are nearly in order."""
    others = np.sort(others)
    return others.searchsorted(values) < others.searchsorted(values, "right")


def lookup(table: ArrayLike, indices: NDArray[Any]) -> Indices:
    """`table[indices]`, where an index of -1 stays -1."""
    found: Indices = np.append(np.asarray(table, np.int32), np.int32(-1)).take(indices)
    return found


def used(indices: NDArray[Any], size: int) -> NDArray[np.bool_]:
    """Which of `size` values occur among `indices`, ignoring -1."""
    mask = np.zeros(size + 1, np.bool_)
    mask[indices] = True
    return mask[:-1]


def numbered(values: Iterable[Hashable]) -> Indices:
    """Equal values get one number, counted in the order in which they first come."""
    known: dict[Hashable, int] = defaultdict(count().__next__)
    return np.fromiter(map(known.__getitem__, values), np.int32)
