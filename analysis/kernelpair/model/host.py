"""What the host was doing, whether or not it launched anything: the evidence on idle time."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from kernelpair.support.arrays import Indices, Nanoseconds

LONG_CALL_NS = 50_000
# A gap that a shorter frame fills is named by its caller. Half this would decode up to four times
# as many frames.
LONG_FRAME_NS = 100_000


class HostKind(IntEnum):
    """Outermost first, where two calls have the same times."""

    ANNOTATION = 0
    MODULE = 1
    PYTHON = 2  # `file(line): function`
    OPERATOR = 3
    RUNTIME = 4  # any other runtime or driver call: cudaMalloc, a module load, a slow launch
    COPY_CALL = 5  # an asynchronous copy that took long, as one from pageable memory does
    SYNC = 6  # waits for the GPU: a synchronize, or a blocking copy


@dataclass(frozen=True, eq=False)
class HostCalls:
    """Every annotation and SYNC, the operators and modules around a SYNC, and other long calls."""

    start: Nanoseconds  # ascending; callers come first
    end: Nanoseconds
    name: Indices  # into Trace.names
    kind: NDArray[np.uint8]  # HostKind
    thread: Indices  # into Trace.threads
    parent: Indices  # the innermost of these calls around this one, on its thread

    def __len__(self) -> int:
        return len(self.start)
