"""The `kernelpair` command. Status 1 means a failed gate, so nothing else may end with it."""

from __future__ import annotations

import atexit
import gc
import mmap
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

_LEAST_MB = 200


def main(args: Sequence[str] | None = None) -> NoReturn:
    try:
        # Before any import: short of memory, numpy's OpenBLAS ends the process with status 1.
        mmap.mmap(-1, _LEAST_MB * 10**6, access=mmap.ACCESS_COPY).close()
    except OSError:
        cause = f"There is too little memory to start: it takes {_LEAST_MB} MB."
        print(f"kernelpair: {cause} Free some, or raise the limit (ulimit -v).", file=sys.stderr)
        sys.exit(2)

    tune_process()

    from kernelpair_tui.cli.commands import run

    run(args)


def tune_process() -> None:
    """Call it before numpy is imported."""
    # Nothing here multiplies matrices, and on a large node starting a thread a core is slow.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000, 10, 1000)  # a comparison makes many objects, and few cycles
    atexit.register(gc.freeze)  # spares the interpreter a last search for garbage
    # Once glibc has freed so large a block, it reuses arrays' memory and spares their page faults.
    bytes(30 << 20)
