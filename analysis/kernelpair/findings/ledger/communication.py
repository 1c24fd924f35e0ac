"""Sets the waiting for other ranks apart from the rest of the ledger's communication."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from kernelpair.findings.collectives.waits import find_waits
from kernelpair.findings.ledger.tiles import Tiles
from kernelpair.support.arrays import Nanoseconds

_EVIDENCE = {
    True: "in collectives, until the last rank came",
    False: "in collectives, beyond their fastest repeats: an estimate",
}


def exposed_waiting(sides: Sequence[Tiles]) -> tuple[list[Nanoseconds], str]:
    """For each trace and GPU event, and the evidence in words.

    Ranks show waiting that repeats cannot. So both traces use the same evidence, or neither any.
    """
    communicates = any(tiles.communicates.any() for tiles in sides)
    has_events = not any(tiles.profile.trace.is_snapshot for tiles in sides)
    for by_ranks, evidence in _EVIDENCE.items() if communicates and has_events else ():
        found = [_waiting(tiles, by_ranks) for tiles in sides]
        if len(known := [times for times in found if times is not None]) == len(sides):
            return known, evidence
    return [np.zeros_like(tiles.profile.time) for tiles in sides], ""


def _waiting(tiles: Tiles, by_ranks: bool) -> Nanoseconds | None:
    """None unless that evidence covers most of the exposed communication."""
    profile = tiles.profile
    waits = find_waits(profile, by_ranks=by_ranks)
    told = waits.late >= 0 if by_ranks else ~np.isnan(waits.waiting)
    exposed = profile.time[waits.events] * np.isin(waits.events, tiles.events)
    if 2 * exposed[told].sum() < exposed.sum():
        return None
    times = np.zeros_like(profile.time)
    times[waits.events] = np.nan_to_num(waits.exposed_waiting).round()
    return times
