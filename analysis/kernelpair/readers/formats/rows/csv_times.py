"""A CSV file's times as nanoseconds, or a refusal where they are ambiguous or too coarse."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from kernelpair.model.problems import TraceWarning
from kernelpair.model.warnings import files as codes
from kernelpair.readers.formats.rows import csv_numbers
from kernelpair.readers.formats.rows.collector import LATEST
from kernelpair.readers.formats.rows.csv_header import Header
from kernelpair.support.arrays import Nanoseconds
from kernelpair.support.errors import InputError
from kernelpair.support.text import duration, printable

UNREADABLE = np.iinfo(np.int64).min
ORIGINAL = codes.ROUNDED_TIMES.suggestion
_UNITS = (("n|nano", 0), ("u|µ|μ|\ufffd+|micro", 3), ("m|milli", 6), ("", 9))
_SPREADSHEET_DIGITS = 15


class TimeColumns:
    """The time columns of one file, a batch of rows at a time."""

    def __init__(self, path: str, header: Header, keys: Sequence[str]) -> None:
        self.decimal_mark: str | None = None
        self._path, self._header = path, header
        self._powers = {key: self._power(key) for key in keys}
        self._finest: dict[str, tuple[int, str]] = {}  # the last digit's power of ten, and its cell

    def read(self, cells: Mapping[str, Sequence[str]], lines: Sequence[int]) -> list[Nanoseconds]:
        columns = {key: self._plain(key, cells[key]) for key in self._powers}
        if others := {key: cells[key] for key, column in columns.items() if column is None}:
            self.decimal_mark = self.decimal_mark or self._find_mark(others, lines)
        return [
            self._written(key, cells[key], lines) if column is None else column
            for key, column in columns.items()
        ]

    def check_rounding(self, typical_ns: float) -> list[TraceWarning]:
        """Compare the coarsest column's last digit with the duration of a typical event."""
        if not self._finest:
            return []
        key, (power, cell) = max(self._finest.items(), key=lambda item: item[1])
        if power <= 0 or 10**power <= 0.01 * typical_ns:
            return []
        cause = (
            f"{self._title(key)} has been rounded to {_short(10**power)} (as in {_quoted(cell)}), "
            f"most likely by a spreadsheet, and a typical event takes {_short(typical_ns)}."
        )
        if 10**power > typical_ns / 2:
            raise InputError(self._path, cause, ORIGINAL)
        return [codes.ROUNDED_TIMES(cause)]

    def _title(self, key: str) -> str:
        return f"The column {_quoted(self._header.titles[self._header.columns[key]])}"

    def _power(self, key: str) -> int:
        if not (unit := self._header.units[key]):
            return 0
        for prefix, power in _UNITS:
            if re.fullmatch(f"({prefix})(s|secs?|seconds?)", unit):
                return power
        cause = f"{self._title(key)} is in a unit that is not known."
        raise InputError(self._path, cause, "Give times in ns, us, ms or s.")

    def _plain(self, key: str, cells: Sequence[str]) -> Nanoseconds | None:
        try:
            values = np.fromiter(map(int, cells), np.int64, len(cells))
        except (ValueError, OverflowError):
            return None
        power = self._powers[key]
        if max(int(values.max()), -int(values.min())) * 10**power > LATEST:
            return None
        self._note(key, values, power, cells[0])
        return values * np.int64(10**power)

    def _written(self, key: str, cells: Sequence[str], lines: Sequence[int]) -> Nanoseconds:
        values, finest = [], (99, "")
        for cell, line in zip(cells, lines, strict=True):
            if (number := csv_numbers.parse(cell, self.decimal_mark or ".")) is None:
                values.append(UNREADABLE)
                continue
            digits, power = number[0], number[1] + self._powers[key]
            if power < 0 and not self._header.units[key] and digits % 10**-power:
                cause = f"{self._title(key)} has no unit, and {_quoted(cell)} on line {line} is no"
                remedy = "Put the unit in the header, as in `Duration (us)`."
                raise InputError(self._path, f"{cause} whole number of nanoseconds.", remedy)
            value = csv_numbers.scaled(digits, power)
            values.append(value if abs(value) <= LATEST else UNREADABLE)
            finest = min(finest, (power, cell)) if digits else finest
        column = np.array(values, np.int64)
        if finest[1]:
            self._note(key, column[column != UNREADABLE] // 10 ** self._powers[key], *finest)
        return column

    def _note(self, key: str, values: Nanoseconds, power: int, cell: str) -> None:
        """A spreadsheet keeps 15 digits, and writes zeros for the rest."""
        lost = len(str(values.min(initial=LATEST))) - _SPREADSHEET_DIGITS
        if len(values) > 4 and lost > 0 and not (values % 10**lost).any():
            power = max(power, lost + self._powers[key])
        self._finest[key] = min(self._finest.get(key, (power, cell)), (power, cell))

    def _find_mark(self, columns: Mapping[str, Sequence[str]], lines: Sequence[int]) -> str | None:
        votes = (Counter(csv_numbers.decimal_marks(cells)) for cells in columns.values())
        marks = {vote.most_common(1)[0][0] for vote in votes if vote}
        if len(marks) > 1:
            cause = "One of its time columns needs a decimal point and the other a decimal comma."
            raise InputError(self._path, cause, ORIGINAL)
        if marks:
            return marks.pop()
        doubtful = [
            (key, cell, line, mark)
            for key, cells in columns.items()
            for cell, line in zip(cells, lines, strict=True)
            if (mark := csv_numbers.doubtful_mark(cell))
        ]
        for key, cell, _, mark in doubtful:
            if self._header.units[key] and self._powers[key] == 0 and not cell.endswith("000"):
                return csv_numbers.OTHER_MARK[mark]  # no profiler measures less than a nanosecond
        for key, cell, line, mark in doubtful:
            if mark == "." and self._header.separator == "," and self._powers[key] > 0:
                return "."  # as nsys itself writes other units
            cause = (
                f"{self._title(key)} has {_quoted(cell)} on line {line}, and nothing in the file "
                "shows whether that mark sets off thousands or decimals."
            )
            raise InputError(self._path, cause, ORIGINAL)
        return None


def _quoted(cell: str) -> str:
    return f'"{printable(cell.strip()[:40])}"'


def _short(nanoseconds: float) -> str:
    return duration(nanoseconds / 1000)
