"""The fields that we use of the records in rocprofv3's results JSON."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta, Struct

Number = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Handle(Struct, frozen=True, gc=False):
    handle: Number = 0


class Ids(Struct, frozen=True, gc=False):
    internal: Number = 0


class Size(Struct, frozen=True, gc=False):
    x: Number = 0
    y: Number = 0
    z: Number = 0


class MemoryBank(Struct):
    size_in_bytes: Number = 0


class Agent(Struct):
    id: Handle
    type: int
    logical_node_id: Number | None = None
    node_id: Number = 0
    name: str = ""
    product_name: str = ""
    cu_count: Number = 0
    mem_banks: tuple[MemoryBank, ...] = ()


class Symbol(Struct):
    kernel_id: Number
    kernel_name: str = ""
    demangled_kernel_name: str = ""
    formatted_kernel_name: str = ""
    arch_vgpr_count: int = -1
    accum_vgpr_count: Number = 0


class Kind(Struct):
    operations: list[str]


class DispatchInfo(Struct, gc=False):
    agent_id: Handle
    kernel_id: Number
    queue_id: Handle = Handle()
    grid_size: Size = Size()
    workgroup_size: Size = Size()
    group_segment_size: int = -1


class Timed(Struct, gc=False):
    start_timestamp: Number
    end_timestamp: Number
    kind: Number = 0
    operation: Number = 0
    thread_id: Number = 0
    correlation_id: Ids = Ids()
    stream_id: Handle = Handle()
    src_agent_id: Handle = Handle()
    dst_agent_id: Handle = Handle()
    bytes: Number | None = None


class Dispatch(Timed, kw_only=True, gc=False):
    dispatch_info: DispatchInfo


class Marker(Timed, gc=False):
    """`marker_api` names two arrays: the ranges, and their texts by correlation id."""

    start_timestamp: Number = 0
    end_timestamp: Number = 0
    key: Number | None = None
    value: str = ""
