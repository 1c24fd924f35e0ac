"""Names each pair by its place in the model, so that comparisons of one model can be joined.

A unit's place is found from its own side alone, so it does not depend on the other trace.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from kernelpair.alignment.linking import Group
from kernelpair.alignment.units import Unit
from kernelpair.model.kernel import HEAVY, LIGHT

# How lasting the work is, the work, its occurrence, and the number of a chain's part or 0.
Occurrence = tuple[int, str, int, int]


def pair_keys(groups: Sequence[Group], sides: Sequence[Sequence[Unit]]) -> list[str]:
    """`gemm qkv/1`, or `norm input/1.3` for the third kernel of a spelled-out norm."""
    places: dict[Unit, Occurrence] = {}
    for units in sides:
        seen: dict[str, int] = defaultdict(int)
        for unit in units:
            rank, work = _work(unit.primitives, unit.site.kernel.functions, unit.role)
            seen[work] = occurrence = seen[work] + 1
            places[unit] = rank, work, occurrence, 0
            for number, part in enumerate(unit.parts, 1):
                places[part] = rank, work, occurrence, number
    place_of = places.__getitem__
    options = [sorted([min(map(place_of, x)) for x in group.sides if x]) for group in groups]
    # Pairs whose sides agree choose first, and one-sided ones last. A taken key gets a prime.
    turns = [2 if len(own) == 1 else own[0] != own[1] for own in options]
    keys = [""] * len(groups)
    used: dict[Occurrence, int] = {}
    for index in sorted(range(len(groups)), key=turns.__getitem__):
        place, other = options[index][0], options[index][-1]
        if (primes := used.get(place, 0)) and used.get(other, 0) < primes:
            place, primes = other, used.get(other, 0)
        _, work, number, step = place
        keys[index] = (f"{work}/{number}.{step}" if step else f"{work}/{number}") + "'" * primes
        used[place] = primes + 1
    return keys


@cache
def _work(primitives: tuple[str, ...], functions: tuple[str, ...], role: str) -> tuple[int, str]:
    """The work that stays when kernels are fused or parted, and a rank: the most lasting first."""
    rank, work = min(
        (0 if x in HEAVY else 1 if x == "norm" else 3 if x in LIGHT else 2, x) for x in primitives
    )
    if rank == 3 and work != "add" and len(functions) == 1:
        work = functions[0]
    return 2 * rank + (not role), f"{work} {role}".strip()
