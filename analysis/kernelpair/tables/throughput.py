from kernelpair.tables.core.common import PLACE
from kernelpair.tables.core.table import Listing, Printed, Row, Table
from kernelpair.tables.pairs import RATE_COLUMNS, pair_rows
from kernelpair.tables.typical_pairs import TYPICAL_PAIRS, size


def _rows(of: Listing) -> list[Row]:
    layers = [layer for stack in of.phase.stacks for layer in stack.typical]
    layers += [layer for layer in of.phase.layers if layer.stack is None]
    known = (row for row in pair_rows(of, layers) if row["a_throughput"] or row["b_throughput"])
    return sorted(known, key=lambda row: -size(row))


THROUGHPUT = Table(
    "throughput",
    "Throughput",
    "pair with known shapes, in a typical layer or outside the layers",
    _rows,
    fields=TYPICAL_PAIRS.fields,
    columns=(*PLACE, "op", "a_us", "b_us", *RATE_COLUMNS),
    note="From the recorded shapes: TFLOP/s of arithmetic, or GB/s of memory traffic.",
    searched=TYPICAL_PAIRS.searched,
    needs_verdict=True,
    part_of="pairs",
    printed=Printed(html=15),
    group="fix",
    bar="",
)
