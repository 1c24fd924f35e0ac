"""Reads a SQLite file in batches of rows, without changing it or its folder."""

from __future__ import annotations

import re
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from kernelpair.model.host import LONG_CALL_NS
from kernelpair.readers.formats.rows.collector import CALL_WORDS, Collector
from kernelpair.readers.recording import Recording
from kernelpair.readers.source import damage
from kernelpair.readers.source.scratch import no_room, scratch_folder
from kernelpair.readers.source.stream import Source
from kernelpair.support.errors import InputError

BATCH_ROWS = 4096
_RECURSIVE = 33  # SQLITE_RECURSIVE, which Python 3.10 does not name
_AGAIN = "Copy or export it again, and let the profiler finish writing before the process exits."


def integer(expression: str, default: int = 0) -> str:
    """SQLite lets any column hold any type, so each is asked for as the one that we need."""
    return f"IFNULL(CAST({expression} AS INTEGER), {default})"


class _Text(str):
    """An expression whose values are text."""


def text(expression: str) -> str:
    return _Text(f"IFNULL(CAST({expression} AS TEXT), '')")


def is_notable(name: str) -> str:
    """With `is_long`, picks the calls that Collector keeps, so that Python never sees the rest."""
    return "(" + " OR ".join(f"instr({name}, '{word}')" for word in CALL_WORDS) + ")"


def is_long(table: str) -> str:
    return f"{table}.[end] - {table}.start >= {LONG_CALL_NS}"


class Database:
    """Queries are built from our own words only; nothing from the file enters one."""

    def __init__(self, connection: sqlite3.Connection, source: Source, is_cut: bool) -> None:
        self.source, self.is_cut = source, is_cut
        self._connection = connection
        self._done, self._expected = 0, 1
        self._tables = {name.lower() for (name,) in self.all(text("name"), "sqlite_master")}

    def has(self, table: str) -> bool:
        return table.lower() in self._tables

    def column(self, table: str, *spellings: str) -> str:
        """The first spelling that the table has, or NULL."""
        present = {
            row[1].lower() for row in self._connection.execute(f"PRAGMA table_info({table})")
        }
        return next((f"{table}.[{name}]" for name in spellings if name.lower() in present), "NULL")

    def integers(self, table: str, *names: str) -> list[str]:
        """A column that the table lacks reads as 0."""
        return [integer(self.column(table, name)) for name in names]

    def total(self, table: str, first: str, *others: str) -> str:
        """The sum of these columns, or -1 where the table lacks the first."""
        return integer(" + ".join([self.column(table, first), *self.integers(table, *others)]), -1)

    def require(self, table: str, *spellings: str) -> str:
        if (column := self.column(table, *spellings)) == "NULL":
            cause = f"Its table {table} has no column named {spellings[0]}."
            raise InputError(self.source.path, cause, "Export it again, with all its columns.")
        return column

    def expect(self, *tables: str) -> None:
        """Name the large tables, for progress. Counting a rocpd view is slow: use its last id."""
        for table in filter(self.has, tables):
            size = "max(id)" if self.column(table, "guid") != "NULL" else "count(*)"
            self._expected += sum(rows for (rows,) in self.all(integer(size), table))

    def batches(self, columns: Sequence[str], rest: str) -> Iterator[list[tuple[Any, ...]]]:
        """The result as columns, a few thousand rows at a time. It ends where a file is cut."""
        rows: list[tuple[Any, ...]] = []
        try:
            cursor = self._connection.execute(f"SELECT {', '.join(columns)} FROM {rest}")
            while True:
                rows.extend(islice(cursor, BATCH_ROWS))
                if len(rows) < BATCH_ROWS:
                    break
                yield list(zip(*rows, strict=True))
                self._advance(len(rows))
                rows.clear()
        except sqlite3.DatabaseError:
            if not self.is_cut:
                raise
        if rows:
            yield list(zip(*rows, strict=True))

    def scan(
        self, table: str, columns: Sequence[str], *, joins: str = "", where: str = "1"
    ) -> Iterator[Sequence[Sequence[Any]]]:
        """As `batches`, for a large table, and four times as fast.

        Python fetches values one at a time, so SQLite joins each column of a batch into one text.
        """
        rest = f"{table} {joins} WHERE ({where})"
        if not self._has_row_ids(table):
            yield from self.batches(columns, rest)
            return
        inner = ", ".join(f"{column} AS c{i}" for i, column in enumerate(columns))
        outer = ", ".join(
            f"group_concat(replace(c{i}, char(31), char(30)), char(31))"
            if isinstance(column, _Text)
            else f"group_concat(c{i})"
            for i, column in enumerate(columns)
        )
        after = f"{rest} AND {table}.rowid > {{}} ORDER BY {table}.rowid"
        last = -(2**63)
        while True:
            window = f"SELECT {table}.rowid AS at, {inner} FROM {after.format(last)}"
            query = f"SELECT count(*), max(at), {outer} FROM ({window} LIMIT {4 * BATCH_ROWS})"
            try:
                size, reached, *joined = self._connection.execute(query).fetchone()
            except sqlite3.DatabaseError:  # row by row gets as far as the damage
                yield from self.batches(columns, after.format(last))
                return
            if not size:
                return
            batch = [
                (values or "").split("\x1f")
                if isinstance(column, _Text)
                else np.fromstring(values, np.int64, sep=",").tolist()
                for column, values in zip(columns, joined, strict=True)
            ]
            if reached <= last or any(len(values) != size for values in batch):
                raise self.unusable("its rows are out of order")
            yield batch
            last = reached
            self._advance(size)

    def _has_row_ids(self, table: str) -> bool:
        definitions = self.all(text("sql"), f"sqlite_master WHERE name = '{table}' COLLATE NOCASE")
        return any(re.match(r"(?is)CREATE TABLE(?!.*rowid)", sql) for (sql,) in definitions)

    def _advance(self, rows: int) -> None:
        self._done += rows
        self.source.progress(min(self._done / self._expected, 1))

    def all(self, columns: str | Sequence[str], rest: str) -> list[tuple[Any, ...]]:
        """The rows of a small result."""
        batches = self.batches([columns] if isinstance(columns, str) else columns, rest)
        return [row for batch in batches for row in zip(*batch, strict=True)]

    def rows(self, table: str, numbers: Sequence[str], texts: Sequence[str] = ()) -> list[Any]:
        """These columns of a small table, which may be missing."""
        columns = [*self.integers(table, *numbers), *(text(self.column(table, x)) for x in texts)]
        return self.all(columns, table) if self.has(table) else []

    def unusable(self, what: str) -> InputError:
        state = "cut off" if self.is_cut else "damaged"
        return InputError(self.source.path, f"The database is {state}: {what}.", _AGAIN)

    def finish(self, collector: Collector) -> Recording:
        if self.is_cut:
            collector.recording.warnings.append(damage.truncated())
        return collector.finish()


