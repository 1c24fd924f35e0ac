"""Compare two GPU profiler traces. The public API is what this module exports: docs/python.md."""

from __future__ import annotations

from importlib import import_module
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
from kernelpair.support.errors import InputError

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison
    from kernelpair.reports import export, render
    from kernelpair.reports.snapshots import snapshot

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


# The first frame must not wait for numpy, nor a reading process for the reports.
_ON_FIRST_USE = {
    "Comparison": "model.comparison",
    "export": "reports",
    "render": "reports",
    "snapshot": "reports.snapshots",
}


def __getattr__(name: str) -> object:
    if name in _ON_FIRST_USE:
        return getattr(import_module(f"{__name__}.{_ON_FIRST_USE[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *_ON_FIRST_USE]
