from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from kernelpair.tables.core.common import (
    LAYER_KIND,
    PLACE,
    REMARKS,
    TIME_COLUMNS,
    TIMES,
    added_up,
    place,
)
from kernelpair.tables.core.kinds import FLAG, INDEX, maybe
from kernelpair.tables.core.table import Excerpt, Field, Listing, Printed, Row, Table

if TYPE_CHECKING:
    from kernelpair.model.comparison import PhaseComparison
    from kernelpair.model.pairs import Layer, Times

_MOST_OUTLIERS = 3
_INDEX = "Its number in {0}'s stack, from 0. Null outside the layers or where {0} lacks it."


@dataclass(frozen=True, eq=False)
class Fold:
    """Like layers, added up. Any other layer, and work outside the layers, is a fold of one."""

    layers: list[Layer]
    typical: Layer  # whose pairs stand for them
    times: Times

    @property
    def name(self) -> str:
        """`24 attn+mlp layers`, or `24 vs 36 attn+mlp layers` where B has more of them."""
        counts = (sum(getattr(x, f"index_{y}") is not None for x in self.layers) for y in "ab")
        number = " vs ".join(dict.fromkeys(f"{each:,}" for each in counts if each))
        return f"{number} {self.typical.kind} layers".replace("  ", " ")

    @property
    def outliers(self) -> list[Layer]:
        """Those with the largest gaps, of the layers that stand out."""
        found = (layer for layer in self.layers if layer.outlier and self.layers[1:])
        return sorted(found, key=lambda layer: -abs(layer.times.gap_us))[:_MOST_OUTLIERS]


def folds(phase: PhaseComparison) -> Iterator[Fold]:
    """In running order. Their times add up to GPU busy time."""
    alike: dict[object, list[Layer]] = {}
    for layer in phase.layers:
        key = id(layer) if layer.stack is None else (layer.stack, layer.kind)
        alike.setdefault(key, []).append(layer)
    for first, *others in alike.values():
        if first.stack is None or not others:
            yield Fold([first], first, first.times)
            continue
        means = phase.stacks[first.stack].typical
        typical = next((x for x in means if x.kind == first.kind and x.repeats > 1), first)
        # The typical layer leaves out those that one side lacks.
        noise = typical.repeats > len(others) and typical.times.within_noise
        times = added_up((x.times for x in (first, *others)), within_noise=noise)
        if typical.repeats > len(others) and typical.times.margin_us:
            times = replace(times, margin_us=typical.repeats * typical.times.margin_us)
        yield Fold([first, *others], typical, times)


def _excerpts(of: Listing, rows: list[Row], limit: int) -> list[Excerpt]:
    if len(rows) <= limit or of.scope.filter:
        return [Excerpt(of.table.title, rows)]
    brief = []
    for fold in folds(of.phase):
        where = place(of, fold.layers[0])
        if fold.layers[1:]:
            where["layer_in_words"] = f"{fold.name}, added up"
            brief.append(of.row(fold, **where, kind="", outlier=False))
        else:
            brief.append(of.row(fold.typical, **where))
        for layer in fold.outliers:
            brief.append(
                of.row(layer, **where | {"layer_in_words": f"of them, layer {layer.name}"})
            )
    return [Excerpt(of.table.title, brief)]


LAYERS = Table(
    "layers",
    "Layers",
    "layer, or stretch of work outside the layers, in running order",
    lambda of: (of.row(layer, **place(of, layer)) for layer in of.phase.layers),
    fields=(
        *PLACE,
        LAYER_KIND,
        Field("a_index", maybe(INDEX), _INDEX.format("A"), get="index_a"),
        Field("b_index", maybe(INDEX), _INDEX.format("B"), get="index_b"),
        *TIMES,
        Field("outlier", FLAG, "Its time stands out from the layers of its kind."),
    ),
    columns=(*PLACE, LAYER_KIND, *TIME_COLUMNS, REMARKS),
    searched=("layer", "kind", "outlier"),
    worth_showing=lambda of: len(of.phase.layers) > 1,  # one row would be the step again
    printed=Printed(16, 10, 1000, "appendix"),
    excerpts=_excerpts,
)
