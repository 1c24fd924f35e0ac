"""Warns where the GPU's idle time, more than its kernels, decides the wall time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernelpair.findings.ledger.idle import Idle
from kernelpair.findings.ledger.tiles import Tiles
from kernelpair.model.idle import WAITS_FOR_HOST
from kernelpair.model.pairs import Times
from kernelpair.model.problems import SIDES, TraceWarning
from kernelpair.model.warnings import comparison as codes
from kernelpair.support.text import count, duration

_IDLE_SHARE = 0.3  # of wall time
_RESTS_ON = 0.25  # of the gap, or of one trace's wall time
_LEAST_GAP = 0.01  # of wall time


def waiting_warnings(
    sides: Sequence[Tiles], idle: Sequence[list[Idle]], wall: Times
) -> Iterator[TraceWarning]:
    for side, tiles, rows in zip(SIDES, sides, idle, strict=False):
        found = (*_much_idle(tiles, rows, wall.of(side)), *_doubtful_waits(tiles, wall.of(side)))
        yield from (replace(warning, trace=side) for warning in found)
    yield from _recorded_stacks(sides, idle, wall)


def _much_idle(tiles: Tiles, rows: list[Idle], wall: float) -> Iterator[TraceWarning]:
    idle, laps = sum(row.mean_us for row in rows), tiles.sample.laps
    if idle <= max(_IDLE_SHARE * wall, 0):
        return
    pause = tiles.lengths[~tiles.is_wait].max(initial=0) / 1000 if len(laps) == 1 else 0
    if idle - pause <= _IDLE_SHARE * (wall - pause):
        message = (
            f"The only step's idle time is mostly one pause of {duration(pause)}, which counts."
        )
        yield codes.LONG_PAUSE(message, step=laps[0].first.index)
        return
    queued = sum(row.mean_us for row in rows if row.cause.reason == "queued") > idle / 2
    lead = max((x for x in rows if (x.cause.reason == "queued") == queued), key=lambda x: x.mean_us)
    message = (
        f"The GPU is idle for {idle / wall:.0%} of the time ({duration(idle)} of {duration(wall)})"
    )
    if queued:
        yield codes.IDLE_WHILE_QUEUED(f"{message}, with its work queued.", lead.advice)
    elif lead.cause.reason == "unknown":
        yield codes.HOST_BOUND(f"{message}. No recorded launch says why.", lead.advice)
    else:
        yield codes.HOST_BOUND(f"{message}, above all for {lead.name}.", lead.advice)


def _doubtful_waits(tiles: Tiles, wall: float) -> Iterator[TraceWarning]:
    sample = tiles.sample
    if tiles.pause_us:
        yield codes.LONG_PAUSE(
            f"One pause of {duration(tiles.pause_us)}, as when the profiler starts, is left out "
            "of wall time.",
            step=sample.steps[0].index,
        )
    if awaited := [lap.first for lap in sample.laps if lap.first.awaited_request]:
        yield codes.WAITED_FOR_REQUESTS(
            f"The server had nothing to do for {duration(sum(x.wait_us for x in awaited))}, "
            f"before {count(len(awaited), 'step')}. That time is set aside.",
            step=awaited[0].index,
        )
    if not sample.known_waits.any() and not sample.is_partial:
        yield codes.UNKNOWN_WAIT(
            "Too few steps follow each other to show the wait between two. Wall time runs from a "
            "step's first GPU event to its last, in every trace."
        )
    seen = [lap.first for lap, known in zip(sample.laps, tiles.known_waits, strict=True) if known]
    if len(seen) == 1 and seen[0].wait_us > _RESTS_ON * wall:
        yield codes.WAIT_SEEN_ONCE(
            f"{seen[0].wait_us / wall:.0%} of the time is the wait between two steps, of which "
            "the recording holds only one.",
            step=seen[0].index,
        )


def _recorded_stacks(
    sides: Sequence[Tiles], idle: Sequence[list[Idle]], wall: Times
) -> Iterator[TraceWarning]:
    slowed = [x for x, y in zip(SIDES, sides, strict=False) if y.profile.trace.has_python_stacks]
    # Without launches, one trace's waits for the host are not told from its other gaps.
    told = all(len(tiles.profile.trace.launches) for tiles in sides)
    a, *b = (
        sum(x.mean_us for x in rows if x.cause.reason in WAITS_FOR_HOST or not told)
        for rows in idle
    )
    # For one trace alone, the gap is that trace's time.
    gap = a - sum(b)
    decides = abs(gap) > max(_RESTS_ON * abs(wall.gap_us), _LEAST_GAP * wall.a_us)
    if len(slowed) == len(sides) and (decides or a > _RESTS_ON * wall.a_us):
        yield codes.HOST_SLOWED_BY_STACKS(
            "The result rests on time that the GPU waited for the host, and recording Python "
            "stacks slows the host."
        )
    elif decides and slowed == ["a" if gap > 0 else "b"]:
        yield codes.STACKS_ON_ONE_SIDE(
            f"The GPU waits {duration(abs(gap))} longer for the host in this trace, which alone "
            "was recorded with Python stacks. They slow the host.",
            trace=slowed[0],
        )
