"""Scores how likely two units are to do the same work. Position plays no part."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from kernelpair.alignment.paths import Link, Scores, align
from kernelpair.alignment.units import Unit
from kernelpair.model.kernel import HEAVY

GENERIC = frozenset({"elementwise", "add", "copy", "memset", "index", "reduction", "other"})
_MIXERS = frozenset({"attention", "ssm"})
_KIN = [{"gemm", "moe_gemm"}, {"gemm", "convolution"}]
_LIGHT_KIN = [{"embedding", "index"}, {"sampling", "reduction"}, {"moe_finalize", "reduction"}]
_SAME_FUNCTION = {"cast": "copy", "transpose": "copy"}


class Work(NamedTuple):
    primitives: tuple[str, ...]
    functions: frozenset[str]

    @property
    def is_opaque(self) -> bool:
        """Whether the name hides what the kernel does, as `triton_poi_fused_0` does."""
        vague = self.primitives in (("elementwise",), ("reduction",)) and not self.functions
        return vague or self.primitives == ("other",)


def work_of(unit: Unit) -> Work:
    functions = () if unit.parts else unit.site.kernel.functions
    return Work(unit.primitives, frozenset(_SAME_FUNCTION.get(x, x) for x in functions))


def _weight(primitives: frozenset[str]) -> int:
    """Heavy operations are linked first: no number of light links around one outweighs it."""
    if primitives & _MIXERS:
        return 4000
    if primitives & HEAVY:
        return 1500
    return 100 if primitives <= GENERIC else 300


@cache
def likeness(a: Work, b: Work) -> int:
    """0 where the two cannot be the same work."""
    ours, theirs = frozenset(a.primitives), frozenset(b.primitives)
    if a.is_opaque or b.is_opaque:
        if "other" in ours | theirs:
            return 25
        return 0 if (ours | theirs) & (HEAVY | {"communication"}) else 30 if ours & theirs else 15
    if shared := ours & theirs:
        weight = _weight(shared)
        if bool(ours & HEAVY) != bool(theirs & HEAVY):
            return 0  # an epilogue joins its GEMM's pair later
        if shared <= GENERIC and a.functions and b.functions and not a.functions & b.functions:
            return 0
        return weight * (8 + (ours == theirs) + (a.functions == b.functions)) // 10
    if any(kin <= ours | theirs and kin & ours and kin & theirs for kin in _KIN):
        return 400
    if any(kin == ours | theirs for kin in _LIGHT_KIN) or a.functions & b.functions:
        return 40
    return 0


def link(a: Sequence[Unit], b: Sequence[Unit]) -> list[Link]:
    if not a or not b:
        return []
    units = [*a, *b]
    works: dict[Work, int] = {}
    work = np.array([works.setdefault(work_of(unit), len(works)) for unit in units])
    table = np.array([[likeness(x, y) for y in works] for x in works], np.int32)

    def numbered(values: Sequence[Hashable]) -> np.ndarray:
        known: dict[Hashable, int] = {"": 0, None: 0}
        return np.array([known.setdefault(value, len(known)) for value in values], np.int32)

    identity = numbered([unit.identity for unit in units])
    role = numbered([unit.role for unit in units])
    operator = numbered([unit.site.operator for unit in units])
    module = numbered([unit.site.module for unit in units])
    shapes = numbered([unit.site.inputs and unit.site.inputs.shapes for unit in units])
    heavy = np.array([unit.is_heavy for unit in units])

    def score(rows: slice, columns: slice) -> Scores:
        columns = slice(columns.start + len(a), columns.stop + len(a))

        def agree(column: np.ndarray) -> np.ndarray:
            return np.asarray((column[rows, None] == column[columns]) & (column[rows, None] > 0))

        def differ(column: np.ndarray) -> np.ndarray:
            both = (column[rows, None] > 0) & (column[columns] > 0)
            return np.asarray(both & (column[rows, None] != column[columns]))

        base = table[work[rows, None], work[columns]]
        same_name, same_operator = agree(identity), agree(operator)
        base = np.where(same_name, np.maximum(base, 100), base)
        percent = 100 + 30 * same_name.astype(np.int32)
        if operator.any():
            same_call = same_operator & ~differ(module) & (heavy[rows, None] == heavy[columns])
            base = np.where(same_call, np.maximum(base, 60), base)
            percent += 40 * same_operator + 25 * agree(module) + 25 * agree(shapes)
            percent -= 30 * differ(operator)
        if role.any():
            percent += 40 * agree(role) - 50 * differ(role)
        return np.asarray(base * percent // 10, np.int32)

    keys = work.tolist()
    return align(keys[: len(a)], keys[len(a) :], score)
