"""The synthetic traces that are measured."""

from __future__ import annotations

import gzip
import random
import shutil
from dataclasses import replace
from itertools import islice, repeat
from pathlib import Path

from sample_traces.generator import Model, trace_text, write_trace
from sample_traces.generator.recorder import PROCESS, event

# As dense as a trace of a serving engine that replays graphs and records Python stacks.
KERNELS_A_MEGABYTE = 800


def python_stacks(path: Path, vendor: str, megabytes: float) -> None:
    """An eager MoE model with modules, operators and 40 Python frames around each launch."""
    step = Model("moe", layers=24, vendor=vendor).step("prefill")
    options = {"annotations": "profiler_step", "host": "python", "frames": 40, "noise": 0.02}
    size = len("".join(trace_text([step], rank=0, **options)))
    write_trace(path, repeat(step, max(1, round(megabytes * 1e6 / size))), rank=0, **options)


def graph_replays(path: Path, vendor: str, megabytes: float) -> None:
    """Decode steps replayed as graphs, each followed by Python frames that make up the size."""
    step = Model("moe", layers=36, vendor=vendor).step("decode")
    steps = max(1, round(megabytes * KERNELS_A_MEGABYTE / len(step)))
    parts = trace_text(
        repeat(step, steps), rank=0, annotations="profiler_step", host="graph", noise=0.02
    )
    args = '"Python parent id": 1, "Python id": 2'
    frame = event("python_function", "engine/loop.py(90): step", PROCESS, PROCESS, 1000, 2000, args)
    with path.open("w") as file:
        file.write(next(parts))
        for text in islice(parts, steps):
            file.write(text + frame * int((megabytes * 1e6 / steps - len(text)) / len(frame)))
        file.writelines(parts)


def one_long_step(path: Path, vendor: str, kernels: float) -> None:
    """Kernels in random order, so with no layers. Each vendor drops a different 1% of them."""
    choices = [k for k in Model("layer_free", vendor=vendor).step() if not k.helper]
    works = sorted({k.work for k in choices})
    by_work = {k.work: replace(k, phase="") for k in choices}
    order, drops = random.Random(0), random.Random(vendor)
    step = [by_work[work] for work in order.choices(works, k=round(kernels / 0.99))]
    write_trace(path, [[k for k in step if drops.random() > 0.01]], annotations="profiler_step")


def gzipped(source: Path, path: Path) -> None:
    with source.open("rb") as plain, gzip.open(path, "wb", compresslevel=6) as packed:
        shutil.copyfileobj(plain, packed, 1 << 20)
