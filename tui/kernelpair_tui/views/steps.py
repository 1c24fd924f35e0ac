"""The Steps view: a plot of step times, the mean step taken apart, and every step."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from kernelpair.model.problems import Side
from kernelpair.reports import matches
from kernelpair.support.text import duration
from kernelpair_tui import look
from kernelpair_tui.session import Session
from kernelpair_tui.widgets.sheet import Column, Sheet

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison, PhaseComparison
    from kernelpair.model.profile import Profile, Step

_MOST_KERNELS = 200


@dataclass(frozen=True, slots=True)
class StepRow:
    side: Side
    step: Step
    set_aside: str


def steps_sheet(session: Session) -> Sheet[StepRow]:
    traces = session.comparison.traces if session.comparison else {}
    rows = [
        StepRow(side, step, reason)
        for side, trace in traces.items()
        for step, reason in zip(trace.profile.steps, trace.set_aside, strict=True)
    ]
    columns: list[Column[StepRow]] = [
        Column("", lambda row: look.side_name(row.side if session.paired else None)),
        Column("step", lambda row: str(row.step.index), number=True),
        Column("phase", lambda row: row.step.phase, least=8, sort=lambda row: row.step.phase),
        Column("label", lambda row: row.step.label, least=16, middle=True, optional=3),
        Column("batch", lambda row: str(row.step.batch or ""), number=True, optional=2),
        Column("tokens", lambda row: str(row.step.tokens or ""), number=True, optional=2),
        Column("kernels", lambda row: f"{row.step.kernels:,}", number=True, optional=1),
        Column(
            "busy", lambda r: look.time(r.step.busy_us), number=True, sort=lambda r: r.step.busy_us
        ),
        Column(
            "step time",
            lambda r: look.time(r.step.wall_us),
            number=True,
            sort=lambda r: r.step.wall_us,
        ),
        Column("counted", _counted, least=14, sort=lambda row: row.set_aside),
    ]
    return Sheet(
        rows,
        columns,
        key=lambda row: (row.side, row.step.index),
        matches=lambda text, row: matches(text, row.step, row.set_aside),
        weight=lambda row: row.step.busy_us,
        bar_style=lambda row: "dim" if row.set_aside else look.SIDE[row.side],
    )


def _counted(row: StepRow) -> Text:
    return Text(f"no: {row.set_aside}", "yellow") if row.set_aside else Text("yes")


def steps_overview(
    comparison: Comparison, phase: PhaseComparison, row: StepRow | None, width: int, height: int
) -> RenderableType:
    from kernelpair.inspection.steps import step_plot  # imports numpy

    plot = step_plot(comparison, phase, width - 10)
    top = max((bar.busy_us for bars in plot.values() for bar in bars), default=0) or 1
    wide = max(min((width - 10) // max(map(len, plot.values())), 4), 1)
    lines = []
    for side, bars in plot.items():
        for level in reversed(range(height)):
            scale = f"{duration(top):>7} " if level == height - 1 else " " * 8
            line = Text.assemble(look.side_name(side) if not level else " ", " ", (scale, "dim"))
            for bar in bars:
                eighths = min(round((bar.busy_us / top * height - level) * 8), 8)
                glyph = look.LEVELS[max(eighths, 1) - 1] if eighths > 0 or not level else " "
                style = look.SIDE[side] if bar.mark == "counted" else "dim"
                line.append((glyph * max(wide - 1, 1)).ljust(wide), style)
            lines.append(line)
        line = Text(" " * 10)
        for bar in bars:
            here = row and row.side == side and row.step.index in bar.steps
            mark = {"counted": " ", "set aside": "x", "other phase": "o"}[bar.mark]
            line.append("^" if here and mark == " " else mark, "reverse" if here else "yellow")
            line.append(" " * (wide - 1))
        lines.append(line)
    legend = Text("Busy time of each step: x set aside, o another phase", "dim")
    return Group(*lines, legend, mean_step(phase, comparison.b is not None))


def mean_step(phase: PhaseComparison, paired: bool) -> RenderableType:
    times = phase.times
    parts = {
        "kernels": times.kernel,
        "busy": times.busy,
        "copies": times.copies,
        "exposed comm": times.exposed_communication,
        "idle": times.idle,
        "step": times.step,
    }
    grid = Table.grid(padding=(0, 2))
    grid.add_column()
    for _ in range(len(parts) + 1):
        grid.add_column(justify="right")
    grid.add_row("mean", *parts, "busy ±", style="dim")
    for side in "ab" if paired else "a":
        spread = times.busy.a_spread_us if side == "a" else times.busy.b_spread_us
        grid.add_row(
            look.side_name(side),
            *(look.time(part.a_us if side == "a" else part.b_us) for part in parts.values()),
            "unknown" if spread is None else duration(spread),
        )
    return grid


def step_page(profile: Profile, row: StepRow) -> RenderableType:
    from kernelpair.inspection.steps import step_kernels  # imports numpy

    step, kernels = row.step, step_kernels(profile, row.step.index)
    grid = Table.grid(padding=(0, 2))
    for justify in ("right", "right", "left", "left"):
        grid.add_column(justify=justify, overflow="fold")
    grid.add_row("busy", "calls", "operation", "kernel", style="dim")
    for total in kernels[:_MOST_KERNELS]:
        names = Text(total.kernel.op), Text(total.kernel.short_name)
        grid.add_row(duration(total.busy_us), f"{total.calls:,}", *names)
    if len(kernels) > _MOST_KERNELS:
        grid.add_row("", "", "", f"and {len(kernels) - _MOST_KERNELS:,} more")
    facts = look.Fields(
        [
            ("phase", step.phase),
            ("label", step.label),
            ("counted", _counted(row)),
            ("kernel time", duration(step.kernel_us)),
            ("busy", duration(step.busy_us)),
            ("step time", duration(step.wall_us)),
        ]
    )
    return Group(facts, Text(), grid)
