"""What a trend's report can be asked for. Imports nothing heavy."""

from __future__ import annotations

from kernelpair.support.errors import InputError
from kernelpair.tables.trend import TREND_TABLES

TREND_FORMATS = ("md", "html", "text", "json", "csv")


def check_trend_choices(format: str, table: str | None) -> None:
    for kind, given, known in (("format", format, TREND_FORMATS), ("table", table, TREND_TABLES)):
        if given is not None and given not in known:
            raise InputError(
                given, f"A trend has no such {kind}.", f"Use one of {', '.join(known)}."
            )
