"""Groups stacks into passes through the model, and cuts the work between two passes."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import eq

import numpy as np

from kernelpair.kernels import traits as t
from kernelpair.kernels.traits import Run
from kernelpair.structure.layers.stacks import REPETITION, Design, Extent, FoundStack
from kernelpair.structure.repeats import common_start

_CYCLES = 64  # stacks among which a cycle is sought
_LEAD = 4  # kernels before a stack that tell what it is fed


@dataclass(frozen=True)
class Pass:
    start: int
    stop: int
    stacks: tuple[int, ...]  # into the list of stacks


def find_passes(
    run: Run, stacks: list[FoundStack], designs: list[Design], together: int
) -> list[Pass]:
    """A new pass begins each time that the model's deepest stack comes round."""
    firsts = [
        i for i in _first_stacks(run, stacks, designs) if not i or stacks[i].start >= together
    ]

    def before(index: int) -> Run:
        return run[stacks[index - 1].stop if index else 0 : stacks[index].start]

    openers: dict[int, list[int]] = defaultdict(list)
    for index in firsts:
        if not stacks[index].open_start:
            openers[len(designs[index])].append(index)
    tail = None if stacks[-1].open_end else run[stacks[-1].stop :]
    known: dict[tuple[bytes, int | None], int] = {}
    starts = [0]
    for index in firsts[1:]:
        alike = openers[len(designs[index])] if not stacks[index].open_end else []
        model = next(
            (i for i in alike or firsts[:2] if i != index and not stacks[i].open_start), None
        )
        gap = before(index)
        if (gap.key, model) not in known:
            known[gap.key, model] = _cut(gap, None if model is None else before(model), tail)
        starts.append(stacks[index - 1].stop + known[gap.key, model])
    return [
        Pass(start, stop, tuple(range(first, following)))
        for (start, stop), (first, following) in zip(
            pairwise([*starts, len(run)]), pairwise([*firsts, len(stacks)]), strict=True
        )
    ]


def mark_fragments(run: Run, stacks: list[FoundStack]) -> list[FoundStack]:
    """A first or last stack that is a shorter copy of another one was cut by the recording."""
    marked = list(stacks)
    if _is_fragment(run, stacks, first=True):
        marked[0] = replace(marked[0], open_start=True)
    if _is_fragment(run, stacks, first=False):
        marked[-1] = replace(marked[-1], open_end=True)
    return marked


def _is_fragment(run: Run, stacks: list[FoundStack], *, first: bool) -> bool:
    edges = stacks[0], stacks[-1]
    stack, others = (stacks[0], stacks[1:9]) if first else (stacks[-1], stacks[-9:-1])
    beyond = run[: stack.start] if first else run[stack.stop :]
    if not others or beyond.count(t.PASS_EDGE | t.LOOKUP):
        return False
    if stack.source != REPETITION and beyond.count(t.HEAVY | t.REDUCTION):
        return False
    alike = [other for other in others if _runs_like(run, stack, other)]
    # A stack of the same depth amid the others shows that the model has one so short.
    twins = [x for x in alike if len(x.layers) == len(stack.layers) and x not in edges]
    return any(len(other.layers) > len(stack.layers) for other in alike) and not twins


def _runs_like(run: Run, stack: FoundStack, other: FoundStack) -> bool:
    """Whether most of its layers run what a layer of `other` runs, GEMM variants aside."""

    def steps(extent: Extent) -> bytes:
        layer = run[slice(*extent)]
        tokens = np.where(layer.traits & t.GEMM, -1, layer.tokens)
        return bytes(tokens[layer.traits & t.HELPER == 0].data)

    known = set(map(steps, other.layers))
    return 2 * sum(steps(layer) in known for layer in stack.layers) >= len(stack.layers)


