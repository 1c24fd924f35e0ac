"""Gathers GPU events into the operator calls that launched them, and counts each kind of call."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kernelpair.findings.headroom.contexts import contexts
from kernelpair.kernels.work import count_work, family
from kernelpair.kernels.work.attention import Context
from kernelpair.model.comparison import ComparedTrace
from kernelpair.model.kernel import Kernel
from kernelpair.model.operator_work import Callers, OperatorCall, OperatorWork
from kernelpair.support.arrays import Indices, Positions, number_distinct, numbered

_ANY_HEAVY_FIRST = 1 << 50  # added to a duration, so that a call's main kernel is a heavy one


@dataclass(frozen=True, eq=False)
class Kind:
    """Calls with the same arguments and the same longest kernel."""

    work: OperatorWork
    call: OperatorCall
    kernel: Kernel
    calls: float
    time_us: float
    number: int


class Calls:
    """Some GPU events that have shapes, gathered into the calls that launched them."""

    def __init__(self, trace: ComparedTrace, callers: Callers, events: Positions) -> None:
        profile = trace.profile
        self.trace, self._callers, self.events = trace, callers, events
        use, first = number_distinct(callers.call[events], profile.site[events])
        kernels = [profile.sites[x].kernel for x in profile.site[events[first]].tolist()]
        families = [
            family(callers.calls[x], kernel)
            for x, kernel in zip(callers.call[events[first]].tolist(), kernels, strict=True)
        ]
        is_heavy = np.array([x.is_heavy for x in kernels])[use]
        step = profile.step[events]
        whole, _ = number_distinct(step, callers.instance[events], numbered(families)[use])
        of_experts = np.array([x == "moe_gemm" for x in families])[use] & is_heavy
        part = _first_or_second(whole, of_experts)
        self.call, _ = number_distinct(whole, part)

        duration = profile.clock.end[events] - profile.trace.events.start[events]
        self.duration_us = duration / 1000
        self.call_us = np.bincount(self.call, self.duration_us).astype(float)
        self.weight = trace.weight[step]
        main = _greatest(self.call, duration + _ANY_HEAVY_FIRST * is_heavy)
        self._main, self._part, self._weight = events[main], part[main], self.weight[main]

        attends = np.flatnonzero(np.array([x == "attention" for x in families])[use[main]])
        self._context, self._windowed = np.zeros((len(main), 2)), np.zeros(len(main), bool)
        if len(attends):
            found = contexts(profile, self._main[attends], self.call_us[attends])
            self._context[attends], self._windowed[attends] = found
        self.kind, self._examples = number_distinct(
            use[main], self._part, self._windowed * 1, (self._context[:, 0] > 0) * 1
        )

    def kinds(self) -> Iterator[Kind]:
        profile = self.trace.profile
        calls, time, keys, scores = (
            np.bincount(self.kind, self._weight * x).tolist()
            for x in (np.ones_like(self.call_us), self.call_us, *self._context.T)
        )
        for n, example in enumerate(self._examples.tolist()):
            event, part = self._main[example], int(self._part[example])
            call = self._callers.calls[self._callers.call[event]]
            kernel = profile.sites[profile.site[event]].kernel
            context = None
            if keys[n]:
                windowed = bool(self._windowed[example])
                context = Context(keys[n] / calls[n], scores[n] / calls[n], windowed)
            if time[n] > 0 and (
                work := count_work(call, kernel, context, None if part < 0 else part)
            ):
                yield Kind(work, call, kernel, calls[n], time[n], n)


def _first_or_second(call: Indices, chosen: NDArray[np.bool_]) -> Indices:
    """0 or 1 for the chosen events of a call that has just two of them; else -1."""
    part = np.full(len(call), -1, np.int32)
    own = np.flatnonzero(chosen)
    own = own[np.bincount(call[own])[call[own]] == 2]
    part[own[np.argsort(call[own], kind="stable")]] = np.arange(len(own)) % 2
    return part


def _greatest(group: Indices, values: NDArray[np.int64]) -> Positions:
    """For each group, the position of its greatest value."""
    best = np.zeros(int(group.max()) + 1, np.int64)
    np.maximum.at(best, group, values)
    at = np.flatnonzero(values >= best[group])
    found = np.zeros(len(best), np.intp)
    found[group[at]] = at
    return found