@contextmanager
def open_database(path: Path, source: Source) -> Iterator[Database]:
    with path.open("rb") as file:
        header, size = file.read(100), path.stat().st_size
    page = int.from_bytes(header[16:18], "big")
    page = 65536 if page == 1 else max(page, 512)
    # Writers before SQLite 3.7 leave the page count stale, which the two counters show.
    pages = int.from_bytes(header[28:32], "big") if header[24:28] == header[92:96] else 0
    logs = [log for end in ("wal", "journal") if _has_content(log := Path(f"{path}-{end}"))]
    is_cut = not logs and (size < pages * page or size % page != 0)
    uri = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
    with ExitStack() as cleanup:
        if logs or is_cut:
            # Replaying a killed writer's log changes the file, so that is done to a copy.
            copy = cleanup.enter_context(scratch_folder(source.path)) / "trace"
            shutil.copyfile(path, copy)
            for log in logs:
                shutil.copyfile(log, f"{copy}-{log.name.rpartition('-')[2]}")
            if is_cut:
                with copy.open("r+b") as cut:
                    cut.truncate(size - size % page)  # half a page would read as zeros
            uri = copy.as_uri()
        try:
            connection = cleanup.enter_context(closing(sqlite3.connect(uri, uri=True)))
            connection.text_factory = partial(str, errors="replace")
            if is_cut:
                connection.execute("PRAGMA writable_schema = ON")  # else it will not open at all
            # A view could otherwise run for ever.
            connection.set_authorizer(lambda action, *_: int(action == _RECURSIVE))
            database = Database(connection, source, is_cut)
            if is_cut and not database.all("1", "sqlite_master LIMIT 1"):
                raise database.unusable("its list of tables is missing")
            yield database
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if "disk is full" in str(error):  # SQLite sorts large results in the temporary folder
                raise no_room(source.path, "it is full") from None
            detail = ascii(str(error))[:100] if isinstance(error, sqlite3.Error) else "bad text"
            state = "cut off" if is_cut else "damaged"
            raise InputError(source.path, f"The database is {state} ({detail}).", _AGAIN) from None


def _has_content(path: Path) -> bool:
    try:
        return path.stat().st_size > 0
    except OSError:
        return False
