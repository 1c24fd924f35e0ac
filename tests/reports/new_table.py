"""A table as a developer would add it, for the tests of the reports and of the screen."""

import pytest

from kernelpair.tables import REGISTRY, TABLES
from kernelpair.tables.core.common import EVIDENCE
from kernelpair.tables.core.kinds import TEXT, TIME
from kernelpair.tables.core.table import Field, Table

HEAVIEST = Table(
    "heaviest",
    "Heaviest work",
    "heavy operation",
    lambda of: of.each(total for total in of.phase.operations if total.name == "gemm"),
    fields=(
        Field("name", TEXT, "The operation.", "work"),
        Field("time_us", TIME, "Its time in A.", "time", get="times.a_us"),
        EVIDENCE,
    ),
    iteration=lambda of: [of.row(None, name="everything", time_us=1500.0, pairs=())],
)


@pytest.fixture
def new_table(monkeypatch):
    monkeypatch.setitem(TABLES, HEAVIEST.name, HEAVIEST)
    REGISTRY.append(HEAVIEST)
    yield HEAVIEST
    REGISTRY.remove(HEAVIEST)
