"""What can be wrong with an input: errors stop the work, warnings qualify the result."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Side = Literal["a", "b"]
Severity = Literal["error", "warning", "info"]
SIDES: tuple[Side, Side] = ("a", "b")


class InputError(Exception):
    """Input that cannot be used. `source` names the file or the option at fault."""

    def __init__(self, source: object, cause: str, remedy: str) -> None:
        super().__init__(str(source), cause, remedy)
        self.source, self.cause, self.remedy = str(source), cause, remedy

    def __str__(self) -> str:
        return f"{self.source}: {self.cause} {self.remedy}"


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
