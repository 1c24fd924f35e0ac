"""Counts the kernels that the profiler lost."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.model.profile import EPILOGUE, PROLOGUE
from kernelpair.model.trace import EventKind, LaunchKind, Trace
from kernelpair.structure.busy_time import Timing
from kernelpair.structure.steps.drafts import Draft
from kernelpair.structure.steps.graph_gaps import GraphGaps
from kernelpair.structure.steps.layout import Shape
from kernelpair.support.arrays import Indices, Mask, Nanoseconds

_ROUTINE_LOSS = 0.02  # of the kernel launches of a step


@dataclass(frozen=True)
class Losses:
    """What the profiler dropped, for each step."""

    launches: Indices  # kernel launches with no kernel
    graphs: Indices  # graph launches with no kernel
    untimed: Indices  # kernels with no time
    thin: Indices  # kernels that other replays of the same graph have
    hollow: Mask  # its graph replays, like all others, are mostly a gap
    gapped: Mask  # they have gaps, which may be lost kernels
    recorded: int  # launches of kernels and graphs, from the first step to the last
    beyond: int  # those before and after, which belong to steps of which nothing was recorded
    beyond_a_step: bool  # they are more than the end of a recording explains


def find_losses(
    trace: Trace, drafts: list[Draft], order: Indices, launch: Indices, run: Run, timing: Timing
) -> Losses:
    events, launches = trace.events, trace.launches
    first_launch = launch[[draft.start for draft in drafts]]

    def by_step(indices: np.ndarray) -> Indices:
        steps = np.maximum(np.searchsorted(first_launch, indices, side="right") - 1, 0)
        return np.bincount(steps, minlength=len(drafts)).astype(np.int32)

    results = np.bincount(events.launch + 1, minlength=len(launches) + 1)[1:]
    barren = results == 0
    # Kernels that lost their link to a launch, or have a neighbour's, are not lost themselves.
    later = order[sum(draft.size for draft in drafts if draft.left_over) :]
    orphans = np.count_nonzero(
        (events.launch[later] < 0) & (events.kind[later] == EventKind.KERNEL)
    )
    is_work = launches.kind != LaunchKind.COPY
    surplus = (results - 1)[(launches.kind == LaunchKind.KERNEL) & ~barren].sum()
    if orphans + surplus >= 0.9 * np.count_nonzero(barren & is_work):
        barren[:] = False
    # Beyond a whole first or last step, empty launches are of steps that are missing altogether.
    outside = np.zeros(len(launches), bool)
    outside[launch[-1] + 1 :] = _is_usual(drafts[-1], drafts[:-1])
    outside[: max(int(launch[0]), 0)] = _is_usual(drafts[0], drafts[1:])
    beyond = int(np.count_nonzero(barren & outside & is_work))
    recorded = int(np.count_nonzero(~outside & is_work))
    barren &= ~outside
    gaps = GraphGaps(trace, drafts, order, timing)

    def lost(kind: LaunchKind, routine: float) -> Indices:
        """A few launches that are empty in every step have nothing to do."""
        empty, full = (
            by_step(np.flatnonzero(x & (launches.kind == kind))) for x in (barren, ~barren)
        )
        is_routine = (
            len(empty) > 3
            and set(empty[1:-1]) == {empty.max()}
            and empty.max() <= routine * full.max()
        )
        return np.zeros_like(empty) if is_routine else empty

    untimed = events.launch[~timing.usable & (events.kind == EventKind.KERNEL)]
    return Losses(
        launches=lost(LaunchKind.KERNEL, _ROUTINE_LOSS),
        graphs=lost(LaunchKind.GRAPH, 1),
        # Without a launch, a kernel with no time could be missing from any step.
        untimed=by_step(untimed[untimed >= 0]) + -(-np.count_nonzero(untimed < 0) // len(drafts)),
        thin=_thin_replays(trace, drafts, launch, run, results, gaps.inside()),
        # ROCm's tracers have this fault. Elsewhere it is another process's turn on the GPU.
        hollow=gaps.hollow() & (trace.device.vendor != "NVIDIA"),
        gapped=gaps.gapped(),
        recorded=recorded,
        beyond=beyond,
        beyond_a_step=beyond * len(drafts) > 2 * recorded,
    )


def _is_usual(draft: Draft, others: list[Draft]) -> bool:
    return sizes_agree(draft, others) or draft.phase in (PROLOGUE, EPILOGUE)


def sizes_agree(draft: Draft, others: list[Draft]) -> bool:
    return any(x.size == draft.size for x in others)


def _thin_replays(
    trace: Trace,
    drafts: list[Draft],
    launch: Indices,
    run: Run,
    results: np.ndarray,
    holes: Nanoseconds,
) -> Indices:
    """A graph always runs the same kernels, so a replay with fewer has lost some."""
    thin = np.zeros(len(drafts), np.int32)
    graphs = np.flatnonzero((trace.launches.kind == LaunchKind.GRAPH) & (results > 0))
    owner = np.searchsorted(launch[[draft.start for draft in drafts]], graphs, side="right") - 1
    graphs, owner = graphs[owner >= 0], owner[owner >= 0]
    replayed = np.bincount(owner, results[graphs], len(drafts)).astype(int)
    replays = np.bincount(owner, minlength=len(drafts))
    alike: dict[tuple[object, ...], dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index in np.flatnonzero(replayed).tolist():
        label = drafts[index].label
        workload = (label.phase, label.batch, label.tokens) if label else ()
        alike[(*workload, replays[index])][replayed[index]].append(index)

    def kernels(index: int) -> Counter[int]:
        """By kind of work, since graphs for other batch sizes choose other variants."""
        part = slice(drafts[index].start, drafts[index].stop)
        traits = run.traits[part][trace.launches.kind[launch[part]] == LaunchKind.GRAPH]
        return Counter((traits[traits & t.HELPER == 0] & ~(t.PREFILL | t.DECODE)).tolist())

    def leaves_a_gap(index: int, whole: int, missing: int) -> bool:
        """A lost kernel still ran. A replay that closes up without it is of another graph."""
        ours, theirs = (run[drafts[i].part] for i in (index, whole))
        assert theirs.durations is not None
        same_ends = ours.tokens[0] == theirs.tokens[0] and ours.tokens[-1] == theirs.tokens[-1]
        usual = holes[whole] * len(ours) / len(theirs)
        return not same_ends or bool(holes[index] - usual > missing * theirs.durations.min() / 2)

    for by_size in alike.values():
        if len(by_size) > 1:
            examples = {size: kernels(members[0]) for size, members in by_size.items()}
            full = reduce(or_, examples.values())
            shape = drafts[by_size[max(by_size)][0]].shape
            for size, own in examples.items():
                is_part = size < max(by_size) and own <= examples[max(by_size)]
                members = by_size[size]
                # Two replays never lose the same kernels, so equal short replays are another graph.
                if len({drafts[i].shape for i in members}) == len(members):
                    missing = _scattered_loss(own, full, shape, is_part=is_part)
                    thin[members] = [
                        missing * leaves_a_gap(i, by_size[max(by_size)][0], missing)
                        for i in members
                    ]
    return thin


def _scattered_loss(own: Counter[int], full: Counter[int], shape: Shape, *, is_part: bool) -> int:
    """The missing kernels, less those that every layer of a kind lacks: that is another graph."""
    kinds = Counter(block.kind for block in shape.blocks if block.layer is not None)
    if not kinds:
        return (full - own).total() if is_part else 0
    tidy = {kinds.total(), kinds.total() - 1, kinds.total() // 2, *kinds.values()} - {0, 1, 2}
    return sum(
        missing
        for work, missing in (full - own).items()
        if full[work] >= min(tidy, default=3) and all(missing % count for count in tidy)
    )
