"""Links the units of two sides one to one: in order where they keep it, else by name."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kernelpair.alignment.pace import Pace, find_pace
from kernelpair.alignment.paths import Link
from kernelpair.alignment.reordering import find_moved
from kernelpair.alignment.scoring import Linker
from kernelpair.alignment.units import Unit

_SAMPLE = 200  # units that tell the pace


@dataclass(eq=False, slots=True)
class Group:
    sides: tuple[list[Unit], list[Unit]]
    how: str = ""  # what joined its units, beyond a plain link
    apart: float = 1  # of its first link's durations; see Pace.apart

    @property
    def is_matched(self) -> bool:
        return all(self.sides)


def are_twins(a: list[Unit], b: list[Unit]) -> bool:
    if len(a) == 1 == len(b):
        return a[0].identity == b[0].identity
    return len(a) == len(b) and [unit.identity for unit in a] == [unit.identity for unit in b]


def linked(a: list[Unit], b: list[Unit]) -> list[Group]:
    """Every unit in a group, alone or with one of the other side."""
    if not a or not b:
        return _groups(a, b, [], {}, Pace())
    if are_twins(a, b):
        links = [(i, i) for i in range(len(a))]
        return _groups(a, b, links, {}, find_pace(a, b, links))
    linker, rows, columns = Linker(a, b), np.arange(len(a)), np.arange(len(b))
    pace = find_pace(a[:_SAMPLE], b[:_SAMPLE], linker.links(rows[:_SAMPLE], columns[:_SAMPLE]))
    linker.count_durations(pace)
    links = linker.links(rows, columns)
    if moved := find_moved(a, b, links, pace):
        links = linker.links(np.delete(rows, list(moved)), np.delete(columns, [*moved.values()]))
    return _groups(a, b, links, moved, pace)


def _groups(
    a: list[Unit], b: list[Unit], links: list[Link], moved: dict[int, int], pace: Pace
) -> list[Group]:
    groups: list[Group] = []

    def pair(ours: Unit, theirs: Unit, how: str = "") -> None:
        if ours.parts and theirs.parts and _compare_by_part(ours, theirs):
            groups.extend(linked(list(ours.parts), list(theirs.parts)))
        else:
            groups.append(Group(([ours], [theirs]), how, pace.apart(ours, theirs)))

    row = column = 0
    gone = set(moved.values())
    for i, j in [*links, (len(a), len(b))]:
        for own in range(row, i):
            if own in moved:
                pair(a[own], b[moved[own]], "moved")
            else:
                groups.append(Group(([a[own]], [])))
        if column < j:
            groups += [Group(([], [b[own]])) for own in range(column, j) if own not in gone]
        if i < len(a):
            pair(a[i], b[j])
        row, column = i + 1, j + 1
    return groups


def _compare_by_part(a: Unit, b: Unit) -> bool:
    return a.primitives != ("moe_routing",) or a.identity == b.identity
