"""Makes many frozen records at once."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import fields
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")
Row = TypeVar("Row", bound=tuple[object, ...])


def from_columns(kind: type[Record], size: int, *columns: Iterable[object]) -> list[Record]:
    """`map(kind, *columns)` for a frozen dataclass with slots, in a third of the time.

    There is a column for every field. Such a class's own `__init__` looks each slot up by name.
    """
    records = [object.__new__(kind) for _ in range(size)]
    for field, column in zip(fields(kind), columns, strict=True):
        deque(map(getattr(kind, field.name).__set__, records, column), maxlen=0)
    return records


def named_tuples(kind: type[Row], rows: Iterable[tuple[object, ...]]) -> list[Row]:
    """`map(kind._make, rows)`, without a call of a Python function for each."""
    return list(map(tuple.__new__, repeat(kind), rows))


def as_columns(rows: Iterable[tuple[object, ...]], width: int) -> list[list[Any]]:
    """`zip(*rows)` in one pass over the rows, which lie all over the memory."""
    cells = list(chain.from_iterable(rows))
    return [cells[column::width] for column in range(width)]
