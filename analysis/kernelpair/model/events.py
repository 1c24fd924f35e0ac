"""What the pipeline says while it works. Imports nothing heavy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from kernelpair.model.problems import Side, TraceWarning

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison
    from kernelpair.model.pairs import Layer
    from kernelpair.model.profile import Profile
    from kernelpair.model.trace import Device
    from kernelpair.model.trend import Trend


@dataclass(frozen=True)
class DeviceFound:
    """Comes before the events are read where the file's header names its GPU, else after."""

    side: Side
    device: Device


@dataclass(frozen=True)
class Progress:
    side: Side
    done_bytes: int
    total_bytes: int | None  # None for a pipe


@dataclass(frozen=True)
class TraceReady:
    """Pass `profile` in place of a path to compare it again without reading it again."""

    side: Side
    profile: Profile


@dataclass(frozen=True)
class WarningRaised:
    warning: TraceWarning


@dataclass(frozen=True)
class LayerAligned:
    """Layers come in the order of `Comparison.phases` and of each phase's `layers`."""

    phase: str
    layer: Layer
    done: int
    total: int


@dataclass(frozen=True)
class RunRead:
    """One more of several repeated runs, or of a trend's runs, has been read."""

    done: int
    total: int


@dataclass(frozen=True)
class Finished:
    comparison: Comparison


@dataclass(frozen=True)
class TrendFound:
    trend: Trend


Event = (
    DeviceFound
    | Progress
    | TraceReady
    | WarningRaised
    | LayerAligned
    | RunRead
    | Finished
    | TrendFound
)
