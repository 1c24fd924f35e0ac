"""Many runs in order. Times are microseconds a step. Imports nothing heavy."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from kernelpair.model.options import TraceInput
from kernelpair.model.problems import TraceWarning

# Only a `counted` run has a part in a level. `other` is other work than that of most runs.
Standing = Literal["counted", "lone", "other", "untrusted", "unreadable"]


@dataclass(frozen=True)
class Run:
    source: TraceInput = field(repr=False)
    path: str
    name: str  # the path, less the folders that all runs share
    standing: Standing
    wall_us: float | None = None
    busy_us: float | None = None
    size: float | None = None  # in a sweep: its batch size, tokens or context
    level_us: float | None = None  # the mean of its stretch between two changes
    change: float | None = None  # where a lasting change begins: 0.05 is 5% slower
    cause: str = ""
    note: str = ""

    @property
    def size_label(self) -> str:
        return "" if self.size is None else f"{self.size:,.0f}"

    @property
    def changed(self) -> bool:
        return self.change is not None


@dataclass(frozen=True)
class Cost:
    """A row of the ledger, over all runs."""

    kind: str
    name: str
    times_us: tuple[float | None, ...]  # for each run
    levels_us: tuple[float, ...]  # for each of Trend.levels


@dataclass(frozen=True, repr=False)
class Trend:
    phase: str
    text: str  # the headline
    caveat: str
    sweep: str  # `batch size`, `tokens` or `context`; empty unless the runs differ in that
    runs: tuple[Run, ...]
    levels: tuple[str, ...]  # the name of each stretch's first run; in a sweep, each size
    costs: tuple[Cost, ...]  # the one that moves most first
    warnings: tuple[TraceWarning, ...]

    def __repr__(self) -> str:
        return f"<Trend {self.text}>"
