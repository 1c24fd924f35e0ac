"""Finds the steps that are unfit to compare: cut short, or missing kernels."""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from itertools import groupby

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.model.profile import (
    BACKWARD,
    EPILOGUE,
    LOST_KERNELS,
    NO_LAYERS,
    OUTSIDE,
    PARTIAL,
    PROLOGUE,
    Step,
)
from kernelpair.model.trace import Trace
from kernelpair.structure.layers.stacks import REPETITION
from kernelpair.structure.repeats import common_start
from kernelpair.structure.steps.annotations import CAPTURE_PHASE
from kernelpair.structure.steps.drafts import FINISHING, Draft
from kernelpair.structure.steps.lost_kernels import Losses, sizes_agree

_TOLERATED_LOSS = 0.005  # of a step's kernels; an empty tensor launches nothing
_LAYERS_WEIGH = 2  # a phase has layers if steps with them hold a third of its time
_MAIN_WORK = 0.2  # of the recording's busy time


def find_flaws(
    trace: Trace, drafts: list[Draft], steps: list[Step], losses: Losses, run: Run
) -> list[str]:
    last_is_cut = trace.is_truncated and not sizes_agree(drafts[-1], drafts[:-1])
    whole = [x for x in drafts if x.is_whole]
    balance: dict[str, float] = defaultdict(float)
    for draft, step in zip(drafts, steps, strict=True):
        if draft.is_whole:
            balance[draft.phase] += step.busy_us * (
                _LAYERS_WEIGH if draft.shape.stack_sizes else -1
            )
    has_layers = {phase for phase, time in balance.items() if time > 0}
    infers = has_layers and not any(x.phase == BACKWARD for x in drafts)
    real = [i for i, x in enumerate(drafts) if not x.left_over]
    seams = [part.start_ns for part in trace.parts[1:]]
    files = [list(own) for _, own in groupby(real, lambda i: bisect(seams, steps[i].start_ns))]
    firsts, lasts = {own[0] for own in files}, {own[-1] for own in files}
    edges = firsts | lasts
    busy = sum(step.busy_us for step in steps)
    hides = run.count(t.OPAQUE)
    flaws = []
    for index, (draft, step) in enumerate(zip(drafts, steps, strict=True)):
        missing = int(losses.launches[index] + losses.untimed[index])
        lost = (
            missing > _TOLERATED_LOSS * step.kernels
            or losses.graphs[index]
            or losses.thin[index]
            or losses.hollow[index]
        )
        is_outer = draft.phase in (PROLOGUE, EPILOGUE)
        layers_expected = (draft.phase in has_layers or infers) and not is_outer
        layers_expected = layers_expected and not (hides and run[draft.part].count(t.OPAQUE))
        is_cut = (
            index in edges
            and not is_outer
            and (
                # A head can look like a layer's start, but a step as long as a whole one is whole.
                (draft.shape.is_open and not sizes_agree(draft, whole))
                or _is_short(index, drafts, steps, run, edges, first=index in firsts)
                or _ends_in_a_layer(
                    draft, run[draft.part], first=index in firsts, last=index in lasts
                )
            )
        )
        if draft.left_over or is_cut or (last_is_cut and draft is drafts[-1]):
            flaws.append(PARTIAL)
        elif step.phase == CAPTURE_PHASE:
            flaws.append(CAPTURE_PHASE)
        elif is_outer and not _matters(draft, run[draft.part], busy):
            flaws.append(OUTSIDE)
        elif lost:
            flaws.append(LOST_KERNELS)
        elif not step.kernels or (layers_expected and not draft.shape.stack_sizes):
            flaws.append(NO_LAYERS)
        else:
            flaws.append("")
    return flaws


def _matters(draft: Draft, run: Run, busy_us: float) -> bool:
    """A VAE after a denoiser does. Filling a benchmark's inputs does not."""
    assert run.durations is not None
    work = run.durations[run.traits & (t.HEAVY | t.UNKNOWN) != 0].sum() / 1000
    is_model = draft.phase == EPILOGUE and run.count(t.HEAVY) >= FINISHING
    return is_model or bool(work > _MAIN_WORK * busy_us)


def _ends_in_a_layer(draft: Draft, run: Run, *, first: bool, last: bool) -> bool:
    """Whether all that precedes its layers is the end of one, or all that follows is a start.

    Module calls show only whole layers, so they do not tell that the recording cut another.
    """
    layers = draft.shape.layers
    if len(layers) < 2 or draft.shape.source == REPETITION:
        return False
    ends = [(run[: layers[0].start], layers[0], -1)] * first
    ends += [(run[layers[-1].stop :], layers[-1], 1)] * last
    for rest, layer, step in ends:
        shared = common_start(rest.tokens[::step], run.tokens[layer.start : layer.stop][::step])
        # A head is a norm and a GEMM, as the start of a layer is.
        if shared == len(rest) and (rest.count(t.MIXER) or rest.count(t.HEAVY) > 1):
            return True
    before, final = (run.tokens[x.start : x.stop] for x in layers[-2:])
    return (
        last
        and layers[-1].stop == len(run)
        and len(before) > len(final) + 1 > common_start(final, before) == len(final)
    )


def _is_short(
    index: int, drafts: list[Draft], steps: list[Step], run: Run, edges: set[int], *, first: bool
) -> bool:
    """Whether the first or last step lacks work that the other steps of its phase all have."""
    draft, step = drafts[index], steps[index]
    peers = [
        i
        for i in [x for x in range(len(drafts)) if x not in edges and not drafts[x].left_over]
        or edges
        if i != index and steps[i].phase == step.phase
    ]
    if not peers:
        return False
    size = draft.size
    smallest = min(peers, key=lambda i: drafts[i].size)
    usual = drafts[smallest]
    if size >= usual.size:
        return False
    if draft.shape.stack_sizes != usual.shape.stack_sizes:
        return sum(draft.shape.stack_sizes) < sum(usual.shape.stack_sizes)
    if not draft.shape.stack_sizes:
        # The first iteration of training has no gradients to clear, and is whole all the same.
        ours, theirs = (run[x.part].count(t.HEAVY | t.UNKNOWN) for x in (draft, usual))
        return ours < theirs if theirs else size < 0.98 * usual.size
    # Same layers: it is short if the work before or after them is, by enough to matter.
    edge = 0 if first else -1
    own, full = (x.shape.blocks[edge] for x in (draft, usual))
    outside = own.stop - own.start if own.layer is None else 0
    lacks = full.layer is None and outside < (full.stop - full.start) / 2
    return lacks and step.busy_us < 0.99 * min(steps[i].busy_us for i in peers)
