"""Compare two GPU profiler traces. The public API is what this module exports: docs/python.md."""

from __future__ import annotations

from typing import TYPE_CHECKING

from kernelpair.model.events import (
    DeviceFound,
    Finished,
    LayerAligned,
    Progress,
    TraceReady,
    WarningRaised,
)
from kernelpair.model.options import Options, TraceInput
from kernelpair.pipeline.run import compare, stream, trend
from kernelpair.reports import export, render
from kernelpair.reports.snapshots import snapshot
from kernelpair.support.errors import InputError

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison

__all__ = [
    "Comparison",
    "DeviceFound",
    "Finished",
    "InputError",
    "LayerAligned",
    "Options",
    "Progress",
    "TraceInput",
    "TraceReady",
    "WarningRaised",
    "compare",
    "export",
    "render",
    "snapshot",
    "stream",
    "trend",
]


def __getattr__(name: str) -> object:
    # Comparison needs numpy, for which the command line and the first frame must not wait.
    if name == "Comparison":
        from kernelpair.model.comparison import Comparison

        return Comparison
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
