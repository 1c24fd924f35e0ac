"""Recovers graph replays from a file that has no launch calls.

The kernels of one replay share its correlation id. That proves the grouping but not when the host
made the call, so each launch is put at its first event, on a thread that holds no span.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.trace import EventKind
from kernelpair.readers.recording import Pool, Recording, Thread

THREAD = "inferred"


def infer_launches(recording: Recording, range_ids: NDArray[np.int64]) -> None:
    """Add a call for each correlation id, if any id shows a replay. Else leave the calls empty."""
    events = recording.events
    processes: Pool[str] = Pool()
    process = processes.indices(str(s.process) for s in recording.streams)[events["stream"]]
    ids = events["correlation"]
    # Without HIP tracing, kernels may carry the id of the ROCTx range around them.
    order = np.flatnonzero((ids > 0) & ~np.isin(ids, range_ids))
    order = order[np.lexsort((ids[order], process[order]))]
    ids, process = ids[order], process[order]
    is_first = np.append(True, (np.diff(ids) != 0) | (np.diff(process) != 0))
    if is_first.all():
        return
    first = np.flatnonzero(is_first)
    is_kernel, name = events["kind"][order] == EventKind.KERNEL, events["name"][order]
    kernels = np.add.reduceat(is_kernel, first, dtype=np.int64)
    lowest = np.minimum.reduceat(np.where(is_kernel, name, len(recording.names)), first)
    is_replay = lowest < np.maximum.reduceat(np.where(is_kernel, name, -1), first)
    if not is_replay.any():
        return
    # One kernel repeated under one id may be two processes that use the same ids: no launch.
    keep = is_replay | (kernels < 2)
    start = np.minimum.reduceat(events["start"][order], first)[keep]
    # `assemble` takes a call of an unknown name for whatever its events show it to be.
    recording.calls.add(
        start=start,
        end=start,
        name=recording.names[THREAD],
        thread=recording.threads.indices(Thread(p, THREAD) for p in processes)[
            process[first][keep]
        ],
        correlation=ids[first][keep],
    )
