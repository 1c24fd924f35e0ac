"""Version 1 of the file. Files in users' repositories hold these fields for good.

A field may be added, with a default. Any other change takes a new version, beside this one.
Times are whole nanoseconds, and an index of -1 means "none".
"""

from __future__ import annotations

import lzma
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from kernelpair.support.errors import InputError
from kernelpair.support.text import printable

VERSION = 1
Count = Annotated[int, Meta(ge=0, lt=2**53)]
Index = Annotated[int, Meta(ge=-1, lt=2**31)]
Offset = Annotated[int, Meta(gt=-(2**53), lt=2**53)]
Kind = Literal["", "kernel", "memcpy", "memset", "graph"]
_MOST_EVENTS = 50_000_000


class Gpu(Struct):
    name: str
    vendor: str
    runtime: str
    capability: str
    compute_units: Count | None
    memory_bytes: Count | None


class Site(Struct, frozen=True):
    kernel: Index  # into `kernels`
    kind: Kind
    launched_as: Kind
    operator: str
    inner_operator: str
    module: str
    shapes: tuple[tuple[Offset, ...], ...] | None
    dtypes: tuple[str, ...]
    strides: tuple[tuple[Offset, ...], ...] = ()
    scalars: tuple[str, ...] = ()  # only of a GEMM, attention, convolution or scan


class Grid(Struct, frozen=True):
    grid: tuple[Count, ...]
    block: tuple[Count, ...]
    registers: Count | None
    shared_memory: Count | None


class Cause(Struct):
    reason: Literal["queued", "synchronization", "host work", "launch overhead", "unknown"]
    is_long: bool
    is_replay: bool
    awaits_request: bool
    calls: list[str]


class Block(Struct, array_like=True):
    kernels: Count
    stack: Count
    layer: Count | None
    kind: str
    whole: bool


class Pattern(Struct):
    """The mean of some like steps."""

    blocks: list[Block]
    first: Index  # the kernel that starts first
    # For each kernel, in running order:
    site: list[Index]
    grid: list[Index]
    stream: list[Annotated[int, Meta(gt=-(2**31), lt=2**31)]]
    busy: list[Count]
    overlap: list[Offset]  # its raw duration less `busy`
    spread: list[Annotated[int, Meta(ge=0, lt=1000)]]  # of its share of the step, in thousandths
    # For each idle gap but the wait with which the step begins:
    gap_before: list[Index]
    gap_cause: list[Index]
    gap: list[Count]
    # For each kernel: how many places back its operator's call began. Empty with no shapes.
    call_began: list[Index] = []


class Steps(Struct):
    """Each list has an entry for each step."""

    pattern: list[Index]
    stands_for: list[Annotated[int, Meta(ge=1, lt=2**31)]]
    phase: list[str]
    phase_source: list[str]
    label: list[str]
    flaw: list[str]
    batch: list[Count | None]
    tokens: list[Count | None]
    tokens_source: list[str]
    context: list[Count | None]
    annotation: list[Count | None]
    iteration: list[Count | None]
    busy: list[Count]
    idle: list[Count]  # but for `wait`
    wait: list[Count]
    borrowed: list[Offset]  # its wall time less those three: not 0 where steps overlap
    wait_cause: list[Index]
    wait_is: list[Literal["known", "unknown", "for a request"]]
    lead: list[Offset]  # from the end of the wait to its first kernel
    tail: list[Offset]  # from its last kernel to its end


class Note(Struct):
    code: str
    severity: Literal["error", "warning", "info"]
    message: str
    suggestion: str


class Snapshot(Struct, kw_only=True):
    kernelpair_snapshot: int  # the version; readers know the file by this first key
    format: str
    gpu: Gpu
    rank: Count | None
    python_stacks: bool
    architecture: str
    architecture_evidence: list[str]
    stack_sizes: list[Count]
    layer_source: str
    step_source: str
    ledger_error: float  # the largest of any row, as a share of wall time
    warnings: list[Note]
    kernels: list[str]
    sites: list[Site]
    grids: list[Grid]
    causes: list[Cause]
    patterns: list[Pattern]
    steps: Steps
    queued_at_end: Count | None = None  # how long the GPU ran on after the host's last launch


class _Version(Struct):
    kernelpair_snapshot: int


def encode(snapshot: Snapshot) -> bytes:
    return lzma.compress(msgspec.json.encode(snapshot))


def decode(path: str, text: bytes) -> Snapshot:
    """`text` is the unpacked file. Raises InputError."""
    try:
        version = msgspec.json.decode(text, type=_Version).kernelpair_snapshot
        if version > VERSION:
            cause = f"This snapshot is of version {version}, and this kernelpair reads {VERSION}."
            raise InputError(path, cause, "Upgrade kernelpair, or make the snapshot again.")
        snapshot = msgspec.json.decode(text, type=Snapshot)
        _check(snapshot)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise damaged(path, printable(str(error))) from None
    return snapshot


def damaged(path: str, how: str) -> InputError:
    remedy = "Restore it, or make it again with 'kernelpair snapshot'. Git must treat it as binary."
    return InputError(path, f"This snapshot is damaged: {how}.", remedy)


def _check(snapshot: Snapshot) -> None:
    steps, patterns, causes = snapshot.steps, snapshot.patterns, snapshot.causes
    _one_length(*msgspec.structs.astuple(steps))
    _within(steps.pattern, 0, len(patterns))
    _within(steps.wait_cause, -1, len(causes))
    _within(
        [cause for cause, x in zip(steps.wait_cause, steps.wait, strict=True) if x], 0, len(causes)
    )
    _within([site.kernel for site in snapshot.sites], 0, len(snapshot.kernels))
    for x in patterns:
        _one_length(x.site, x.grid, x.stream, x.busy, x.overlap, x.spread)
        _one_length(x.gap_before, x.gap_cause, x.gap)
        _within(x.site, 0, len(snapshot.sites))
        _within(x.grid, -1, len(snapshot.grids))
        _within([x.first, *x.gap_before], 0, len(x.site))
        _within(x.gap_cause, 0, len(causes))
        if x.call_began:
            _one_length(x.site, x.call_began)
        if sum(block.kernels for block in x.blocks) != len(x.site):
            raise ValueError("its layers do not cover its kernels")
    if not any(steps.busy) or sum(len(patterns[x].site) for x in steps.pattern) > _MOST_EVENTS:
        raise ValueError("it has no work, or too much")


def _one_length(*columns: list[int]) -> None:
    if len(set(map(len, columns))) > 1:
        raise ValueError("its columns differ in length")


def _within(indices: list[int], least: int, size: int) -> None:
    if indices and not least <= min(indices) <= max(indices) < size:
        raise ValueError("it refers to something that it does not hold")
