"""Measures kernelpair on synthetic traces, beside other programs. Prints a Markdown table."""

from __future__ import annotations

import argparse
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

from benchmarks import workloads
from benchmarks.measuring import measure
from benchmarks.parts import HEADINGS, KERNELPAIR, PARTS, Settings, first_open, written
from kernelpair.support.processes import usable_cores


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
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size (1)")
    parser.add_argument("--runs", type=int, default=3, help="of each measurement (3)")
    parser.add_argument("--beside", metavar="COMMAND", help="another version's kernelpair")
    parser.add_argument("--hta", metavar="PYTHON", help="a Python with HolisticTraceAnalysis")
    given = parser.parse_args()
    settings = Settings(given.scale, given.runs, given.beside, given.hta)
    with tempfile.TemporaryDirectory() as private:
        # Leave the user's cache alone, and start from compiled modules as an installed copy does.
        os.environ |= {"XDG_CACHE_HOME": private, "PYTHONPYCACHEPREFIX": f"{private}/compiled"}
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        with written(workloads.graph_replays, 1) as paths:
            first_open(paths)
            measure([*KERNELPAIR, "--help"], [sys.executable, "-m", "benchmarks.keys", *paths])
        print(f"{hardware()}; the quickest and the slowest of up to {settings.runs} runs.\n")
        print(f"| {' | '.join(HEADINGS)} |\n|---|--:|--:|--:|---|")
        for part in given.only:
            for cells in PARTS[part](settings):
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
