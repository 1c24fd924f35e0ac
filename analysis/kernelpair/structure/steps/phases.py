"""Names each step's phase: by its label, the engine's frames, its kernels, tokens or time."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import groupby, pairwise
from statistics import median

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.model.host import HostKind
from kernelpair.model.profile import Step
from kernelpair.model.trace import LaunchKind, Trace
from kernelpair.structure.steps.annotations import CAPTURE_PHASE
from kernelpair.structure.steps.drafts import Draft
from kernelpair.support.arrays import Indices

# SGLang's runner and attention backends, and Transformers' generate. The outermost call decides:
# a backend may serve a verification with its `forward_extend`.
_FRAME = re.compile(
    r"\): _?(?:(?P<prefill>forward_extend|forward_split_prefill|prefill)"
    r"|(?P<decode>forward_decode|decode_one_token|verify))$"
)
_CAPTURE = re.compile(r"^capture_\d+_|Stream(Begin|End)Capture|GraphInstantiate|: capture_end$")
_FEW = 1000  # GPU events
_PREFILL_FACTOR = 3  # times as long as decoding
_DROP = 4  # times fewer tokens, from a prompt to the step after it
_LARGEST_DECODE = 512  # tokens
_STEADY = 0.75  # of the steps of decoding have no more tokens than the one before


def with_phases(
    steps: list[Step], drafts: list[Draft], trace: Trace, run: Run, launch: Indices
) -> list[Step]:
    if _is_capture(trace, drafts):
        return [replace(step, phase=CAPTURE_PHASE, phase_source="label") for step in steps]
    steps = _from_frames(steps, drafts, trace, launch)
    steps = _beside_decoding(steps, drafts)
    if run.count(t.SAMPLING | t.DECODE | t.POSITIONAL):
        steps = _from_tokens(steps, drafts)
    if run.count(t.SAMPLING):
        steps = _from_times(steps, drafts, run)
    return _by_model(steps, drafts, run)


def _is_capture(trace: Trace, drafts: list[Draft]) -> bool:
    """While a graph is captured its kernels do not run, so only a few around it are recorded."""
    if LaunchKind.GRAPH in trace.launches.kind or any(x.shape.stack_sizes for x in drafts):
        return False
    names = (trace.names[x] for x in np.unique(trace.host.name).tolist())
    return drafts[-1].stop < _FEW and any(map(_CAPTURE.search, names))


def _from_frames(
    steps: list[Step], drafts: list[Draft], trace: Trace, launch: Indices
) -> list[Step]:
    host = trace.host
    frames = np.unique(host.name[host.kind == HostKind.PYTHON]).tolist()
    said = {x: found.lastgroup for x in frames if (found := _FRAME.search(trace.names[x]))}
    calls = np.flatnonzero(np.isin(host.name, list(said)))
    if not len(calls):
        return steps
    first, stop = (
        np.searchsorted(launch, np.searchsorted(trace.launches.start, x[calls]))
        for x in (host.start, host.end)
    )
    outermost = (stop > first) & (first >= np.maximum.accumulate(np.append(0, stop))[:-1])
    calls, first = calls[outermost], first[outermost]
    owners = np.searchsorted([x.start for x in drafts], first, "right") - 1
    phases = defaultdict(set)
    for owner, name in zip(owners.tolist(), host.name[calls].tolist(), strict=True):
        phases[owner].add(str(said[name]))
    # The kernels' word stands: a decode kernel beside a prefill frame shows a mixed step.
    return [
        replace(step, phase=min(own), phase_source="frames")
        if len(own := phases[step.index]) == 1 and not step.phase_source
        else step
        for step in steps
    ]


def _beside_decoding(steps: list[Step], drafts: list[Draft]) -> list[Step]:
    """A step that lacks the decode kernels of others, and takes far longer, is a prefill."""
    decodes = defaultdict(list)
    for step, draft in zip(steps, drafts, strict=True):
        if draft.shape.mixers_decode and not draft.shape.is_open and draft.shape.stack_sizes:
            decodes[draft.shape.stack_sizes].append(step.busy_us)
    slower = {sizes: _PREFILL_FACTOR * median(times) for sizes, times in decodes.items()}
    return [
        replace(step, phase="prefill", phase_source="kernels")
        if not step.phase_source and step.busy_us > slower.get(draft.shape.stack_sizes, np.inf)
        else step
        for step, draft in zip(steps, drafts, strict=True)
    ]


def _from_tokens(steps: list[Step], drafts: list[Draft]) -> list[Step]:
    """A model that generates text: 900 tokens, then 4, 4, 4, 3, 3, is a prefill and five decodes.

    Steps of one size alone could be either, unless that size is one token.
    """
    known = [x for x in steps if x.tokens and not drafts[x.index].shape.part]
    runs = [(size or 0, list(own)) for size, own in groupby(known, lambda x: x.tokens)]
    guesses: dict[int, str] = {}
    for (size, own), (following, _) in pairwise([*runs, (_LARGEST_DECODE, [])]):
        is_prompt = size > _LARGEST_DECODE or (len(own) < 3 and size >= _DROP * following)
        guesses |= dict.fromkeys((x.index for x in own), "prefill" if is_prompt else "decode")
    falls = [
        (y.tokens or 0) <= (x.tokens or 0)
        for x, y in pairwise(known)
        if guesses[x.index] == guesses[y.index] == "decode"
    ]
    shown = "prefill" in guesses.values() or any(x.phase == "decode" for x in known)
    generates = shown and len(falls) > 0 and np.mean(falls) >= _STEADY
    return [
        replace(step, phase=guesses[step.index], phase_source="tokens")
        if step.index in guesses and not step.phase_source and (generates or step.tokens == 1)
        else step
        for step in steps
    ]


def _from_times(steps: list[Step], drafts: list[Draft], run: Run) -> list[Step]:
    """One long step that samples, then many short ones with other GEMMs: a prompt and its reply."""
    own = [
        x for x in steps if drafts[x.index].is_whole and run[drafts[x.index].part].count(t.MIXER)
    ]
    if not own or all(x.tokens for x in own) or any(x.phase_source for x in own):
        return steps
    usual = sorted(own, key=lambda x: x.busy_us)[len(own) // 2]
    long = {x.index for x in own if x.busy_us > _PREFILL_FACTOR * usual.busy_us}

    def heavy(index: int) -> set[int]:
        kernels = run[drafts[index].part]
        return set(kernels.tokens[kernels.where(t.HEAVY)].tolist())

    # A slow first step with the same kernels is a warm-up.
    if (
        not 0 < _DROP * len(long) <= len(own)
        or len({drafts[x.index].shape.stack_sizes for x in own}) > 1
        or any(heavy(index) <= heavy(usual.index) for index in long)
    ):
        return steps
    guesses = {x.index: "prefill" if x.index in long else "decode" for x in own}
    return [
        replace(x, phase=guesses[x.index], phase_source="times") if x.index in guesses else x
        for x in steps
    ]


def _by_model(steps: list[Step], drafts: list[Draft], run: Run) -> list[Step]:
    """Passes through different models, such as a text encoder and a denoiser, differ in phase."""
    designs: dict[str, Counter[tuple[int, ...]]] = defaultdict(Counter)
    examples = {}
    for step, draft in zip(steps, drafts, strict=True):
        if draft.shape.stack_sizes and draft.is_whole:
            designs[step.phase][draft.shape.stack_sizes] += draft.size
            examples[step.phase, draft.shape.stack_sizes] = draft
    usual = {phase: sizes.most_common(1)[0][0] for phase, sizes in designs.items()}
    real = [x for x in drafts if not x.left_over]
    named = []
    for step, draft in zip(steps, drafts, strict=True):
        sizes = draft.shape.stack_sizes
        main = usual.get(step.phase, sizes)
        differs = len(sizes) != len(main) or abs(sum(sizes) - sum(main)) > sum(main) / 4
        is_other = bool(sizes) and draft.is_whole and differs and not draft.shape.part
        if is_other and (draft is real[0] or draft is real[-1]) and sum(sizes) < sum(main):
            # With the same kernels, it is a pass through the same model that the recording cut.
            is_other = not np.isin(
                run.tokens[draft.part], run.tokens[examples[step.phase, main].part]
            ).all()
        named.append(
            replace(step, phase=f"{step.phase}:{'+'.join(map(str, sizes))}") if is_other else step
        )
    return named
