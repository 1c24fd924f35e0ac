"""A file or a pipe as a stream of plain UTF-8 bytes, however it was compressed or encoded."""

from __future__ import annotations

import codecs
import io
import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TextIO

from kernelpair.model.problems import TraceWarning
from kernelpair.readers.source import compression, damage, limits
from kernelpair.support.errors import InputError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

    from kernelpair.model.trace import Device

OnProgress = Callable[[int, "int | None"], None]
OnDevice = Callable[["Device"], None]
_ENCODINGS = {
    "utf-32": rb"\xff\xfe\0\0|\0\0\xfe\xff",
    "utf-16": rb"\xff\xfe|\xfe\xff",
    "utf-32-le": rb"([\t-~]\0\0\0){4}",
    "utf-32-be": rb"(\0\0\0[\t-~]){4}",
    "utf-16-le": rb"([\t-~]\0){4}",
    "utf-16-be": rb"(\0[\t-~]){4}",
}


class Source:
    """Only one of `blocks`, `text` and `as_file` may be called, and once."""

    def __init__(
        self,
        path: str,
        file: BinaryIO,
        on_progress: OnProgress | None = None,
        on_device: OnDevice | None = None,
    ) -> None:
        self.path, self.file = path, file
        status = os.fstat(file.fileno())
        self.size = status.st_size if stat.S_ISREG(status.st_mode) else None
        self.broken: TraceWarning | None = None  # why compressed data ended early
        self.is_compressed = False
        self._on_progress, self._on_device = on_progress, on_device
        self._done, self._reported_at = 0, 0.0
        self.head, self._blocks = _peek(self._raw())
        self._unwrap()
        as_stored = self.head
        self._transcode()
        # Whether offsets in the stream are offsets in the file.
        self.is_plain = self.size is not None and not self.is_compressed and as_stored == self.head

    def blocks(self) -> Iterator[bytes]:
        """The content from its start."""
        for block in self._blocks:
            yield block
            self.report(self._done)

    def text(self) -> TextIO:
        raw = io.BufferedReader(_Readable(self.blocks()))
        return io.TextIOWrapper(raw, encoding="utf-8", errors="replace", newline="")

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        """The content as a file on disk, for readers that must seek."""
        if self.is_plain:
            yield Path(self.path)
            return
        from kernelpair.readers.source.scratch import scratch_folder

        with scratch_folder(self.path) as folder:
            copy = folder / "trace"
            with copy.open("wb") as file:
                file.writelines(self.blocks())
            yield copy

    def report(self, done_bytes: int) -> None:
        if self._on_progress and (now := time.monotonic()) - self._reported_at > 0.05:
            self._reported_at = now
            self._on_progress(done_bytes, self.size)

    def progress(self, fraction: float) -> None:
        """For readers that do not go through `blocks`."""
        if self.is_plain and self.size:
            self.report(int(fraction * self.size))

    def finish(self) -> None:
        if self._on_progress:
            self._on_progress(self.size or self._done, self.size)

    def found(self, device: Device) -> None:
        """Announce the GPU; only the first call counts."""
        if self._on_device:
            announce, self._on_device = self._on_device, None
            announce(device)

    def _raw(self) -> Iterator[bytes]:
        for block in iter(partial(self.file.read, compression.BLOCK_BYTES), b""):
            self._done += len(block)
            yield block

    def _raw_again(self) -> Iterator[bytes]:
        self.file.seek(0)
        return iter(partial(self.file.read, compression.BLOCK_BYTES), b"")

    def _unwrap(self) -> None:
        for layer in range(limits.COMPRESSION_LAYERS + 1):
            if (kind := compression.compression_of(self.head)) is None:
                return
            again = self._raw_again if layer == 0 and self.size is not None else None
            output = compression.decompress(kind, self._blocks, again)
            self.head, self._blocks = _peek(self._guarded(kind, output))
            self.is_compressed = True
        cause = f"It is compressed more than {limits.COMPRESSION_LAYERS} times over."
        raise InputError(self.path, cause, "Unpack it first, if it really is a trace.")

    def _guarded(self, kind: str, blocks: Iterator[bytes]) -> Iterator[bytes]:
        size = 0
        try:
            for block in blocks:
                size += len(block)
                if size > limits.DECOMPRESSED_BYTES:
                    cause = f"It unpacks to more than {limits.DECOMPRESSED_BYTES >> 30} GiB."
                    raise InputError(self.path, cause, "Record fewer steps.")
                if size > max(limits.EXPANSION_FROM_BYTES, limits.EXPANSION * self._done):
                    cause = f"It unpacks to more than {limits.EXPANSION:,} times its size."
                    raise InputError(self.path, cause, "Unpack it first, if it really is a trace.")
                yield block
        except compression.CutError:
            self.broken = self.broken or damage.truncated()
        except compression.CorruptError as error:
            problem = damage.bad_checksum if error.is_checksum else damage.corrupt
            self.broken = self.broken or problem(kind)

    def _transcode(self) -> None:
        for encoding, pattern in _ENCODINGS.items():
            if re.match(pattern, self.head):
                text = codecs.iterdecode(self._blocks, encoding, "replace")
                self.head, self._blocks = _peek(part.encode() for part in text)
                break
        if self.head.startswith(codecs.BOM_UTF8):
            first = next(self._blocks).removeprefix(codecs.BOM_UTF8)
            self.head, self._blocks = _peek(chain([first], self._blocks))


def _peek(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    first = b""
    while len(first) < compression.HEAD_BYTES and (block := next(blocks, None)) is not None:
        first += block
    return first[: compression.HEAD_BYTES], chain([first], blocks)


class _Readable(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._rest = filter(None, blocks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        self._rest = self._rest or memoryview(next(self._blocks, b""))
        target = memoryview(buffer)
        size = min(len(target), len(self._rest))
        target[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
