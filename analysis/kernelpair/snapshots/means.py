"""The mean step of each group: one real step's kernels and gaps, with the group's times."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.comparison import ComparedTrace
from kernelpair.model.profile import Profile, Sequence
from kernelpair.snapshots.grouping import Floats
from kernelpair.support.arrays import Indices, Positions, number_distinct, numbered


class StepGaps:
    """The idle gaps of a trace, by step."""

    def __init__(self, profile: Profile) -> None:
        gaps, edges = profile.clock.gaps, profile.clock.edges
        self.step = np.searchsorted(edges, gaps.start, "right") - 1
        self.length = gaps.end - gaps.start
        self.is_wait = gaps.start == edges[self.step]
        self.wait_cause = np.full(len(profile.steps), -1)
        self.wait_cause[self.step[self.is_wait]] = gaps.cause[self.is_wait]
        # For each step and cause, without the waits.
        self.times = np.zeros((len(profile.steps), len(gaps.causes)))
        np.add.at(self.times, (self.step, gaps.cause), self.length * ~self.is_wait)


@dataclass(eq=False)
class MeanStep:
    sequence: Sequence
    events: Indices  # of the real step
    is_uniform: bool  # its shapes hold for all steps of the group
    grid: Indices
    busy: Floats
    raw: Floats
    spread: Floats
    gaps: list[tuple[int, int, float]]  # before which kernel, the cause, the length


def mean_steps(trace: ComparedTrace, gaps: StepGaps, members: list[Positions]) -> list[MeanStep]:
    profile = trace.profile
    sequence, row = np.zeros((2, len(profile.steps)), np.int32)
    for number, own in enumerate(profile.sequences):
        sequence[own.steps], row[own.steps] = number, np.arange(len(own.steps))
    group = np.full(len(profile.steps) + 1, len(members), np.int32)
    for number, steps in enumerate(members):
        group[steps] = number

    # A place is a pair and an operation. In steps that are not counted, it is a kernel.
    ops = numbered((x.kernel.op, x.kernel.helper) for x in profile.sites)[profile.site]
    place, examples = number_distinct(trace.pair, np.where(trace.pair < 0, profile.site, ops))
    totals = np.zeros((len(members) + 1, len(examples)))
    np.add.at(totals, (group[profile.step], place), profile.time)

    means, kept = [], np.zeros(len(examples))
    for steps, total in zip(members, totals, strict=False):
        ranked = steps[np.argsort([profile.steps[step].busy_us for step in steps], kind="stable")]
        votes = np.bincount(sequence[steps])
        usual = ranked[votes[sequence[ranked]] == votes.max()]
        real = usual[len(usual) // 2]
        own = profile.sequences[sequence[real]]
        events = own.events[row[steps[sequence[steps] == sequence[real]]]]
        mean = _of_one_sequence(profile, own, events, own.events[row[real]], steps)
        mean.gaps = _gaps(trace, gaps, mean.events, steps, real)
        at = place[mean.events]
        _scale(mean, total[at] / len(steps), np.bincount(at, mean.busy)[at])
        kept += len(steps) * np.bincount(at, mean.busy, len(kept))
        means.append(mean)
    # What only some steps run is missing from some means, and the others make up for it.
    everywhere = totals[:-1].sum(axis=0)
    for mean in means:
        _scale(mean, everywhere[place[mean.events]], kept[place[mean.events]])
    return means


def _scale(mean: MeanStep, wanted: Floats, present: NDArray[Any]) -> None:
    factor = np.divide(wanted, present, out=np.ones(len(wanted)), where=present > 0)
    mean.busy, mean.raw = mean.busy * factor, mean.raw * factor


def _of_one_sequence(
    profile: Profile, sequence: Sequence, events: Indices, real: Indices, steps: Positions
) -> MeanStep:
    recorded, busy = profile.trace.events, profile.time[events]
    tokens = {profile.steps[step].tokens for step in steps}
    is_uniform = len(tokens) == 1 and (len(events) == len(steps) or None not in tokens)
    same_grid = is_uniform & (recorded.geometry[events] == recorded.geometry[real]).all(axis=0)
    shares = busy / np.maximum(busy.sum(axis=1, keepdims=True), 1)
    return MeanStep(
        sequence,
        real,
        is_uniform or len(events) == len(steps),
        np.where(same_grid, recorded.geometry[real], -1),
        busy.mean(axis=0),
        (profile.clock.end[events] - recorded.start[events]).mean(axis=0),
        shares.std(axis=0) / np.maximum(shares.mean(axis=0), 1e-12),
        [],
    )


def _gaps(
    trace: ComparedTrace, gaps: StepGaps, events: Indices, steps: Positions, real: int
) -> list[tuple[int, int, float]]:
    """The real step's gaps, stretched so that each kind has the group's mean time."""
    profile, recorded = trace.profile, trace.profile.clock.gaps
    own = np.flatnonzero(np.isin(gaps.step, steps) & ~gaps.is_wait)
    event, cause, length = recorded.event[own], recorded.cause[own], gaps.length[own]
    is_long = np.array([x.is_long for x in recorded.causes], bool)[cause]
    in_layer = profile.layer[event] >= 0
    kind, examples = number_distinct(cause, in_layer * 1, np.where(is_long, trace.pair[event], -1))
    wanted = np.bincount(kind, length) / len(steps)
    shown = np.flatnonzero(gaps.step[own] == real)
    present = np.bincount(kind[shown], length[shown], len(wanted))
    column = {int(x): number for number, x in enumerate(events)}
    of_pair: dict[int, int] = {
        int(pair): number for number, pair in reversed(list(enumerate(trace.pair[events])))
    }

    def before(gap: int) -> int:
        alike = int(np.argmax((profile.layer[events] >= 0) == in_layer[gap]))
        return of_pair.get(int(trace.pair[event[gap]]), alike)

    found = [
        (
            column[int(event[gap])] if int(event[gap]) in column else before(gap),
            int(cause[gap]),
            float(length[gap] * wanted[kind[gap]] / present[kind[gap]]),
        )
        for gap in shown.tolist()
    ]
    for missing in np.flatnonzero(present == 0).tolist():
        gap = int(examples[missing])
        found.append((before(gap), int(cause[gap]), float(wanted[missing])))
    return sorted(found)
