"""One time for each run, plotted in characters or for HTML. Imports nothing heavy."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from kernelpair.model.trend import Cost, Trend
from kernelpair.support.text import duration, shorten

_LEAST_RANGE = 0.04  # of the greatest time, so that drift does not fill the plot
_GUTTER = 10


@dataclass(frozen=True)
class Point:
    run: int
    x: float  # from 0 to 1, like y and level
    y: float
    level: float | None
    is_counted: bool
    changed: bool


@dataclass(frozen=True)
class Layout:
    title: str
    points: list[Point]
    low: float
    high: float
    ticks: list[tuple[float, str]]

    @property
    def legend(self) -> str:
        """Of the marks that `in_characters` uses."""
        marks = {
            "o run": True,
            "- level": any(x.level is not None for x in self.points),
            "^ lasting change": any(x.changed for x in self.points),
            "x not counted": not all(x.is_counted for x in self.points),
        }
        return "  ".join(mark for mark, used in marks.items() if used)


def lay_out(trend: Trend, cost: Cost | None = None) -> Layout:
    """Of wall time, or of one cost. A sweep's sizes are evenly spaced."""
    runs = trend.runs
    labels = list(trend.levels) if trend.sweep else [run.name for run in runs]
    times: Sequence[float | None] = cost.times_us if cost else [run.wall_us for run in runs]
    places = {
        number: labels.index(run.size_label) if trend.sweep else number
        for number, run in enumerate(runs)
        if times[number] is not None and (not trend.sweep or run.size_label in labels)
    }
    known = [times[number] or 0 for number in places]
    high = max(known)
    low = min(*known, 0 if trend.sweep else high - _LEAST_RANGE * abs(high))

    def up(time: float) -> float:
        return (time - low) / (high - low or 1)

    def across(place: int) -> float:
        return (place + 0.5) / len(labels)

    points = []
    for number, place in places.items():
        run = runs[number]
        level = None if cost or trend.sweep or run.level_us is None else up(run.level_us)
        counted = run.standing == "counted"
        points.append(
            Point(number, across(place), up(times[number] or 0), level, counted, run.changed)
        )
    title = f"{cost.name if cost else 'Wall time'} by {trend.sweep or 'run'}"
    ticks = labels if trend.sweep else _what_differs(labels)
    return Layout(title, points, low, high, [(across(n), x) for n, x in enumerate(ticks)])


def _what_differs(names: list[str]) -> list[str]:
    """Without the words that all begin or end with: `03-09` of `nightly-03-09.json`."""
    words = [re.findall(r"[^\W_]+|.", name) for name in names]
    first, last = (
        len(list(takewhile(lambda same: len(set(same)) == 1, zip(*each, strict=False))))
        for each in (words, [x[::-1] for x in words])
    )
    return ["".join(x[first : len(x) - last]) or name for x, name in zip(words, names, strict=True)]


def in_characters(layout: Layout, width: int, height: int, cursor: int | None = None) -> list[str]:
    """ASCII, but for the names of runs. `@` marks the run `cursor`."""
    cells = max(min(width - _GUTTER, 8 * len(layout.ticks)), min(width - _GUTTER, 40), 1)
    grid = [[" "] * cells for _ in range(height)]
    axis = ["-"] * cells

    def column(x: float) -> int:
        return min(int(x * cells), cells - 1)

    def row(y: float) -> int:
        return round((1 - y) * (height - 1))

    half = 0.5 / len(layout.ticks)
    for point in layout.points:
        for cell in range(column(point.x - half), column(point.x + half) + 1):
            if point.level is not None:
                grid[row(point.level)][cell] = "-"
    for point in sorted(layout.points, key=lambda point: point.run == cursor):
        mark = "@" if point.run == cursor else "o" if point.is_counted else "x"
        grid[row(point.y)][column(point.x)] = mark
        if point.changed:
            axis[column(point.x)] = "^"
    scale = {0: duration(layout.high), height - 1: duration(layout.low)}
    lines = [f"{scale.get(n, ''):>8} |{''.join(line)}" for n, line in enumerate(grid)]
    return [*lines, f"{'+':>{_GUTTER}}{''.join(axis)}", " " * _GUTTER + _labels(layout, cells)]


def _labels(layout: Layout, cells: int) -> str:
    """Every label where they fit, else the first and the last."""
    room = cells // len(layout.ticks)
    if all(len(label) < room for _, label in layout.ticks):
        line = ""
        for x, label in layout.ticks:
            line = line.ljust(int(x * cells) - len(label) // 2) + label
        return line
    first, last = (shorten(layout.ticks[end][1], max(cells // 2 - 1, 6)) for end in (0, -1))
    return first + last.rjust(cells - len(first))
