"""Small array idioms that several stages need."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Indices = NDArray[np.int32]
Mask = NDArray[np.bool_]
Nanoseconds = NDArray[np.int64]
Positions = NDArray[np.intp]
Integers = NDArray[np.integer[Any]]
_LARGEST_TABLE = 1 << 22


def number_distinct(*columns: Integers) -> tuple[Indices, Indices]:
    """Number the distinct rows of columns that hold -1 or more.

    Gives each row's number, and for each number the position of one row that has it.
    """
    key = np.zeros(len(columns[0]), np.int64)
    size = 0
    for column in columns:
        key = key * (int(column.max(initial=0)) + 2) + column + 1
        if key.max(initial=0) < _LARGEST_TABLE:  # a look-up table is far quicker than a sort
            used = np.flatnonzero(np.bincount(key))
            table = np.zeros(int(key.max(initial=0)) + 1, np.int64)
            table[used] = np.arange(len(used))
            key = table[key]
        else:
            used, key = np.unique(key, return_inverse=True)
        size = len(used)
    example = np.zeros(size, np.int32)
    example[key[::-1]] = np.arange(len(key) - 1, -1, -1, dtype=np.int32)
    return key.astype(np.int32), example


def run_starts(values: Integers) -> list[int]:
    """The positions at which a run of equal values starts."""
    if not len(values):
        return []
    return [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist()]


def groups(keys: NDArray[np.int32]) -> Iterator[tuple[int, Positions]]:
    """Each distinct key with its positions, in their order."""
    order = np.argsort(keys, kind="stable")
    for positions in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        if len(positions):
            yield int(keys[positions[0]]), positions


def lookup(table: ArrayLike, indices: NDArray[Any]) -> Indices:
    """`table[indices]`, where an index of -1 stays -1."""
    found: Indices = np.append(np.asarray(table, np.int32), np.int32(-1))[indices]
    return found


def used(indices: NDArray[Any], size: int) -> NDArray[np.bool_]:
    """Which of `size` values occur among `indices`, ignoring -1."""
    mask = np.zeros(size + 1, np.bool_)
    mask[indices] = True
    return mask[:-1]


def numbered(values: Iterable[Hashable]) -> Indices:
    """Equal values get one number, counted in the order in which they first come."""
    known: dict[Hashable, int] = {}
    return np.array([known.setdefault(value, len(known)) for value in values], np.int32)
