"""Recognizes the formats other than Chrome JSON. A reader is imported only when it is needed."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from kernelpair.support.errors import InputError

if TYPE_CHECKING:
    from kernelpair.readers.recording import Recording
    from kernelpair.readers.source.stream import Source

_KERNEL_TRACE = "kernel_trace.csv"
_BESIDE = ("agent_info.csv", "memory_copy_trace.csv", "hip_api_trace.csv", "marker_api_trace.csv")
_OTHER_TABLES = (
    (r"countername", "It holds hardware counters, not a kernel trace."),
    (r"totaltime|totalduration", "It is a summary, with no row for each kernel launch."),
    (r"domain.*function|result.*corrid", "It lists host calls, not GPU kernels."),
    (r"kernelname.*beginns", "It comes from the old rocprof, which is not supported."),
    (r"\A(?!.*name).*(grdx|kernelid)", "The column of kernel names is missing."),
    (r"\A(?!.*start).*(grdx|kernelid)", "The column of start times is missing."),
    (r"\A.*(grdx|kernelid)", "The column of durations or end times is missing."),
    (r"", "It is a table, but it has no header row with each kernel's name, start and end."),
)
_RIGHT_TABLE = (
    "Give the CSV of `nsys stats --report cuda_gpu_trace --format csv`, or the kernel_trace.csv of "
    "`rocprofv3 --kernel-trace --output-format csv`, with its header row."
)


def reader_for(head: bytes) -> Callable[[Source], Recording] | None:
    """The reader for a file that starts with `head`. It may be one that only refuses."""
    if head.startswith(b"SQLite format 3\0"):
        return _read_database
    if head.startswith(b"NVIDIA Tegra Profiler Report"):
        from kernelpair.readers.formats.nsight import report

        return report.read
    if re.match(rb'\s*\{\s*"rocprofiler-sdk-tool"\s*:', head):
        from kernelpair.readers.formats.rocm import results_json

        return results_json.read
    if re.match(rb'\s*(\{|\[\s*[\[{"\]]|<)', head) or b'"traceEvents"' in head:
        return None
    return _csv_reader(head.decode(errors="replace"))


def _csv_reader(text: str) -> Callable[[Source], Recording] | None:
    from kernelpair.readers.formats.nsight import gpu_trace_csv
    from kernelpair.readers.formats.rocm import kernel_trace_csv
    from kernelpair.readers.formats.rows.csv_header import find_header, looks_like_table

    if "\0" in text[:512]:  # a tar archive may well hold such a table
        return None
    if find_header(text, gpu_trace_csv.is_header):
        return gpu_trace_csv.read
    if find_header(text, kernel_trace_csv.is_header):
        return kernel_trace_csv.read
    return _refuse_table if looks_like_table(text) else None


def _refuse_table(source: Source) -> Recording:
    words = re.sub(r"[^a-z\n]", "", source.head[:4096].decode(errors="replace").lower())
    cause = next(cause for pattern, cause in _OTHER_TABLES if re.search(pattern, words))
    raise InputError(source.path, cause, _RIGHT_TABLE)


def _read_database(source: Source) -> Recording:
    from kernelpair.readers.formats.nsight import sqlite
    from kernelpair.readers.formats.rocm import rocpd, rpd
    from kernelpair.readers.formats.rows.database import open_database

    with source.as_file() as path, open_database(path, source) as database:
        if sqlite.recognizes(database):
            return sqlite.read(database)
        if rpd.recognizes(database):
            return rpd.read(database)
        if rocpd.recognizes(database):
            return rocpd.read(database)
    raise InputError(
        source.path,
        "It is a SQLite database, but not one from Nsight Systems, rocprofv3 or rocmProfileData.",
        "Give the output of `nsys export --type sqlite`, a rocprofv3 _results.db or an .rpd file.",
    )


def companions(path: Path) -> list[Path]:
    """The files that rocprofv3 writes beside a kernel trace, whether or not they exist."""
    prefix, found, suffix = path.name.rpartition(_KERNEL_TRACE)
    return [path.with_name(prefix + name + suffix) for name in _BESIDE] if found else []


def principal_files(files: Sequence[Path]) -> list[Path]:
    """A folder's files, less those that are read as part of another or exported to another."""
    parts = {part for file in files for part in companions(file)}
    parts |= {Path(f"{file}-{end}") for file in files for end in ("wal", "shm", "journal")}
    parts |= {file.with_suffix(".nsys-rep") for file in files if _is_current_export(file)}
    return [file for file in files if file not in parts]


def _is_current_export(file: Path) -> bool:
    try:
        report = file.with_suffix(".nsys-rep")
        return file.suffix == ".sqlite" and file.stat().st_mtime >= report.stat().st_mtime
    except OSError:
        return False
