"""Recognizes a file's format by its content. A new format is one module and one line here."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from kernelpair.readers.formats import refusals
from kernelpair.readers.formats.chrome import reader as chrome
from kernelpair.readers.formats.nsight import gpu_trace_csv, report, sqlite
from kernelpair.readers.formats.rocm import kernel_trace_csv, results_csv, results_json, rocpd, rpd
from kernelpair.readers.formats.rows.database import Database, open_database
from kernelpair.readers.formats.xplane import reader as xplane
from kernelpair.readers.recording import Recording
from kernelpair.readers.source.stream import Source
from kernelpair.support.errors import InputError


class FileFormat(NamedTuple):
    recognizes: Callable[[bytes], bool]  # from the first 64 KiB
    read: Callable[[Source], Recording]


class DatabaseFormat(NamedTuple):
    recognizes: Callable[[Database], bool]
    read: Callable[[Database], Recording]


# The first that recognizes a file reads it.
FORMATS = (
    DatabaseFormat(sqlite.recognizes, sqlite.read),
    DatabaseFormat(rpd.recognizes, rpd.read),
    DatabaseFormat(rocpd.recognizes, rocpd.read),
    FileFormat(report.recognizes, report.read),
    FileFormat(xplane.recognizes, xplane.read),
    FileFormat(results_json.recognizes, results_json.read),
    FileFormat(gpu_trace_csv.recognizes, gpu_trace_csv.read),
    FileFormat(results_csv.recognizes, results_csv.read),
    FileFormat(kernel_trace_csv.recognizes, kernel_trace_csv.read),
    FileFormat(chrome.recognizes, chrome.read),  # takes any JSON
)


def read(source: Source) -> Recording:
    if source.is_archive:  # one that does not compress would pass for the first trace in it
        cause = "It is an archive inside a folder or another archive."
        raise InputError(source.path, cause, "Name it by itself, or unpack it.")
    if source.head.startswith(b"SQLite format 3\0"):
        with source.as_file() as path, open_database(path, source) as database:
            for format in FORMATS:
                if isinstance(format, DatabaseFormat) and format.recognizes(database):
                    return _with_stream_damage(format.read(database), source)
    for format in FORMATS:
        if isinstance(format, FileFormat) and format.recognizes(source.head):
            return _with_stream_damage(format.read(source), source)
    raise refusals.not_a_trace(source)


def _with_stream_damage(recording: Recording, source: Source) -> Recording:
    """The decompressor knows why the data ended early, where a reader sees only a cut."""
    if source.broken:
        others = [w for w in recording.warnings if w.code != source.broken.code]
        recording.warnings = [source.broken, *others]
    return recording
