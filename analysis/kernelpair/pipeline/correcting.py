"""Reads the corrections once for a job, and applies new ones to a trace that has been read."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING

from kernelpair.model.corrections import Corrections
from kernelpair.model.options import Options

if TYPE_CHECKING:
    from kernelpair.model.profile import Profile


def with_corrections_read(options: Options) -> Options:
    if options.corrections is None or isinstance(options.corrections, Corrections):
        return options
    from kernelpair.corrections.file import read_corrections

    return replace(options, corrections=read_corrections(os.fspath(options.corrections)))


def is_outdated(profile: Profile, options: Options) -> bool:
    """Without corrections, a profile keeps whatever it was made with."""
    return options.corrections is not None and profile.made_with != options.corrected_by.of_traces


def made_again(profile: Profile, options: Options) -> Profile:
    from kernelpair.corrections.traces import corrected, rules_for
    from kernelpair.model.warnings.shapes import BORROWED_SHAPES, SHAPES_DO_NOT_FIT
    from kernelpair.structure.build import build_profile

    trace, rules = profile.trace, rules_for(options)
    new = corrected(trace.path, lambda own: build_profile(trace, rules, own), rules, options)
    of_loan = (
        x for x in profile.warnings if x.code in (BORROWED_SHAPES.name, SHAPES_DO_NOT_FIT.name)
    )
    return replace(
        new,
        warnings=(*new.warnings, *of_loan),
        ranks=profile.ranks,
        execution_trace=profile.execution_trace,
        loan=profile.loan,
    )
