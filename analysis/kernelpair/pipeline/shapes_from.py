"""Gets shapes for a trace that lacks them, from the file given with `--shapes-from`."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from kernelpair.alignment.phase import PhaseAlignment
from kernelpair.findings.headroom.callers import callers_of
from kernelpair.findings.headroom.from_capture import FromCapture
from kernelpair.findings.headroom.from_pairs import FromPairs
from kernelpair.findings.headroom.loans import Matcher, Offer, Refusal
from kernelpair.findings.pair_times import PairTimes
from kernelpair.kernels import Rules
from kernelpair.kernels.gpus import find_gpu, load_gpus
from kernelpair.model.options import Options
from kernelpair.model.pairs import Layer
from kernelpair.model.profile import Profile
from kernelpair.model.warnings.shapes import SHAPES_DO_NOT_FIT
from kernelpair.pipeline.borrowing import take_loan
from kernelpair.readers.capture import read_lender
from kernelpair.readers.source.pipes import is_descriptor
from kernelpair.selection.choice import select
from kernelpair.structure.build import build_profile
from kernelpair.structure.sites import find_sites
from kernelpair.support.arrays import Indices
from kernelpair.support.text import printable


def with_shapes_from(profile: Profile, path: str, rules: Rules, options: Options) -> Profile:
    """Raises InputError for a file that can lend nothing. One that does not fit is warned of."""
    lender = read_lender(path)
    name = printable(path if is_descriptor(path) else Path(path).name)
    steps = {step.index for step in profile.steps if not step.flaw}
    match: Matcher
    if lender.graphs is None:
        eager = build_profile(lender.trace, rules, Options())
        offer = Offer(
            name, eager.sites, eager.site, callers_of(eager.trace, eager.sites, eager.site)
        )
        match, steps = _aligned(profile, eager, offer)
    else:
        sites, site = find_sites(lender.trace, rules)
        offer = Offer(name, sites, site, callers_of(lender.trace, sites, site))
        match = FromCapture(profile, lender, offer)
    gpus = load_gpus(filter(os.path.isfile, options.gpus))  # a pipe is read later
    gpu = find_gpu(profile.trace.device, gpus)
    loan, found = take_loan(
        profile, offer, match, steps or set(range(len(profile.steps))), gpu, "warning"
    )
    if not found:
        cause = f"{name} lends nothing: no kernel here that lacks shapes has a counterpart in it."
        found = [SHAPES_DO_NOT_FIT(cause)]
    return replace(profile, loan=loan, warnings=(*profile.warnings, *found))


def _aligned(profile: Profile, eager: Profile, offer: Offer) -> tuple[Matcher, set[int]]:
    def refuse(*_: object) -> tuple[Indices, bool]:
        depths = (sum(x.stack_sizes) for x in (eager, profile))
        raise Refusal("it has {} layers, and this trace has {}".format(*depths))

    if len({sum(x.stack_sizes) for x in (eager, profile)} - {0}) > 1:
        return refuse, set()
    layers: list[Layer] = []
    pairs = [np.full(len(x.site), -1, np.int32) for x in (profile, eager)]
    steps: set[int] = set()
    for selections in select([profile, eager], Options()).phases:
        measured = PairTimes(selections, sum(len(layer.pairs) for layer in layers))
        layers += map(measured.measure, PhaseAlignment(selections))
        pairs = list(map(np.maximum, pairs, measured.pair_of_event))
        steps |= {step.index for step in selections[0].steps}
    return FromPairs((profile, eager), (pairs[0], pairs[1]), layers, offer), steps
