"""Chooses the steps to compare: like with like, and without warm-up steps or outliers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kernelpair.model.options import Options
from kernelpair.model.profile import LOST_KERNELS, PARTIAL, Profile, Sequence, Step
from kernelpair.selection.workloads import OUTLIER, odd_steps, same_batches, size_classes
from kernelpair.structure.steps.measure import UNKNOWN_PHASE
from kernelpair.support.arrays import Indices
from kernelpair.support.errors import InputError

OTHER_BATCH = "other batch size"
OTHER_PHASE = "phase not compared"
OUT_OF_RANGE = "outside --steps"


@dataclass(frozen=True, eq=False)
class Selection:
    """The counted steps of one phase of one trace."""

    profile: Profile
    steps: list[Step]
    size: str = ""  # `long steps`, where a phase is compared in several classes
    is_mixed: bool = False  # it holds steps of several sizes that the other trace cannot match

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


def select(
    profiles: list[Profile], options: Options
) -> tuple[list[list[Selection]], list[list[str]]]:
    """For each phase, a Selection of each trace; and for each trace, why a step is set aside."""
    reasons = [[step.flaw or OTHER_PHASE for step in profile.steps] for profile in profiles]
    phases = [_candidates(*given, options) for given in zip(profiles, reasons, strict=True)]
    chosen = []
    for names in _matching_phases(profiles, phases, options.phase):
        sides = [own[name] for own, name in zip(phases, names, strict=True)]
        alike = same_batches(sides)
        for why, steps, kept in zip(reasons, sides, alike, strict=True):
            for reason, members in ((OTHER_BATCH, steps), (OUTLIER, kept)):
                for step in members:
                    why[step.index] = reason
        for selections in _by_size(profiles, alike):
            chosen.append([_without_odd(*given) for given in zip(selections, reasons, strict=True)])
    chosen.sort(key=lambda sides: -sum(step.busy_us for x in sides for step in x.steps))
    return chosen, reasons


def _by_size(profiles: list[Profile], sides: list[list[Step]]) -> list[list[Selection]]:
    """Where no label gives the batch size, long steps are set against long ones."""
    classes = [size_classes(*given) for given in zip(profiles, sides, strict=True)]
    if len(set(map(len, classes))) > 1:  # a step that stands alone may be an accident after all
        classes = [[group for group in own if len(group) > 1] or own for own in classes]
    if len(set(map(len, classes))) > 1:
        given = zip(profiles, sides, classes, strict=True)
        return [[Selection(profile, steps, is_mixed=len(own) > 1) for profile, steps, own in given]]
    count = len(classes[0])
    sizes = {1: [""], 2: ["long steps", "short steps"]}.get(count)
    sizes = sizes or [f"size {rank + 1} of {count}" for rank in range(count)]
    return [
        [
            Selection(profile, own[rank], size)
            for profile, own in zip(profiles, classes, strict=True)
        ]
        for rank, size in enumerate(sizes)
    ]


def _without_odd(selection: Selection, reasons: list[str]) -> Selection:
    odd = {} if selection.is_mixed else odd_steps(selection.steps)
    for step in selection.steps:
        reasons[step.index] = odd.get(step.index, "")
    return replace(selection, steps=[step for step in selection.steps if step.index not in odd])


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
