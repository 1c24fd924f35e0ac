"""Files that are read as part of another, or that were exported to another."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

_KERNEL_TRACE = "kernel_trace.csv"
_BESIDE = ("agent_info.csv", "memory_copy_trace.csv", "hip_api_trace.csv", "marker_api_trace.csv")


def companions(path: Path) -> list[Path]:
    """The files that rocprofv3 writes beside a kernel trace, whether or not they exist."""
    prefix, found, suffix = path.name.rpartition(_KERNEL_TRACE)
    return [path.with_name(prefix + name + suffix) for name in _BESIDE] if found else []


def principal_files(files: Sequence[Path]) -> list[Path]:
    """A folder's files, less the companions, database logs and reports that have an export."""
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
