"""A trend's headline, and what must be read with it."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean, stdev

from kernelpair.model.trend import Cost, Run
from kernelpair.runs.readings import SIZES, Workload
from kernelpair.support.text import count, duration, listed

_ENOUGH_RUNS = 10  # for a step of five times the drift to be found more often than not
_FEWEST_RUNS = 4
_CREEP = 0.02
_NOT_COUNTED = {
    "unreadable": "could not be read",
    "untrusted": "cannot be trusted",
    "other": "did other work",
    "lone": "stood out alone",
}


def headline(
    runs: Sequence[Run], unit: str, sweep: str, costs: Sequence[Cost], other_phases: list[str]
) -> tuple[str, str]:
    counted = [run for run in runs if run.standing == "counted"]
    changes = [run for run in counted if run.changed]
    remarks = []
    if sweep:
        text = _sweep(counted, unit, sweep, costs[0])
        remarks += [f"{_change(run, unit)}." for run in changes[-1:]]
    elif changes:
        text = _change(max(changes, key=lambda run: abs(run.change or 0)), unit)
        if changes[1:]:
            first, last = counted[0].level_us or 0, counted[-1].level_us or 0
            remarks.append(
                f"That is the largest of {len(changes)} lasting changes, which together go from "
                f"{duration(first)} to {duration(last)}."
            )
    else:
        few = len(counted) < _FEWEST_RUNS
        found = "Too few runs to tell a change from drift" if few else "No lasting change found"
        level = duration(counted[0].level_us or 0)
        text = f"{found}: {level} {unit} over {count(len(counted), 'run')}"
    if not sweep:
        remarks += _drift(counted, bool(changes))
    last_read = [run for run in runs if run.wall_us][-1]
    if last_read.standing == "lone":
        remarks.insert(0, f"The last run, {last_read.name}, is {last_read.note}")
    for standing, words in _NOT_COUNTED.items():
        if number := sum(run.standing == standing for run in runs):
            remarks.append(f"{count(number, 'run')} {words}.")
    if other_phases:
        remarks.append(f"To follow {listed(other_phases)}, pass --phase.")
    return text, " ".join(remarks)


def _change(run: Run, unit: str) -> str:
    change, after = run.change or 0, run.level_us or 0
    times = f"{duration(after / (1 + change))} to {duration(after)} {unit}"
    return f"Wall time changed by {change:+.1%} at {run.name}, from {times}: {run.cause}"


def _sweep(runs: list[Run], unit: str, sweep: str, moved: Cost) -> str:
    ranked = sorted(runs, key=lambda run: run.size or 0)
    ends = (f"{duration(x.level_us or 0)} at {x.size_label}" for x in (ranked[0], ranked[-1]))
    growth = duration(moved.levels_us[-1] - moved.levels_us[0], signed=True)
    return (
        f"A sweep over {sweep}: from {' to '.join(ends)} {unit}; {moved.name} moves most, {growth}"
    )


def _drift(runs: list[Run], changed: bool) -> list[str]:
    if len(runs) < _FEWEST_RUNS:
        return []
    shares = [(run.wall_us or 0) / (run.level_us or 1) for run in runs]
    remarks = [f"Runs drift by {stdev(shares):.1%} (s.d.)."]
    last = shares[max((n for n, run in enumerate(runs) if run.changed), default=0) :]
    third = len(last) // 3
    if third > 1 and abs(creep := fmean(last[-third:]) / fmean(last[:third]) - 1) > _CREEP:
        which = "the runs since the last change" if changed else "them"
        remarks.append(f"The last third of {which} is at {creep:+.1%} against the first.")
    if len(runs) < _ENOUGH_RUNS and not changed:
        remarks.append("With so few runs, only a large change can be found.")
    return remarks


def in_words(own: Workload, usual: Workload) -> str:
    """How one run's work differs from the usual."""
    if own.phase != usual.phase:
        return f"it is of {own.phase}, not {usual.phase}"
    sizes = (
        f"{SIZES[n]} {own.sizes[n]:,.0f}, not {usual.sizes[n]:,.0f}" for n in own.differs_in(usual)
    )
    return next(sizes, "its work is not that of the other runs")
