"""Every table, declared once for the reports and the screen. Imports nothing heavy."""

from importlib import import_module

from kernelpair.tables.core.table import Table

# In the order of the reports. The table `same_kernels` is SAME_KERNELS in same_kernels.py.
_NAMES = (
    "summary",
    "changes",
    "ledger",
    "fixes",
    "causes",
    "operations",
    "layers",
    "pairs",
    "typical_pairs",
    "fusion",
    "shape_pairs",
    "shapes",
    "same_kernels",
    "opportunities",
    "kernels",
    "repeated_runs",
    "steps",
    "collectives",
    "ranks",
    "warnings",
    "launches",
)
REGISTRY: list[Table] = [getattr(import_module(f"{__name__}.{x}"), x.upper()) for x in _NAMES]

# What `--table`, CSV and JSON offer.
TABLES = {table.name: table for table in REGISTRY if not table.part_of}
