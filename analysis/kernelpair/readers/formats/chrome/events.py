"""The fields of an event that we use. The decoder passes over all others."""

from __future__ import annotations

import json
import math
from decimal import Decimal
from typing import Annotated, Any

import msgspec
from msgspec import Raw, Struct, field

Label = int | float | str | None
Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
NOT_JSON = (msgspec.DecodeError, ValueError, RecursionError)
# From here on a double no longer holds three decimals.
PRECISE_BELOW = 2.0**43
_NOTHING = Raw(b"")


class Args(Struct, frozen=True, gc=False):
    device: Label = None
    stream: Label = None
    correlation: Int64 = -1
    grid: tuple[int, ...] | None = None
    block: tuple[int, ...] | None = None
    record_id: Int64 = field(default=-1, name="Record function id")
    dtypes: Raw = field(default=_NOTHING, name="Input type")
    shapes: Raw = field(default=_NOTHING, name="Input Dims")
    old_shapes: Raw = field(default=_NOTHING, name="Input dims")
    call_stack: Raw = field(default=_NOTHING, name="Call stack")
    registers: Int64 | None = field(default=None, name="registers per thread")
    shared_memory: Int64 | None = field(default=None, name="shared memory")
    bytes: Int64 = -1
    scalars: Raw = field(default=_NOTHING, name="Concrete Inputs")
    strides: Raw = field(default=_NOTHING, name="Input Strides")
    kernel: Raw = _NOTHING  # of a launch on ROCm
    collective: str = field(default="", name="Collective name")
    dtype: Label = None
    elements_in: Int64 | None = field(default=None, name="In msg nelems")
    elements_out: Int64 | None = field(default=None, name="Out msg nelems")
    group_size: Int64 | None = field(default=None, name="Group size")
    group: Label = field(default=None, name="Process Group Name")
    rank: Label = None  # added by tools that merge ranks
    # XLA's.
    name: Label = None
    correlation_id: Label = None
    kernel_details: str = ""
    step_num: Label = None


class Event(Struct, gc=False):
    ph: str = "X"
    cat: str | None = None
    name: str = ""
    pid: Label = None
    tid: Label = None
    ts: Int64 | float = -math.inf
    dur: Int64 | float = -math.inf
    args: Args = Args()
    place: int = field(default=0, name="(place)")  # rises through the file; the collector sets it


class _SmallTimeEvent(Event, gc=False):
    ts: Int64 | Annotated[float, msgspec.Meta(lt=PRECISE_BELOW)] = -math.inf


class _ExactEvent(Event, gc=False):
    ts: Decimal = Decimal("-inf")  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.ts.is_nan():
            raise ValueError("not a time")


class Decoder:
    """Numbers may be written as text. `exact` is slower, and keeps every digit of a time."""

    def __init__(self, *, exact: bool) -> None:
        kind: Any = _ExactEvent if exact else Event
        self.one: msgspec.json.Decoder[Event] = msgspec.json.Decoder(kind, strict=False)
        # This one refuses a time whose digits a double would lose, at no cost to the others.
        bulk: Any = kind if exact else _SmallTimeEvent
        self.many: msgspec.json.Decoder[list[Event]] = msgspec.json.Decoder(
            list[bulk], strict=False
        )

    def from_fields(self, fields: dict[str, Any]) -> Event:
        """An event of those fields that have a usable type."""
        try:
            return self.one.decode(json.dumps(fields))
        except NOT_JSON:
            args = fields.get("args")
            args = args if isinstance(args, dict) else {}
        usable = {k: v for k, v in fields.items() if k in _EVENT_KEYS and self._fits({k: v})}
        usable["args"] = {
            k: v for k, v in args.items() if k in _ARG_KEYS and self._fits({"args": {k: v}})
        }
        return self.one.decode(json.dumps(usable))

    def _fits(self, fields: dict[str, Any]) -> bool:
        try:
            self.one.decode(json.dumps(fields))
        except NOT_JSON:
            return False
        return True


_EVENT_KEYS = {f.encode_name for f in msgspec.structs.fields(Event)} - {"args"}
_ARG_KEYS = {f.encode_name for f in msgspec.structs.fields(Args)}
KEYS = _EVENT_KEYS | _ARG_KEYS
FAST, EXACT = Decoder(exact=False), Decoder(exact=True)


def lost_digits(events: list[Event]) -> bool:
    """Whether times count from the epoch and have decimals too."""
    times = [event.ts for event in events]
    return max(times, default=0) >= PRECISE_BELOW and any(
        isinstance(time, float) and time >= PRECISE_BELOW for time in times
    )
