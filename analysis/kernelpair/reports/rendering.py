"""Hands a comparison to the module of the format asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from kernelpair.model.trend import Trend
from kernelpair.reports.choices import check_choices, phases_in
from kernelpair.reports.trend.choices import check_trend_choices
from kernelpair.support.errors import InputError
from kernelpair.tables.core.table import Scope

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison


def render(
    comparison: Comparison | Trend,
    format: str = "text",
    *,
    table: str | None = None,
    scope: Scope | None = None,
    width: int | None = None,
) -> Iterator[str]:
    """The report, piece by piece. `table=NAME` is short for `scope=Scope(table=NAME)`.

    Text is fitted to `width`, or else to 100 columns.
    Raises InputError for a format, table or phase that does not exist.
    """
    if isinstance(comparison, Trend):
        from kernelpair.reports.trend import writing

        check_trend_choices(format, table)
        return writing.write(comparison, format, table, width)
    scope = scope or Scope()
    scope = replace(scope, table=table or scope.table)
    check_choices(format, scope.table)
    phases_in(comparison, scope)  # refuse now, not after the first piece is written
    for trace in (x.profile.trace for x in comparison.traces.values()):
        if trace.is_snapshot and (format == "perfetto" or scope.table == "launches"):
            cause = "This report needs every event, and a snapshot holds only means."
            raise InputError(trace.path, cause, "Name its trace, or choose another report.")
    write: Callable[..., Iterator[str]] = import_module(f"kernelpair.reports.as_{format}").write
    return write(comparison, scope, width) if format == "text" else write(comparison, scope)
