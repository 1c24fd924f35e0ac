"""Puts the ledger together, and gives the totals that its rows add up to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kernelpair.findings.ledger.communication import exposed_waiting
from kernelpair.findings.ledger.idle import Idle, pair_idle
from kernelpair.findings.ledger.idle_wording import where_of
from kernelpair.findings.ledger.tiles import Tiles
from kernelpair.findings.ledger.work import Work, work_series
from kernelpair.findings.noise import Noise, Series
from kernelpair.model.comparison import StepTimes
from kernelpair.model.ledger import LedgerRow
from kernelpair.model.pairs import Times

_ROUNDING = 1e-6  # of wall time; streams share their overlap in whole nanoseconds
_WORTH_NAMING = 0.2  # of the other side's time
_HOLDS = 0.5  # of the gap
_UNMEASURED = Times(0, 0)


def take_apart(
    sides: list[Tiles], works: Sequence[Work], idle: list[dict[str, Idle]]
) -> tuple[StepTimes, tuple[LedgerRow, ...]]:
    """The rows come with the largest gap first."""
    nothing = [np.zeros(len(tiles.sample.laps)) for tiles in sides]
    rows: list[LedgerRow] = []
    series: list[list[Series]] = []
    waiting, evidence = exposed_waiting(sides)
    working = [work_series(x, works, y, evidence) for x, y in zip(sides, waiting, strict=True)]
    for kind, work in dict.fromkeys(key for side in working for key in side):
        rows.append(LedgerRow(kind, work.name, work.where, _UNMEASURED, work.pairs))
        series.append([x.get((kind, work), y) for x, y in zip(working, nothing, strict=True)])
    by_reason = all(len(tiles.profile.trace.launches) for tiles in sides)
    for paired in pair_idle(idle, by_reason=by_reason):
        rows.append(_idle_row(paired))
        series.append([x.series if x else y for x, y in zip(paired, nothing, strict=True)])

    samples, by_side = [x.sample for x in sides], [np.array(x) for x in zip(*series, strict=True)]
    # A wait that was filled in shows no noise.
    waited = [x.known_waits | (x.known_waits.sum() < 2) for x in sides]
    noise, with_waits = Noise(samples), Noise(samples, waited)
    wall, busy_rows = _wall(sides, by_side, with_waits), sum(x.kind != "idle" for x in rows)
    each = noise.times([x[:busy_rows] for x in by_side])
    each += with_waits.times([x[busy_rows:] for x in by_side])
    measured = (
        replace(row, times=times)
        for row, times in zip(rows, each, strict=True)
        if abs(times.a_us) + abs(times.b_us) > _ROUNDING * (wall.a_us + wall.b_us)
    )
    ledger = sorted(measured, key=lambda row: (-abs(row.times.gap_us), row.kind, row.name))
    kernel, busy, copies, idle_inside, exposed, step = noise.times([_totals(x) for x in sides])
    return StepTimes(kernel, busy, copies, idle_inside, exposed, step, wall), tuple(ledger)


def _wall(sides: list[Tiles], series: list[Series], noise: Noise) -> Times:
    """A wait that was seen only once may be any length the next time, so it proves no gap."""
    wall = noise.total(series)
    if len(sides) == 1 or all(tiles.known_waits.sum() != 1 for tiles in sides):
        return wall
    rest = noise.total([np.vstack([x, -y.waits()]) for x, y in zip(series, sides, strict=True)])
    holds = not rest.within_noise and rest.gap_us * wall.gap_us > _HOLDS * wall.gap_us**2
    return wall if holds else replace(wall, within_noise=True)


def _idle_row(sides: tuple[Idle | None, ...]) -> LedgerRow:
    lead = max(filter(None, sides), key=lambda row: (row.mean_us, row.name))
    places = {
        side: where_of(row.cause, row.place, row.launcher, row.count)
        for side, row in zip("AB", sides, strict=False)
        if row and row.mean_us >= _WORTH_NAMING * lead.mean_us
    }
    same_code = lead.cause.calls and all(row.name == lead.name for row in filter(None, sides))
    where = where_of(lead.cause, lead.place, lead.launcher, lead.count)
    if len(set(places.values())) > 1 and not same_code:
        where = "; ".join(f"in {side}, {place}" for side, place in places.items())
    return LedgerRow(
        "idle",
        lead.name,
        where,
        _UNMEASURED,
        reason=lead.cause.reason,
        advice=lead.advice,
        places=tuple(places.get(side, "") for side in "AB"),
        longest_gaps=tuple(row.longest if row else None for row in sides),
    )


def _totals(tiles: Tiles) -> Series:
    """Kernel, busy, copy, idle, exposed communication and step time, for each lap."""
    profile = tiles.profile
    kind = np.where(tiles.is_copy, 1, np.int8(2) * tiles.communicates)
    compute, copies, exposed = tiles.busy(kind, 3)
    raw = tiles.busy(kind, 3, profile.clock.end - profile.trace.events.start)
    return np.stack(
        [raw[0] + raw[2], compute + copies + exposed, copies, tiles.idle_us, exposed, tiles.span_us]
    )
