"""The geometry of the HTML report's charts. The template only draws it."""

from __future__ import annotations

import math
from dataclasses import dataclass

from kernelpair.model.comparison import Comparison, PhaseComparison
from kernelpair.support.text import duration

WIDTH, HEIGHT = 520, 200
LEFT, RIGHT, TOP, BOTTOM = 58, 512, 10, 176


@dataclass(frozen=True)
class Series:
    label: str
    style: str  # CSS classes
    path: str


@dataclass(frozen=True)
class Plot:
    title: str
    series: list[Series]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


Points = list[tuple[int, float]]


def layer_plot(phase: PhaseComparison) -> Plot | None:
    a: Points = []
    b: Points = []
    labels: list[str] = []
    for stack in range(len(phase.stacks)):
        labels += [""] if labels else []  # a gap between stacks
        for layer in (layer for layer in phase.layers if layer.stack == stack):
            a += [] if layer.index_a is None else [(len(labels), layer.times.a_us)]
            b += [] if layer.index_b is None else [(len(labels), layer.times.b_us)]
            labels.append(layer.name)
    title = "Busy time by layer" + (", stack after stack" if len(phase.stacks) > 1 else "")
    lines = {("A", "line a"): a, ("B", "line b"): b}
    return _plot(title, lines, labels) if len(labels) > 2 else None


def step_plot(comparison: Comparison) -> Plot | None:
    dots: dict[tuple[str, str], Points] = {}
    for side, trace in comparison.traces.items():
        counted = dots[side.upper(), f"dots {side}"] = []
        aside = dots[f"{side.upper()}, set aside", f"crosses {side}"] = []
        for step, reason in zip(trace.profile.steps, trace.set_aside, strict=True):
            (aside if reason else counted).append((step.index, step.wall_us))
    most = max(len(trace.profile.steps) for trace in comparison.traces.values())
    return _plot("Wall time by step", dots, list(map(str, range(most)))) if most > 2 else None


def _plot(title: str, lines: dict[tuple[str, str], Points], labels: list[str]) -> Plot:
    highest = max((y for points in lines.values() for _, y in points), default=0) or 1.0
    unit = _round_up(highest / 4)
    ticks = math.ceil(highest / unit)

    def across(x: int) -> float:
        return round(LEFT + (x + 0.5) / len(labels) * (RIGHT - LEFT), 1)

    def down(y: float) -> float:
        return round(BOTTOM - y / (unit * ticks) * (BOTTOM - TOP), 1)

    series = []
    for (label, style), points in lines.items():
        if style.startswith("line"):
            drawn = {x for x, _ in points}
            path = "".join(
                f"{'L' if x - 1 in drawn else 'M'}{across(x)} {down(y)}" for x, y in points
            )
        else:  # thousands of steps share a few hundred pixels
            mark = "h0" if style.startswith("dots") else "m-3-3l6 6m0-6l-6 6"
            spots = dict.fromkeys((round(across(x)), round(down(y))) for x, y in points)
            path = "".join(f"M{x} {y}{mark}" for x, y in spots)
        if points:
            series.append(Series(label, style, path))
    every = max(int(_round_up(len(labels) / 10)), 1)
    return Plot(
        title,
        series,
        [(across(x), labels[x]) for x in range(0, len(labels), every)],
        [(down(n * unit), duration(n * unit)) for n in range(ticks + 1)],
    )


def _round_up(value: float) -> float:
    """The next of 1, 2, 5, 10, 20..."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= value)
