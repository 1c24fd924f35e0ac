"""What the user asks for. Imports nothing heavy."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Real
from typing import Any

from kernelpair.model.corrections import Corrections
from kernelpair.support.errors import InputError
from kernelpair.support.paths import FilePath


def check_type(name: str, value: object, kind: Any, wanted: str) -> None:
    """For Python callers, whose slips would otherwise fail far from where they were made."""
    if not isinstance(value, kind):
        raise InputError(name, f"It cannot be of type {type(value).__name__}.", f"Give {wanted}.")


def _check_path(name: str, value: object) -> None:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    check_type(name, text, str, "a path: a str or a Path")


@dataclass(frozen=True)
class TraceInput:
    """A trace file or a folder of per-rank files, and which GPU of it to use."""

    path: FilePath
    rank: int | None = None
    device: int | None = None
    execution_trace: FilePath | None = None
    shapes_from: FilePath | None = None  # a graph's capture, or an eager trace of the same work

    def check(self) -> None:
        """Raises InputError."""
        _check_path("path", self.path)
        _check_path("execution_trace", self.execution_trace or "")
        _check_path("shapes_from", self.shapes_from or "")
        check_type("rank", self.rank, Real | None, "a number, as in rank=3")
        check_type("device", self.device, Real | None, "a number, as in device=3")


@dataclass(frozen=True, kw_only=True)
class Options:
    phase: str | None = None
    steps: range | None = None  # step numbers, as in the `steps` table
    rules: tuple[FilePath, ...] = ()
    gpus: tuple[FilePath, ...] = ()  # files of GPUs' peaks
    layer_marker: str | None = None
    layers: int | tuple[int | None, int | None] | None = None  # for both traces, or A's and B's
    corrections: FilePath | Corrections | None = None  # a kernelpair.toml
    min_group: int = 2  # least and greatest size of an elementwise group
    max_group: int = 16
    jobs: int | None = None  # None: every core that the process may use
    cache: bool = True

    @property
    def corrected_by(self) -> Corrections:
        """Empty until a path has been read."""
        return self.corrections if isinstance(self.corrections, Corrections) else Corrections()

    def depth(self, side: int = 0) -> int | None:
        """The number of layers given for A (0) or B (1)."""
        return self.layers[side] if isinstance(self.layers, tuple) else self.layers

    def check(self) -> None:
        """Raises InputError, which names the setting by its flag."""
        for name, paths in (("rules", self.rules), ("gpus", self.gpus)):
            if isinstance(paths, str | bytes | os.PathLike):
                remedy = f'Give a tuple of paths, as in {name}=("mine.toml",).'
                raise InputError(name, "It is a single path.", remedy)
            check_type(name, paths, Collection, "a tuple of paths")
            for path in paths:
                _check_path(name, path)
        if not isinstance(self.corrections, Corrections | None):
            _check_path("corrections", self.corrections)
        check_type("phase", self.phase, str | None, "a phase's name")
        check_type("steps", self.steps, range | list | tuple | set | None, "a range")
        check_type("layer_marker", self.layer_marker, str | re.Pattern | None, "a pattern as a str")
        is_pair = isinstance(self.layers, tuple) and len(self.layers) == 2
        for depth in (self.depth(0), self.depth(1)) if is_pair else (self.layers,):
            check_type("layers", depth, Real | None, "a number, or a pair for A and B")
        for name in ("jobs", "min_group", "max_group"):
            check_type(name, getattr(self, name), Real | None, "a number")
        try:
            re.compile(self.layer_marker or "")
        except (re.error, OverflowError, RecursionError) as error:
            cause = f"{self.layer_marker!r} is not a regular expression: {error}."
            remedy = "Put a backslash before each bracket or other sign that is part of the name."
            raise InputError("--layer-marker", cause, remedy) from None
        for flag, value, least in (
            ("--layers", self.depth(0), 2),
            ("--layers", self.depth(1), 2),
            ("--jobs", self.jobs, 1),
            ("--min-group", self.min_group, 2),
            ("--max-group", self.max_group, self.min_group),
        ):
            if value is not None and value < least:
                raise InputError(flag, f"{value} is too small.", f"Give {least} or more.")
