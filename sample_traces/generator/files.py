"""Steps as a PyTorch-profiler file."""

from __future__ import annotations

import gzip
import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

from sample_traces.generator.kernels import Kernel
from sample_traces.generator.recorder import Recorder, Recording

HEADERS: dict[str, dict[str, Any]] = {
    "nvidia": {
        "deviceProperties": [{"id": 0, "name": "NVIDIA B200 (synthetic)", "warpSize": 32}],
        "cuda_runtime_version": 12080,
    },
    "amd": {
        "deviceProperties": [{"id": 0, "name": "AMD MI300X (synthetic)", "warpSize": 64}],
        "roctracer_version": 4.1,
        "hip_runtime_version": 60443482,
    },
}


def trace_text(
    steps: Iterable[list[Kernel]], *, rank: int | None = None, **options: Any
) -> Iterator[str]:
    """The file, a step at a time. `options` are the fields of Recording."""
    steps = iter(steps)
    first = next(steps, [])
    vendor = next((k.vendor for k in first if k.vendor), "nvidia")
    recorder = Recorder(Recording(**options), vendor)
    header = {"schemaVersion": 1, **HEADERS[vendor], "displayTimeUnit": "ms"}
    if rank is not None:
        header["distributedInfo"] = {"backend": "nccl", "rank": rank}
    yield json.dumps(header, indent=2).removesuffix("\n}") + ',\n  "traceEvents": [\n'
    yield from map(recorder.record, chain([first], steps))
    yield (
        '  {\n    "name": "Record Window End", "ph": "i", "s": "g", "pid": "", "tid": "",'
        f' "ts": {recorder.now / 1000:.3f}\n  }}\n  ],\n  "traceName": "synthetic"\n}}\n'
    )


def trace_document(steps: Iterable[list[Kernel]], **options: Any) -> dict[str, Any]:
    """The parsed file, for changing events before saving them."""
    return dict(json.loads("".join(trace_text(steps, **options))))


def write_trace(path: Path, steps: Iterable[list[Kernel]], **options: Any) -> Path:
    """Write the file, gzipped if its name ends in `.gz`, holding one step at a time."""
    with ExitStack() as stack:
        file = stack.enter_context(path.open("wb"))
        write = file.write
        if path.suffix == ".gz":  # no name or time in the header: the bytes are reproducible
            write = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0)).write
        for text in trace_text(steps, **options):
            write(text.encode())
    return path
