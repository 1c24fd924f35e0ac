"""What the user asks for. Imports nothing heavy."""

from __future__ import annotations

from dataclasses import dataclass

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