def _first_stacks(run: Run, stacks: list[FoundStack], designs: list[Design]) -> list[int]:
    """The index of the first stack of each pass."""
    whole = [i for i, x in enumerate(stacks) if not (x.open_start or x.open_end)]
    depths = Counter(len(designs[i]) for i in whole or range(len(stacks)))
    deepest = max(depths, key=lambda layers: (depths[layers] > 1, layers))
    # The attention of a VAE may join the stack before it, once for each image.
    longer = deepest if depths[deepest - 1] >= 2 * depths[deepest] > 2 else 0
    deepest -= bool(longer)
    # A stack that is short by a layer or two, after sampling, is the main one miscounted.
    mains = [
        i
        for i in whole
        if len(designs[i]) in (deepest, longer)
        or (abs(len(designs[i]) - deepest) <= 2 < deepest and _after_sampling(run, stacks, i))
    ]
    mains = mains[:: 2 if _are_towers(run, stacks, mains) else _cycle(run, stacks, mains)]
    firsts = {0}
    lead = mains[0] - whole[0] if mains else 0
    if len(mains) > 1:
        # What comes before the first main stack may come before every one: an encoder, a tower.
        first, second = mains[:2]
        lead = min(lead, second - first - 1)
        while designs[first - lead : first] != designs[second - lead : second]:
            lead -= 1
        firsts |= {max(main - lead, previous + 1) for previous, main in pairwise([-1, *mains])}
    if len(stacks) > 1 and stacks[0].open_start:
        recurs = any(_runs_like(run, stacks[0], other) for other in stacks[1:9])
        if recurs or _after_sampling(run, stacks, 1):
            firsts.add(min(firsts - {0}, default=1))
    if len(stacks) > 1 and stacks[-1].open_end:
        opener = stacks[mains[0] - lead if mains else 0]
        if _after_sampling(run, stacks, -1) or _runs_like(run, stacks[-1], opener):
            firsts.add(len(stacks) - 1)
    return sorted(firsts)


def _after_sampling(run: Run, stacks: list[FoundStack], index: int) -> bool:
    return index != 0 and run[stacks[index - 1].stop : stacks[index].start].count(t.SAMPLING) > 0


def _are_towers(run: Run, stacks: list[FoundStack], mains: list[int]) -> bool:
    """Whether stacks of one depth alternate within a pass, as an encoder and a decoder do."""
    if len(mains) < 2 or len(mains) % 2:
        return False
    first, second = mains[:2]
    if run[stacks[first].stop : stacks[second].start].count(t.SAMPLING):
        return False
    lead = min(stacks[first].start, _LEAD)
    marks = [set(run.tokens[stacks[i].start - lead : stacks[i].stop].tolist()) for i in mains[:6]]
    a, b = (
        np.bitwise_or.reduce(run.traits[stacks[i].start : stacks[i].stop]) for i in (first, second)
    )
    prefill_then_decode = (a ^ b) & t.DECODE and not (a ^ b) & (t.LAYER_NORM | t.POSITIONAL)
    return not prefill_then_decode and marks[0] != marks[1] and marks[2:] == marks[:-2]


def _cycle(run: Run, stacks: list[FoundStack], mains: list[int]) -> int:
    """How many stacks of one depth a pass runs with different work between them, as a U-Net."""
    parts = [run[stacks[a].start : stacks[b].start] for a, b in pairwise(mains[:_CYCLES])]
    if len(parts) < 5 or any(part.count(t.SAMPLING) for part in parts):
        return 1
    keys = [part.key for part in parts]
    size = next(n for n in range(1, len(keys) + 1) if keys[n:] == keys[:-n])
    heavy = {part.count(t.HEAVY) for part in parts}  # logging every few steps adds none
    # Equal passes and then other work are a denoiser's loop, and each image's VAE.
    is_loop = sum(map(eq, keys[: size - 1], keys[1:size])) >= max(size - 3, 2)
    return size if 2 < size <= (len(keys) + 1) / 2 and len(heavy) > 1 and not is_loop else 1


def _cut(gap: Run, lead: Run | None, tail: Run | None) -> int:
    """Where the head of one pass ends and the preparation of the next begins.

    What `gap` shares with the `lead` of another pass is preparation, and what it shares with the
    `tail` of the last is head. The kernels' own work bounds both guesses, or replaces them.
    """
    by_lead = (
        len(gap) - common_start(gap.tokens[::-1], lead.tokens[::-1]) if lead is not None else -1
    )
    by_tail = common_start(gap.tokens, tail.tokens) if tail is not None else -1
    if by_lead == by_tail >= 0:
        return by_lead
    earliest = max(gap.where(t.SAMPLING | t.LOSS | t.OPTIMIZER), default=-1) + 1
    embeddings = [i for i in gap.where(t.EMBEDDING | t.CONVOLUTION) if i >= earliest]
    # A gather before the head picks the last tokens; one after it is the embedding.
    head = min(gap.where(t.GEMM), default=-1)
    embeddings = embeddings or [i for i in gap.where(t.LOOKUP) if i >= earliest and i > head][-1:]
    latest = min(embeddings, default=len(gap))
    after_head = max(gap[:latest].where(t.GEMM | t.ANY_NORM), default=-1) + 1
    if embeddings and not earliest:
        earliest = after_head
    if max(earliest, 1) <= by_lead <= min(latest, len(gap) - 1):
        return by_lead
    if tail is not None and by_tail == len(tail) and earliest <= by_tail <= latest:
        return by_tail
    return earliest or after_head
