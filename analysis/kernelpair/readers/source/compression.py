"""Streams gzip, zstd, xz and bzip2 in bounded blocks, keeping all that precedes any damage.

The libraries' file objects drop the output of a read that fails, so this uses their decompressors.
"""

from __future__ import annotations

import bz2
import lzma
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from isal import igzip_lib

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BLOCK_BYTES = 1 << 19  # smaller ones cost more calls of numpy, and larger ones leave the cache
HEAD_BYTES = 1 << 16  # what a format is recognized by
_MAGIC = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "xz": rb"\xfd7zXZ\x00",
    "bzip2": rb"BZh[1-9]",
}
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": lambda: igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP),
    "zstd": lambda: zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: 31}),
    "xz": lambda: lzma.LZMADecompressor(memlimit=2 << 30),
    "bzip2": bz2.BZ2Decompressor,
}
_FAILURES: Any = (igzip_lib.IsalError, zstd.ZstdError, lzma.LZMAError, OSError)


class CorruptError(Exception):
    """Its arguments are the reason, and the offset of the input block that holds the damage."""


def compression_of(head: bytes) -> str | None:
    return next((kind for kind, magic in _MAGIC.items() if re.match(magic, head)), None)


def decompress(
    kind: str, blocks: Iterable[bytes], again: Callable[[], Iterable[bytes]] | None
) -> Iterator[bytes]:
    """Raises EOFError or CorruptError. `again` gives the input anew, where that is possible."""
    given = 0
    try:
        for output in _members(kind, blocks):
            given += len(output)
            yield output
    except CorruptError as error:
        # The failing call dropped its good output. Feed that block again, a few bytes at a time.
        for output in _members(kind, _finely_from(error.args[1], again())) if again else ():
            if rest := output[given:]:
                yield rest
            given = max(given - len(output), 0)
        raise


def _members(kind: str, blocks: Iterable[bytes]) -> Iterator[bytes]:
    member, offset, data = None, 0, b""
    for block in blocks:
        data += block
        while data or (member and not member.needs_input):
            if member is None:
                data = data.lstrip(b"\0")  # tape and block padding
                if len(data) < 10:  # too short to recognize yet
                    break
                if compression_of(data) != kind:
                    raise CorruptError("other data follows the last member", offset)
                member = _DECOMPRESSORS[kind]()
            try:
                output, data = member.decompress(data, BLOCK_BYTES), b""
            except _FAILURES as error:
                raise CorruptError(str(error), offset) from None
            if output:
                yield output
            if member.eof:
                data, member = member.unused_data, None
        offset += len(block)
    if member or data.strip():
        raise EOFError


def _finely_from(start: int, blocks: Iterable[bytes]) -> Iterator[bytes]:
    for block in blocks:
        size = len(block) if len(block) <= start else 4
        yield from (block[i : i + size] for i in range(0, len(block), size))
        start -= len(block)
