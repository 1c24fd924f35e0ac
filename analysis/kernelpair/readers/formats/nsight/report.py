"""Reads a .nsys-rep, whose layout is not public, by having `nsys` export it."""

from __future__ import annotations

import shlex
import shutil
import subprocess
from pathlib import Path

from kernelpair.readers.formats.nsight import sqlite
from kernelpair.readers.formats.rows.database import open_database
from kernelpair.readers.recording import Recording
from kernelpair.readers.source.scratch import scratch_folder
from kernelpair.readers.source.stream import Source
from kernelpair.support.errors import InputError
from kernelpair.support.text import printable

# An export takes minutes. Standard input closes when we end, even by SIGKILL, and then the
# watcher ends the shell's own process group, which holds nothing but the export.
_TIED_TO_US = 'exec 3<&0; (read _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null'


def recognizes(head: bytes) -> bool:
    return head.startswith(b"NVIDIA Tegra Profiler Report")


def read(source: Source) -> Recording:
    stem = Path(source.path).with_suffix("") if source.is_plain else Path("report")
    given = source.path if source.is_plain else "report.nsys-rep"
    command = shlex.join(["nsys", "export", "--type", "sqlite", "-o", f"{stem}.sqlite", given])
    command = printable(command)
    if (nsys := shutil.which("nsys")) is None:
        raise InputError(
            source.path,
            "It is an Nsight Systems report. Only `nsys` can read it, and that is not on the PATH.",
            f"Run `{command}` where Nsight Systems is installed, and open the .sqlite file.",
        )
    with source.as_file() as path, scratch_folder(source.path) as folder:
        report, export = folder / "report.nsys-rep", folder / "report.sqlite"
        report.symlink_to(path.resolve())  # nsys goes by the extension
        status, last_line = _run([nsys, "export", "--type", "sqlite", "-o", export, report], folder)
        if status != 0 or not export.is_file():
            said = f", saying: {last_line.rstrip('.')}" if last_line else ""
            raise InputError(
                source.path,
                f"`nsys` could not export it (status {status}){said}.",
                f"Run `{command}` with an nsys at least as new as the one that recorded it.",
            )
        with open_database(export, source) as database:
            return sqlite.read(database)


def _run(command: list[str | Path], folder: Path) -> tuple[int, str]:
    log = folder / "output"
    with (
        log.open("wb") as output,
        subprocess.Popen(
            ["/bin/sh", "-c", _TIED_TO_US, "sh", *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as process,
    ):
        status = process.wait()
    lines = log.read_text(errors="replace").strip().splitlines()
    return status, printable(lines[-1].strip()[:200]) if lines else ""
