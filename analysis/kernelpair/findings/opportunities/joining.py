"""Finds the execution trace's call for each kernel."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict

import numpy as np

from kernelpair.model.operator_calls import ExecutionTrace
from kernelpair.model.profile import Profile, Sequence
from kernelpair.model.trace import LaunchKind, SpanKind, Trace
from kernelpair.support.arrays import Indices
from kernelpair.support.errors import InputError

Operator = tuple[str, tuple[tuple[int, ...], ...]]  # an operator's name and tensor shapes
_ENOUGH = 0.8  # share of a sequence's calls that must be found
_ANCHOR = 4  # calls in a row that must agree for a match by order to start, or to resume


def join(profile: Profile, recorded: ExecutionTrace) -> dict[Sequence, dict[int, int]]:
    """For each sequence that it recorded, column to call. Raises InputError if it is foreign."""
    operators = _launching_operators(profile.trace)
    if not (operators >= 0).any():
        cause = f"{profile.name} records no operators to join this execution trace to."
        remedy = "Profile an eager run with CPU activity, or leave the execution trace out."
        raise InputError(recorded.path, cause, remedy)
    joiner = _Joiner(profile.trace, operators, recorded)
    joins = {sequence: joiner.join(operators[sequence.events]) for sequence in profile.sequences}
    # A stretch such as `add_, add_, add_` is in any program, so most of one side must be met.
    calls = len({call for joined in joins.values() for call in joined.values()})
    kernels = sum(len(joined) * len(sequence.steps) for sequence, joined in joins.items())
    if 2 * calls <= recorded.working_calls and 2 * kernels <= (operators >= 0).sum():
        cause = f"Its operators are not those of any step of {profile.name}."
        remedy = "Pass the execution trace of the same run and rank, or leave it out."
        raise InputError(recorded.path, cause, remedy)
    return joins


def _launching_operators(trace: Trace) -> Indices:
    """For each GPU event, the innermost operator's span, or -1."""
    # The spare last slots make -1 read as "none".
    parent = np.append(trace.spans.parent, -1)
    is_settled = np.append(trace.spans.kind == SpanKind.OPERATOR, True)
    span = np.append(np.where(trace.launches.kind == LaunchKind.GRAPH, -1, trace.launches.span), -1)
    while not is_settled[span].all():
        span = np.where(is_settled[span], span, parent[span])
    return span[trace.events.launch].astype(np.int32)


class _Joiner:
    def __init__(self, trace: Trace, operators: Indices, recorded: ExecutionTrace) -> None:
        calls = recorded.calls
        self.record_ids = np.append(trace.spans.record_id, -1)
        self.by_id = {call.record_id: i for i, call in enumerate(calls) if call.record_id > 0}
        self.has_id = np.isin(self.record_ids, list(self.by_id))
        self.working_calls = max(recorded.working_calls, _ANCHOR)
        self.ours = {span: _key(trace, span) for span in set(operators.tolist()) - {-1}}
        wanted = set(self.ours.values())
        has_shapes = any(shapes for _, shapes in wanted)
        self.theirs = [(call.name, call.shapes if has_shapes else ()) for call in calls]
        # `abs` calls `abs` with an `out` argument, and only that one launches.
        wrappers = {
            c.parent for i, c in enumerate(calls) if self.theirs[c.parent] == self.theirs[i]
        }
        self.candidates = [
            index
            for index, call in enumerate(calls)
            if call.on_device and self.theirs[index] in wanted and index not in wrappers
        ]
        self.keys = [self.theirs[index] for index in self.candidates]
        self.runs: defaultdict[tuple[Operator, ...], list[int]] = defaultdict(list)
        for length in range(1, _ANCHOR + 1):
            for position in range(len(self.keys) - length + 1):
                self.runs[tuple(self.keys[position : position + length])].append(position)

    def join(self, operators: Indices) -> dict[int, int]:
        """`operators` is [step, column]. One step's dataflow holds for all of them."""
        row = operators[self.has_id[operators].sum(axis=1).argmax()].tolist()
        spans = sorted(set(row) - {-1})
        found = self._by_id(spans)
        if len(found) < _ENOUGH * len(spans):  # old profilers write no ids
            found = self._by_order(spans)
        if len(found) < _ENOUGH * min(len(spans), self.working_calls):
            return {}
        return {column: found[span] for column, span in enumerate(row) if span in found}

    def _by_id(self, spans: list[int]) -> dict[int, int]:
        calls = {
            span: self.by_id[int(self.record_ids[span])] for span in spans if self.has_id[span]
        }
        return {span: call for span, call in calls.items() if self.theirs[call] == self.ours[span]}

    def _by_order(self, spans: list[int]) -> dict[int, int]:
        """Walks both lists forward, resuming at the next run that they share."""
        keys, length = [self.ours[span] for span in spans], min(_ANCHOR, len(spans))
        found: dict[int, int] = {}
        position = 0
        for index, span in enumerate(spans):
            if not found or self.keys[position : position + 1] != [keys[index]]:
                starts = self.runs.get(tuple(keys[index : index + length]), [])
                later = bisect_left(starts, position)
                if later == len(starts) or index + length > len(spans):
                    continue
                position = starts[later]
            found[span] = self.candidates[position]
            position += 1
        return found


def _key(trace: Trace, span: int) -> Operator:
    inputs = trace.spans.inputs[span]
    shapes = trace.inputs[inputs].shapes if inputs >= 0 else ()
    return trace.names[trace.spans.name[span]], tuple(shape for shape in shapes if shape)
