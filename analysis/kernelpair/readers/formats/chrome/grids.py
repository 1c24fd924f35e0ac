"""On ROCm, the PyTorch profiler records some grids in threads and the others in blocks."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kernelpair.readers.recording import Recording
from kernelpair.support.arrays import lookup, used

_CALLS_THAT_COUNT_THREADS = ("hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel")


def grids_in_blocks(recording: Recording) -> None:
    names = [recording.names[n] for n in _CALLS_THAT_COUNT_THREADS if n in recording.names]
    if not names:
        return
    ids = recording.calls["correlation"][np.isin(recording.calls["name"], names)]
    affected = np.isin(recording.events["correlation"], ids[ids > 0])
    column, geometries = recording.events["geometry"], list(recording.geometries)
    numbers = np.arange(len(geometries))
    for index in np.flatnonzero(used(column[affected], len(geometries))).tolist():
        sizes = list(zip(geometries[index].grid, geometries[index].block, strict=False))
        if not all(block > 0 and grid % block == 0 for grid, block in sizes):
            return  # this profiler has divided them already
        blocks = tuple(grid // block for grid, block in sizes)
        numbers[index] = recording.geometries[replace(geometries[index], grid=blocks)]
    column[affected] = lookup(numbers, column[affected])
