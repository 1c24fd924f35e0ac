"""Makes one complete event of a begin event and an end event."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from msgspec.structs import asdict, replace

from kernelpair.readers.formats.chrome.events import Args, Event, Label

_SEARCHED = 64  # of a thread's open events, from the innermost
_NO_ARGS = Args()
_DEFAULTS = asdict(_NO_ARGS)


@dataclass
class Halves:
    """What is not paired yet. An end may have its begin in an earlier part of the file."""

    begins: dict[tuple[Label, Label], list[Event]] = field(
        default_factory=lambda: defaultdict(list)
    )
    ends: list[Event] = field(default_factory=list)
    latest: float = -math.inf

    def paired(self, halves: Iterable[Event]) -> Iterator[Event]:
        """The events that these complete. Each thread's halves must come in the order of time."""
        for half in halves:
            if not math.isfinite(half.ts):
                yield replace(half, ph="X", dur=-math.inf)  # to be counted as damage
                continue
            self.latest = max(self.latest, half.ts)
            begins = self.begins[half.pid, half.tid]
            if half.ph == "B":
                begins.append(half)
            elif (place := _begin_of(half, begins)) is None:
                self.ends.append(half)
            else:
                yield ended(_with_args_of(half, begins.pop(place)), half.ts)

    def unpaired(self) -> list[Event]:
        return [*self.ends, *(event for events in self.begins.values() for event in events)]


def ended(begin: Event, end: float) -> Event:
    return replace(begin, ph="X", dur=float(Decimal(end) - Decimal(begin.ts)))


def _begin_of(end: Event, begins: list[Event]) -> int | None:
    """The innermost one, and of that name if the end has any: kernels of a stream may overlap."""
    tied = None
    for place in reversed(range(len(begins))[-_SEARCHED:]):
        begin = begins[place]
        if end.name in ("", begin.name) and begin.ts <= end.ts:
            if begin.ts < end.ts or not end.name:
                return place
            tied = place  # empty, unless it is the next call and was written before this end
    return tied


def _with_args_of(end: Event, begin: Event) -> Event:
    if end.args not in (_NO_ARGS, begin.args):
        given = {key: value for key, value in asdict(end.args).items() if value != _DEFAULTS[key]}
        begin.args = replace(begin.args, **given)
    return begin
