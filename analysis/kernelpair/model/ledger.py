"""Wall time taken apart, with nothing left over. Times are microseconds a step."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from kernelpair.model.idle import Reason
from kernelpair.model.pairs import Times

LedgerKind = Literal["compute", "communication", "copy", "idle"]


@dataclass(frozen=True)
class LedgerRow:
    kind: LedgerKind
    name: str
    where: str  # the place in the model, or the host's code with its callers
    times: Times
    pairs: tuple[int, ...] = ()  # the one with the largest gap first
    # Only of idle rows:
    reason: Reason | None = None
    advice: str = ""
    places: tuple[str, ...] = ()  # for each trace: its own part of `where`
    longest_gaps: tuple[int | None, ...] = ()  # for each trace, into its Clock.gaps
