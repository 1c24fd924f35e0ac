"""Around the list of steps: a plot of their wall times, and the kernels of one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from kernelpair.support.text import duration
from kernelpair.tables.core.lookalikes import told_apart
from kernelpair.tables.core.table import Row
from kernelpair_tui.panes import look
from kernelpair_tui.widgets.text import LEVELS, Fields

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison, PhaseComparison
    from kernelpair.model.profile import Profile

_MOST_KERNELS = 200


def steps_overview(
    comparison: Comparison, phase: PhaseComparison, row: Row | None, width: int, height: int
) -> RenderableType:
    from kernelpair.inspection.steps import step_plot  # imports numpy

    plot = step_plot(comparison, phase, width - 10)
    top = max((bar.wall_us for bars in plot.values() for bar in bars), default=0) or 1
    wide = max(min((width - 10) // max(map(len, plot.values())), 4), 1)
    lines = []
    for side, bars in plot.items():
        for level in reversed(range(height)):
            scale = f"{duration(top):>7} " if level == height - 1 else " " * 8
            line = Text.assemble(look.side_name(side) if not level else " ", " ", (scale, "dim"))
            for bar in bars:
                eighths = min(round((bar.wall_us / top * height - level) * 8), 8)
                glyph = LEVELS[max(eighths, 1) - 1] if eighths > 0 or not level else " "
                style = look.SIDE[side] if bar.mark == "counted" else "dim"
                line.append((glyph * max(wide - 1, 1)).ljust(wide), style)
            lines.append(line)
        line = Text(" " * 10)
        for bar in bars:
            here = row and row["trace"] == side and row["step"] in bar.steps
            mark = {"counted": " ", "set aside": "x", "other phase": "o"}[bar.mark]
            line.append("^" if here and mark == " " else mark, "reverse" if here else "yellow")
            line.append(" " * (wide - 1))
        lines.append(line)
    return Group(*lines, Text("Wall time of each step: x set aside, o another phase", "dim"))


def step_page(profile: Profile, row: Row) -> RenderableType:
    from kernelpair.inspection.steps import step_kernels  # imports numpy

    kernels = step_kernels(profile, row["step"])
    grid = Table.grid(padding=(0, 2))
    for justify in ("right", "right", "left", "left"):
        grid.add_column(justify=justify, overflow="fold")
    grid.add_row("busy", "calls", "operation", "kernel", style="dim")
    marked = told_apart(kernel for kernel, _, _ in kernels)
    for kernel, calls, busy_us in kernels[:_MOST_KERNELS]:
        name = marked.get(kernel.name, kernel.short_name)
        grid.add_row(duration(busy_us), f"{calls:,}", Text(kernel.op), Text(name))
    if len(kernels) > _MOST_KERNELS:
        grid.add_row("", "", "", f"and {len(kernels) - _MOST_KERNELS:,} more")
    note = "A snapshot has the mean kernels of like steps.\n" * profile.trace.is_snapshot
    return Group(Fields(row.details()), Text(note, "dim"), grid)
