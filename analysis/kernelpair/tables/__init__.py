"""Every table, declared once for the reports and the screen. Imports nothing heavy."""

from kernelpair.tables.causes import CAUSES
from kernelpair.tables.collectives import COLLECTIVES
from kernelpair.tables.fusion import FUSION
from kernelpair.tables.kernels import KERNELS
from kernelpair.tables.launches import LAUNCHES
from kernelpair.tables.layers import LAYERS
from kernelpair.tables.ledger import LEDGER
from kernelpair.tables.operations import OPERATIONS
from kernelpair.tables.opportunities import OPPORTUNITIES
from kernelpair.tables.pairs import PAIRS
from kernelpair.tables.ranks import RANKS
from kernelpair.tables.repeated_runs import REPEATED_RUNS
from kernelpair.tables.same_kernels import SAME_KERNELS
from kernelpair.tables.steps import STEPS
from kernelpair.tables.summary import SUMMARY
from kernelpair.tables.throughput import THROUGHPUT
from kernelpair.tables.typical_pairs import TYPICAL_PAIRS
from kernelpair.tables.warnings import WARNINGS

# In the order of the reports.
REGISTRY = [
    SUMMARY,
    LEDGER,
    CAUSES,
    OPERATIONS,
    LAYERS,
    PAIRS,
    TYPICAL_PAIRS,
    FUSION,
    THROUGHPUT,
    SAME_KERNELS,
    OPPORTUNITIES,
    KERNELS,
    REPEATED_RUNS,
    STEPS,
    COLLECTIVES,
    RANKS,
    WARNINGS,
    LAUNCHES,
]

# What `--table`, CSV and JSON offer.
TABLES = {table.name: table for table in REGISTRY if not table.part_of}
