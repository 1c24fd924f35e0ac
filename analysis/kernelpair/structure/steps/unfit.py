"""Finds the steps that are unfit to compare: cut short, or missing kernels."""

from __future__ import annotations

from kernelpair.model.profile import LOST_KERNELS, NO_LAYERS, PARTIAL, Step
from kernelpair.model.trace import Trace
from kernelpair.structure.steps.annotations import CAPTURE_PHASE
from kernelpair.structure.steps.lost_kernels import Losses, sizes_agree
from kernelpair.structure.steps.measure import TRAINING_PHASES, Draft

_TOLERATED_LOSS = 0.005  # of a step's kernels; an empty tensor launches nothing


def find_flaws(trace: Trace, drafts: list[Draft], steps: list[Step], losses: Losses) -> list[str]:
    last_is_cut = trace.is_truncated and not sizes_agree(drafts[-1], drafts[:-1])
    whole = [x for x in drafts if x.is_whole]
    has_layers = {x.phase for x in whole if x.shape.stack_sizes}
    infers = any(phase not in TRAINING_PHASES for phase in has_layers)
    trains = any(x.phase == "backward" for x in drafts)
    real = [i for i, x in enumerate(drafts) if not x.left_over]
    edges = {*real[:1], *real[-1:]}
    flaws = []
    for index, (draft, step) in enumerate(zip(drafts, steps, strict=True)):
        missing = int(losses.launches[index] + losses.untimed[index])
        lost = (
            missing > _TOLERATED_LOSS * step.kernels or losses.graphs[index] or losses.thin[index]
        )
        layers_expected = draft.phase in has_layers or (infers and not trains)
        # A head can look like the start of a layer, but a step as long as a whole one is whole.
        is_open = index in edges and draft.shape.is_open and not sizes_agree(draft, whole)
        is_cut = is_open or (index in edges and _is_short(index, drafts, steps))
        if draft.left_over or is_cut or (last_is_cut and draft is drafts[-1]):
            flaws.append(PARTIAL)
        elif draft.phase == CAPTURE_PHASE:
            flaws.append(CAPTURE_PHASE)
        elif lost:
            flaws.append(LOST_KERNELS)
        elif not step.kernels or (layers_expected and not draft.shape.stack_sizes):
            flaws.append(NO_LAYERS)
        else:
            flaws.append("")
    return flaws


def _is_short(index: int, drafts: list[Draft], steps: list[Step]) -> bool:
    """Whether the first or last step lacks work that the other steps of its phase all have."""
    draft, step = drafts[index], steps[index]
    peers = [
        i
        for i in range(1, len(drafts) - 1) or range(len(drafts))
        if i != index and steps[i].phase == step.phase and not drafts[i].left_over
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
        return size < 0.98 * usual.size
    # Same layers: it is short if the work before or after them is, by enough to matter.
    edge = 0 if index < smallest else -1
    own, full = (x.shape.blocks[edge] for x in (draft, usual))
    outside = own.stop - own.start if own.layer is None else 0
    lacks = full.layer is None and outside < (full.stop - full.start) / 2
    return lacks and step.busy_us < 0.99 * min(steps[i].busy_us for i in peers)
