"""Names each pair by its place in the model, so that comparisons of one model can be joined.

A unit's place is found from its own side alone, so it does not depend on the other trace.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from kernelpair.alignment.linking import Group
from kernelpair.alignment.units import Unit
from kernelpair.model.kernel import HEAVY, LIGHT

Occurrence = tuple[
    str, tuple[int, ...]
]  # the work, and its occurrence; then that of a chain's part


def pair_keys(groups: Sequence[Group], sides: Sequence[Sequence[Unit]]) -> list[str]:
    """`gemm qkv/1`, or `norm input/1.3` for the third kernel of a spelled-out norm."""
    places: dict[Unit, tuple[int, Occurrence]] = {}
    for units in sides:
        seen: Counter[str] = Counter()
        for unit in units:
            rank, work = _work(unit)
            seen[work] += 1
            places[unit] = rank, (work, (seen[work],))
            for number, part in enumerate(unit.parts, 1):
                places[part] = rank, (work, (seen[work], number))
    options = [
        sorted(min(map(places.__getitem__, x)) for x in group.sides if x) for group in groups
    ]
    keys = [""] * len(groups)
    used: Counter[Occurrence] = Counter()
    # Pairs whose sides agree choose first, and one-sided ones last. A taken key gets a prime.
    for index in sorted(range(len(groups)), key=lambda i: (-len(options[i]), len(set(options[i])))):
        place = min((place for _, place in options[index]), key=used.__getitem__)
        keys[index] = f"{place[0]}/{'.'.join(map(str, place[1]))}" + "'" * used[place]
        used[place] += 1
    return keys


def _work(unit: Unit) -> tuple[int, str]:
    """The work that stays when kernels are fused or parted, and a rank: the most lasting first."""
    rank, primitive = min(
        (0 if x in HEAVY else 1 if x == "norm" else 3 if x in LIGHT else 2, x)
        for x in unit.primitives
    )
    functions = unit.site.kernel.functions if rank == 3 and primitive != "add" else ()
    work = functions[0] if len(functions) == 1 else primitive
    return 2 * rank + (not unit.role), f"{work} {unit.role}".strip()
