from kernelpair.tables.core.kinds import TEXT
from kernelpair.tables.core.table import Field, Table

_NAMES = "trace kind start_us duration_us name op step phase layer pair counted stream"

LAUNCHES = Table(
    "launches",
    "Launches",
    "GPU event, counted or not; CSV only",
    lambda of: (),  # a million rows are too many to make one by one: as_csv writes whole columns
    fields=tuple(Field(name, TEXT) for name in _NAMES.split()),
    per_phase=False,
    in_json="never",
)
