"""Scores how likely two units are to do the same work. Position plays no part."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from enum import IntEnum
from functools import cache
from math import log
from typing import NamedTuple

import numpy as np

from kernelpair.alignment.pace import AGREEING, FAR_APART, Pace, is_timed
from kernelpair.alignment.paths import Link, Scores, align
from kernelpair.alignment.units import Unit
from kernelpair.model.kernel import HEAVY, LIGHT


class Weight(IntEnum):
    """Every number that pairing rests on. The alignment with the highest sum of links wins."""

    # What a link is worth. No number of lighter links around a heavier one outweighs it.
    MIXER = 4000  # a layer has one attention or scan, so it anchors everything else
    HEAVY = 1500  # GEMMs and convolutions are never fused away
    KIN = 400  # libraries run experts and convolutions as plain GEMMs
    NAMED = 300  # a norm, RoPE or activation has its own place in the layer
    UNKNOWN_AS_LONG = 200  # a kernel that no rule knows, and a heavy one of its duration
    LIGHT = 100  # copies and adds are everywhere; also the least for two kernels of one name
    SAME_CALL = 60  # the least for kernels of one operator and module, whatever their names
    LIGHT_KIN = 40  # one job under two names, such as an embedding and a gather
    OPAQUE_ALIKE = 30  # a compiler's kernel may be any light kernel, more likely of its own kind
    UNKNOWN = 25  # a kernel that no rule knows may be anything, so any other link wins
    OPAQUE = 15


class Percent(IntEnum):
    """What other evidence adds to a link's worth. It decides among links of one weight."""

    SAME_ROLE = 40  # tells one GEMM of a layer from the next
    OTHER_ROLE = -50  # roles are guessed from position, so this does not forbid the link
    SAME_OPERATOR = 40  # recorded, and the same on every vendor
    OTHER_OPERATOR = -30  # versions and vendors dispatch to different operators
    SAME_NAME = 30  # one kernel often serves several places
    SAME_MODULE = 25  # only class names are kept, which several places share
    SAME_SHAPES = 25  # queries, keys and values often have one shape
    PARTLY_ALIKE = -10  # for other primitives, and again for other functions
    # Of all the above, this much is left of a link whose durations are FAR_APART. It loses to any
    # likelier link, but a counterpart that is far slower on one GPU still pairs.
    FAR_APART = 25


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
    if primitives & _MIXERS:
        return Weight.MIXER
    if primitives & HEAVY:
        return Weight.HEAVY
    return Weight.LIGHT if primitives <= LIGHT else Weight.NAMED


@cache
def likeness(a: Work, b: Work) -> int:
    """0 where the two cannot be the same work."""
    ours, theirs = frozenset(a.primitives), frozenset(b.primitives)
    if a.is_opaque or b.is_opaque:
        if "other" in ours | theirs:
            return Weight.UNKNOWN
        if (ours | theirs) & (HEAVY | {"communication"}):
            return 0
        return Weight.OPAQUE_ALIKE if ours & theirs else Weight.OPAQUE
    if shared := ours & theirs:
        if bool(ours & HEAVY) != bool(theirs & HEAVY):
            return 0  # an epilogue joins its GEMM's pair later
        if shared <= LIGHT and a.functions and b.functions and not a.functions & b.functions:
            return 0
        differences = (ours != theirs) + (a.functions != b.functions)
        return _weight(shared) * (100 + Percent.PARTLY_ALIKE * differences) // 100
    if any(kin <= ours | theirs and kin & ours and kin & theirs for kin in _KIN):
        return Weight.KIN
    if any(kin == ours | theirs for kin in _LIGHT_KIN) or a.functions & b.functions:
        return Weight.LIGHT_KIN
    return 0


def link(a: Sequence[Unit], b: Sequence[Unit], pace: Pace | None = None) -> list[Link]:
    """Durations count only with a `pace`."""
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
    unknown = np.array([unit.primitives == ("other",) for unit in units])
    # A layer's one attention or scan is the other's, however long it takes.
    timed = np.array([is_timed(unit) and _MIXERS.isdisjoint(unit.primitives) for unit in units])
    length = np.array([pace.length(x, i >= len(a)) if pace else 0 for i, x in enumerate(units)])

    def score(rows: slice, columns: slice) -> Scores:
        columns = slice(columns.start + len(a), columns.stop + len(a))

        def agree(column: np.ndarray) -> np.ndarray:
            return np.asarray((column[rows, None] == column[columns]) & (column[rows, None] > 0))

        def differ(column: np.ndarray) -> np.ndarray:
            both = (column[rows, None] > 0) & (column[columns] > 0)
            return np.asarray(both & (column[rows, None] != column[columns]))

        base = table[work[rows, None], work[columns]]
        same_name, same_operator = agree(identity), agree(operator)
        base = np.where(same_name, np.maximum(base, Weight.LIGHT), base)
        percent = 100 + Percent.SAME_NAME * same_name.astype(np.int32)
        if operator.any():
            same_call = same_operator & ~differ(module) & (heavy[rows, None] == heavy[columns])
            base = np.where(same_call, np.maximum(base, Weight.SAME_CALL), base)
            percent += Percent.SAME_OPERATOR * same_operator
            percent += Percent.OTHER_OPERATOR * differ(operator)
            percent += Percent.SAME_MODULE * agree(module) + Percent.SAME_SHAPES * agree(shapes)
        if role.any():
            percent += Percent.SAME_ROLE * agree(role) + Percent.OTHER_ROLE * differ(role)
        if pace:
            apart = abs(length[rows, None] - length[columns])
            apart *= timed[rows, None] & timed[columns] & ~agree(shapes)
            stands_in = unknown[rows, None] & heavy[columns] | heavy[rows, None] & unknown[columns]
            stands_in &= timed[rows, None] & timed[columns] & (apart < log(AGREEING))
            base = np.where(stands_in, Weight.UNKNOWN_AS_LONG, base)
            kept = np.interp(apart, np.log([AGREEING, FAR_APART]), [100, Percent.FAR_APART])
            percent = percent * kept.astype(np.int32) // 100
        return np.asarray(base * percent // 10, np.int32)

    keys = work.tolist()
    return align(keys[: len(a)], keys[len(a) :], score)
