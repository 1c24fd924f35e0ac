"""Builds a Profile from a Trace."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from kernelpair.kernels import Rules
from kernelpair.kernels.traits import run_of
from kernelpair.model.options import Options
from kernelpair.model.profile import PARTIAL, STALLED, Profile, Sequence
from kernelpair.model.trace import EventKind, Trace
from kernelpair.structure.architecture import find_architecture
from kernelpair.structure.busy_time import share_time
from kernelpair.structure.clock.wall_time import find_clock, with_wall_times
from kernelpair.structure.false_times import mend_ends, mend_starts
from kernelpair.structure.layers.checks import layer_warnings, unclassified_warnings
from kernelpair.structure.layers.finder import LayerFinder
from kernelpair.structure.layers.from_user import marker_tokens
from kernelpair.structure.layers.spelled_scans import with_spelled_scans
from kernelpair.structure.layers.unknown_kernels import with_guesses
from kernelpair.structure.sites import find_sites
from kernelpair.structure.steps.annotations import read_label
from kernelpair.structure.steps.autograd import with_autograd
from kernelpair.structure.steps.checks import step_warnings
from kernelpair.structure.steps.drafts import Draft, find_drafts
from kernelpair.structure.steps.fault_warnings import drift_warnings, loss_warnings, time_warnings
from kernelpair.structure.steps.launch_order import launch_order
from kernelpair.structure.steps.layout import Layouts
from kernelpair.structure.steps.lost_kernels import find_losses
from kernelpair.structure.steps.measure import group_steps, measure
from kernelpair.structure.steps.phases import with_phases
from kernelpair.structure.steps.rounds import HostMarks
from kernelpair.structure.steps.segments import find_segments, undo_swaps
from kernelpair.structure.steps.spoiled import spinning
from kernelpair.structure.steps.tokens import Tokens
from kernelpair.structure.steps.unfit import find_flaws
from kernelpair.support.arrays import Indices
from kernelpair.support.errors import InputError


def build_profile(trace: Trace, rules: Rules, options: Options) -> Profile:
    trace, moved = mend_starts(trace)
    events = trace.events
    sites, site = find_sites(trace, rules)
    site_run = run_of(sites)
    communicates = np.array([x.kernel.communicates for x in sites])[site]
    in_background = communicates | (events.kind != EventKind.KERNEL)
    ends = mend_ends(trace, in_background, np.array([x.kernel.is_heavy for x in sites])[site])
    timing = share_time(events, ends, in_background)
    if not timing.share[events.kind == EventKind.KERNEL].any():
        cause = "None of its kernels has a duration."
        raise InputError(trace.path, cause, "Record it again with a newer profiler.")

    ordered = launch_order(events, timing.usable)
    order, launch = ordered.events, ordered.launch
    segments = find_segments(trace, ordered)
    undo_swaps(order, site, segments)
    markers = marker_tokens(sites, site_run, options.layer_marker)
    layouts = Layouts(LayerFinder(trace, markers, options.depth(), read_label), HostMarks(trace))
    launched, durations = site[order], (timing.end - events.start)[order]
    run = replace(with_guesses(site_run, launched, durations)[launched], durations=durations)
    run = with_autograd(trace, with_spelled_scans(run), launch)
    drafts = find_drafts(segments, layouts, run, launch)
    tokens = Tokens(trace, sites, launched, events.geometry[order], run)
    steps = measure(drafts, events, order, timing, communicates, tokens)
    del tokens, launched  # a column takes megabytes, and what follows needs many
    steps = with_phases(steps, drafts, trace, run, launch)
    losses = find_losses(trace, drafts, order, launch, run, timing)
    flaws = find_flaws(trace, drafts, steps, losses, run)
    del run, durations, layouts
    sequences = group_steps(drafts, order, site)
    step, layer = _places(sequences, len(events))
    spins = spinning(events, timing.share, communicates, step, steps)
    for index in step[spins].tolist():
        flaws[index] = flaws[index] or STALLED

    sound = [draft for draft, flaw in zip(drafts, flaws, strict=True) if not flaw] or drafts
    weights = Counter(draft.shape for draft in sound)
    typical = max(weights, key=lambda x: (bool(x.stack_sizes), weights[x] * x.blocks[-1].stop))
    site_time = np.bincount(site, timing.share, len(sites))
    kinds = {block.kind for shape in weights for block in shape.blocks}
    if flaws[0] == PARTIAL and len(drafts) > 1:
        _count_from_the_end(drafts[0], typical.stack_sizes, order, layer)
    steps = [replace(x, flaw=flaw) if flaw else x for x, flaw in zip(steps, flaws, strict=True)]
    del ordered, order, launch
    clock = find_clock(trace, step, timing.end)
    profile = Profile(
        trace=trace,
        sites=sites,
        site=site,
        step=step,
        layer=layer,
        time=timing.share,
        steps=with_wall_times(steps, clock, trace),
        clock=clock,
        sequences=sequences,
        architecture=find_architecture(sites, site_run, site_time, kinds),
        stack_sizes=typical.stack_sizes,
        layer_source=typical.source,
        step_source=Counter(x.source for x in sound).most_common(1)[0][0],
        warnings=(),
    )
    found = (
        *trace.warnings,
        *step_warnings(profile, drafts),
        *layer_warnings(profile, [x.shape.doubt for x in drafts], options),
        *loss_warnings(profile, losses),
        *time_warnings(profile, ends, moved, spins),
        *drift_warnings(profile, communicates),
        *unclassified_warnings(profile, site_time),
    )
    return replace(profile, warnings=found)


def _places(sequences: tuple[Sequence, ...], events: int) -> tuple[Indices, Indices]:
    """Each event's step and layer."""
    step, layer = np.full(events, -1, np.int32), np.full(events, -1, np.int32)
    for sequence in sequences:
        step[sequence.events] = sequence.steps[:, None]
        layer[sequence.events] = np.repeat(
            [-1 if block.layer is None else block.layer for block in sequence.blocks],
            [block.stop - block.start for block in sequence.blocks],
        )
    return step, layer


def _count_from_the_end(
    draft: Draft, sizes: tuple[int, ...], order: Indices, layer: Indices
) -> None:
    """The layers that are left of a step which began before the recording are its last ones."""
    own = draft.shape.stack_sizes
    if draft.phase == "backward" or not 0 < len(own) <= len(sizes):
        return
    for block in draft.shape.blocks:
        if block.layer is not None and block.stack == 0:
            layer[order[block.start : block.stop]] += max(sizes[-len(own)] - own[0], 0)
