"""A warning qualifies a result; an InputError would have stopped the work."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Side = Literal["a", "b"]
Severity = Literal["error", "warning", "info"]
SIDES: tuple[Side, Side] = ("a", "b")


@dataclass(frozen=True)
class TraceWarning:
    """A reason to read the result with care. Severity `error` withholds the verdict."""

    code: str
    severity: Severity
    message: str
    suggestion: str
    trace: Side | None = None  # None: about both traces, or not yet given a side
    step: int | None = None  # the step that shows it
    event: int | None = None  # the GPU event that shows it
