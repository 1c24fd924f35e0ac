"""The synthetic traces that are measured."""

from __future__ import annotations

import gzip
import random
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby, islice, repeat
from pathlib import Path
from typing import Any

from sample_traces.generator import Kernel, Model, Pause, trace_text, write_trace
from sample_traces.generator.recorder import PROCESS, event

Writer = Callable[[Path, str, float], None]  # takes the vendor and a size

# As dense as a trace of a serving engine that replays graphs and records Python stacks.
KERNELS_A_MEGABYTE = 800
_STEPS: dict[str, Any] = {"annotations": "profiler_step", "noise": 0.02}
_SIDE_STREAM = 20


def python_stacks(path: Path, vendor: str, megabytes: float) -> None:
    """An eager MoE model with modules, operators and 40 Python frames around each launch."""
    step = Model("moe", layers=24, vendor=vendor).step("prefill")
    _fill(path, step, megabytes, host="python", frames=40)


def eager_training(path: Path, vendor: str, megabytes: float) -> None:
    """Iterations of an unfused model, with its operators and their shapes."""
    step = Model("training", layers=24, vendor=vendor, fused=False).step()
    _fill(path, step, megabytes, host="operators")


def _fill(path: Path, step: list[Kernel], megabytes: float, **options: Any) -> None:
    size = len("".join(trace_text([step], rank=0, **_STEPS, **options)))
    steps = repeat(step, max(1, round(megabytes * 1e6 / size)))
    write_trace(path, steps, rank=0, **_STEPS, **options)


def graph_replays(path: Path, vendor: str, megabytes: float) -> None:
    """Decode steps replayed as graphs, each followed by Python frames that make up the size."""
    step = Model("moe", layers=36, vendor=vendor).step("decode")
    steps = max(1, round(megabytes * KERNELS_A_MEGABYTE / len(step)))
    parts = trace_text(repeat(step, steps), rank=0, host="graph", **_STEPS)
    args = '"Python parent id": 1, "Python id": 2'
    frame = event("python_function", "engine/loop.py(90): step", PROCESS, PROCESS, 1000, 2000, args)
    with path.open("w") as file:
        file.write(next(parts))
        for text in islice(parts, steps):
            file.write(text + frame * int((megabytes * 1e6 / steps - len(text)) / len(frame)))
        file.writelines(parts)


def varied_traffic(path: Path, vendor: str, steps: float) -> None:
    """No two steps alike, and no labels: each has its own batch size, and so its own GEMM tiles.

    A side stream cuts into every layer at a random place, and some layers run a further copy.
    """
    model, chance = Model(layers=32, vendor=vendor), random.Random(vendor)
    batches = [model.step(batch=batch) for batch in range(1, 49)]
    side = Kernel("prefetch_weights_kernel", 2, _SIDE_STREAM)
    copy = Kernel("Memcpy DtoD (Device -> Device)", 2, kind="gpu_memcpy")

    def step() -> Iterator[Kernel]:
        for layer, own in groupby(chance.choice(batches), key=lambda k: k.layer):
            kernels = [
                replace(k, name=f"{k.name}_m{k.batch}") if k.op == "gemm" else k for k in own
            ]
            for extra in [] if layer is None else [side, copy][: 1 + (chance.random() < 0.3)]:
                kernels.insert(chance.randrange(1, len(kernels)), extra)
            yield from kernels

    write_trace(path, (list(step()) for _ in range(round(steps))), host="graph", noise=0.02)


def idle_gaps(path: Path, vendor: str, gaps: float) -> None:
    """An eager model whose host works in one of 50 functions before every fourth kernel."""
    step = Model(layers=24, vendor=vendor).step()
    pauses = tuple(
        Pause(us=300, calls=("engine.py(9): step", f"ops.py({place % 50}): prepare"), before=place)
        for place in range(0, len(step), 4)
    )
    steps = repeat(step, max(1, round(gaps / len(pauses))))
    write_trace(path, steps, host="operators", pauses=pauses, **_STEPS)


def python_frames(path: Path, vendor: str, frames: float) -> None:
    """Ten host-bound steps, with ever deeper stacks around their launches."""
    steps = [Model(layers=24, vendor=vendor).step()] * 10
    depth = max(1, round(frames / sum(map(len, steps))))
    write_trace(path, steps, host="python", frames=depth, host_gap_us=100, **_STEPS)


def many_layers(path: Path, vendor: str, layers: float) -> None:
    step = Model(layers=round(layers), vendor=vendor).step()
    write_trace(path, [step] * 5, host="graph", **_STEPS)


def many_names(path: Path, vendor: str, names: float) -> None:
    """One step in which no two kernels have the same name."""
    step = Model(layers=round(names / 8), vendor=vendor).step()[: round(names)]
    named = [replace(k, name=f"variant{i}::{k.name}") for i, k in enumerate(step)]
    write_trace(path, [named], **_STEPS)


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
