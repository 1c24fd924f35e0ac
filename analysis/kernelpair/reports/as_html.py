"""The report as one HTML file that loads nothing else."""

from __future__ import annotations

import math
from collections.abc import Iterator

import jinja2

from kernelpair.model.comparison import Comparison
from kernelpair.reports import charts
from kernelpair.reports.outline import outline
from kernelpair.reports.sections import Section
from kernelpair.support.text import duration, printable
from kernelpair.tables.core.table import Field, Row, Scope
from kernelpair.tables.ledger import by_kind


def write(comparison: Comparison, scope: Scope) -> Iterator[str]:
    return page(
        "report.html",
        report=(report := outline(comparison, scope, "html")),
        title=report.title,
        comparison=comparison,
        folds=not scope.table,
    )


def page(template: str, **values: object) -> Iterator[str]:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kernelpair.reports", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).generate(
        **values,
        charts=charts,
        by_kind=by_kind,
        duration=duration,
        sort_key=_sort_key,
        widest_gap=_widest_gap,
    )


def _sort_key(row: Row, column: Field) -> str:
    """As JavaScript's Number() reads it."""
    value = row[column.name]
    return "" if value is None else "Infinity" if value == math.inf else f"{value:.8g}"


def _widest_gap(section: Section) -> float:
    gaps = [column.name for column in section.columns if column.kind.style == "gap"]
    return max((abs(row[gap]) for row in section.rows for gap in gaps), default=0) or 1.0
