"""Finds the kernels that a compiler runs in another order, which no alignment in order can link.

A: attention | GEMM 128x16, 31 us | GEMM 256x192, 576 us        a compiled diffusion block
B: GEMM 128x16, 32 us | attention | GEMM 256x192, 559 us
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from kernelpair.alignment.pace import AGREEING, FAR_APART, Pace, is_timed
from kernelpair.alignment.paths import Link
from kernelpair.alignment.units import Unit
from kernelpair.model.kernel import LIGHT

FARTHEST_MOVE = 64  # units


def find_moved(
    a: Sequence[Unit], b: Sequence[Unit], links: list[Link], pace: Pace
) -> dict[int, int]:
    """Twins, of one name and one duration, that `links` leave out or link to something else."""
    firm = [(i, j) for i, j in links if _is_firm(a[i], b[j], pace)]
    rows, columns = [i for i, _ in firm], [j for _, j in firm]
    loose = defaultdict(list)
    for j in sorted(set(range(len(b))).difference(columns)):
        loose[b[j].identity].append(j)
    found = []
    for i in sorted(set(range(len(a))).difference(rows)):
        if not _is_distinctive(a[i]) or not (others := loose[a[i].identity]):
            continue
        before = bisect_left(rows, i)
        here = columns[before - 1] + i - rows[before - 1] if before else i
        near = slice(*(bisect_left(others, here + x) for x in (-FARTHEST_MOVE, FARTHEST_MOVE)))
        found += [
            (abs(j - here), i, j)
            for j in others[near]
            if pace.apart(a[i], b[j]) < AGREEING and not _recorded_apart(a[i], b[j])
        ]
    moved: dict[int, int] = {}
    taken = set()
    for _, i, j in sorted(found):
        if i not in moved and j not in taken:
            moved[i] = j
            taken.add(j)
    plausible = [
        (i, j)
        for i, j in links
        if (i in moved or j in taken)
        and a[i].is_heavy
        and a[i].role == b[j].role
        and pace.apart(a[i], b[j]) < FAR_APART
    ]
    return _without_chance(moved, plausible)


def _without_chance(moved: dict[int, int], plausible: list[Link]) -> dict[int, int]:
    """A plausible link is given up only if both its ends have twins.

    A merged QKV projection may well have the tile and the duration of the other side's gate.
    """
    while True:
        columns = set(moved.values())
        halves = [(i, j) for i, j in plausible if (i in moved) != (j in columns)]
        if not halves:
            return moved
        rows, columns = map(set, zip(*halves, strict=True))
        moved = {i: j for i, j in moved.items() if i not in rows and j not in columns}


def _is_firm(a: Unit, b: Unit, pace: Pace) -> bool:
    """An autotuner may give two GEMMs each other's tiles, so those of one duration stay linked."""
    same_name = a.identity == b.identity
    if same_name and not a.site.kernel.anonymous:
        return True
    if a.site.inputs and (a.site.inputs, a.site.operator) == (b.site.inputs, b.site.operator):
        return True
    return (same_name or (a.is_heavy and b.is_heavy)) and pace.apart(a, b) < AGREEING


def _is_distinctive(unit: Unit) -> bool:
    """A library's copy or add serves many places; a compiler writes a kernel for each."""
    return is_timed(unit) and (
        not LIGHT.issuperset(unit.primitives) or unit.site.kernel.library == "Inductor"
    )


def _recorded_apart(a: Unit, b: Unit) -> bool:
    facts = ((a.site.module, b.site.module), (a.site.inputs, b.site.inputs))
    return any(ours and theirs and ours != theirs for ours, theirs in facts)
