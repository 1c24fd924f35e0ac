"""What a file holds, as flat columns in any order. Every reader fills one for `assemble`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from kernelpair.model.collectives import Collective, collective_kind
from kernelpair.model.operator_calls import ITEM_BYTES, short_dtype
from kernelpair.model.problems import TraceWarning
from kernelpair.model.trace import Arguments, Device, Geometry, Inputs
from kernelpair.support.arrays import Indices, lookup
from kernelpair.support.errors import InputError
from kernelpair.support.text import printable

Value = TypeVar("Value", bound=Hashable)
Columns = dict[str, NDArray[Any]]
_WIDE = ("start", "end", "duration", "correlation", "record_id", "bytes")
_TYPES: dict[str, DTypeLike] = {**dict.fromkeys(_WIDE, np.int64), "kind": np.uint8}  # else int32


class NoKernelsError(InputError):
    """A well-formed trace in which no GPU ran a kernel, such as a server's front end."""


def recorded_collective(
    name: str,
    dtype: str,
    elements: tuple[int | None, int | None],
    group_size: int | None = None,
    group: str = "",
) -> Collective:
    """`elements` are those that go in and those that come out."""
    size = ITEM_BYTES.get(dtype := short_dtype(dtype))
    sent, received = (n * size if size and n is not None and n >= 0 else None for n in elements)
    ranks = group_size if group_size and group_size > 0 else None
    return Collective(collective_kind(name), sent, received, dtype, ranks, printable(group))


class Pool(dict[Value, int]):
    """Numbers distinct values from 0: `pool[value]` adds the value if it is new."""

    def index(self, value: Value | None) -> int:
        return -1 if value is None else self[value]

    def __missing__(self, value: Value) -> int:
        self[value] = index = len(self)
        return index

    def indices(self, values: Iterable[Value]) -> Indices:
        return np.fromiter(map(self.__getitem__, values), np.int32)


class Memo(dict[Value, Any]):
    """Calls `work` once for each distinct value of a column."""

    def __init__(self, work: Callable[[Value], Any]) -> None:
        super().__init__()
        self._work = work

    def __missing__(self, value: Value) -> Any:
        self[value] = result = self._work(value)
        return result

    def indices(self, values: Iterable[Value]) -> Indices:
        return np.fromiter(map(self.__getitem__, values), np.int32)


def per_row(work: Callable[..., int]) -> Callable[..., Indices]:
    """Makes a function of one row's values take whole columns, and run once a distinct row."""
    memo: Memo[tuple[Any, ...]] = Memo(lambda row: work(*row))
    return lambda *columns: memo.indices(zip(*columns, strict=True))


class Stream(NamedTuple):
    """Where a GPU event ran. None means that the file does not say."""

    device: int
    stream: int
    process: str | None = None
    rank: int | None = None


class Thread(NamedTuple):
    """Where a host call ran. A thread with no rank may serve any rank."""

    process: str
    thread: str
    rank: int | None = None

    @property
    def label(self) -> str:
        return printable(f"{self.process}/{self.thread}")


class Table:
    """Columns that grow a batch at a time."""

    def __init__(self, columns: str) -> None:
        self._types = {name: _TYPES.get(name, np.int32) for name in columns.split()}
        # One growing buffer a column: a list of batches would need twice the memory to join.
        self._buffers = {name: bytearray() for name in self._types}

    def __len__(self) -> int:
        return len(self._buffers["start"]) // 8

    def __contains__(self, column: str) -> bool:
        return column in self._types

    def add(self, **columns: ArrayLike) -> None:
        """Append rows. Any column but `start` may be one value for all, or left out for -1."""
        if unknown := columns.keys() - self._types.keys():
            raise TypeError(f"no such columns: {sorted(unknown)}")
        size = np.size(columns["start"])
        for name, dtype in self._types.items():
            column = np.ascontiguousarray(columns.get(name, -1), dtype)
            self._buffers[name] += (column if len(column) == size else column.repeat(size)).data

    def __getitem__(self, column: str) -> NDArray[Any]:
        """A writable view. No row can be added while it is held."""
        return np.frombuffer(self._buffers[column], self._types[column])

    def renumber(self, column: str, numbers: ArrayLike) -> None:
        """Replace each index in `column` by its entry in `numbers`."""
        self[column][:] = lookup(numbers, self[column])

    def absorb(self, other: Table) -> None:
        """Move its rows here, a column at a time, so that they are never all held twice."""
        for name, ours in self._buffers.items():
            theirs, other._buffers[name] = other._buffers[name], bytearray()
            self._buffers[name] = ours + theirs if ours else theirs

    def take(self) -> Columns:
        """The rows so far, leaving the table empty."""
        buffers, self._buffers = self._buffers, {name: bytearray() for name in self._types}
        return {name: np.frombuffer(buffers[name], t) for name, t in self._types.items()}


_EVENTS = "start duration name kind stream correlation geometry bytes collective"
_SPANS = "start end name kind thread inputs arguments collective record_id"


@dataclass
class Recording:
    """Times are nanoseconds. A column that is named after a pool holds indices into it.

    `calls` may hold any runtime or driver calls; `assemble` picks the launches. A correlation id
    of -1 means that the file has none, and 0 that the profiler failed to give one.
    """

    format: str
    events: Table = field(default_factory=lambda: Table(_EVENTS))
    calls: Table = field(default_factory=lambda: Table("start end name thread correlation"))
    spans: Table = field(default_factory=lambda: Table(_SPANS))
    frames: Table = field(default_factory=lambda: Table("start end name thread"))  # Python's
    gpu_annotations: Table = field(default_factory=lambda: Table("start end name stream"))
    names: Pool[str] = field(default_factory=Pool)
    streams: Pool[Stream] = field(default_factory=Pool)
    threads: Pool[Thread] = field(default_factory=Pool)
    geometries: Pool[Geometry] = field(default_factory=Pool)
    inputs: Pool[Inputs] = field(default_factory=Pool)
    arguments: Pool[Arguments] = field(default_factory=Pool)
    collectives: Pool[Collective] = field(default_factory=Pool)
    devices: dict[int, Device] = field(default_factory=dict)
    rank: int | None = None  # of the streams that have none of their own
    has_python_stacks: bool = False
    warnings: list[TraceWarning] = field(default_factory=list)

    def absorb(self, other: Recording) -> None:
        """Move the rows of a later part of the same file into this one."""
        renumbered = {
            "name": self.names.indices(other.names),
            "stream": self.streams.indices(other.streams),
            "thread": self.threads.indices(other.threads),
            "geometry": self.geometries.indices(other.geometries),
            "inputs": self.inputs.indices(other.inputs),
            "arguments": self.arguments.indices(other.arguments),
            "collective": self.collectives.indices(other.collectives),
        }
        for table in ("events", "calls", "spans", "frames", "gpu_annotations"):
            theirs: Table = getattr(other, table)
            for column in filter(theirs.__contains__, renumbered):
                theirs.renumber(column, renumbered[column])
            getattr(self, table).absorb(theirs)
        self.has_python_stacks |= other.has_python_stacks


def rows(columns: Columns, which: NDArray[Any]) -> Columns:
    return {name: column[which] for name, column in columns.items()}
