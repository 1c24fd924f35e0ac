"""What the user asks for. Imports nothing heavy."""

from __future__ import annotations

import re
from dataclasses import dataclass

from kernelpair.support.errors import InputError
from kernelpair.support.paths import FilePath


@dataclass(frozen=True)
class TraceInput:
    """A trace file or a folder of per-rank files, and which GPU of it to use."""

    path: FilePath
    rank: int | None = None
    device: int | None = None
    execution_trace: FilePath | None = None


@dataclass(frozen=True, kw_only=True)
class Options:
    phase: str | None = None
    steps: range | None = None  # step numbers, as in the `steps` table
    rules: tuple[FilePath, ...] = ()
    layer_marker: str | None = None
    layers: int | None = None
    min_group: int = 2  # least and greatest size of an elementwise group
    max_group: int = 16
    jobs: int | None = None  # None: every core that the process may use
    cache: bool = True

    def check(self) -> None:
        """Raises InputError, which names the setting by its flag."""
        try:
            re.compile(self.layer_marker or "")
        except (re.error, OverflowError, RecursionError) as error:
            cause = f"{self.layer_marker!r} is not a regular expression: {error}."
            remedy = "Put a backslash before each bracket or other sign that is part of the name."
            raise InputError("--layer-marker", cause, remedy) from None
        for flag, value, least in (
            ("--layers", self.layers, 2),
            ("--jobs", self.jobs, 1),
            ("--min-group", self.min_group, 2),
            ("--max-group", self.max_group, self.min_group),
        ):
            if value is not None and value < least:
                raise InputError(flag, f"{value} is too small.", f"Give {least} or more.")
