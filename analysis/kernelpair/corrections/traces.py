"""Applies the corrections that bear on one trace, and notes which of them matched."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from kernelpair.kernels import Rules, load_rules
from kernelpair.model.corrections import Corrections, LayerMarker, PhaseName, is_for
from kernelpair.model.options import Options
from kernelpair.model.profile import BACKWARD, OPTIMIZER, Profile, Step
from kernelpair.structure.clock.iterations import number_iterations


def rules_for(options: Options) -> Rules:
    if options.corrections is None:
        return load_rules(options.rules)
    from kernelpair.corrections.file import rules_in  # its TOML library is slow to import

    return load_rules(options.rules, rules_in(options.corrected_by))


def corrected(
    path: str, build: Callable[[Options], Profile], rules: Rules, options: Options
) -> Profile:
    """`build` makes the profile of the file `path`, with `rules`."""
    corrections = options.corrected_by
    markers = corrections.of(LayerMarker)
    own = [source for source, entry in markers.items() if is_for(entry, path)]
    source = own[-1] if own and options.layer_marker is None else ""
    profile = build(replace(options, layer_marker=markers[source].marker) if source else options)
    matched = rules.matched | dict.fromkeys(markers, False)
    if source and not profile.trace.is_snapshot:
        kernels = (site.kernel for site in profile.sites)
        names = (name for x in kernels for name in (x.name, x.demangled, x.short_name))
        matched[source] = any(re.search(markers[source].marker, name) for name in names)
    steps = _named(profile, corrections, matched)
    return replace(profile, steps=steps, matched=matched, made_with=corrections.of_traces)


def _named(
    profile: Profile, corrections: Corrections, matched: dict[str, bool]
) -> tuple[Step, ...]:
    steps = list(profile.steps)
    is_renumbered = any(step.stands_for > 1 for step in steps)  # as in a long trace's snapshot
    for source, entry in corrections.of(PhaseName).items():
        last = len(steps) if entry.last_step is None else entry.last_step
        has_range = (entry.first_step, entry.last_step) != (None, None)
        applies = is_for(entry, profile.trace.path) and not (has_range and is_renumbered)
        found = [
            step
            for step in steps
            if step.phase == entry.found and (entry.first_step or 0) <= step.index <= last
        ] * applies
        matched[source] = bool(found)
        for step in found:
            steps[step.index] = replace(step, phase=entry.name, phase_source="label")
        if found and entry.name in (BACKWARD, OPTIMIZER):
            steps = [
                replace(x, iteration=n)
                for x, n in zip(steps, number_iterations(steps), strict=True)
            ]
    return tuple(steps)
