"""Writes a snapshot. Imports nothing heavy until it runs."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from kernelpair.model.corrections import PhaseName, Pin
from kernelpair.model.options import Options, TraceInput, check_type
from kernelpair.pipeline.correcting import with_corrections_read
from kernelpair.pipeline.run import compare
from kernelpair.reports.files import check_target, inputs_of, write_file
from kernelpair.support.errors import InputError
from kernelpair.support.paths import FilePath

if TYPE_CHECKING:
    from kernelpair.pipeline.loading import Source

_DEFAULTS = Options()


def for_a_snapshot(options: Options) -> Options:
    """Phases are stored as they were found. Their names are applied when the file is opened."""
    options = with_corrections_read(options)
    if options.corrections is None:
        return options
    saved = tuple(x for x in options.corrected_by.saved if not isinstance(x, PhaseName | Pin))
    return replace(options, corrections=replace(options.corrected_by, saved=saved))


def refuse_companions(trace: object) -> None:
    if isinstance(trace, TraceInput) and (trace.shapes_from or trace.execution_trace):
        flag = "--shapes-from" if trace.shapes_from else "--execution-trace"
        raise InputError(flag, "A snapshot keeps nothing of this file.", "Leave it out here.")


def snapshot(
    trace: Source, path: FilePath, options: Options = _DEFAULTS, *, overwrite: bool = False
) -> Path:
    """Writes a small file that stands in for the trace, and returns where it went."""
    check_type("options", options, Options, "kernelpair.Options(...)")
    if options.phase is not None or options.steps is not None:
        cause = "A snapshot holds every phase and step."
        raise InputError("--phase and --steps", cause, "Choose among them when you compare it.")
    refuse_companions(trace)
    check_target(path, [], overwrite=True)
    options = for_a_snapshot(options)
    alone = compare(trace, None, options)
    target = check_target(path, inputs_of(alone), overwrite=overwrite)

    from kernelpair.pipeline.snapshots import make_snapshot

    return write_file(path, target, [make_snapshot(alone, options)], overwrite)
