"""What is measured, part by part, as the rows of a table."""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import baselines, workloads
from benchmarks.measuring import Command, Cost, interleaved, measure, seconds_until_drawn
from benchmarks.workloads import Writer
from kernelpair.readers.cache import clear_cache

HEADINGS = "Measured", "Quickest", "Slowest", "Peak memory", "Ratio"
KERNELPAIR = [sys.executable, "-c", "from kernelpair_tui.cli import main; main()"]
Row = tuple[str, str, str, str, str]
Contenders = dict[str, Callable[[], Cost]]


@dataclass(frozen=True)
class Settings:
    scale: float  # of every size
    runs: int
    beside: str | None  # another version's command
    hta: str | None  # a Python with HolisticTraceAnalysis


@contextmanager
def written(write: Writer, size: float) -> Iterator[list[Path]]:
    """A trace of each vendor, each in a folder of its own."""
    with tempfile.TemporaryDirectory() as folder:
        vendors = "amd", "nvidia"
        paths = [Path(folder, vendor, "trace.json") for vendor in vendors]
        for path in paths:
            path.parent.mkdir()
        with ProcessPoolExecutor(2) as pool:
            list(pool.map(write, paths, vendors, [size] * 2))
        os.sync()  # so that writing back is not timed
        yield paths


def reopen(paths: Sequence[Path], command: str = "report") -> Cost:
    return measure([*KERNELPAIR, command, *paths, "--format", "json"])


def first_open(paths: Sequence[Path], command: str = "report") -> Cost:
    clear_cache()
    return reopen(paths, command)


def _other_version(paths: Sequence[Path], settings: Settings) -> Contenders:
    if not settings.beside:
        return {}
    command: Command = [settings.beside, "report", *paths, "--format", "json", "--no-cache"]
    return {"The other version": partial(measure, command)}


def _row(what: str, costs: list[Cost], ratio: str = "") -> Row:
    if math.isinf(costs[-1].seconds):
        return what, "failed", "", "", ""
    memory = max(cost.megabytes for cost in costs)
    return (
        what,
        f"{costs[0].seconds:.2f} s",
        f"{costs[-1].seconds:.2f} s",
        f"{memory:,.0f} MB",
        ratio,
    )


def _size(size: float, unit: str) -> str:
    return f"{size:,.0f} {unit}"


def large(name: str, write: Writer, megabytes: float, settings: Settings) -> Iterator[Row]:
    megabytes *= settings.scale
    with written(write, megabytes) as paths:
        packed = [path.parent.with_suffix(".json.gz") for path in paths]
        with ProcessPoolExecutor(2) as pool:
            list(pool.map(workloads.gzipped, paths, packed))
        first = f"**{name}**, {_size(megabytes, 'MB')} each: first open"
        contenders: Contenders = {
            first: partial(first_open, paths),
            "Reopen": partial(reopen, paths),
            "First open, gzip": partial(first_open, packed),
            "simdjson: parse only": partial(baselines.simdjson, paths),
            "DuckDB: total the kernels by name": partial(baselines.duckdb, paths),
            **_other_version(paths, settings),
        }
        if settings.hta:
            run = partial(baselines.holistic_trace_analysis, settings.hta, paths)
            contenders["HolisticTraceAnalysis: `TraceDiff`"] = run
        found = interleaved(contenders, settings.runs)
        ours = found.pop(first)
        yield _row(first, ours)
        for what, costs in found.items():
            yield _row(what, costs, f"{costs[0].seconds / ours[0].seconds:.2f}x the first open")


def app(name: str, write: Writer, size: float, unit: str, settings: Settings) -> Iterator[Row]:
    size *= settings.scale
    with written(write, size) as paths:
        command = [sys.executable, "-m", "benchmarks.keys", *map(str, paths)]
        runs = [json.loads(subprocess.check_output(command)) for _ in range(settings.runs)]
        for run in runs:
            run["frame"] = seconds_until_drawn([*KERNELPAIR, *paths, "--no-cache"], b"Layers")
    key = max(runs, key=lambda run: run["after"])["key"]
    for field, what in (
        ("frame", f"**The app**, on {name}, {_size(size, unit)} each: first frame"),
        ("layers", "First layer and its pairs"),
        ("all", "Everything"),
        ("loading", "Longest wait of a key until then"),
        ("after", f"Longest wait afterwards (`{key}`)"),
    ):
        times = sorted(run[field] for run in runs)
        yield what, f"{1000 * times[0]:,.0f} ms", f"{1000 * times[-1]:,.0f} ms", "", ""


def growth(name: str, write: Writer, size: float, unit: str, settings: Settings) -> Iterator[Row]:
    """At a tenth of the size, and at the size."""
    size *= settings.scale
    with written(write, size / 10) as small, written(write, size) as paths:
        contenders: Contenders = {
            f"**{name}**: {_size(size / 10, unit)}": partial(first_open, small),
            _size(size, unit): partial(first_open, paths),
            **_other_version(paths, settings),
        }
        yield from _growth_rows(contenders, settings)


def trend(runs: int, settings: Settings) -> Iterator[Row]:
    few = max(2, round(runs * settings.scale / 10))
    with written(workloads.graph_replays, 10 * settings.scale) as (trace, _):
        # Copies, since the cache would know one file under two names.
        paths = [trace.with_name(f"{number}.json") for number in range(10 * few)]
        for path in paths:
            path.write_bytes(trace.read_bytes())
        contenders: Contenders = {
            f"**A trend**: {few} runs": partial(first_open, paths[:few], "trend"),
            f"{len(paths)} runs": partial(first_open, paths, "trend"),
        }
        yield from _growth_rows(contenders, settings)


def _growth_rows(contenders: Contenders, settings: Settings) -> Iterator[Row]:
    small, big, *others = interleaved(contenders, settings.runs).items()
    seconds = big[1][0].seconds
    yield _row(*small)
    yield _row(*big, f"{seconds / small[1][0].seconds:.1f}x the smaller")
    for what, costs in others:
        yield _row(what, costs, f"{costs[0].seconds / seconds:.2f}x this version")


def start(settings: Settings) -> Iterator[Row]:
    with written(workloads.graph_replays, 1) as paths:
        contenders: Contenders = {
            "**Start-up**: `kernelpair --help`": partial(measure, [*KERNELPAIR, "--help"]),
            "Two traces of 1 MB": partial(first_open, paths),
        }
        yield from (_row(*each) for each in interleaved(contenders, settings.runs).items())


PARTS: dict[str, Callable[[Settings], Iterator[Row]]] = {
    "stacks": partial(large, "Python stacks", workloads.python_stacks, 1000),
    "graphs": partial(large, "Graph replays", workloads.graph_replays, 1000),
    "training": partial(large, "Eager training", workloads.eager_training, 200),
    "app": partial(app, "graph replays", workloads.graph_replays, 1000, "MB"),
    "varied": partial(growth, "Varied traffic", workloads.varied_traffic, 1000, "steps"),
    "gaps": partial(growth, "A busy host", workloads.idle_gaps, 30_000, "idle gaps"),
    "frames": partial(growth, "Deep stacks", workloads.python_frames, 1_000_000, "Python frames"),
    "trend": partial(trend, 30),
    "step": partial(growth, "One step, no layers", workloads.one_long_step, 100_000, "kernels"),
    "names": partial(growth, "No name twice", workloads.many_names, 20_000, "names"),
    "layers": partial(growth, "A deep model", workloads.many_layers, 1000, "layers"),
    "start": start,
}
