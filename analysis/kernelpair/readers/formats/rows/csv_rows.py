"""Streams a CSV file's rows as columns. A damaged row costs that row."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np
from numpy.typing import NDArray

from kernelpair.model.problems import TraceWarning
from kernelpair.model.warnings import files as codes
from kernelpair.readers.formats.rows import csv_numbers
from kernelpair.readers.formats.rows.csv_header import Header, key_and_unit, split
from kernelpair.readers.formats.rows.csv_times import ORIGINAL, UNREADABLE, TimeColumns
from kernelpair.readers.recording import NoKernelsError
from kernelpair.readers.source import damage
from kernelpair.readers.source.pieces import pieces
from kernelpair.readers.source.stream import Source
from kernelpair.support.arrays import Nanoseconds
from kernelpair.support.errors import InputError
from kernelpair.support.text import count, printable

_NEXT_REPORT = re.compile(r"\s*(Processing \[|\*\* )")  # nsys stats can print several in a row
_TOTAL = re.compile(r"\s*((grand |sub)?totals?|sum|summe|gesamt|average):?\s*", re.IGNORECASE)
_MOST_UNREADABLE = 0.1


@dataclass(frozen=True)
class Batch:
    start: Nanoseconds
    end: Nanoseconds
    names: Sequence[str]
    cells: dict[str, Sequence[str]]

    def __getitem__(self, key: str) -> Sequence[str]:
        """A column that the file lacks is empty in every row."""
        return self.cells.get(key) or [""] * len(self.names)

    def columns(self, *keys: str) -> list[Sequence[str]]:
        return [self[key] for key in keys]


class Rows:
    """A table with a row for each event: its name, its start, and its end or duration."""

    def __init__(self, source: Source, header: Header, *, name: str, start: str, end: str) -> None:
        self._source, self._header, self._name = source, header, name
        self._keys = (start, end if end in header.columns else "duration")
        self._times = TimeColumns(source.path, header, self._keys)
        self._least_width = max(header.columns[key] for key in (name, *self._keys)) + 1
        self._width = len(header.titles)
        self._kept, self._skipped, self._first_skipped = 0, 0, (0, "")
        self._typical: list[float] = []
        self._seen: set[str] = set()
        self._is_cut = False

    def __iter__(self) -> Iterator[Batch]:
        for columns, lines in self._columns():
            cells: dict[str, Sequence[str]] = {
                key: columns[index] for key, index in self._header.columns.items()
            }
            start, second = self._times.read(cells, lines)
            good = (start != UNREADABLE) & (second != UNREADABLE)
            names = set(cells[self._name])
            if bad := {name for name in names if not name.strip() or _TOTAL.fullmatch(name)}:
                good &= [name not in bad for name in cells[self._name]]
            if not good.all():
                for index in np.flatnonzero(~good).tolist():
                    self._skip(lines[index], [column[index] for column in columns])
                cells = {key: list(compress(column, good)) for key, column in cells.items()}
                start, second = start[good], second[good]
            if len(start):
                end = start + second if self._keys[1] == "duration" else second
                self._kept += len(start)
                self._typical.append(float(np.median(end - start)))
                self._seen |= names
                yield Batch(start, end, list(map(str.strip, cells[self._name])), cells)

    def number(self, cell: str, default: int = 0) -> int:
        value = csv_numbers.whole_number(cell, self._times.decimal_mark)
        return default if value is None else value

    def ids(self, cells: Sequence[str]) -> NDArray[np.int64]:
        try:
            return np.fromiter(map(int, cells), np.int64, len(cells))
        except (ValueError, OverflowError):
            known = {cell: self.number(cell, -1) for cell in set(cells)}
            return np.array([known[cell] for cell in cells], np.int64)

    def finish(self) -> list[TraceWarning]:
        """Raises where what was read cannot be trusted."""
        warnings = [damage.truncated()] if self._is_cut else []
        if self._skipped:
            line, cell = self._first_skipped
            cause = f'{count(self._skipped, "row")} cannot be read; line {line} has "{cell}".'
            if self._skipped > max(_MOST_UNREADABLE * self._kept, 2) or not self._kept:
                raise InputError(self._source.path, cause, ORIGINAL)
            serious = self._skipped > 0.01 * self._kept
            suggestion = f"Such rows are left out. {ORIGINAL}"
            warnings.append(
                codes.DAMAGED_TRACE(cause, suggestion, severity="error" if serious else "warning")
            )
        if not self._kept and not self._is_cut and not self._source.broken:
            remedy = "Check that the profiler was tracing kernels while the model ran."
            raise NoKernelsError(self._source.path, "The table has a header and no rows.", remedy)
        if self._typical:
            warnings += self._times.check_rounding(float(np.median(self._typical)))
        return warnings

    def _skip(self, line: int, row: Sequence[str]) -> None:
        def cell(key: str) -> str:
            index = self._header.columns[key]
            return row[index].strip() if index < len(row) else ""

        start = cell(self._keys[0])
        if not any(map(str.strip, row)) or key_and_unit(start)[0] == self._keys[0]:
            return  # an empty row, or the header again
        is_note = sum(map(bool, row)) < 3 and sum(map(str.isdigit, "".join(row))) < 12
        if is_note or any(map(_TOTAL.fullmatch, row)):
            return
        if not self._skipped or line < self._first_skipped[0]:
            times = [cell(key) for key in self._keys if len(row) == self._width]
            mark = self._times.decimal_mark or "."
            bad = [time for time in times if csv_numbers.parse(time, mark) is None]
            shown = bad[0] if bad else self._header.separator.join(row)
            self._first_skipped = line, printable(shown[:60])
        self._skipped += 1

    def _columns(self) -> Iterator[tuple[Sequence[Sequence[str]], Sequence[int]]]:
        """As many columns as the header has, and each row's line number."""
        done = 0
        for piece in pieces(self._source.blocks(), _last_line, self._source.path):
            lines = list(io.StringIO(piece.decode(errors="replace"), newline=""))
            first, done = max(self._header.line, done), done + len(lines)
            lines = lines[len(lines) - max(done - first, 0) :]
            if lines and not lines[-1].endswith(("\n", "\r")) and self._ends_early(lines):
                self._is_cut = True
                lines.pop()
            numbers = range(first + 1, first + 1 + len(lines))
            if lines and (columns := self._regular(lines, piece)):
                yield columns, numbers
                continue
            rows, kept, is_over = self._evened(self._split(lines), numbers)
            if rows:
                yield list(zip(*rows, strict=True)), kept
            if is_over:
                return

    def _regular(self, lines: list[str], piece: bytes) -> list[list[str]]:
        """The columns, if each line is one whole row. numpy splits faster than the csv module."""
        separator = self._header.separator
        if separator not in lines[0] or b"\0" in piece or f'{separator} "'.encode() in piece:
            return []
        try:
            cells = np.loadtxt(
                lines, object, delimiter=separator, quotechar='"', comments=None, ndmin=2
            )
        except ValueError:
            return []
        return list(cells.T.tolist()) if cells.shape == (len(lines), self._width) else []

    def _split(self, lines: list[str]) -> list[list[str]]:
        separator = self._header.separator
        with suppress(csv.Error):
            rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
            cells = chain.from_iterable(rows)
            # A cell may hold a line break, but a stray quote must not swallow the rows after it.
            if len(rows) == len(lines) or not any(map(_holds_rows, cells)):
                return rows
        return [split(line, separator) or [line[:100]] for line in lines]

    def _evened(
        self, rows: list[list[str]], numbers: Sequence[int]
    ) -> tuple[list[list[str]], list[int], bool]:
        even: list[list[str]] = []
        kept: list[int] = []
        for row, number in zip(rows, numbers, strict=False):
            if len(row) < 3 and _NEXT_REPORT.match("".join(row)):
                return even, kept, True
            if len(row) < self._least_width or any(map(str.strip, row[self._width :])):
                self._skip(number, row)
            else:
                even.append((row + [""] * self._width)[: self._width])
                kept.append(number)
        return even, kept, False

    def _ends_early(self, lines: list[str]) -> bool:
        """Whether a last line with no line break is cut, and not merely saved that way."""
        row = split(lines[-1], self._header.separator)
        if self._source.broken or lines[-1].count('"') % 2:
            return True
        if len(row) < self._width:
            return any(map(str.isdigit, lines[-1])) or lines[-1].startswith('"')
        name = row[index := self._header.columns[self._name]]
        if index < self._width - 1:
            return False
        seen = self._seen | {row[index] for row in self._split(lines[:-1]) if index < len(row)}
        return name not in seen and any(other.startswith(name) for other in seen)


def _holds_rows(cell: str) -> bool:
    return ("\n" in cell or "\r" in cell) and bool(re.search(r"[0-9]{6}", cell))


def _last_line(buffer: bytes) -> int:
    """Never between the two bytes of a CRLF."""
    return max(buffer.rfind(b"\n"), buffer.rfind(b"\r", 0, -1)) + 1
