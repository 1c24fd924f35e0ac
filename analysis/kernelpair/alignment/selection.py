"""Chooses the steps to compare: like with like, and without warm-up steps or outliers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernelpair.model.options import Options
from kernelpair.model.problems import InputError
from kernelpair.model.profile import LOST_KERNELS, PARTIAL, Profile, Sequence, Step
from kernelpair.model.trace import Indices
from kernelpair.structure.steps import UNKNOWN_PHASE

WARM_UP = "warm-up"
OUTLIER = "outlier"
OTHER_BATCH = "other batch size"
OTHER_PHASE = "phase not compared"
OUT_OF_RANGE = "outside --steps"

Workload = tuple[int | None, int | None]  # batch and tokens
_DEVIATIONS = 5
_LEAST_EXCESS = 0.2
_MOST_OUTLIERS = 1 / 3  # more than this is a second kind of step, not an accident


@dataclass(frozen=True, eq=False)
class Selection:
    """The counted steps of one phase of one trace."""

    profile: Profile
    steps: list[Step]

    @property
    def phase(self) -> str:
        return self.steps[0].phase

    @property
    def is_partial(self) -> bool:
        return self.steps[0].flaw == PARTIAL

    @cached_property
    def column_of_step(self) -> Indices:
        columns = np.full(len(self.profile.steps), -1, np.int32)
        columns[[step.index for step in self.steps]] = np.arange(len(self.steps))
        return columns

    @cached_property
    def sequences(self) -> list[tuple[Sequence, Indices]]:
        """Each sequence with its counted rows, the most frequent first."""
        found = [
            (sequence, np.flatnonzero(self.column_of_step[sequence.steps] >= 0).astype(np.int32))
            for sequence in self.profile.sequences
        ]
        return sorted((x for x in found if len(x[1])), key=lambda x: -len(x[1]))

    def keys(self) -> Iterator[tuple[int, int | None]]:
        for sequence, _ in self.sequences:
            yield from ((block.stack, block.layer) for block in sequence.blocks)


def workload(step: Step) -> Workload:
    return step.batch, step.tokens


def select(
    profiles: list[Profile], options: Options
) -> tuple[list[list[Selection]], list[list[str]]]:
    """For each phase, a Selection of each trace; and for each trace, why a step is set aside."""
    reasons = [[step.flaw or OTHER_PHASE for step in profile.steps] for profile in profiles]
    phases = [_candidates(*given, options) for given in zip(profiles, reasons, strict=True)]
    chosen = []
    for names in _matching_phases(profiles, phases, options.phase):
        sides = [own[name] for own, name in zip(phases, names, strict=True)]
        selections = []
        for profile, why, steps, alike in zip(profiles, reasons, sides, _alike(sides), strict=True):
            odd = _odd_steps(alike)
            for step in steps:
                why[step.index] = OTHER_BATCH
            for step in alike:
                why[step.index] = odd.get(step.index, "")
            selections.append(Selection(profile, [x for x in alike if x.index not in odd]))
        chosen.append(selections)
    chosen.sort(key=lambda sides: -sum(step.busy_us for x in sides for step in x.steps))
    return chosen, reasons


def _candidates(profile: Profile, reasons: list[str], options: Options) -> dict[str, list[Step]]:
    steps = [step for step in profile.steps if step.kernels]
    if options.steps is not None:
        for step in profile.steps:
            if step.index not in options.steps:
                reasons[step.index] = OUT_OF_RANGE
        steps = [step for step in steps if step.index in options.steps]
        if not steps:
            cause = f"--steps selects none of its steps, which are 0 to {len(profile.steps) - 1}."
            raise InputError(profile.trace.path, cause, "Choose a range within them.")
    usable = [x for x in steps if not x.flaw]
    sound = {step.phase for step in usable}
    usable += [x for x in steps if x.flaw == LOST_KERNELS and x.phase not in sound]
    phases = defaultdict(list)
    for step in usable or [max(steps, key=lambda x: (x.flaw == PARTIAL, x.kernels))]:
        phases[step.phase].append(step)
    return phases


def _matching_phases(
    profiles: list[Profile], phases: list[dict[str, list[Step]]], wanted: str | None
) -> list[tuple[str, ...]]:
    if wanted is not None:
        names = []
        for profile, own in zip(profiles, phases, strict=True):
            # A trace that does not show its phase may be of the one that the other shows.
            untold = list(own) == [UNKNOWN_PHASE] and any(wanted in other for other in phases)
            if wanted not in own and not untold:
                cause = f"It has no whole step of the phase {wanted!r}."
                raise InputError(profile.trace.path, cause, f"Choose from: {', '.join(own)}.")
            names.append(UNKNOWN_PHASE if untold else wanted)
        return [tuple(names)]
    if shared := [name for name in sorted(phases[0]) if all(name in own for own in phases)]:
        return [(name,) * len(phases) for name in shared]

    def distance(names: tuple[str, str]) -> float:
        a, b = (
            np.median([x.busy_us for x in own[n]]) for own, n in zip(phases, names, strict=True)
        )
        return float(abs(np.log(a + 1) - np.log(b + 1)))

    return [min(((a, b) for a in phases[0] for b in phases[1]), key=distance)]


def _alike(sides: list[list[Step]]) -> list[list[Step]]:
    """Unless both traces have the same mix of workloads, keep the one that they share most."""
    if len(sides) == 1:
        return sides
    for key in (
        workload,
        lambda step: (step.batch, None) if step.phase == "decode" else (None, None),
    ):
        a, b = (Counter(key(step) for step in steps) for steps in sides)
        shared = sorted((x for x in a if x in b and x != (None, None)), key=repr)
        if sum(abs(a[x] / a.total() - b[x] / b.total()) for x in a | b) < 0.04 and shared:
            return [[step for step in steps if key(step) in shared] for steps in sides]
        if shared:
            best = max(shared, key=lambda x: (min(a[x], b[x]), x[1] or 0, x[0] or 0))
            return [[step for step in steps if key(step) == best] for steps in sides]
    return sides


def _odd_steps(steps: list[Step]) -> dict[int, str]:
    """Steps that take far longer, or far less, than the others of their workload."""
    by_workload = defaultdict(list)
    for step in steps:
        by_workload[workload(step)].append(step)
    odd = {}
    for group in by_workload.values():
        if len(group) < 3:
            continue
        busy, wall = np.array([(step.busy_us, step.wall_us) for step in group]).T
        deviation = np.abs(busy - np.median(busy))
        limit = max(_DEVIATIONS * 1.4826 * np.median(deviation), _LEAST_EXCESS * np.median(busy))
        unusual = (deviation > limit) | (wall > 3 * np.median(wall))
        if unusual.mean() <= _MOST_OUTLIERS:
            slow = unusual & ((busy > np.median(busy)) | (wall > np.median(wall)))
            warming = np.logical_and.accumulate(slow) & (group[0] is steps[0])
            for index in np.flatnonzero(unusual).tolist():
                odd[group[index].index] = WARM_UP if warming[index] else OUTLIER
    return odd
