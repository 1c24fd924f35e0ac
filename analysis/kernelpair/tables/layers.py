from collections.abc import Iterator

from kernelpair.tables.core.common import LAYER_KIND, PLACE, REMARKS, TIME_COLUMNS, TIMES, place
from kernelpair.tables.core.kinds import FLAG, INDEX, maybe
from kernelpair.tables.core.table import Excerpt, Field, Listing, Printed, Row, Table

_MOST_OUTLIERS = 3
_INDEX = "Its number in {0}'s stack, from 0. Null outside the layers or where {0} lacks it."


def _excerpts(of: Listing, rows: list[Row], limit: int) -> list[Excerpt]:
    if len(rows) > limit:
        return [Excerpt("Layers in brief", list(_in_brief(of, rows)))]
    return [Excerpt(of.table.title, rows)]


def _in_brief(of: Listing, rows: list[Row]) -> Iterator[Row]:
    """Each stack as one row, so that the rows add up to the step, with its worst outliers."""
    seen = set()
    for layer in of.phase.layers:
        where = place(of, layer)
        if layer.stack is None:
            yield of.row(layer, **where)
        elif layer.stack not in seen:
            seen.add(layer.stack)
            stack = of.phase.stacks[layer.stack]
            sizes = dict.fromkeys(filter(None, (stack.layers_a, stack.layers_b)))
            kinds = dict.fromkeys(x.kind for x in of.phase.layers if x.stack == layer.stack)
            where["layer"] = f"all {' / '.join(map(str, sizes))} layers"
            yield of.row(stack, **where, kind=", ".join(kinds), outlier=False)
            outliers = (row.item for row in rows if row["outlier"] and row["stack"] == stack.name)
            for each in sorted(outliers, key=lambda x: -abs(x.times.gap_us))[:_MOST_OUTLIERS]:
                yield of.row(each, **where | {"layer": f"of them, {each.name}"})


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
