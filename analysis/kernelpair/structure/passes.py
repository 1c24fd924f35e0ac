"""Groups stacks into passes through the model, and cuts the work between two passes."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kernelpair.structure import traits as t
from kernelpair.structure.stacks import FoundStack
from kernelpair.structure.traits import Run

Design = tuple[str, ...]  # the kind of each layer of a stack


@dataclass(frozen=True)
class Pass:
    start: int
    stop: int
    stacks: tuple[int, ...]  # into the list of stacks


def find_passes(run: Run, stacks: list[FoundStack], designs: list[Design]) -> list[Pass]:
    """A new pass begins each time that the model's deepest stack comes round."""
    firsts = _first_stacks(run, stacks, designs)
    whole = [i for i in range(len(stacks)) if not stacks[i].open_start]
    lead = run[: stacks[0].start] if whole[:1] == [0] else None
    tail = None if stacks[-1].open_end else run[stacks[-1].stop :]
    known: dict[bytes, int] = {}
    starts = [0]
    for index in firsts[1:]:
        gap = run[stacks[index - 1].stop : stacks[index].start]
        if gap.key not in known:
            known[gap.key] = _cut(gap, lead, tail)
        starts.append(stacks[index - 1].stop + known[gap.key])
    return [
        Pass(start, stop, tuple(range(first, following)))
        for (start, stop), (first, following) in zip(
            pairwise([*starts, len(run)]), pairwise([*firsts, len(stacks)]), strict=True
        )
    ]


def mark_fragments(run: Run, stacks: list[FoundStack]) -> list[FoundStack]:
    """A first or last stack that is a shorter copy of another one was cut by the recording."""
    marked = list(stacks)
    for index, side in ((0, "open_start"), (-1, "open_end")):
        stack = stacks[index]
        beyond = run[: stack.start] if index == 0 else run[stack.stop :]
        if beyond.count(t.PASS_EDGE):
            continue
        own = _names(run, stack)
        others = stacks[1:9] if index == 0 else stacks[-9:-1]
        if any(len(x.layers) > len(stack.layers) and own <= _names(run, x) for x in others):
            marked[index] = replace(marked[index], **{side: True})  # type: ignore[arg-type]
    return marked


def _names(run: Run, stack: FoundStack) -> frozenset[int]:
    layers = run[stack.start : stack.stop]
    return frozenset(layers.tokens[(layers.traits & t.HEAVY) != 0].tolist())


def _first_stacks(run: Run, stacks: list[FoundStack], designs: list[Design]) -> list[int]:
    """The index of the first stack of each pass."""
    whole = [i for i, x in enumerate(stacks) if not (x.open_start or x.open_end)]
    depth = Counter(len(designs[i]) for i in whole or range(len(stacks)))
    deepest = max(depth, key=lambda layers: (layers * depth[layers], layers))
    mains = [i for i in whole if len(designs[i]) == deepest]
    if _are_towers(run, stacks, designs, mains):
        mains = mains[::2]
    firsts = {0}
    if len(mains) > 1:
        # What comes before the first main stack may come before every one: an encoder, a tower.
        before = [i for i in whole if i < mains[0]]
        echo = range(mains[1] - len(before), mains[1])
        recurs = echo.start > mains[0] and [designs[i] for i in before] == [
            designs[i] for i in echo
        ]
        for previous, main in pairwise([-1, *mains]):
            firsts.add(max(main - len(before), previous + 1) if recurs else main)
    # A stack as deep as the main one but for a layer or two is the same model, miscounted.
    firsts |= {
        i
        for i in whole
        if i
        and run[stacks[i - 1].stop : stacks[i].start].count(t.SAMPLING)
        and abs(len(designs[i]) - deepest) <= 2
        and len(mains) > 1
    }
    if len(stacks) > 1 and stacks[0].open_start and _recurs(run, stacks, 0):
        firsts.add(_next_pass(firsts, whole))
    if len(stacks) > 1 and stacks[-1].open_end and _follows_a_pass(run, stacks, mains):
        firsts.add(len(stacks) - 1)
    return sorted(firsts)


def _recurs(run: Run, stacks: list[FoundStack], index: int) -> bool:
    own = _names(run, stacks[index])
    gap = run[stacks[0].stop : stacks[1].start]
    return bool(gap.count(t.SAMPLING)) or any(own <= _names(run, x) for x in stacks[1:9])


def _next_pass(firsts: set[int], whole: list[int]) -> int:
    return min(firsts - {0}, default=whole[0] if whole else 1)


def _follows_a_pass(run: Run, stacks: list[FoundStack], mains: list[int]) -> bool:
    own = _names(run, stacks[-1])
    gap = run[stacks[-2].stop : stacks[-1].start]
    return bool(gap.count(t.SAMPLING)) or own <= _names(run, stacks[mains[0] if mains else 0])


def _are_towers(
    run: Run, stacks: list[FoundStack], designs: list[Design], mains: list[int]
) -> bool:
    """Whether stacks of one depth alternate within a pass, as an encoder and a decoder do."""
    if len(mains) < 2 or len(mains) % 2:
        return False
    first, second = mains[:2]
    if run[stacks[first].stop : stacks[second].start].count(t.SAMPLING):
        return False
    marks = [(designs[i], _names(run, stacks[i])) for i in mains[:6]]
    phases = {
        int(np.bitwise_or.reduce(run.traits[stacks[i].start : stacks[i].stop])) & t.DECODE
        for i in (first, second)
    }
    return len(phases) == 1 and marks[0] != marks[1] and marks[2:] == marks[:-2]


def _cut(gap: Run, lead: Run | None, tail: Run | None) -> int:
    """Where the head of one pass ends and the preparation of the next begins.

    The start and the end of the run show it if they are whole; else the kernels' work does.
    """
    ends_as_run = tail is not None and np.array_equal(gap.tokens[: len(tail)], tail.tokens)
    by_lead = len(gap) - len(lead) if lead is not None else -1
    starts_as_run = (
        lead is not None and by_lead >= 0 and np.array_equal(gap.tokens[by_lead:], lead.tokens)
    )
    if tail is not None and ends_as_run and starts_as_run and by_lead == len(tail):
        return by_lead
    earliest = max(gap.where(t.SAMPLING | t.LOSS | t.OPTIMIZER), default=-1) + 1
    latest = next((i for i in gap.where(t.EMBEDDING | t.CONVOLUTION) if i >= earliest), len(gap))
    if not earliest and latest < len(gap):
        earliest = max(gap[:latest].where(t.GEMM | t.ANY_NORM), default=-1) + 1
    if starts_as_run and earliest <= by_lead <= latest:
        return by_lead
    if tail is not None and ends_as_run and earliest <= len(tail) <= latest:
        return len(tail)
    if earliest or latest < len(gap):
        return earliest
    return max(gap.where(t.GEMM | t.ANY_NORM), default=-1) + 1
