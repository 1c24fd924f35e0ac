"""Chooses the steps to compare: like with like, and without warm-up steps or accidents."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.comparison import ITERATION
from kernelpair.model.options import Options
from kernelpair.model.profile import FORWARD, LOST_KERNELS, PARTIAL, STALLED, Profile, Step
from kernelpair.selection.laps import Lap, Sample, Selection
from kernelpair.selection.outliers import OUTLIER, without_accidents
from kernelpair.selection.size_classes import size_classes
from kernelpair.selection.weights import under_common_weights
from kernelpair.support.errors import InputError

OTHER_BATCH = "other batch size"
OTHER_PHASE = "phase not compared"
OUT_OF_RANGE = "outside --steps"


@dataclass(frozen=True, eq=False)
class Choice:
    """Each inner list has an entry for each trace."""

    phases: list[list[Selection]]  # the one with the most time first
    iterations: list[Sample]  # empty unless every trace has a whole training iteration
    set_aside: list[list[str]]  # for each step: why it is not counted, or empty

    def is_part(self, selections: list[Selection]) -> bool:
        """Whether these steps make up the iterations."""
        return bool(self.iterations) and all(_in_iterations(x.steps) for x in selections)

    def weights(self, side: int) -> NDArray[np.float64]:
        weights = np.zeros(len(self.set_aside[side]))
        for selections in self.phases:
            weights[[step.index for step in selections[side].steps]] = selections[side].weights
        return weights


def _in_iterations(steps: list[Step]) -> bool:
    return any(step.iteration is not None for step in steps)


def select(profiles: list[Profile], options: Options) -> Choice:
    reasons = [[step.flaw or OTHER_PHASE for step in profile.steps] for profile in profiles]
    phases = [_candidates(*given, options) for given in zip(profiles, reasons, strict=True)]
    iterations = _iterations(profiles, reasons, options.phase)
    matched = _matching_phases(profiles, phases, None if iterations else options.phase)
    chosen = []
    for names in matched:
        sides = [own[name] for own, name in zip(phases, names, strict=True)]
        if iterations and all(map(_in_iterations, sides)):
            chosen += _parts(profiles, sides, reasons)
        elif options.phase != ITERATION:
            chosen += _by_size(profiles, sides, reasons)
    chosen.sort(key=lambda sides: -sum(step.all_busy_us for x in sides for step in x.steps))
    return Choice(chosen, iterations, reasons)


def _counted(sides: list[list[Lap]], reasons: list[list[str]], *, mixed: bool) -> list[list[Lap]]:
    """Notes in `reasons` what became of each step. In a `mixed` set, no lap is an outlier."""
    found = [(laps, {}) for laps in sides] if mixed else without_accidents(sides)
    weighted = under_common_weights([laps for laps, _ in found])
    for why, (usual, odd), kept in zip(reasons, found, weighted, strict=True):
        fates = [*odd.items(), *((x, OTHER_BATCH) for x in usual), *((x, "") for x in kept)]
        for lap, reason in fates:
            for step in lap.steps:
                why[step.index] = reason
    return weighted


def _iterations(
    profiles: list[Profile], reasons: list[list[str]], wanted: str | None
) -> list[Sample]:
    sides = []
    for profile, why in zip(profiles, reasons, strict=True):
        parts = (step for step in profile.steps if step.iteration is not None)
        laps = [Lap(tuple(steps)) for _, steps in groupby(parts, lambda step: step.iteration)]
        left_out = OUT_OF_RANGE, STALLED
        sides.append([x for x in laps if all(why[y.index] not in left_out for y in x.steps)])
    if wanted not in (None, ITERATION) or not all(sides):
        return []
    return list(map(Sample, profiles, _counted(sides, reasons, mixed=False)))


def _parts(
    profiles: list[Profile], sides: list[list[Step]], reasons: list[list[str]]
) -> list[list[Selection]]:
    """A part of training counts unless its iteration was set aside."""
    selections = []
    for profile, steps, why in zip(profiles, sides, reasons, strict=True):
        kept = [step for step in steps if why[step.index] in ("", OTHER_PHASE)]
        selections.append(Selection(profile, [Lap((step,)) for step in kept]))
        for step in kept:
            why[step.index] = ""
    return [selections] if all(x.laps for x in selections) else []


def _by_size(
    profiles: list[Profile], sides: list[list[Step]], reasons: list[list[str]]
) -> list[list[Selection]]:
    """Where nothing gives the batch size, long steps are set against long ones."""
    counts_tokens = all(step.tokens for steps in sides for step in steps)
    classes = [
        [steps] if counts_tokens or any(x.batch for x in steps) else size_classes(profile, steps)
        for profile, steps in zip(profiles, sides, strict=True)
    ]
    mixed = [False] * len(sides)
    if len(set(map(len, classes))) > 1:  # a step that stands alone may be an accident after all
        classes = [[group for group in own if len(group) > 1] or own for own in classes]
    if len(set(map(len, classes))) > 1:
        mixed, classes = [len(own) > 1 for own in classes], [[steps] for steps in sides]
    for why, steps in zip(reasons, sides, strict=True):
        for step in steps:
            why[step.index] = OUTLIER
    count = len(classes[0])
    names = {1: [""], 2: ["long steps", "short steps"]}.get(count)
    chosen = []
    for rank, size in enumerate(names or [f"size {x + 1} of {count}" for x in range(count)]):
        laps = [[Lap((step,)) for step in own[rank]] for own in classes]
        laps = _counted(laps, reasons, mixed=any(mixed))
        chosen.append(list(map(Selection, profiles, laps, [size] * len(laps), mixed)))
    return chosen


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
    usable += [x for x in steps if x.flaw in (LOST_KERNELS, STALLED) and x.phase not in sound]
    # Where the recording cuts most of its work, the longest piece of each phase stands in.
    sound = {step.phase for step in usable}
    cut = [x for x in steps if x.flaw == PARTIAL and x.phase not in sound]
    if sum(x.busy_us for x in cut) > sum(x.busy_us for x in usable):
        usable += {x.phase: x for x in sorted(cut, key=lambda x: x.kernels)}.values()
    phases = defaultdict(list)
    for step in usable or [max(steps, key=lambda x: x.kernels)]:
        phases[step.phase].append(step)
    return phases


def _matching_phases(
    profiles: list[Profile], phases: list[dict[str, list[Step]]], wanted: str | None
) -> list[tuple[str, ...]]:
    if wanted is not None:
        names = []
        for profile, own in zip(profiles, phases, strict=True):
            # A trace that does not show its phase may be of the one that the other shows.
            untold = list(own) == [FORWARD] and any(wanted in other for other in phases)
            if wanted not in own and not untold:
                cause = f"It has no whole step of the phase {wanted!r}."
                raise InputError(profile.trace.path, cause, f"Choose from: {', '.join(own)}.")
            names.append(FORWARD if untold else wanted)
        return [tuple(names)]
    if shared := [name for name in sorted(phases[0]) if all(name in own for own in phases)]:
        return [(name,) * len(phases) for name in shared]

    def distance(names: tuple[str, str]) -> float:
        a, b = (
            np.median([x.busy_us for x in own[n]]) for own, n in zip(phases, names, strict=True)
        )
        return float(abs(np.log(a + 1) - np.log(b + 1)))

    return [min(((a, b) for a in phases[0] for b in phases[1]), key=distance)]
