"""The timeline of the whole run as lines of text. A's lanes and B's face each other."""

from __future__ import annotations

import numpy as np
from rich.text import Text

from kernelpair.inspection.gaps import gap_in_words
from kernelpair.inspection.lanes import CallLane, Cells, Lane
from kernelpair.inspection.trace_lanes import TraceLanes
from kernelpair.inspection.whole_run import WholeRun
from kernelpair.model.problems import Side
from kernelpair.support.text import duration
from kernelpair.tables.core.words import brief_names
from kernelpair_tui.panes import look
from kernelpair_tui.panes.layers import layer_name
from kernelpair_tui.panes.timeline import draw_lane, draw_marks
from kernelpair_tui.widgets.text import shorten

GUTTER = 12
_LEAST_IDLE = 0.1  # of a cell; the gaps between any two kernels would fill the lane
_FACTS = 3  # lines
_TICKS_APART = 13  # cells


def run_lines(run: WholeRun, width: int, height: int) -> list[Text]:
    cells = max(width - GUTTER, 1)
    room = (height - _FACTS - 2) // len(run.lanes) - 1
    sides = [[_axis(run, side, cells), *_side(run, side, cells, room)] for side in run.lanes]
    marks = Text(" " * GUTTER) + draw_marks((_selected(run, x, cells) for x in run.lanes), cells)
    lines = [*sides[0], marks, *(line for side in sides[1:] for line in side[::-1]), Text()]
    return [shorten(line, width) for line in (*lines, *_facts(run))]


def _lanes(trace: TraceLanes, room: int) -> list[tuple[str, Lane | CallLane]]:
    """From the host down to the streams. Where rows are short, the later ranks go first."""
    ranked: list[tuple[int, str, Lane | CallLane]] = [(1, "steps", trace.steps)]
    ranked += [(3 + 4 * n, "host 2" if n else "host", x) for n, x in enumerate(trace.host)]
    ranked += [(6 + 3 * n, "ops 2" if n else "operators", x) for n, x in enumerate(trace.operators)]
    ranked += [(4, "layers", trace.layers)] * bool(trace.layers.busy_ns)
    ranked.append((2, "GPU idle", trace.idle))
    extra = (0, 5, 8, 10)[: len(trace.streams(4))]
    kept = sorted([*extra, *(rank for rank, _, _ in ranked)])[: max(room, 1)]
    streams = trace.streams(sum(rank in kept for rank in extra))
    return [
        *((name, lane) for rank, name, lane in ranked if rank in kept),
        *list(streams.items())[::-1],
    ]


def _side(run: WholeRun, side: Side, cells: int, room: int) -> list[Text]:
    edges, lines = run.edges(side, cells), []
    for name, lane in _lanes(run.lanes[side], room):
        is_idle, is_host = lane is run.lanes[side].idle, isinstance(lane, CallLane)
        colour = "yellow" if is_idle else "green" if is_host else look.SIDE[side]
        gutter = Text.assemble(
            look.side_name(side), (f" {name}"[: GUTTER - 2].ljust(GUTTER - 1), "dim")
        )
        line = draw_lane(lane.cells(edges), run.span / cells, colour, _LEAST_IDLE * is_idle)
        lines.append(gutter + line)
    return lines


def _axis(run: WholeRun, side: Side, cells: int) -> Text:
    line = "".join("─" if ns else "·" for ns in np.diff(run.edges(side, cells)).tolist())
    for cell, time, every in run.ticks(side, cells, _TICKS_APART):
        scale, unit = (
            (1e9, "s")
            if every >= 1e8
            else (1e6, "ms")
            if max(every, time / 10) >= 1e5
            else (1e3, "us")
        )
        digits = max(len(str(int(scale))) - len(str(every)), 0)
        label = f"│{time / scale:,.{digits}f} {unit}"
        if cell + len(label) < cells and not line[cell : cell + len(label) + 1].strip("─·"):
            line = line[:cell] + label + line[cell + len(label) :]
    return Text.assemble(look.side_name(side), (" time".ljust(GUTTER - 1) + line, "dim"))


def _selected(run: WholeRun, side: Side, cells: int) -> Cells | None:
    trace, edges = run.lanes[side], run.edges(side, cells)
    if run.gap is None:
        events = run.counterparts().get(side)
        if events is None:
            return None
        # The selected side shows its one kernel, and the other the whole counterpart.
        events = np.array([run.event]) if side == run.side else events
        start, end = trace.start[events], trace.end[events]
    elif side == run.side:
        start, end = trace.gap_start[[run.gap]], trace.gap_end[[run.gap]]
    else:
        return None
    return Lane(start, np.maximum(end, start + 1), lambda _: ()).cells(edges)


def _facts(run: WholeRun) -> list[Text]:
    trace, event, letter = run.here, run.event, look.side_name(run.side)
    profile = trace.profile
    site, step = profile.sites[profile.site[event]], profile.steps[profile.step[event]]
    place = f"{step.phase} step {step.index}"
    if run.gap is not None:
        name, callers, advice = gap_in_words(profile, run.gap)
        length = duration((trace.gap_end[run.gap] - trace.gap_start[run.gap]) / 1e3)
        head = Text.assemble(letter, (f" GPU idle for {length}: {name}", "bold"), f", in {place}")
        return [head, Text(callers or f"before {site.kernel.short_name}"), Text(advice, "dim")]
    length = duration((trace.end[event] - trace.start[event]) / 1e3)
    head = Text.assemble(letter, (f" {site.kernel.short_name}, {length}", "bold"))
    launcher = Text(f"launched by {site.operator}" if site.operator else "", "dim")
    phase = run.comparison.phase_of([run.pair])
    if not phase or not (found := phase.find(run.pair)):
        why = trace.trace.set_aside[step.index] or "not compared"
        return [head + f", in {place}", Text(f"set aside: {why}"), launcher]
    layer, pair = found
    head += f": {pair.label}, {layer_name(phase, layer)}, {place}"
    mean = Text(f"on average {duration(pair.times.of(run.side))} a step")
    if run.comparison.b:
        other: Side = "b" if run.side == "a" else "a"
        mean = look.side_name(other) + f" {brief_names(pair, other) or 'runs nothing here'}"
        if phase.verdict.outcome != "withheld":
            mean += Text("; on average ") + look.gap_in_words(pair.times)
    return [head, mean, launcher]
