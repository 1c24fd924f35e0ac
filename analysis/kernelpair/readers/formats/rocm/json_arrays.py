"""Streams chosen arrays of records out of a JSON file that may be cut, damaged or one huge line."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, TypeVar

import msgspec

from kernelpair.readers.formats.json_objects import (
    ANY_KEY,
    as_array,
    object_starts,
    split_objects,
)
from kernelpair.readers.source.pieces import pieces
from kernelpair.readers.source.stream import Source

Record = TypeVar("Record")
_FIRST_KEY = re.compile(rb'\s*\{\s*"(\w{1,40})"')
_AFTER_RECORD = re.compile(r"\s*([,\]])\s*")
_DECODER = json.JSONDecoder(strict=False)
_FAILURES = (ValueError, msgspec.MsgspecError, RecursionError)


@dataclass
class Array:
    """The text from after `"key": [` up to the next array that is looked for."""

    key: str
    path: str
    blocks: Iterator[bytes]
    skipped: int = 0  # records that could not be read
    is_open: bool = False  # its records were read, and no `]` came

    def records(self, type_: type[Record]) -> Iterator[list[Record]]:
        first = next(filter(bytes.strip, self.blocks), b"")
        # Objects nested in a record start with other keys.
        key = found[1] if (found := _FIRST_KEY.match(first)) else ANY_KEY
        decoder: Any = msgspec.json.Decoder(list[type_], strict=False)  # type: ignore[valid-type]

        def last_start(text: bytes) -> int:
            near_end = object_starts(text, len(text) - 8192, first_key=key)
            return max(near_end or object_starts(text, first_key=key), default=0)

        self.is_open = not first.lstrip().startswith(b"]")
        for piece in pieces(chain([first], self.blocks), last_start, self.path):
            if not self.is_open:
                return
            try:
                batch = decoder.decode(as_array(piece))
            except _FAILURES:
                batch = list(self._one_by_one(piece, key, type_))
            yield batch

    def _one_by_one(self, piece: bytes, key: bytes, type_: type[Record]) -> Iterator[Record]:
        for fragment in split_objects(piece, key):
            text = fragment.decode(errors="replace").strip()
            while text and self.is_open:
                value = after = None
                try:
                    value, size = _DECODER.raw_decode(text)
                    after = _AFTER_RECORD.match(text, size)
                    yield msgspec.convert(value, type_, strict=False)
                except _FAILURES:
                    self.skipped += 1
                if not after or not isinstance(value, dict):
                    break
                text, self.is_open = text[after.end() :], after[1] != "]"


class Arrays:
    """Yields each array that has one of `keys`. One whose records are not read is passed over."""

    def __init__(self, source: Source, keys: Collection[str]) -> None:
        self.ending = b""  # the file's last bytes, once the arrays have run out
        self._source = source
        self._key = re.compile(rf'"({"|".join(keys)})"\s*:\s*\['.encode())

    def __iter__(self) -> Iterator[Array]:
        for (_, key), texts in groupby(self._texts(), itemgetter(0)):
            yield Array(key, self._source.path, map(itemgetter(1), texts))

    def _texts(self) -> Iterator[tuple[tuple[int, str], bytes]]:
        """The file's text, with the number and key of the last array that began before it."""
        array = 0, ""
        # Cutting after a comma never splits a `"key": [`.
        for piece in pieces(self._source.blocks(), lambda b: b.rfind(b",") + 1, self._source.path):
            self.ending = (self.ending + piece[-256:])[-256:]
            text, *rest = self._key.split(piece)
            yield array, text
            for key, text in zip(rest[::2], rest[1::2], strict=True):
                array = array[0] + 1, key.decode()
                yield array, text
