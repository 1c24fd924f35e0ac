"""Wall time and memory of commands. Memory is read from /proc, so it needs Linux."""

from __future__ import annotations

import os
import pty
import select
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

_ENOUGH_S = 90  # of one contender's runs together
Command = Sequence[str | Path]


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    megabytes: float  # the peak of all processes together


def interleaved(contenders: Mapping[str, Callable[[], Cost]], runs: int) -> dict[str, list[Cost]]:
    """Each one's runs, the quickest first. They take turns, so a slow minute slows them all."""
    found: dict[str, list[Cost]] = {name: [] for name in contenders}
    for _ in range(runs):
        for name, run in contenders.items():
            if sum(cost.seconds for cost in found[name]) < _ENOUGH_S:
                found[name].append(run())
    return {name: sorted(costs) for name, costs in found.items()}


def measure(*commands: Command) -> Cost:
    """Run the commands at the same time. Raises CalledProcessError if one fails."""
    start, peak = time.perf_counter(), 0
    running = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    while any(process.poll() is None for process in running):
        peak = max(peak, sum(_resident_bytes(process.pid) for process in running))
        time.sleep(0.01)
    seconds = time.perf_counter() - start
    for process in running:
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(seconds, peak / 1e6)


def _resident_bytes(pid: int) -> int:
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = " ".join(p.read_text() for p in Path(f"/proc/{pid}/task").glob("*/children"))
    except OSError:
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") + sum(
        map(_resident_bytes, map(int, children.split()))
    )


def seconds_until_drawn(command: Command, text: bytes) -> float:
    """How long `command` takes to write `text` to a terminal."""
    screen, terminal = pty.openpty()
    size = {"COLUMNS": "120", "LINES": "40", "TERM": "xterm-256color"}
    start, drawn = time.perf_counter(), b""
    process = subprocess.Popen(
        command, stdin=terminal, stdout=terminal, stderr=terminal, env=os.environ | size
    )
    try:
        while text not in drawn:
            if not select.select([screen], [], [], 30)[0]:
                raise TimeoutError(f"{text!r} was never drawn")
            drawn += os.read(screen, 1 << 16)
        return time.perf_counter() - start
    finally:
        process.kill()
        process.wait()
        os.close(screen)
        os.close(terminal)
