"""Matches stacks and layers, which gives the rows in which kernels are paired."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from kernelpair.alignment.paths import Link, align, best_path
from kernelpair.alignment.units import Place
from kernelpair.selection.laps import Selection
from kernelpair.support.arrays import number_distinct, numbered

BlockKey = tuple[int, int | None]  # a Block's stack and layer
Item = TypeVar("Item")


@dataclass(frozen=True)
class MatchedBlocks:
    name: str
    stack: int | None
    keys: tuple[list[BlockKey], list[BlockKey]]  # the blocks of each side
    place: Place
    kinds: tuple[str, ...] = ()  # of each side that has the layer

    @property
    def key(self) -> str:
        """What its pairs' keys begin with. It is the same when A and B are swapped."""
        return self.name if self.stack is None else f"stack {self.stack + 1}/{max(self.kinds)}"

    @property
    def kind(self) -> str:
        return "/".join(dict.fromkeys(self.kinds))

    def index(self, side: int) -> int | None:
        return self.keys[side][0][1] if self.stack is not None and self.keys[side] else None


def find_rows(a: Selection, b: Selection | None, *, backward: bool) -> list[MatchedBlocks]:
    sides = [_stacks(a), _stacks(b) if b else []]
    if not any(sides[0]) or (b and not any(sides[1])):
        return _whole_step(a, b)

    def outside(
        name: str, numbers: Sequence[int | None], place: Place = "elsewhere"
    ) -> MatchedBlocks:
        keys = [[] if number is None else [(number, None)] for number in numbers]
        return MatchedBlocks(name, None, (list(keys[0]), list(keys[1])), place)

    rows = [outside("before layers", (0, 0))]
    matched = list(_merge(sides[0], sides[1], _stack_likeness))
    for number, indices in enumerate(matched):
        stacks = [{} if i is None else side[i] for side, i in zip(sides, indices, strict=True)]
        rows += _layer_rows(number, indices, stacks, "elsewhere" if backward else "layer")
        following = [
            i + 1 if i is not None and i + 1 < len(side) else None
            for side, i in zip(sides, indices, strict=True)
        ]
        rows.append(outside(f"after stack {number + 1}", following))
    rows.append(
        outside("after layers", [len(x) for x in sides], "elsewhere" if backward else "head")
    )
    if a.is_partial or (b and b.is_partial):  # only what both recordings hold can be compared
        rows = [x for x in rows if x.stack is not None and x.keys[0] and (x.keys[1] or not b)]
    return rows or _whole_step(a, b)


def _whole_step(a: Selection, b: Selection | None) -> list[MatchedBlocks]:
    every = [list(dict.fromkeys(x.keys())) if x else [] for x in (a, b)]
    return [MatchedBlocks("whole step", None, (every[0], every[1]), "whole step")]


def _stacks(selection: Selection) -> list[dict[int, str]]:
    """For each stack, the usual kind of each whole layer, in running order."""
    kinds: dict[int, dict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for sequence, steps in selection.sequences:
        for block in sequence.blocks:
            if block.layer is not None:
                stack = kinds[block.stack]
                if block.whole or not selection.is_partial:
                    stack[block.layer][block.kind] += len(steps)
    return [
        {layer: votes.most_common(1)[0][0] for layer, votes in kinds[stack].items()}
        for stack in sorted(kinds)
    ]


def _layer_rows(
    number: int, indices: tuple[int | None, int | None], stacks: list[dict[int, str]], place: Place
) -> list[MatchedBlocks]:
    layers = [sorted(stack) for stack in stacks]
    kinds = [[stack[layer] for layer in own] for stack, own in zip(stacks, layers, strict=True)]
    places: list[tuple[int | None, int | None]]
    if len(layers[0]) == len(layers[1]) and _mixers(kinds[0]) == _mixers(kinds[1]):
        places = [(i, i) for i in range(len(layers[0]))]
    else:
        places = list(_merge(kinds[0], kinds[1], _kind_likeness))
    rows = []
    for found in places:
        keys: tuple[list[BlockKey], list[BlockKey]] = ([], [])
        names, own_kinds = [], []
        for side, (stack, i) in enumerate(zip(indices, found, strict=True)):
            if stack is not None and i is not None:
                keys[side].append((stack, layers[side][i]))
                names.append(str(layers[side][i]))
                own_kinds.append(kinds[side][i])
        name = "/".join(dict.fromkeys(names))
        rows.append(MatchedBlocks(name, number, keys, place, tuple(own_kinds)))
    runs_backward = any(list(stack) != sorted(stack) and next(iter(stack)) for stack in stacks)
    return rows[::-1] if runs_backward else rows


def _mixers(kinds: list[str]) -> list[bool]:
    return ["ssm" in kind for kind in kinds]


def _kind_likeness(a: str, b: str) -> float:
    ours, theirs = set(a.split("+")), set(b.split("+"))
    return 0.1 + len(ours & theirs) / len(ours | theirs) + (("ssm" in ours) == ("ssm" in theirs))


def _stack_likeness(a: dict[int, str], b: dict[int, str]) -> float:
    if not a or not b:
        return 0.01
    usual = (Counter(stack.values()).most_common(1)[0][0] for stack in (a, b))
    return _kind_likeness(*usual) + 2 * min(len(a), len(b)) / max(len(a), len(b))


def _merge(
    a: Sequence[Item], b: Sequence[Item], likeness: Callable[[Item, Item], float]
) -> Iterator[tuple[int | None, int | None]]:
    """Every index of both lists, in order, with those that match side by side."""
    if repr(a) > repr(b):  # ties must break the same way when A and B are swapped
        yield from ((i, j) for j, i in _merge(b, a, likeness))
        return

    # A deep stack has few kinds of layer.
    kinds = np.split(numbered(map(repr, [*a, *b])), [len(a)])
    (kind_a, in_a), (kind_b, in_b) = map(number_distinct, kinds)
    scores = [1000 * likeness(a[i], b[j]) for i in in_a for j in in_b]
    table = np.array(scores, np.int32).reshape(len(in_a), len(in_b))

    def path(rows: slice, columns: slice) -> list[Link]:
        return best_path(table[kind_a[rows]][:, kind_b[columns]])

    row = column = 0
    for i, j in [*align(kinds[0], kinds[1], path), (len(a), len(b))]:
        yield from ((alone, None) for alone in range(row, i))
        yield from ((None, alone) for alone in range(column, j))
        if i < len(a):
            yield i, j
        row, column = i + 1, j + 1
