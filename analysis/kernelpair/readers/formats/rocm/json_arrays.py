"""Streams chosen arrays of records out of a JSON file that may be cut, damaged or one huge line."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from typing import Any, TypeVar

import msgspec

from kernelpair.readers.source import limits
from kernelpair.readers.source.stream import Source
from kernelpair.support.errors import InputError

Record = TypeVar("Record")
PIECE_CHARACTERS = 1 << 20
_OVERLAP = 256  # more than a key with the white space around it
_FIRST_KEY = re.compile(r'\s*\{\s*("\w{1,40}")')
_AFTER_RECORD = re.compile(r"\s*([,\]])\s*")
_DECODER = json.JSONDecoder(strict=False)
_FAILURES = (ValueError, msgspec.MsgspecError, RecursionError)


class Arrays:
    """Call `records` after each key that `keys` yields, or leave it and the array is passed over.

    A quote inside a string is escaped, so a search for `"key": [` finds only real keys. That needs
    no count of brackets, which one damaged byte would throw off for the rest of the file.
    """

    def __init__(self, source: Source, keys: Collection[str]) -> None:
        self.skipped = 0  # records of the latest array
        self.is_cut = False
        self._path, self._file = source.path, source.text()
        self._key = re.compile(rf'"({"|".join(keys)})"\s*:\s*\[')
        self._text, self._at = "", 0

    def keys(self) -> Iterator[str]:
        while True:
            if found := self._key.search(self._text, self._at):
                self._at = found.end()
                yield found[1]
                continue
            self._at = max(self._at, len(self._text) - _OVERLAP)
            if not self._read_more():
                return

    @property
    def ending(self) -> str:
        """The file's last characters, once `keys` has run out."""
        return self._text[-_OVERLAP:]

    def records(self, type_: type[Record]) -> Iterator[list[Record]]:
        self.skipped = 0
        while len(self._text) - self._at < _OVERLAP and self._read_more():
            pass
        if self._text[self._at : self._at + _OVERLAP].lstrip().startswith("]"):
            return
        first = _FIRST_KEY.match(self._text, self._at)
        first_key = first[1] if first else r'"\w+"'
        boundary = re.compile(rf"\}}\s*,\s*(?=\{{\s*{first_key})")
        decoder: msgspec.json.Decoder[list[Record]] = msgspec.json.Decoder(
            list[type_],  # type: ignore[valid-type]
            strict=False,
        )
        is_over = False
        while not is_over:
            following = self._key.search(self._text, self._at)
            if not following and (cut := self._last(boundary)):
                try:
                    batch = decoder.decode(f"[{self._text[self._at : cut.start() + 1]}]")
                except _FAILURES:
                    batch, is_over = self._one_by_one(type_, boundary, cut.end())
                else:
                    self._at = cut.end()
            elif not following and self._read_more():
                continue
            else:
                stop = following.start() if following else len(self._text)
                batch, is_closed = self._one_by_one(type_, boundary, stop)
                if not is_closed and not following:
                    self.is_cut, self.skipped = True, max(self.skipped - 1, 0)
                is_over = True
            if batch:
                yield batch

    def _last(self, boundary: re.Pattern[str]) -> re.Match[str] | None:
        for start in (max(self._at, len(self._text) - 8192), self._at):
            if found := list(boundary.finditer(self._text, start)):
                return found[-1]
        return None

    def _one_by_one(
        self, type_: type[Record], boundary: re.Pattern[str], stop: int
    ) -> tuple[list[Record], bool]:
        """The records that start before `stop`, and whether the array ended there."""
        batch: list[Record] = []
        while self._at < stop:
            # A slice keeps each failure cheap: an error counts the lines that came before it.
            following = boundary.search(self._text, self._at, stop + _OVERLAP)
            end = min(following.end(), stop) if following else stop
            text = self._text[self._at : end].lstrip()
            value: Any = None
            after = None
            try:
                value, size = _DECODER.raw_decode(text)
                after = _AFTER_RECORD.match(text, size)
                batch.append(msgspec.convert(value, type_, strict=False))
            except _FAILURES:
                self.skipped += 1
            if not after or not isinstance(value, dict):
                self._at = end
                continue
            self._at = end - len(text) + after.end()
            if after[1] == "]":
                return batch, True
        return batch, False

    def _read_more(self) -> bool:
        rest = self._text[self._at :]
        if len(rest) >= limits.EVENT_BYTES:
            cause = f"It has a record of more than {limits.EVENT_BYTES >> 20} MiB."
            raise InputError(self._path, cause, "No profiler writes that. Copy or record it again.")
        # Doubling keeps a long record linear.
        if more := self._file.read(max(PIECE_CHARACTERS, len(rest))):
            self._text, self._at = rest + more, 0
        return bool(more)
