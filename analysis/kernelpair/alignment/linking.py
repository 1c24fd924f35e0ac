"""Links the units of two sides one to one: in order where they keep it, else by name."""

from __future__ import annotations

from dataclasses import dataclass

from kernelpair.alignment.pace import Pace, find_pace
from kernelpair.alignment.paths import Link
from kernelpair.alignment.reordering import find_moved
from kernelpair.alignment.scoring import link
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


def linked(a: list[Unit], b: list[Unit]) -> list[Group]:
    """Every unit in a group, alone or with one of the other side."""
    if [unit.identity for unit in a] == [unit.identity for unit in b]:
        links = [(i, i) for i in range(len(a))]
        return _groups(a, b, links, {}, find_pace(a, b, links))
    first = a[:_SAMPLE], b[:_SAMPLE]
    pace = find_pace(*first, link(*first))
    links = link(a, b, pace)
    if moved := find_moved(a, b, links, pace):
        rows = [i for i in range(len(a)) if i not in moved]
        columns = sorted(set(range(len(b))).difference(moved.values()))
        rest = link([a[i] for i in rows], [b[j] for j in columns], pace)
        links = [(rows[i], columns[j]) for i, j in rest]
    return _groups(a, b, links, moved, pace)


def _groups(
    a: list[Unit], b: list[Unit], links: list[Link], moved: dict[int, int], pace: Pace
) -> list[Group]:
    def pair(i: int, j: int, how: str = "") -> list[Group]:
        if _compare_by_part(a[i], b[j]):
            return linked(list(a[i].parts), list(b[j].parts))
        return [Group(([a[i]], [b[j]]), how, pace.apart(a[i], b[j]))]

    groups = []
    row = column = 0
    gone = set(moved.values())
    for i, j in [*links, (len(a), len(b))]:
        for own in range(row, i):
            groups += pair(own, moved[own], "moved") if own in moved else [Group(([a[own]], []))]
        groups += [Group(([], [b[own]])) for own in range(column, j) if own not in gone]
        if i < len(a):
            groups += pair(i, j)
        row, column = i + 1, j + 1
    return groups


def _compare_by_part(a: Unit, b: Unit) -> bool:
    if not (a.parts and b.parts):
        return False
    return a.primitives != ("moe_routing",) or a.identity == b.identity
