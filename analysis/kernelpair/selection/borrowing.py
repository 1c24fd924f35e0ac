"""Lets each trace learn from the other: the names of its phases, and what a whole step is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from math import log
from statistics import median

from kernelpair.model.kernel import HEAVY
from kernelpair.model.profile import FORWARD, PARTIAL, Profile, Step
from kernelpair.model.warnings import steps as codes
from kernelpair.selection.size_classes import time_classes
from kernelpair.support.text import count, listed

_SERVING = ("prefill", "decode", "mixed", "diffusion")
_GUESSES = ("tokens", "times")
_NEAR_TOKENS = log(1.5)
_NEAR_TIME = log(3)
_LEAST_KERNELS = 20  # fewer may be a part of a longer step by chance
_ENDS = {"pooling", "embedding", "loss", "sampling"}
_LANDMARKS = HEAVY | _ENDS


def with_borrowed(profiles: list[Profile], wanted: str | None) -> list[Profile]:
    """`wanted` is the phase that the user asked for."""
    if wanted == FORWARD:
        return [_as_forward(profile) for profile in profiles]
    if len(profiles) == 2:
        a, b = _with_phases(*profiles), _with_phases(*profiles[::-1])
        return [_with_cuts(a, b), _with_cuts(b, a)]
    return profiles


def _as_forward(profile: Profile) -> Profile:
    """`--phase forward` means every step whose phase no label or kernel names."""
    steps = (
        replace(x, phase=FORWARD, phase_source="") if x.phase_source in ("frames", *_GUESSES) else x
        for x in profile.steps
    )
    return replace(profile, steps=tuple(steps))


def _with_phases(own: Profile, other: Profile) -> Profile:
    """Steps with no phase, or a guessed one, take that of the other's steps of their size."""
    untold = [x for x in own.steps if x.phase == FORWARD and not x.phase_source and not x.flaw]
    guessed = [x for x in own.steps if x.phase_source in _GUESSES]
    lenders: dict[str, list[Step]] = defaultdict(list)
    for step in other.steps:
        if step.phase in _SERVING and not step.flaw:
            lenders[step.phase].append(step)
    if not lenders or not untold + guessed:
        return own
    names = _by_tokens(untold, lenders)
    labelled = {x: steps for x, steps in lenders.items() if steps[0].phase_source == "label"}
    names |= _by_tokens(guessed, labelled)
    if not all(x.tokens for steps in (untold, *lenders.values()) for x in steps):
        names = _by_time(untold, lenders, {x.phase for x in own.steps}) | names
    names = {index: name for index, name in names.items() if name != own.steps[index].phase}
    if not names:
        return own
    steps = (
        replace(x, phase=names[x.index], phase_source="other trace") if x.index in names else x
        for x in own.steps
    )
    note = codes.BORROWED_PHASES(
        f"{count(len(names), 'step')} took the phase of the other trace's steps of like size: "
        f"{listed(sorted(set(names.values())))}.",
        step=min(names),
    )
    return replace(own, steps=tuple(steps), warnings=(*own.warnings, note))


def _by_tokens(steps: list[Step], lenders: dict[str, list[Step]]) -> dict[int, str]:
    sizes = {(x.tokens, name) for name, own in lenders.items() for x in own if x.tokens}
    names = {}
    for tokens in {step.tokens for step in steps if step.tokens} if sizes else ():
        distance, name = min((abs(log(size / tokens)), name) for size, name in sizes)
        if distance <= _NEAR_TOKENS:
            names[tokens] = name
    return {step.index: names[step.tokens] for step in steps if step.tokens in names}


def _by_time(steps: list[Step], lenders: dict[str, list[Step]], told: set[str]) -> dict[int, str]:
    """One long step and nine short ones, against a prefill and nine decodes."""

    def time(group: list[Step]) -> float:
        return log(1 + median(step.busy_us for step in group))

    times = {name: time(own) for name, own in lenders.items()}
    ranked = sorted(times.keys() - told, key=times.__getitem__, reverse=True)
    classes = time_classes(steps) if steps else []
    names: dict[int, str] = {}
    for rank, group in enumerate(classes):
        distance, name = min((abs(time(group) - x), name) for name, x in times.items())
        # Where the classes match the phases in number, a GPU's speed does not matter.
        if len(classes) == len(ranked) > 1:
            distance, name = 0, ranked[rank]
        if distance <= _NEAR_TIME:
            names |= dict.fromkeys((step.index for step in group), name)
    return names


def _with_cuts(own: Profile, other: Profile) -> Profile:
    """The only step of a phase is cut if the other trace's step runs it, and more beyond it."""
    sound = [step for step in own.steps if not step.flaw]
    cut = []
    for step in {own.steps[0], own.steps[-1]}:
        theirs = [x for x in other.steps if x.phase == step.phase and not x.flaw]
        alone = [x for x in sound if x.phase == step.phase] == [step]
        if alone and theirs and not step.label and _is_part(own, step, other, theirs[0]):
            cut.append(step)
    if not cut:
        return own
    steps = (
        replace(x, flaw=PARTIAL if x in cut else x.flaw, iteration=None)
        if x in cut or (x.iteration is not None and x.iteration in {y.iteration for y in cut})
        else x
        for x in own.steps
    )
    notes = (
        codes.PARTIAL_STEP(
            f"Step {x.index} runs only a part of what the other trace's {x.phase} runs.",
            step=x.index,
        )
        for x in sorted(cut, key=lambda x: x.index)
    )
    return replace(own, steps=tuple(steps), warnings=(*own.warnings, *notes))


def _is_part(own: Profile, step: Step, other: Profile, whole: Step) -> bool:
    """By all operations; or, since vendors differ in the light ones, by the landmarks."""
    ours, theirs = _operations(own, step), _operations(other, whole)
    filters: list[Callable[[str], bool]] = [bool, _LANDMARKS.__contains__]
    for keeps in filters if len(ours) >= _LEAST_KERNELS else ():
        part, full = (" " + "".join(f"{x} " for x in ops if keeps(x)) for ops in (ours, theirs))
        start = full.rfind(part) if step.index == 0 else full.find(part)
        before, after = full[:start].split(), full[start + len(part) :].split()
        at_edges = (not before or step.index == 0) and (not after or step is own.steps[-1])
        # A shallower model lacks heavy kernels too, but has the same stem and head.
        missing = {*before, *after}
        is_plain = keeps is bool and other.stack_sizes in ((), own.stack_sizes)
        telling = missing & HEAVY and (missing & _ENDS or is_plain)
        if start >= 0 and at_edges and telling and part.strip():
            return True
    return False


def _operations(profile: Profile, step: Step) -> list[str]:
    sequence = next(x for x in profile.sequences if step.index in x.steps)
    kernels = (profile.sites[site].kernel for site in sequence.sites.tolist())
    return [kernel.op for kernel in kernels if not (kernel.helper or kernel.runtime)]
