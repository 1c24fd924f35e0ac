"""Scores how likely two units are to do the same work. Position plays no part."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from enum import IntEnum
from functools import cache
from itertools import chain
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelpair.alignment.pace import AGREEING, FAR_APART, Pace, is_timed
from kernelpair.alignment.paths import Link, Scores, align, best_path
from kernelpair.alignment.units import Unit
from kernelpair.model.kernel import HEAVY, LIGHT
from kernelpair.support.arrays import Indices, Mask, Positions, number_distinct, numbered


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


_FEW_KINDS = 100  # of unit; so few are all scored against each other once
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
    return _work(unit.primitives, () if unit.parts else unit.site.kernel.functions)


@cache
def _work(primitives: tuple[str, ...], functions: tuple[str, ...]) -> Work:
    return Work(primitives, frozenset(_SAME_FUNCTION.get(x, x) for x in functions))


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


class Linker:
    """Rows are positions among A's units, and columns among B's."""

    def __init__(self, a: Sequence[Unit], b: Sequence[Unit]) -> None:
        self._sides, units = (a, b), [*a, *b]
        # A long step repeats a few kinds of unit.
        kind = numbered([(id(x.site), x.identity, x.primitives, x.role, x.us > 0) for x in units])
        kinds = [units[i] for i in number_distinct(kind)[1].tolist()]
        self._kinds, self._evidence = (kind[: len(a)], kind[len(a) :]), _Evidence(kinds)
        every = np.arange(len(kinds), dtype=np.int32)
        are_few = len(kinds) <= _FEW_KINDS
        self._of_kinds = self._evidence.scores(every[:, None], every) if are_few else None
        self._lengths: list[NDArray[np.float32]] = []
        self._paths: dict[tuple[bytes, bytes], list[Link]] = {}

    def count_durations(self, pace: Pace) -> None:
        self._lengths = [pace.lengths(units, side) for side, units in enumerate(self._sides)]
        self._paths.clear()

    def links(self, rows: Positions, columns: Positions) -> list[Link]:
        """The best links in order among these units."""

        def path(own: slice, other: slice) -> list[Link]:
            # Most windows of a long step stay the same when a few units are left out.
            if (key := (rows[own].tobytes(), columns[other].tobytes())) not in self._paths:
                self._paths[key] = best_path(self.scores(rows[own], columns[other]))
            return self._paths[key]

        work, (ours, theirs) = self._evidence.work, self._kinds
        found = align(work[ours[rows]], work[theirs[columns]], path)
        row, column = rows.tolist(), columns.tolist()
        return [(row[i], column[j]) for i, j in found]

    def scores(self, rows: Positions, columns: Positions) -> Scores:
        row, column = self._kinds[0][rows], self._kinds[1][columns]
        scores, as_long, timed = (
            [x.take(row, 0).take(column, 1) for x in self._of_kinds]
            if self._of_kinds
            else self._evidence.scores(row[:, None], column)
        )
        if not self._lengths:
            return np.asarray(scores, np.int32)
        apart = abs(self._lengths[0][rows, None] - self._lengths[1][columns]) * timed
        scores = np.where(apart < log(AGREEING), as_long, scores)
        far = ((apart - log(AGREEING)) / log(FAR_APART / AGREEING)).clip(0, 1)
        return np.asarray(scores * (1 - far * (1 - Percent.FAR_APART / 100)), np.int32)


class _Evidence:
    """All that is known of some units but their durations, as columns."""

    def __init__(self, units: Sequence[Unit]) -> None:
        def column(values: Iterable[Hashable]) -> Indices:
            """0 where nothing is known."""
            return numbered(chain([None], (value or None for value in values)))[1:]

        works = list(dict.fromkeys(map(work_of, units)))
        self.work = numbered(map(work_of, units))
        self._likeness = np.array([[likeness(x, y) for y in works] for x in works], np.int32)
        self._identity = column(x.identity for x in units)
        self._role = column(x.role for x in units)
        self._operator = column(x.site.operator for x in units)
        self._module = column(x.site.module for x in units)
        self._shapes = column(x.site.inputs and x.site.inputs.shapes for x in units)
        self._heavy = np.array([x.is_heavy for x in units])
        self._unknown = np.array([x.primitives == ("other",) for x in units])
        # A layer's one attention or scan is the other's, however long it takes.
        self._timed = np.array([is_timed(x) and _MIXERS.isdisjoint(x.primitives) for x in units])

    def scores(self, rows: Indices, columns: Indices) -> tuple[Scores, Scores, Mask]:
        """The links' worth; their worth if the durations agree; and whether durations count."""

        def agree(column: Indices) -> Mask:
            return np.asarray((column[rows] == column[columns]) & (column[rows] > 0))

        def differ(column: Indices) -> Mask:
            both = (column[rows] > 0) & (column[columns] > 0)
            return np.asarray(both & (column[rows] != column[columns]))

        heavy, unknown = self._heavy, self._unknown
        same_name, same_operator = agree(self._identity), agree(self._operator)
        same_call = same_operator & ~differ(self._module) & (heavy[rows] == heavy[columns])
        base = self._likeness[self.work[rows], self.work[columns]]
        base = np.maximum(base, np.maximum(Weight.LIGHT * same_name, Weight.SAME_CALL * same_call))
        percent = 100 + Percent.SAME_NAME * same_name + Percent.SAME_OPERATOR * same_operator
        percent += Percent.OTHER_OPERATOR * differ(self._operator)
        percent += Percent.SAME_MODULE * agree(self._module)
        percent += Percent.SAME_SHAPES * agree(self._shapes)
        percent += Percent.SAME_ROLE * agree(self._role) + Percent.OTHER_ROLE * differ(self._role)
        timed = self._timed[rows] & self._timed[columns]
        stands_in = timed & (unknown[rows] & heavy[columns] | heavy[rows] & unknown[columns])
        as_long = np.where(stands_in, Weight.UNKNOWN_AS_LONG, base)
        plain, if_as_long = ((x * percent // 10).astype(np.int32) for x in (base, as_long))
        return plain, if_as_long, timed & ~agree(self._shapes)
