"""Draws a trend with the parts that a comparison's reports are made of."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from kernelpair.model.trend import Trend
from kernelpair.reports import as_csv, as_html, as_json, as_md, as_text, charts
from kernelpair.reports.outline import Notice
from kernelpair.reports.sections import Section, section
from kernelpair.reports.trend.plots import Layout, in_characters, lay_out
from kernelpair.support.text import count, duration, printable, shorten
from kernelpair.tables.core.table import Excerpt, Row, Table
from kernelpair.tables.trend import LEDGER, RUNS, TREND_TABLES, ledger_by_level, trend_rows

SCHEMA_VERSION = 1
_MOST_RUNS, _MOST_COSTS, _PLOTTED_COSTS = 40, 10, 4
_PLOT_HEIGHT = 9


def write(trend: Trend, format: str, table: str | None, width: int | None) -> Iterator[str]:
    match format:
        case "csv":
            return _csv(trend, TREND_TABLES[table or RUNS.name])
        case "json":
            return _json(trend, table)
        case "html":
            return _html(trend, table)
        case "md":
            return as_md.joined(_markdown(trend, table))
    return (printable(line).rstrip() + "\n" for line in _text(trend, table, width or as_text.WIDTH))


def _csv(trend: Trend, table: Table) -> Iterator[str]:
    yield ",".join(field.name for field in table.fields) + "\n"
    for row in trend_rows(trend, table):
        yield ",".join(as_csv.cell(row[field.name]) for field in table.fields) + "\n"


def _json(trend: Trend, asked: str | None) -> Iterator[str]:
    about = {name: getattr(trend, name) for name in ("phase", "text", "caveat", "sweep")}
    tables = {
        name: [
            {field.name: as_json.rounded(row[field.name]) for field in table.fields}
            for row in trend_rows(trend, table)
        ]
        for name, table in TREND_TABLES.items()
        if asked in (None, name) or name == "warnings"
    }
    yield from as_json.lines({"schema_version": SCHEMA_VERSION, "trend": about, **tables}, "")
    yield "\n"


def _subject(trend: Trend) -> str:
    return f"{trend.phase}: {count(len(trend.runs), 'run')}"


def _notices(trend: Trend) -> list[Notice]:
    return [Notice(x.severity, x.code, x.message, x.suggestion) for x in trend.warnings]


def _sections(trend: Trend, asked: str | None, *, whole: bool = False) -> Iterator[Section]:
    whole = whole or asked is not None
    if asked in (None, RUNS.name):
        every = trend_rows(trend, RUNS)
        recent = len(every) - _MOST_RUNS // 2
        notable = [x for n, x in enumerate(every) if x["changed"] or x["note"] or n >= recent]
        yield _section(RUNS, every if whole or len(every) <= _MOST_RUNS else notable, len(every))
    if asked in (None, LEDGER.name):
        table, rows = ledger_by_level(trend)
        yield _section(table, rows if whole else rows[:_MOST_COSTS], len(rows))


def _section(table: Table, rows: list[Row], of: int) -> Section:
    return section(table, table.shown(), Excerpt(table.title, rows, of - len(rows)))


def _text(trend: Trend, table: str | None, width: int) -> Iterator[str]:
    for paragraph in (trend.text, trend.caveat):
        yield from as_text.wrapped(paragraph, width, "", "")
    layout = lay_out(trend)
    yield from ("", f"{layout.title} ({_subject(trend)})")
    yield from (*in_characters(layout, width, _PLOT_HEIGHT), " " * 10 + layout.legend)
    yield from as_text.warning_lines("Warnings", _notices(trend), width)
    for each in _sections(trend, table):
        yield from as_text.section_lines(each, width)


def _markdown(trend: Trend, table: str | None) -> Iterator[str]:
    yield f"## {as_md.prose(_subject(trend))}"
    yield from (f"**{as_md.prose(trend.text)}**", as_md.prose(trend.caveat))
    layout = lay_out(trend)
    # An indented block, which no name of a run can end.
    yield "\n".join(
        f"    {x}".rstrip() for x in (*in_characters(layout, 80, _PLOT_HEIGHT), layout.legend)
    )
    if trend.warnings:
        yield from ("### Warnings", as_md.warning_list(_notices(trend)))
    for each in _sections(trend, table):
        yield from as_md.section_blocks(each, "###")


def _html(trend: Trend, table: str | None) -> Iterator[str]:
    costs = (None, *trend.costs[:_PLOTTED_COSTS])
    return as_html.page(
        "trend.html",
        trend=trend,
        title=_subject(trend),
        plots=[_plot(lay_out(trend, cost)) for cost in costs],
        notices=_notices(trend),
        sections=list(_sections(trend, table, whole=True)),
    )


def _plot(layout: Layout) -> charts.Plot:
    def across(x: float) -> float:
        return round(charts.LEFT + x * (charts.RIGHT - charts.LEFT), 1)

    def down(y: float) -> float:
        return round(charts.BOTTOM - 6 - y * (charts.BOTTOM - charts.TOP - 6), 1)

    points, half = layout.points, 0.5 / len(layout.ticks)
    stretches = ((y, list(own)) for y, own in groupby(points, lambda x: x.level) if y is not None)
    paths = {
        ("run", "dots a"): (f"M{across(p.x)} {down(p.y)}h0" for p in points if p.is_counted),
        ("not counted", "crosses a"): (
            f"M{across(p.x)} {down(p.y)}m-3-3l6 6m0-6l-6 6" for p in points if not p.is_counted
        ),
        ("level", "line a"): (
            f"M{across(own[0].x - half)} {down(y)}H{across(own[-1].x + half)}"
            for y, own in stretches
        ),
        ("lasting change", "line b"): (
            f"M{across(p.x - half)} {charts.TOP}V{charts.BOTTOM}" for p in points if p.changed
        ),
    }
    series = [charts.Series(*key, path) for key, parts in paths.items() if (path := "".join(parts))]
    longest = min(max(len(label) for _, label in layout.ticks), 16)
    every = -(-len(layout.ticks) * (longest + 3) // 70)
    return charts.Plot(
        layout.title,
        series,
        [(across(x), shorten(label, 16)) for x, label in layout.ticks[every // 2 :: every]],
        [(down(y), duration(layout.low + y * (layout.high - layout.low))) for y in (0, 0.5, 1)],
    )
