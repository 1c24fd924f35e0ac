from dataclasses import replace

from kernelpair.support.text import count
from kernelpair.tables.core.common import EVIDENCE, LAYER_KIND, PLACE
from kernelpair.tables.core.kinds import COUNT
from kernelpair.tables.core.table import Excerpt, Field, Listing, Printed, Row, Table
from kernelpair.tables.pairs import PAIR_COLUMNS, PAIR_FIELDS, PAIRS, pair_rows


def size(row: Row) -> float:
    """The time of the slower side, over all the layers that the row stands for."""
    return float(row["repeats"] * max(row["a_us"], row["b_us"]))


def _excerpts(of: Listing, rows: list[Row], limit: int) -> list[Excerpt]:
    """One for each kind of layer in each stack, or for those with the most time."""
    layers: dict[str, list[Row]] = {}
    for row in rows:
        about = (row["stack_if_several"], row["kind"], f"mean of {count(row['repeats'], 'layer')}")
        layers.setdefault(f"{of.table.title} ({', '.join(filter(None, about))})", []).append(row)
    kept = sorted(layers, key=lambda title: -sum(map(size, layers[title])))[: max(limit // 5, 3)]
    found = [Excerpt(t, _largest_first(pairs, limit)) for t, pairs in layers.items() if t in kept]
    *first, last = found or [Excerpt(of.table.title, [])]
    return [*first, replace(last, left_out=len(rows) - sum(len(each.rows) for each in found))]


def _largest_first(pairs: list[Row], limit: int) -> list[Row]:
    """The `limit` largest, still in running order, and then the others."""
    by_size = sorted(range(len(pairs)), key=lambda n: -size(pairs[n]))
    return [pairs[n] for n in sorted(by_size[:limit]) + by_size[limit:]]


TYPICAL_PAIRS = Table(
    "typical_pairs",
    "Typical layer",
    "pair, averaged over the layers of one kind",
    lambda of: pair_rows(of, (layer for stack in of.phase.stacks for layer in stack.typical)),
    fields=(
        *PLACE,
        LAYER_KIND,
        Field("repeats", COUNT, "The number of layers that this is the mean of."),
        *PAIR_FIELDS,
        replace(EVIDENCE, get="members"),
    ),
    columns=("stack", "kind", *PAIR_COLUMNS),
    searched=PAIRS.searched,
    needs_verdict=True,
    printed=Printed(14, 15),
    excerpts=_excerpts,
    group="kernels",
    tab="Typical layers",
    screen_only=("stack", "kind"),
    lesser=("remarks", "a_kernels b_kernels", "ratio"),
)
