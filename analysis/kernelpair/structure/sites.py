"""Gives each GPU event its Site: the classified kernel, and the calls that launched it."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from kernelpair.kernels import Rules
from kernelpair.kernels.traits import OPTIMIZER_STEP
from kernelpair.model.profile import Site
from kernelpair.model.trace import LaunchKind, SpanKind, Trace
from kernelpair.support.arrays import Indices, lookup, number_distinct

_INSTANCE = re.compile(r"_\d+$")


def module_class(name: str) -> str:
    """`BertLayer_3` is a `BertLayer`."""
    return _INSTANCE.sub("", name)


@dataclass(frozen=True, eq=False)
class _Callers:
    """What encloses each span, itself included."""

    outer_operator: Indices  # into Trace.names
    inner_operator: Indices
    inputs: Indices
    module: Indices  # into `paths`
    paths: list[str]


def find_sites(trace: Trace, rules: Rules) -> tuple[tuple[Site, ...], Indices]:
    """The distinct sites, and each event's index into them."""
    callers = _callers(trace)
    span = trace.launches.span
    # The operator around a graph launch says nothing about any one kernel of the graph.
    direct = np.where(trace.launches.kind == LaunchKind.GRAPH, -1, span)
    columns = (
        lookup(callers.outer_operator, direct),
        lookup(callers.inner_operator, direct),
        lookup(callers.inputs, direct),
        lookup(callers.module, span),
    )
    context, _ = number_distinct(*columns)
    site, examples = number_distinct(trace.events.name, lookup(context, trace.events.launch))

    names, inputs, paths = (*trace.names, ""), (*trace.inputs, None), (*callers.paths, "")
    rows = zip(
        trace.events.name[examples].tolist(),
        *(lookup(column, trace.events.launch[examples]).tolist() for column in columns),
        strict=True,
    )
    return tuple(
        Site(
            rules.classify(names[name], names[inner]),
            names[outer],
            names[inner],
            inputs[given],
            paths[module],
        )
        for name, outer, inner, given, module in rows
    ), site


def _callers(trace: Trace) -> _Callers:
    spans = trace.spans
    # One spare slot, so that the parent -1 reads as "none".
    outer, inner, inputs, module = (np.full(len(spans) + 1, -1, np.int32) for _ in range(4))
    paths: dict[str, int] = {}
    updates = [i for i, name in enumerate(trace.names) if name.startswith(OPTIMIZER_STEP)]
    done = np.zeros(len(spans) + 1, bool)
    done[-1] = True
    waiting = np.arange(len(spans))
    while len(waiting):
        ready = done[spans.parent[waiting]]
        level, waiting = waiting[ready], waiting[~ready]
        done[level] = True
        parent, name = spans.parent[level], spans.name[level]
        is_operator = (spans.kind[level] == SpanKind.OPERATOR) | np.isin(name, updates)
        is_module = spans.kind[level] == SpanKind.MODULE
        # An operator that calls modules (a compiled region, a checkpoint) is only a wrapper.
        above = np.where(is_module, -1, outer[parent])
        outer[level] = np.where(is_operator & (above < 0), name, above)
        inner[level] = np.where(is_operator, name, inner[parent])
        recorded = is_operator & (spans.inputs[level] >= 0)
        inputs[level] = np.where(recorded, spans.inputs[level], inputs[parent])
        module[level] = module[parent]

        calls = level[is_module]
        number, examples = number_distinct(module[calls], spans.name[calls])
        prefixes = [f"{path}/" for path in paths] + [""]
        found = [
            paths.setdefault(
                prefixes[module[call]] + module_class(trace.names[spans.name[call]]), len(paths)
            )
            for call in calls[examples].tolist()
        ]
        module[calls] = np.array(found, np.int32)[number]
    return _Callers(outer[:-1], inner[:-1], inputs[:-1], module[:-1], list(paths))
