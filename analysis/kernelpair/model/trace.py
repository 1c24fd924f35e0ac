"""What one GPU ran, as columns. Times are integer nanoseconds on the file's own clock.

Every string has passed through `text.printable`. An index of -1 means "none".
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.collectives import Collective, RankCollectives
from kernelpair.model.host import HostCalls
from kernelpair.model.problems import TraceWarning
from kernelpair.support.arrays import Indices, Mask, Nanoseconds, lookup

Kinds = NDArray[np.uint8]
# The name of a kernel that stands for a whole graph replay, whose own kernels were not recorded.
OPAQUE_GRAPH = "CUDA graph replay"


class EventKind(IntEnum):
    KERNEL = 0
    MEMCPY = 1
    MEMSET = 2


class LaunchKind(IntEnum):
    KERNEL = 0
    GRAPH = 1
    COPY = 2  # memcpy or memset


class SpanKind(IntEnum):
    OPERATOR = 0
    MODULE = 1  # named as recorded, less the `nn.Module: ` prefix: `BertLayer_3`
    ANNOTATION = 2  # record_function, NVTX or ROCTx
    GPU_ANNOTATION = 3  # on the GPU's timeline; nobody's parent


@dataclass(frozen=True)
class Device:
    index: int = 0
    name: str = ""
    vendor: str = ""  # `NVIDIA`, `AMD`, another maker, or empty where unknown
    runtime: str = ""  # `CUDA 12.4`, `HIP 6.2`
    compute_units: int | None = None  # SMs or CUs
    memory_bytes: int | None = None
    capability: str = ""  # `9.0` for an H100, `9.4` for gfx942

    @property
    def label(self) -> str:
        return self.name or f"{self.vendor or 'unknown'} GPU"


@dataclass(frozen=True)
class Geometry:
    grid: tuple[int, ...]  # in blocks
    block: tuple[int, ...]
    registers: int | None = None  # of each thread; on AMD, vector and accumulation registers
    shared_memory: int | None = None  # bytes of each block, static and dynamic


@dataclass(frozen=True)
class Inputs:
    """An operator's arguments. Anything but a single tensor has the shape `()`."""

    shapes: tuple[tuple[int, ...], ...]
    dtypes: tuple[str, ...]  # as recorded: `c10::BFloat16`, `Scalar`


@dataclass(frozen=True, order=True)
class Arguments:
    """More about an operator's arguments. Apart from Inputs, since it may differ in every call.

    Each tuple has an entry for each argument, or is empty where it was not recorded.
    """

    scalars: tuple[str, ...]  # as Python prints them: `True`, `0.125`, `[1, 1]`; empty for a tensor
    strides: tuple[tuple[int, ...], ...]


@dataclass(frozen=True, eq=False)
class GpuEvents:
    """Kernels, copies and memsets, ordered by start, duration and name."""

    start: Nanoseconds
    duration: Nanoseconds  # raw
    name: Indices  # into Trace.names
    kind: Kinds  # EventKind
    stream: Indices
    launch: Indices  # into Launches; one graph launch has many events
    geometry: Indices  # into Trace.geometries
    bytes: NDArray[np.int64]  # of a copy or a memset; -1 where unknown
    collective: Indices  # into Trace.collectives; any kernel that a collective's call launched

    def __len__(self) -> int:
        return len(self.start)


@dataclass(frozen=True, eq=False)
class Launches:
    """Host calls that ask this GPU for work, by start. Kept even where no event came of them."""

    start: Nanoseconds
    end: Nanoseconds  # the start again, where the launch is only inferred
    kind: Kinds  # LaunchKind
    thread: Indices  # into Trace.threads
    span: Indices  # the innermost span around the call

    def __len__(self) -> int:
        return len(self.start)

    def are_graphs(self, launch: Indices) -> Mask:
        """For each of these launches, whether it replays a graph. False for -1."""
        return np.asarray(lookup(self.kind, launch) == LaunchKind.GRAPH)


@dataclass(frozen=True, eq=False)
class Spans:
    """Annotations, and the operator and module calls that hold a launch. Parents come first."""

    start: Nanoseconds  # ascending
    end: Nanoseconds
    name: Indices  # into Trace.names
    kind: Kinds  # SpanKind
    thread: Indices
    parent: Indices  # the innermost span around this one, on its thread
    inputs: Indices  # into Trace.inputs
    arguments: Indices  # into Trace.arguments
    record_id: NDArray[np.int64]  # joins an operator to its node in an execution trace

    def __len__(self) -> int:
        return len(self.start)


@dataclass(frozen=True)
class Part:
    """One of the files that a Trace was joined from. Nothing is known of the time between two."""

    path: str
    start_ns: int  # its first moment, in the joined Trace
    shift_ns: int  # added to its own times, where they overlap those of the file before


@dataclass(frozen=True, eq=False)
class Trace:
    """One device of one rank."""

    path: str
    format: str  # for people: `PyTorch profiler`, `Nsight Systems SQLite`
    device: Device
    rank: int | None
    events: GpuEvents
    launches: Launches
    spans: Spans
    host: HostCalls
    names: tuple[str, ...]
    threads: tuple[str, ...]
    geometries: tuple[Geometry, ...]
    inputs: tuple[Inputs, ...]
    arguments: tuple[Arguments, ...]
    collectives: tuple[Collective, ...]
    has_python_stacks: bool
    warnings: tuple[TraceWarning, ...]
    parts: tuple[Part, ...] = ()  # in order; empty where it comes from one file
    is_snapshot: bool = False  # its events are made up to give the recorded totals
    operator_call: Indices | None = None  # of a snapshot: equal for the GPU events of one call

    def part_at(self, time_ns: int) -> Part:
        """The file that holds a moment."""
        begun = [part for part in self.parts if part.start_ns <= time_ns] or self.parts[:1]
        return begun[-1] if begun else Part(self.path, 0, 0)

    @property
    def is_truncated(self) -> bool:
        """A cut after the last event costs nothing, and is only noted."""
        return any(x.code == "TRUNCATED_TRACE" and x.severity != "info" for x in self.warnings)


@dataclass(frozen=True)
class RankTimes:
    """How one device of one rank spent the whole recording."""

    path: str
    rank: int | None
    device: Device
    kernels: int
    compute_us: float
    communication_us: float  # not hidden behind compute
    idle_us: float
    chosen: bool
    ran_model: bool  # False for a GPU that a process only touched
    is_whole: bool  # its file is neither cut nor damaged
    collectives: RankCollectives = field(compare=False, repr=False)
    straggler: bool = False

    @property
    def label(self) -> str:
        gpu = f"GPU {self.device.index}"
        return gpu if self.rank is None else f"rank {self.rank} ({gpu})"
