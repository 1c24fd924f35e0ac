"""Measures kernelpair beside bare orjson.loads, on synthetic traces. Prints a Markdown table."""

from __future__ import annotations

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import workloads
from benchmarks.measuring import Cost, measure, seconds_until_drawn
from kernelpair.readers.cache import clear_cache
from kernelpair.support.processes import usable_cores

Row = tuple[str, str, str, str, str]
Writer = Callable[[Path, str, float], None]
RUNS = 3
KERNELPAIR = [sys.executable, "-c", "from kernelpair_tui.cli import main; main()"]
PARSE: list[str | Path] = [
    sys.executable,
    "-c",
    "import orjson, os, sys; orjson.loads(open(sys.argv[1], 'rb').read()); os._exit(0)",
]
HTA_DIFF = """
import logging, sys, warnings
from hta.trace_diff import DeviceType, LabeledTrace, TraceDiff
logging.disable(); warnings.simplefilter("ignore")
a, b = (LabeledTrace(label, trace_dir=folder) for label, folder in zip("ab", sys.argv[1:]))
TraceDiff.compare_traces(a, b, 0, 0, a.iterations(), b.iterations(), DeviceType.GPU)
"""


@contextmanager
def written(write: Writer, size: float, *vendors: str) -> Iterator[list[Path]]:
    """One trace for each vendor, each in a folder of its own, as HolisticTraceAnalysis wants."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, vendor, "trace.json") for vendor in vendors]
        for path in paths:
            path.parent.mkdir()
            write(path, path.parent.name, size)
        os.sync()  # so that writing back is not timed
        yield paths


def report(*paths: Path, cold: bool = True) -> Cost:
    """The run with the median time."""

    def once() -> Cost:
        if cold:
            clear_cache()
        return measure([*KERNELPAIR, "report", *paths, "--format", "json"])

    return sorted((once() for _ in range(RUNS)), key=lambda cost: cost.seconds)[RUNS // 2]


def row(what: str, cost: Cost, base: Cost | None = None, of: str = "", target: str = "") -> Row:
    ratio = f"{cost.seconds / base.seconds:.2f}x {of}" if base else ""
    return what, f"{cost.seconds:.2f} s", f"{cost.megabytes:,.0f} MB", ratio, target


def pair(name: str, write: Writer, options: argparse.Namespace) -> Iterator[Row]:
    with written(write, options.megabytes, "amd", "nvidia") as paths:
        cold, warm = report(*paths), report(*paths, cold=False)
        floor = measure(*([*PARSE, path] for path in paths))
        yield row(f"**{name}**: `orjson.loads` of both, in parallel", floor)
        yield row("First open", cold, floor, "orjson", "0.5x, 700 MB")
        yield row("Reopen", warm, floor, "orjson", "0.1x")

        packed = [path.parent.with_suffix(".json.gz") for path in paths]
        for source, path in zip(paths, packed, strict=True):
            workloads.gzipped(source, path)
        yield row("First open, gzip", report(*packed), cold, "plain", "1.5x")

        command = [sys.executable, "-m", "benchmarks.stall", *map(str, paths)]
        stall = max(float(subprocess.check_output(command)) for _ in range(RUNS))
        yield "Longest stall of the event loop", f"{stall * 1000:.0f} ms", "", "", "50 ms"
        frame = seconds_until_drawn([*KERNELPAIR, *paths, "--no-cache"], b"Layers")
        yield "First frame", f"{frame:.2f} s", "", "", ""
        if options.hta:
            what = "HolisticTraceAnalysis `TraceDiff`"
            try:
                cost = measure([options.hta, "-c", HTA_DIFF, *(path.parent for path in paths)])
                yield row(what, cost, floor, "orjson")
            except subprocess.CalledProcessError as error:
                yield what, f"failed, status {error.returncode}", "", "", ""


def growth(
    name: str, write: Writer, size: float, unit: str, vendors: tuple[str, ...], target: str = ""
) -> Iterator[Row]:
    with written(write, size, *vendors) as paths:
        small = report(*paths)
    yield row(f"**{name}**: {size:,.0f} {unit}", small)
    with written(write, 10 * size, *vendors) as paths:
        yield row(f"{10 * size:,.0f} {unit}", report(*paths), small, "the smaller", target)


PARTS: dict[str, Callable[[argparse.Namespace], Iterator[Row]]] = {
    "stacks": lambda options: pair("Python stacks", workloads.python_stacks, options),
    "graphs": lambda options: pair("Graph replays", workloads.graph_replays, options),
    "scale": lambda options: growth(
        "One trace of graph replays",
        workloads.graph_replays,
        options.megabytes,
        "MB",
        ("amd",),
        "12x",
    ),
    "step": lambda _: growth(
        "One step with no layers", workloads.one_long_step, 10_000, "kernels", ("amd", "nvidia")
    ),
    "help": lambda _: iter([row("**`kernelpair --help`**", measure([*KERNELPAIR, "--help"]))]),
}


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {usable_cores()} cores, {memory:.0f} GiB, "
        f"Python {platform.python_version()}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--megabytes", type=float, default=1000, help="of each trace (1000)")
    parser.add_argument("--hta", metavar="PYTHON", help="a Python with HolisticTraceAnalysis")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as private:
        # Leave the user's cache alone, and start from compiled modules as an installed copy does.
        os.environ |= {"XDG_CACHE_HOME": private, "PYTHONPYCACHEPREFIX": f"{private}/compiled"}
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        with written(workloads.graph_replays, 2, "amd", "nvidia") as paths:
            report(*paths)
            measure(
                [sys.executable, "-c", "import kernelpair_tui.app.launch"], [*KERNELPAIR, "--help"]
            )
            seconds_until_drawn([*KERNELPAIR, *paths], b"Layers")
        print(f"{hardware()}; traces of {options.megabytes:,.0f} MB.\n")
        print("| Measured | Time | Peak memory | Ratio | Target |\n|---|--:|--:|---|---|")
        for part in options.only:
            for cells in PARTS[part](options):
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
