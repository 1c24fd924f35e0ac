"""Names each pair by its place in the model, so that comparisons of one model can be joined.

A unit's place is found from its own side alone, so it does not depend on the other trace.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import chain

from kernelpair.alignment.linking import Group
from kernelpair.alignment.units import Occurrence, Unit
from kernelpair.model.kernel import HEAVY, LIGHT


def pair_keys(groups: Sequence[Group], sides: Sequence[Sequence[Unit]]) -> list[str]:
    """`gemm qkv/1`, or `norm input/1.3` for the third kernel of a spelled-out norm."""
    for units in sides:
        _place(units)
    # Pairs whose sides agree choose first, and one-sided ones last. A taken key gets a prime.
    turns: list[list[tuple[int, Occurrence, Occurrence]]] = [[], [], []]
    agreeing, differing, one_sided = turns
    for index, group in enumerate(groups):
        a, b = group.sides
        ours, theirs = _first(a or b), _first(b or a)
        if ours == theirs:
            (agreeing if a and b else one_sided).append((index, ours, ours))
        else:
            differing.append((index, ours, theirs) if ours < theirs else (index, theirs, ours))
    keys = [""] * len(groups)
    used: dict[Occurrence, int] = {}
    for index, place, other in chain(*turns):
        if (primes := used.get(place, 0)) and used.get(other, 0) < primes:
            place, primes = other, used.get(other, 0)
        _, work, number, step = place
        keys[index] = (f"{work}/{number}.{step}" if step else f"{work}/{number}") + "'" * primes
        used[place] = primes + 1
    return keys


def _place(units: Sequence[Unit]) -> None:
    seen: dict[str, int] = defaultdict(int)
    for unit in units:
        rank, work = _work(unit.primitives, unit.site.kernel.functions, unit.role)
        seen[work] = occurrence = seen[work] + 1
        unit.place = rank, work, occurrence, 0
        if unit.parts:
            for number, part in enumerate(unit.parts, 1):
                part.place = rank, work, occurrence, number


def _first(units: list[Unit]) -> Occurrence:
    return units[0].place if len(units) == 1 else min(unit.place for unit in units)


@cache
def _work(primitives: tuple[str, ...], functions: tuple[str, ...], role: str) -> tuple[int, str]:
    """The work that stays when kernels are fused or parted, and a rank: the most lasting first."""
    rank, work = min(
        (0 if x in HEAVY else 1 if x == "norm" else 3 if x in LIGHT else 2, x) for x in primitives
    )
    if rank == 3 and work != "add" and len(functions) == 1:
        work = functions[0]
    return 2 * rank + (not role), f"{work} {role}".strip()
