"""Streams gzip, zstd, xz and bzip2 in bounded blocks, keeping all that precedes any damage."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, cast

BLOCK_BYTES = 1 << 19
HEAD_BYTES = 1 << 16  # what a format is recognized by
_MAGIC = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
    "xz": re.compile(rb"\xfd7zXZ\x00"),
    "bzip2": re.compile(rb"BZh[1-9]"),
}


class CutError(Exception):
    """The data ends inside a compressed stream."""


class CorruptError(Exception):
    """The data is not a valid compressed stream from `offset` on, or soon after."""

    def __init__(self, reason: str, offset: int) -> None:
        super().__init__(reason)
        self.offset = offset
        self.is_checksum = bool(re.search(r"(?i)checksum|crc", reason))


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class _Zstd:
    """zstandard's decompressor has no bound on its output, so it gets its input in sips."""

    def __init__(self) -> None:
        import zstandard

        self._inner = zstandard.ZstdDecompressor(max_window_size=1 << 31).decompressobj()
        self._waiting = memoryview(b"")
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        if data:
            self._waiting = memoryview(data)
        output = bytearray()
        while self._waiting and len(output) < max_length and not self._inner.eof:
            output += self._inner.decompress(self._waiting[:1024])
            self._waiting = self._waiting[1024:]
        self.eof, self.needs_input = self._inner.eof, not self._waiting
        if self.eof:
            self.unused_data = self._inner.unused_data + self._waiting
        return bytes(output)


def _library(kind: str) -> tuple[Callable[[], _Decompressor], type[Exception]]:
    if kind == "gzip":
        from isal import igzip_lib

        failure = cast(type[Exception], igzip_lib.IsalError)  # its stub says an instance
        return lambda: igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP), failure
    if kind == "zstd":
        import zstandard

        return _Zstd, zstandard.ZstdError
    if kind == "xz":
        import lzma

        return lambda: lzma.LZMADecompressor(memlimit=2 << 30), lzma.LZMAError
    import bz2

    return bz2.BZ2Decompressor, OSError


def compression_of(head: bytes) -> str | None:
    return next((kind for kind, magic in _MAGIC.items() if magic.match(head)), None)


def decompress(
    kind: str, blocks: Iterable[bytes], again: Callable[[], Iterable[bytes]] | None = None
) -> Iterator[bytes]:
    """The content of every member. `again` gives the input anew, where that is possible."""
    given = 0
    try:
        for output in _members(kind, blocks):
            given += len(output)
            yield output
    except CorruptError as error:
        if again is None:
            raise
        # A call that fails drops its good output too. Creep up on the damage to get that back.
        for output in _members(kind, _in_sips(again(), error.offset)):
            if len(output) > given:
                yield output[given:]
            given = max(given - len(output), 0)
        raise


def _members(kind: str, blocks: Iterable[bytes]) -> Iterator[bytes]:
    new, failure = _library(kind)
    member: _Decompressor | None = None
    offset, started, rest = 0, False, b""
    for block in blocks:
        data, rest = rest + block, b""
        while data or (member and not member.needs_input):
            if member is None:
                data = data.lstrip(b"\0")  # tape and block padding
                if len(data) < 10:  # too short to recognize yet
                    rest = data
                    break
                if started and compression_of(data) != kind:
                    raise CorruptError("other data follows the last member", offset)
                member, started = new(), True
            try:
                output, data = member.decompress(data, BLOCK_BYTES), b""
            except failure as error:
                raise CorruptError(str(error), offset) from None
            if output:
                yield output
            if member.eof:
                data, member = member.unused_data, None
        offset += len(block)
    if member or rest.strip():
        raise CutError


def _in_sips(blocks: Iterable[bytes], start: int) -> Iterator[bytes]:
    offset = 0
    for block in blocks:
        size = len(block) if offset + len(block) <= start else 4
        yield from (block[i : i + size] for i in range(0, len(block), size))
        offset += len(block)
