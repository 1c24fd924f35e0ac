"""The pairs of a phase as arrays, with a row for each pair.

Pairs of one form differ only in their times and their place. A long step has few forms, so what
follows from a pair's kernels is worked out once for each form.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from operator import attrgetter
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.pairs import KernelUse, Layer, Pair, Times
from kernelpair.model.profile import Site
from kernelpair.support.arrays import (
    Indices,
    Mask,
    Positions,
    groups,
    number_distinct,
    numbered,
    used,
)
from kernelpair.support.records import as_columns

Key = TypeVar("Key", bound=Hashable)


class UseColumns:
    """The kernels of some pairs. Within a pair, A's come first."""

    def __init__(self, pairs: Sequence[Pair]) -> None:
        sides = list(chain.from_iterable(map(attrgetter("a", "b"), pairs)))
        sizes = np.fromiter(map(len, sides), int)
        self.row, self.side = np.divmod(np.repeat(np.arange(len(sizes)), sizes), 2)
        uses = chain.from_iterable(sides)
        sites, calls, time_us, call_us, event = as_columns(uses, len(KernelUse._fields))
        self.site = numbered(map(id, sites))  # into `sites`
        self.sites: list[Site] = [sites[i] for i in number_distinct(self.site)[1].tolist()]
        self.calls, self.time_us, self.call_us = np.array([calls, time_us, call_us], float)
        self.event = np.array(event, int)

    def totals(self, values: NDArray[np.float64], group: Indices, size: int) -> list[list[float]]:
        """A's and B's sum for each of `size` groups of uses. Those of group -1 are left out."""
        sums = np.bincount(2 * group + 2 + self.side, values, 2 * size + 2)[2:]
        return list(sums.astype(float).reshape(size, 2).tolist())

    def on_both_sides(self, group: Indices) -> Mask:
        """For each use, whether its group has uses of A and of B. Group -1 has none."""
        in_a, in_b = (used(group[self.side == side], len(group)) for side in (0, 1))
        return np.asarray((in_a & in_b)[group] & (group >= 0))


class PairColumns:
    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers = layers
        self.pairs = pairs = [pair for layer in layers for pair in layer.pairs]
        self.layer = np.repeat(np.arange(len(layers)), [len(layer.pairs) for layer in layers])
        self.id = np.array([pair.id for pair in pairs], int)
        times = [pair.times for pair in pairs]
        self.a_us, self.b_us = np.array([x.a_us for x in times]), np.array([x.b_us for x in times])
        self.within_noise = np.array([x.within_noise for x in times], bool)
        self.uses = UseColumns(pairs)
        self._form, first = self._forms()
        self.examples = [(layers[self.layer.item(row)], pairs[row]) for row in first.tolist()]

    def _forms(self) -> tuple[Indices, Indices]:
        uses = self.uses
        _, calls = np.unique(uses.calls, return_inverse=True)
        kinds, _ = number_distinct(uses.site, uses.side, calls)
        bounds = np.searchsorted(uses.row, np.arange(len(self.pairs) + 1)) * kinds.itemsize
        text = kinds.tobytes()
        standing = numbered((x.stack, x.index_a is None, x.index_b is None) for x in self.layers)
        return number_distinct(
            numbered([text[start:stop] for start, stop in pairwise(bounds.tolist())]),
            numbered((x.op, x.role, x.match, x.confidence, x.reason) for x in self.pairs),
            standing[self.layer],
        )

    def having(self, test: Callable[[Layer, Pair], object]) -> Mask:
        """The rows that pass a test of their form."""
        return np.array([bool(test(*example)) for example in self.examples], bool)[self._form]

    def classes(self, key: Callable[[Layer, Pair], Key]) -> tuple[list[Key], Indices]:
        """The distinct keys of the forms, and for each row which of them it has."""
        keys = [key(*example) for example in self.examples]
        return list(dict.fromkeys(keys)), numbered(keys)[self._form]

    @cached_property
    def by_gap(self) -> Positions:
        """Every row, the one with the largest gap first."""
        return np.argsort(-abs(self.a_us - self.b_us), kind="stable")

    @cached_property
    def gap_rank(self) -> Positions:
        """Each row's place in `by_gap`."""
        return np.argsort(self.by_gap)

    def total(self, rows: Positions | Mask) -> Times:
        return Times(sum(self.a_us[rows].tolist()), sum(self.b_us[rows].tolist()))

    def ids(self, rows: Positions) -> tuple[int, ...]:
        return tuple(self.id[rows].tolist())


def rows_by_class(classes: Indices, rows: Positions) -> Iterator[tuple[int, Positions]]:
    """Each class among `rows` with its own rows, all in the order of `rows`."""
    for number, own in sorted(groups(classes[rows]), key=lambda found: found[1].item(0)):
        yield number, rows[own]
