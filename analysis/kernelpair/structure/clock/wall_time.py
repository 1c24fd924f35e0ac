"""Gives each step its wall time: from the end of the step before to its own end."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kernelpair.model.idle import Clock, Gaps
from kernelpair.model.profile import Step
from kernelpair.model.trace import Trace
from kernelpair.structure.clock.gaps import find_gaps
from kernelpair.structure.clock.iterations import number_iterations
from kernelpair.support.arrays import Indices, Nanoseconds

_LEAST_PAUSE = 5  # times the usual wait before a decode step
_FEW = 0.25  # of a step's events


def find_clock(trace: Trace, step_of_event: Indices, end: Nanoseconds) -> Clock:
    usable = step_of_event >= 0
    edges = np.full(int(step_of_event.max()) + 2, trace.events.start[usable].min())
    np.maximum.at(edges[1:], step_of_event[usable], end[usable])
    _pass_over_stragglers(edges[1:], step_of_event, end)
    edges = np.maximum.accumulate(edges)
    return Clock(edges, find_gaps(trace, usable, end, edges), end)


def _pass_over_stragglers(ends: Nanoseconds, step: Indices, end: Nanoseconds) -> None:
    """A checkpoint's copy that outlasts the next two steps must not leave them without time."""
    limit = np.maximum(ends[1:], np.append(ends[2:], ends[-1]))
    if not np.any(ends[:-1] > limit):
        return
    last = ends.max()
    is_late = (step >= 0) & (end > np.append(limit, last)[step])
    late, events = (np.bincount(step[x], minlength=len(ends)) for x in (is_late, step >= 0))
    passed = (late > 0) & (late < _FEW * events)
    kept = (step >= 0) & passed[step] & ~is_late
    ends[passed] = 0
    np.maximum.at(ends, step[kept], end[kept])
    ends[-1] = last


def with_wall_times(steps: list[Step], clock: Clock, trace: Trace) -> tuple[Step, ...]:
    gaps, begin = clock.gaps, clock.edges[:-1]
    inside = gaps.time_between(*np.array([(step.start_ns, step.end_ns) for step in steps]).T)
    wall, leading = np.diff(clock.edges), np.searchsorted(gaps.start, begin)
    waits = (np.append(gaps.start, 0)[leading] == begin) & (wall > 0)
    wait = np.where(waits, np.append(gaps.end, 0)[leading] - begin, 0)
    # Between two files of one run, the profiler was off or writing.
    new_file = {int(np.searchsorted(begin, x.start_ns, "right")) - 1 for x in trace.parts[1:]}
    awaited = _awaited_requests(steps, gaps, np.where(waits, leading, -1), wait) - new_file
    columns = (wall / 1000, inside / 1000, wait / 1000)
    return tuple(
        replace(
            step,
            wall_us=wall_us,
            idle_us=idle_us,
            wait_us=wait_us,
            awaited_request=step.index in awaited,
            # After set-up work or a cut step, the wait is the profiler's as much as the model's.
            wait_is_known=step.index > 0
            and not steps[step.index - 1].flaw
            and step.index not in awaited
            and step.index not in new_file,
            iteration=iteration,
        )
        for step, iteration, wall_us, idle_us, wait_us in zip(
            steps, number_iterations(steps), *(x.tolist() for x in columns), strict=True
        )
    )


def _awaited_requests(
    steps: list[Step], gaps: Gaps, leading: Indices, wait: Nanoseconds
) -> set[int]:
    """The steps before which the server had nothing to do, by its own code or by its labels."""
    in_code = np.array([cause.awaits_request for cause in gaps.causes] + [False])
    found = set(np.flatnonzero(in_code[np.append(gaps.cause, -1)[leading]]).tolist())
    decodes = [step.index for step in steps if step.phase == "decode"]
    if decodes:
        usual = _LEAST_PAUSE * np.median(wait[decodes])
        paused = np.flatnonzero(wait > max(usual, 1000 * steps[decodes[0]].busy_us))
        found |= {index for index in paused.tolist() if _starts_afresh(steps, index)}
    return found


def _starts_afresh(steps: list[Step], index: int) -> bool:
    """Whether no request outlived the pause: decode(8), a pause, prefill(2), decode(2)."""
    if not index or steps[index - 1].phase != "decode":
        return False
    stop = index
    while stop < len(steps) and steps[stop].phase == "prefill":
        stop += 1
    admitted = sum(step.batch or 0 for step in steps[index:stop])
    return (
        stop < len(steps)
        and 0 < (steps[stop].batch or 0) - (steps[stop].phase == "mixed") <= admitted
    )
