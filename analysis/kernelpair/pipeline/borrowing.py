"""Borrows shapes for a trace that lacks them, and says what came of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from kernelpair.findings.headroom.from_pairs import FromPairs
from kernelpair.findings.headroom.loans import Matcher, Offer, borrow, lacking
from kernelpair.kernels.gpus import Gpu
from kernelpair.model.comparison import ComparedTrace, PhaseComparison
from kernelpair.model.operator_work import Callers
from kernelpair.model.problems import Severity, TraceWarning
from kernelpair.model.profile import Profile
from kernelpair.model.warnings.shapes import BORROWED_SHAPES, SHAPES_DO_NOT_FIT
from kernelpair.support.text import count, printable

Loan = tuple[Callers | None, list[TraceWarning]]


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
    return take_loan(ours, offer, match, steps, gpu, "info")


def _share_without(profile: Profile) -> float:
    """How much of the time of its heavy kernels has no shapes."""
    time = profile.time * np.array([x.kernel.is_heavy for x in profile.sites])[profile.site]
    return float(time[lacking(profile)].sum() / max(time.sum(), 1))


def take_loan(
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
