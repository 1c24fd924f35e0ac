"""Gives each kernel what was recorded of the collective that launched it.

Where the kernel's own event says nothing, the calls around its launch may:

    record_param_comms     kind, sizes and group, in newer versions of PyTorch
      nccl:all_reduce      kind, and the input's shape where shapes were recorded
        cudaLaunchKernel
"""

from __future__ import annotations

from math import prod

import numpy as np

from kernelpair.model.trace import EventKind, SpanKind
from kernelpair.readers.recording import Columns, Memo, Recording, recorded_collective
from kernelpair.support.arrays import Indices, lookup

_PREFIX = "nccl:"  # on ROCm too
_DEPTH = 3  # how far out from the launch to look


def collectives_of(
    events: Columns, spans: Columns, around: Indices, recording: Recording
) -> Indices:
    """For each event, an index into the recording's collectives. `around` is each launch's span."""
    names, inputs = list(recording.names), list(recording.inputs)

    def from_range(key: tuple[int, int]) -> int:
        dtype, elements = "", None
        if key[1] >= 0 and (given := inputs[key[1]]).shapes[0]:
            dtype, elements = given.dtypes[0], sum(prod(shape) for shape in given.shapes if shape)
        return recording.collectives[recorded_collective(names[key[0]], dtype, (elements, None))]

    own = spans["collective"].copy()
    is_named = np.array([name.startswith(_PREFIX) for name in names])[spans["name"]]
    ranges = np.flatnonzero(is_named & (own < 0) & (spans["kind"] != SpanKind.GPU_ANNOTATION))
    keys = zip(spans["name"][ranges].tolist(), spans["inputs"][ranges].tolist(), strict=True)
    own[ranges] = Memo(from_range).indices(keys)
    of_launch = np.full(len(around), -1, np.int32)
    for _ in range(_DEPTH):  # the outer call knows more
        found, around = lookup(own, around), lookup(spans["parent"], around)
        of_launch = np.where(found >= 0, found, of_launch)
    is_open = (events["collective"] < 0) & (events["kind"] == EventKind.KERNEL)
    return np.where(is_open, lookup(of_launch, events["launch"]), events["collective"])
