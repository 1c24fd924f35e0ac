"""Sorts one trace's idle gaps into the ledger's rows, and pairs those across the traces."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from kernelpair.findings.ledger.idle_wording import (
    BETWEEN_STEPS,
    IN_LAYERS,
    OUTSIDE_LAYERS,
    advice_for,
    name_of,
)
from kernelpair.findings.ledger.tiles import Tiles
from kernelpair.findings.ledger.work import Work, work_of_events
from kernelpair.findings.noise import Series
from kernelpair.model.idle import WAITS_FOR_HOST, IdleCause
from kernelpair.support.arrays import groups, number_distinct, numbered, weighted


@dataclass(frozen=True, eq=False)
class Idle:
    """One trace's gaps of one name. The other fields are those of most of their time."""

    name: str
    cause: IdleCause
    place: str
    launcher: str  # the operator or module whose launch ends them, else the kernel
    series: Series  # for each lap
    mean_us: float
    count: float  # in a lap
    longest: int  # into Clock.gaps
    advice: str


def idle_rows(tiles: Tiles, works: Sequence[Work]) -> dict[str, Idle]:
    profile, gaps = tiles.profile, tiles.profile.clock.gaps
    event, cause = gaps.event[tiles.gaps], gaps.cause[tiles.gaps]
    is_long = np.array([x.is_long for x in gaps.causes], bool).take(cause)
    work = np.full(len(event), -1, np.int32)
    work[is_long] = work_of_events(tiles, works, event[is_long])
    in_layer = profile.layer[event] >= 0
    kind, examples = number_distinct(cause, work, tiles.is_wait, in_layer)

    def place(gap: int) -> str:
        if tiles.is_wait[gap]:
            return BETWEEN_STEPS
        return IN_LAYERS if in_layer[gap] else OUTSIDE_LAYERS if profile.stack_sizes else ""

    names = [
        name_of(gaps.causes[cause[x]], place(x), works[work[x]].name if work[x] >= 0 else "")
        for x in examples.tolist()
    ]
    row = numbered(names)[kind]
    series, weights = tiles.idle(row, len(set(names))), tiles.gap_weights()
    found = {}
    for number, own in groups(row):
        weight = weights[own]
        time = weight * tiles.lengths[own]
        if not time.any():  # a wait that does not count
            continue
        usual = int(examples[np.bincount(kind[own], time).argmax()])
        longest = int(tiles.gaps[own[time.argmax()]])
        launchers: Counter[str] = Counter()
        by_site = np.bincount(profile.site[event[own]], time)
        for index in np.flatnonzero(by_site).tolist():
            site = profile.sites[index]
            launcher = site.operator or site.module.rpartition("/")[2] or site.kernel.short_name
            launchers[launcher] += by_site[index]
        found[names[kind[usual]]] = Idle(
            names[kind[usual]],
            gaps.causes[cause[usual]],
            place(usual),
            launchers.most_common(1)[0][0],
            series[number],
            float(weighted(series[number], tiles.sample.weights)),
            float(weight.sum()),
            longest,
            advice_for(gaps.causes[cause[usual]], profile, longest),
        )
    return found


def pair_idle(
    sides: list[dict[str, Idle]], *, by_reason: bool
) -> Iterator[tuple[Idle | None, ...]]:
    """Rows of one name first. The rest pair by size, within their place and reason.

    The host's code has other names in another engine, or where only one trace has Python stacks.
    Without `by_reason`, as where one trace has no launches, the place alone decides.
    """
    shared = [name for name in sides[0] if all(name in side for side in sides)]
    yield from (tuple(side[name] for side in sides) for name in shared)
    rest: dict[tuple[object, ...], list[list[Idle]]] = defaultdict(lambda: [[] for _ in sides])
    for number, side in enumerate(sides):
        for row in sorted(side.values(), key=lambda row: (-row.mean_us, row.name)):
            if row.name not in shared:
                reason, is_long = row.cause.reason, row.cause.is_long
                # A little more work after a synchronization turns the one reason into the other.
                alike = reason in WAITS_FOR_HOST and reason != "launch overhead"
                by_place = is_long or alike
                # A step's first copy may come before a wait in one trace and after it in the other.
                key = (alike or row.name) if by_reason else by_place
                rest[key, by_place and row.place in (BETWEEN_STEPS, OUTSIDE_LAYERS)][number].append(
                    row
                )
    for rows in rest.values():
        yield from zip_longest(*rows)
