"""Files that are read as part of another, or that were exported to another."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

_KERNEL_TRACE = "kernel_trace.csv"
_BESIDE = ("agent_info", "memory_copy_trace", "hip_api_trace", "marker_api_trace", "regions_trace")


def companions(path: Path) -> list[Path]:
    """The files that rocprofv3 writes beside a kernel trace, whether or not they exist."""
    prefix, found, suffix = path.name.rpartition(_KERNEL_TRACE)
    return [path.with_name(f"{prefix}{name}.csv{suffix}") for name in _BESIDE] if found else []


def principal_files(files: Sequence[Path]) -> list[Path]:
    """A folder's files, less the companions, database logs, and second forms of one recording."""
    parts = {part for file in files for part in companions(file)}
    parts |= {Path(f"{file}-{end}") for file in files for end in ("wal", "shm", "journal")}
    parts |= {file.with_suffix(".nsys-rep") for file in files if _is_current_export(file)}
    parts |= {part for file in files for part in _made_from_xplane(file)}
    return [file for file in files if file not in parts]


def _made_from_xplane(file: Path) -> list[Path]:
    """XLA's JSON has fewer details, and stops at a number of events."""
    host = file.name.removesuffix(".xplane.pb")
    names = (f"{host}.trace.json.gz", "perfetto_trace.json.gz") if host != file.name else ()
    return [file.with_name(name) for name in names]


def _is_current_export(file: Path) -> bool:
    try:
        report = file.with_suffix(".nsys-rep")
        return file.suffix == ".sqlite" and file.stat().st_mtime >= report.stat().st_mtime
    except OSError:
        return False
