"""Lends operator calls to kernels that have none, step by step, and checks that they fit."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from kernelpair.kernels.gpus import Gpu
from kernelpair.kernels.work import count_work
from kernelpair.model.kernel import Kernel
from kernelpair.model.operator_work import Callers, OperatorCall
from kernelpair.model.profile import Profile, Site, Step
from kernelpair.support.arrays import Indices, Mask, number_distinct

_IMPOSSIBLE = 1.1  # times the GPU's peak


class Refusal(Exception):
    """Why a loan does not fit, as the end of a sentence."""


@dataclass(frozen=True, eq=False)
class Offer:
    """What a lender has to give: its events' kernels and calls."""

    name: str
    sites: tuple[Site, ...]
    site: Indices
    callers: Callers

    def kernel(self, event: int) -> Kernel:
        return self.sites[int(self.site[event])].kernel


# For a step and its events: each one's event in the lender or -1, and whether tokens were checked.
Matcher = Callable[[Step, Indices], tuple[Indices, bool]]


def lacking(profile: Profile) -> Mask:
    """The GPU events that have no shapes of their own."""
    return np.asarray(np.array([x.inputs is None for x in profile.sites])[profile.site])


def borrow(
    profile: Profile, offer: Offer, match: Matcher, wanted: set[int], gpu: Gpu | None
) -> tuple[Callers | None, dict[str, int]]:
    """The loan to the `wanted` steps, and for each reason how many of them got none."""
    lent, checked = np.full(len(profile.site), -1, np.int32), np.zeros(len(profile.site), np.int32)
    refused: Counter[str] = Counter()
    needs = lacking(profile)
    for step, events in _alike(profile, wanted):
        try:
            found, is_checked = match(step, events[0])
            found = np.where(needs[events[0]], found, -1)
            _check_rates(profile, events, offer, found, gpu)
        except Refusal as refusal:
            refused[str(refusal)] += len(events)
        else:
            lent[events], checked[events] = found, is_checked
    own = np.flatnonzero(lent >= 0)
    if not len(own):
        return None, refused
    kind, first = number_distinct(offer.callers.call[lent[own]], profile.site[own], checked[own])
    calls = tuple(
        _borrowed(offer, int(lent[x]), profile.sites[profile.site[x]].kernel, bool(checked[x]))
        for x in own[first].tolist()
    )
    call, instance = np.full((2, len(lent)), -1, np.int32)
    call[own], instance[own] = kind, offer.callers.instance[lent[own]]
    return Callers(calls, call, instance), refused


def _alike(profile: Profile, wanted: set[int]) -> Iterator[tuple[Step, Indices]]:
    """Steps that run the same kernels on as many tokens: one of them, and the events of each."""
    for sequence in profile.sequences:
        rows = defaultdict(list)
        for row, index in enumerate(sequence.steps.tolist()):
            if index in wanted:
                rows[profile.steps[index].phase, profile.steps[index].tokens].append(row)
        for own in rows.values():
            yield profile.steps[sequence.steps[own[0]]], sequence.events[own]


def _borrowed(offer: Offer, event: int, kernel: Kernel, is_checked: bool) -> OperatorCall:
    theirs = offer.kernel(event)
    is_retyped = kernel.dtype and theirs.dtype and kernel.dtypes != theirs.dtypes
    call = offer.callers.calls[int(offer.callers.call[event])]
    dtype = kernel.dtypes if is_retyped and not kernel.helper else ""
    return replace(call, lender=offer.name, is_checked=is_checked, dtype=dtype)


def _check_rates(
    profile: Profile, events: Indices, offer: Offer, found: Indices, gpu: Gpu | None
) -> None:
    """A GEMM that would beat the GPU's peak with the lender's shape must have a smaller one."""
    columns = np.flatnonzero(found >= 0)
    if not gpu or not len(columns):
        return
    time = np.median(profile.trace.events.duration[events[:50, columns]], axis=0) / 1000
    call, _ = number_distinct(offer.callers.instance[found[columns]])
    time = np.bincount(call, time)[call]
    _, first = number_distinct(offer.callers.call[found[columns]], profile.site[events[0, columns]])
    for at in first.tolist():
        kernel = profile.sites[profile.site[events[0, columns[at]]]].kernel
        if not kernel.is_heavy:
            continue
        work = count_work(_borrowed(offer, found[columns[at]], kernel, True), kernel)
        limit = gpu.roofline(work, kernel) if work and work.op == "gemm" else None
        if work and limit and limit.arithmetic_us > _IMPOSSIBLE * time[at]:
            raise Refusal(f"its GEMM {work.shape} would run here faster than the GPU's peak")
