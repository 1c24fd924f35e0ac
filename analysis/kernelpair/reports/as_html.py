"""The report as one HTML file that loads nothing else."""

from __future__ import annotations

import math
from collections.abc import Iterator

import jinja2

from kernelpair.model.comparison import Comparison
from kernelpair.reports import charts
from kernelpair.reports.choices import Scope
from kernelpair.reports.layouts import Column
from kernelpair.reports.outline import outline
from kernelpair.reports.rows import Row
from kernelpair.reports.sections import Section
from kernelpair.support.text import printable

_LIMITS = {
    "summary": 6,
    "causes": 12,
    "fusion": 100,
    "opportunities": 100,
    "typical_pairs": 200,
    "throughput": 15,
    "same_kernels": 200,
    "operations": 100,
    "layers": 1000,
    "pairs": 3000,
    "kernels": 1000,
    "steps": 1000,
    "ranks": 1000,
}
_FOLDED = ("layers", "pairs", "kernels", "steps")


def write(comparison: Comparison, scope: Scope) -> Iterator[str]:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kernelpair.reports", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("report.html").generate(
        report=outline(comparison, scope, _LIMITS),
        comparison=comparison,
        folded=() if scope.table else _FOLDED,
        charts=charts,
        sort_key=_sort_key,
        widest_gap=_widest_gap,
    )


def _sort_key(row: Row, column: Column) -> str:
    """As JavaScript's Number() reads it."""
    value = row[column.field]
    return "" if value is None else "Infinity" if value == math.inf else f"{value:.8g}"


def _widest_gap(section: Section) -> float:
    return max((abs(row.get("gap_us", 0)) for row in section.rows), default=0) or 1.0
