"""Finds a CSV file's header row, wherever and however a spreadsheet saved it."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import islice

SEPARATORS = ",;\t|"
_TITLE_ROWS = 200
_UNIT = re.compile(r"(.*?)\s*(?:[(\[]([^()\[\]]*)[)\]]|[_:, ](?:ts_|dur_)?([nuμm]?s))")
_BARE_UNIT = re.compile(r"[^0-9]{0,14}")
_NO_TABLE = re.compile(rb'\s*(\{|\[\s*[\[{"\]]|<)')
IsHeader = Callable[[Collection[str]], bool]


@dataclass(frozen=True)
class Header:
    line: int  # the last before the data, from 1
    separator: str
    titles: tuple[str, ...]  # as written
    columns: dict[str, int]  # by key: `Start_Timestamp (ns)` is `starttimestamp`
    units: dict[str, str]


def key_and_unit(title: str) -> tuple[str, str]:
    title, unit = unicodedata.normalize("NFKC", title).strip().lower(), ""
    if len(title) < 100 and (match := _UNIT.fullmatch(title)):
        title, unit = match[1], (match[2] or match[3] or "").strip()
    return re.sub(r"[^a-z0-9]", "", title), unit


def split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _first_lines(head: bytes) -> list[str]:
    """Empty for JSON, a web page or a binary file: a tar archive may well hold a table."""
    if _NO_TABLE.match(head) or b'"traceEvents"' in head or b"\0" in head[:512]:
        return []
    return list(islice(io.StringIO(head.decode(errors="replace"), newline=""), _TITLE_ROWS))


def find_header(head: bytes, is_header: IsHeader) -> Header | None:
    lines = _first_lines(head)
    for number, line in enumerate(lines, 1):
        for separator in SEPARATORS:
            if line.count(separator) < 2:
                continue
            titles = split(line, separator)
            keys = list(map(key_and_unit, titles))
            if not is_header(columns := {key: i for i, (key, _) in list(enumerate(keys))[::-1]}):
                continue
            units = {key: keys[index][1] for key, index in columns.items()}
            below = split("".join(lines[number : number + 1]), separator)
            if has_units_row := len(below) == len(titles) and all(map(_BARE_UNIT.fullmatch, below)):
                units = {
                    k: u or below[columns[k]].strip("()[]- ").lower() for k, u in units.items()
                }
            return Header(number + has_units_row, separator, tuple(titles), columns, units)
    return None


def looks_like_table(head: bytes) -> bool:
    """Whether most of the first lines have the same number of cells."""
    lines = [line for line in _first_lines(head)[:30] if line.strip()]
    for separator in SEPARATORS:
        widths = [len(split(line, separator)) for line in lines]
        if any(w > 1 and widths.count(w) > max(len(widths) / 2, 1) for w in set(widths)):
            return True
    return False
