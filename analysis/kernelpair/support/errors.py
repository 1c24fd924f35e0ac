"""The one error that users see."""

from __future__ import annotations


class InputError(Exception):
    """Input that cannot be used. `source` names the file or the option at fault."""

    def __init__(self, source: object, cause: str, remedy: str) -> None:
        super().__init__(str(source), cause, remedy)
        self.source, self.cause, self.remedy = str(source), cause, remedy

    def __str__(self) -> str:
        return f"{self.source}: {self.cause} {self.remedy}"
