"""Gets shapes for a trace that lacks them: from the file given, or the other trace."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kernelpair.alignment.phase import PhaseAlignment
from kernelpair.findings.headroom.callers import callers_of
from kernelpair.findings.headroom.from_capture import FromCapture
from kernelpair.findings.headroom.from_pairs import FromPairs
from kernelpair.findings.headroom.loans import Matcher, Offer, Refusal, borrow, lacking
from kernelpair.findings.pair_times import PairTimes
from kernelpair.kernels import Rules
from kernelpair.kernels.gpus import Gpu, find_gpu, load_gpus
from kernelpair.model.comparison import ComparedTrace, PhaseComparison
from kernelpair.model.operator_work import Callers
from kernelpair.model.options import Options
from kernelpair.model.pairs import Layer
from kernelpair.model.problems import Severity, TraceWarning
from kernelpair.model.profile import Profile
from kernelpair.model.warnings.shapes import BORROWED_SHAPES, SHAPES_DO_NOT_FIT
from kernelpair.readers.capture import read_lender
from kernelpair.readers.source.pipes import is_descriptor
from kernelpair.selection.choice import select
from kernelpair.structure.build import build_profile
from kernelpair.structure.sites import find_sites
from kernelpair.support.arrays import Indices
from kernelpair.support.text import count, printable

Loan = tuple[Callers | None, list[TraceWarning]]


def with_shapes_from(profile: Profile, path: str, rules: Rules, options: Options) -> Profile:
    """Raises InputError for a file that can lend nothing. One that does not fit is warned of."""
    lender = read_lender(path)
    name, steps = (
        printable(path if is_descriptor(path) else Path(path).name),
        {x.index for x in profile.steps if not x.flaw},
    )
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
    gpu = find_gpu(
        profile.trace.device, load_gpus(filter(os.path.isfile, options.gpus))
    )  # a pipe is read later
    loan, found = _loan(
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


def lend_unasked(
    borrower: ComparedTrace,
    lender: ComparedTrace,
    callers: Callers,
    phases: Sequence[PhaseComparison],
    steps: set[int],
    gpu: Gpu | None,
) -> Loan:
    """`callers` are the lender's own, and `steps` the borrower's that do the lender's work."""
    ours, theirs = borrower.profile, lender.profile
    if (
        not steps
        or not any(x.inputs for x in theirs.sites)
        or _share_without(ours) < 0.5
        or _share_without(theirs) > 0.5
    ):
        return None, []
    offer = Offer(printable(theirs.name), theirs.sites, theirs.site, callers)
    layers = (layer for phase in phases for layer in phase.layers)
    match = FromPairs((ours, theirs), (borrower.pair, lender.pair), layers, offer)
    return _loan(ours, offer, match, steps, gpu, "info")


def _share_without(profile: Profile) -> float:
    """How much of the time of its heavy kernels has no shapes."""
    time = profile.time * np.array([x.kernel.is_heavy for x in profile.sites])[profile.site]
    return float(time[lacking(profile)].sum() / max(time.sum(), 1))


def _loan(
    profile: Profile,
    offer: Offer,
    match: Matcher,
    steps: set[int],
    gpu: Gpu | None,
    severity: Severity,
) -> Loan:
    loan, refused = borrow(profile, offer, match, steps, gpu)

    def warnings() -> Iterator[TraceWarning]:
        if refused:
            some = f" for {sum(refused.values()):,} of {count(len(steps), 'step')}" * bool(loan)
            why = max(refused, key=refused.__getitem__)
            message = f"No shapes were borrowed from {offer.name}{some}: {why}."
            yield SHAPES_DO_NOT_FIT(message, severity=severity)
        if loan:
            share = profile.time[loan.call >= 0].sum() / profile.time.sum()
            checked = all(call.is_checked for call in loan.calls)
            yield BORROWED_SHAPES(
                f"Shapes for {share:.0%} of the GPU time are borrowed from {offer.name}. "
                + ("The token counts fit." if checked else "No token count could check them.")
            )

    return loan, list(warnings())
