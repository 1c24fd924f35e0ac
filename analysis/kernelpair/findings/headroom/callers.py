"""Gives each GPU event the operator call that its own trace recorded."""

from __future__ import annotations

import numpy as np

from kernelpair.findings.headroom.sources import source_lines
from kernelpair.model.comparison import ComparedTrace
from kernelpair.model.operator_work import Callers, OperatorCall
from kernelpair.model.profile import Site
from kernelpair.model.trace import SpanKind, Trace
from kernelpair.support.arrays import Indices, Positions, lookup, number_distinct


def callers_of(trace: Trace, sites: tuple[Site, ...], site: Indices) -> Callers:
    if not (any(x.inputs for x in sites) or trace.has_python_stacks):
        nothing = np.full(len(site), -1, np.int32)
        return Callers((), nothing, nothing)
    span = lookup(trace.launches.span, trace.events.launch)
    given = lookup(trace.spans.arguments, span)
    # Scalars of light work, such as a learning rate, may differ in every call, to no effect.
    is_heavy = np.array([x.kernel.is_heavy for x in sites])
    call, examples = number_distinct(site, np.where(is_heavy[site], given, -1))
    sources, arguments = source_lines(trace, sites, site), (*trace.arguments, None)
    # A site has the shapes of an outer operator where its own recorded none.
    around = span[examples]
    is_operator = lookup(trace.spans.kind, around) == SpanKind.OPERATOR
    is_outer = is_operator & (lookup(trace.spans.inputs, around) < 0)
    calls = []
    for index, more, outer in zip(
        *(x.tolist() for x in (site[examples], given[examples], is_outer)), strict=True
    ):
        own = sites[index]
        inputs = None if outer else own.inputs
        rest = inputs and arguments[more]
        calls.append(OperatorCall(own.inner_operator, inputs, rest, own.module, sources[index]))
    return Callers(tuple(calls), call, span if trace.operator_call is None else trace.operator_call)


def with_loan(own: Callers, loan: Callers | None) -> Callers:
    if loan is None:
        return own
    lent = loan.call >= 0
    return Callers(
        own.calls + loan.calls,
        np.where(lent, loan.call + len(own.calls), own.call),
        np.where(lent, loan.instance + own.instance.max() + 1, own.instance),
    )


def longest_calls(
    trace: ComparedTrace, callers: Callers, events: Positions
) -> dict[int, OperatorCall]:
    """For each pair among these events, the call with the most time."""
    events = events[callers.call[events] >= 0]
    kind, first = number_distinct(trace.pair[events], callers.call[events])
    examples = events[
        first[np.argsort(np.bincount(kind, trace.profile.time[events]), kind="stable")]
    ]
    found = zip(trace.pair[examples].tolist(), callers.call[examples].tolist(), strict=True)
    return {pair: callers.calls[call] for pair, call in found}
