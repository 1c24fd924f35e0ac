"""Reads rocprofv3's results JSON. Records give kernels, agents and calls as ids into arrays."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from kernelpair.model.trace import EventKind
from kernelpair.readers.formats.rocm.agents import copier, gpu
from kernelpair.readers.formats.rocm.json_arrays import Array, Arrays
from kernelpair.readers.formats.rocm.json_records import (
    Agent,
    Dispatch,
    Kind,
    Marker,
    Size,
    Symbol,
    Timed,
)
from kernelpair.readers.formats.rows.collector import Collector
from kernelpair.readers.recording import Pool, Recording, per_row
from kernelpair.readers.source import damage
from kernelpair.readers.source.stream import Source
from kernelpair.support.arrays import lookup
from kernelpair.support.errors import InputError

Numbers = NDArray[np.int64]
_GPU = 2
_EVENTS = ("kernel_dispatch", "memory_copy")
_READ = ("agents", "buffer_records", "kernel_symbols", "hip_api", "marker_api", *_EVENTS)
# Looked for too, so that an array whose `]` is damaged ends where one of these starts.
_PASSED_OVER = ("counters", "host_functions", "hsa_api", "rccl_api", "memory_allocation")


@dataclass
class _Process:
    """Rows wait here as arrays, since the arrays that explain them may come later."""

    name: str
    seen: set[str] = field(default_factory=set)
    agents: dict[int, int] = field(default_factory=dict)
    kernels: dict[int, str] = field(default_factory=dict)
    registers: dict[int, int] = field(default_factory=dict)  # by kernel
    shapes: Pool[tuple[int, Size, Size, int]] = field(default_factory=Pool)
    operations: list[list[str]] = field(default_factory=list)
    texts: dict[int, str] = field(default_factory=dict)
    rows: list[tuple[str, Numbers]] = field(default_factory=list)

    def operation(self, kind: int, operation: int) -> str:
        names = self.operations[kind] if kind < len(self.operations) else []
        return names[operation] if operation < len(names) else ""


def recognizes(head: bytes) -> bool:
    return bool(re.match(rb'\s*\{\s*"rocprofiler-sdk-tool"\s*:', head))


def read(source: Source) -> Recording:
    collector = Collector("rocprofv3 JSON")
    arrays = Arrays(source, (*_READ, *_PASSED_OVER))
    processes = [_Process("0")]
    found = []
    for array in arrays:
        found.append(array)
        if array.key in _READ:
            if array.key in processes[-1].seen - {"marker_api"}:
                processes.append(_Process(str(len(processes))))
            processes[-1].seen.add(array.key)
            _read_array(array, processes[-1], collector)
    if found[-1].is_open:  # its last record is cut, not damaged
        found[-1].skipped = max(found[-1].skipped - 1, 0)
    is_cut = found[-1].is_open or not re.search(rb"\}\s*\]\s*\}\s*\Z", arrays.ending)
    skipped = sum(array.skipped for array in found)
    gpu_skipped = sum(array.skipped for array in found if array.key in _EVENTS)
    nameless = sum(_resolve(process, collector) for process in processes)
    kept = len(collector.recording.events)
    if nameless > kept / 2:
        cause = f"The file is {'cut off' if is_cut else 'damaged'}, and its kernel names are lost."
        raise InputError(source.path, cause, damage.truncated().suggestion)
    warnings = collector.recording.warnings
    warnings += [damage.truncated()] if is_cut else []
    if skipped or nameless:
        warnings.append(damage.damaged(nameless, skipped, gpu_skipped, kept))
    return collector.finish()


def _read_array(array: Array, process: _Process, collector: Collector) -> None:
    key = array.key

    def keep(rows: Iterable[tuple[int, ...]]) -> None:
        if listed := list(rows):
            process.rows.append((key, np.array(listed, np.int64)))

    def common(r: Timed) -> tuple[int, ...]:
        return r.start_timestamp, r.end_timestamp, r.correlation_id.internal

    if key == "agents":
        for agent in chain(*array.records(Agent)):
            index = agent.node_id if agent.logical_node_id is None else agent.logical_node_id
            process.agents[agent.id.handle] = index
            if agent.type == _GPU:
                memory = sum(bank.size_in_bytes for bank in agent.mem_banks)
                device = gpu(index, agent.product_name, agent.name, agent.cu_count, memory)
                collector.recording.devices[index] = device
    elif key == "buffer_records":
        kinds = [kind.operations for batch in array.records(Kind) for kind in batch]
        process.operations = [] if array.skipped else kinds  # they count by position
    elif key == "kernel_symbols":
        for s in chain(*array.records(Symbol)):
            name = s.demangled_kernel_name or s.formatted_kernel_name or s.kernel_name
            process.kernels[s.kernel_id] = name.removesuffix(" [clone .kd]").removesuffix(".kd")
            process.registers[s.kernel_id] = s.arch_vgpr_count + s.accum_vgpr_count
    elif key == "kernel_dispatch":
        for dispatches in array.records(Dispatch):
            keep(
                (
                    *common(d),
                    (info := d.dispatch_info).kernel_id,
                    process.shapes[
                        info.kernel_id, info.grid_size, info.workgroup_size, info.group_segment_size
                    ],
                    info.agent_id.handle,
                    d.stream_id.handle,
                    info.queue_id.handle,
                )
                for d in dispatches
            )
    elif key == "marker_api":
        for markers in array.records(Marker):
            process.texts.update({m.key: m.value for m in markers if m.key is not None})
            keep((*common(m), m.thread_id) for m in markers if m.key is None)
    elif key == "hip_api":
        for calls in array.records(Timed):
            keep((*common(c), c.kind, c.operation, c.thread_id) for c in calls)
    else:
        for copies in array.records(Timed):
            ends = ((c.src_agent_id.handle, c.dst_agent_id.handle) for c in copies)
            keep(
                (*common(c), c.kind, c.operation, *agents, c.stream_id.handle, c.bytes or -1)
                for c, agents in zip(copies, ends, strict=True)
            )


def _resolve(process: _Process, collector: Collector) -> int:
    """Move the rows into the collector. Returns the number of kernels that have no name."""

    def place(agent: int, *lane: int) -> int:
        return collector.place(process.name, process.agents.get(agent, agent), *lane)

    @per_row
    def copy_places(kind: int, operation: int, sender: int, receiver: int, stream: int) -> int:
        return place(copier(process.operation(kind, operation), sender, receiver), stream)

    kernels = per_row(lambda key: collector.names[process.kernels.get(key) or "unknown"])
    places, threads = per_row(place), per_row(partial(collector.thread, process.name))
    call_names = per_row(lambda *key: collector.names[process.operation(*key)])
    geometries = [
        collector.geometry(
            [*astuple(grid), *astuple(block), process.registers.get(kernel, -1), shared],
            in_work_items=True,
        )
        for kernel, grid, block, shared in process.shapes
    ]
    nameless = 0
    process.rows.reverse()
    while process.rows:
        key, table = process.rows.pop()
        start, end, ids = table.T[:3]
        rest = table.T[3:].tolist()
        if key == "kernel_dispatch":
            nameless += len(start) - sum(map(process.kernels.__contains__, rest[0]))
            collector.events(
                start=start,
                end=end,
                name=kernels(rest[0]),
                kind=EventKind.KERNEL,
                place=places(*rest[2:]),
                correlation=ids,
                geometry=lookup(geometries, table[:, 4]),
            )
        elif key == "memory_copy":
            directions = (name or "MEMORY_COPY" for name in map(process.operation, *rest[:2]))
            collector.events(
                start=start,
                end=end,
                name=collector.names.indices(directions),
                kind=EventKind.MEMCPY,
                place=copy_places(*rest[:5]),
                correlation=ids,
                bytes=rest[5],
            )
        elif key == "hip_api":
            collector.calls(start, end, call_names(*rest[:2]), threads(rest[2]), ids)
        else:
            texts = (process.texts.get(key, "") for key in ids.tolist())
            collector.ranges(start, end, texts, threads(rest[0]), ids)
    return nameless
