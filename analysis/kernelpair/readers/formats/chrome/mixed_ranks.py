"""Notices a file in which the events of several ranks cannot be told apart."""

from __future__ import annotations

import numpy as np

from kernelpair.model.trace import EventKind
from kernelpair.model.warnings import files as codes
from kernelpair.readers.recording import Columns, Pool, Recording, rows
from kernelpair.support.arrays import among, used
from kernelpair.support.errors import InputError

_FEWEST_REPEATS = 4


def check_ranks(path: str, recording: Recording, is_damaged: bool) -> None:
    """Each node has a GPU 0 and counts its ids from the start, so only the host shows a mix."""
    events, calls = recording.events, recording.calls
    is_kernel = events["kind"] == EventKind.KERNEL
    hosts: Pool[tuple[str, int | None]] = Pool()
    host_of_thread = hosts.indices((thread.process, thread.rank) for thread in recording.threads)
    launches = {name: calls[name] for name in ("start", "end", "name", "thread", "correlation")}
    ids = launches["correlation"]
    launches = rows(launches, (ids > 0) & among(ids, events["correlation"][is_kernel]))
    sizes = np.bincount(host_of_thread[launches["thread"]], minlength=len(hosts))
    workers = [host for host, size in zip(hosts, sizes, strict=True) if size > sizes.max() / 4]
    streams = np.flatnonzero(used(events["stream"][is_kernel], len(recording.streams)))
    places = list(recording.streams)
    gpus = {(places[stream].rank, places[stream].device) for stream in streams}
    if len(workers) > len(gpus) or (len(gpus) == 1 and _run_side_by_side(launches)):
        cause = "It merges several processes or nodes whose GPUs have the same number."
        remedy = "Give the folder of their own files, or merge with `rank N` before each pid."
        raise InputError(path, cause, remedy)
    if is_damaged and sum(rank is None for _, rank in workers) > 1:
        message = "The file is damaged and holds events of several processes, which wrote over "
        recording.warnings.append(codes.CORRUPT_TRACE(f"{message}one another."))


def _run_side_by_side(launches: Columns) -> bool:
    """Whether one thread seems to use its ids twice at once: containers share process ids too."""
    ids = launches["correlation"]
    enough = max(len(ids) / 4, _FEWEST_REPEATS)
    if np.count_nonzero(np.diff(np.sort(ids)) == 0) < enough:  # far quicker than what follows
        return False
    keys = [launches[name] for name in ("start", "name", "correlation", "thread")]
    launches = rows(launches, np.lexsort(keys))
    is_same = np.all([np.diff(launches[n]) == 0 for n in ("name", "correlation", "thread")], axis=0)
    start, end = launches["start"], launches["end"]
    # One call inside another is one call that was recorded twice.
    repeats = np.flatnonzero(is_same & (end[1:] > end[:-1]))
    if len(repeats) < enough:
        return False
    is_first = ~np.append(False, is_same)
    return bool(start[repeats + 1].min() < start[is_first].max())
