"""A file or a pipe as a stream of plain UTF-8 bytes, however it was compressed or encoded."""

from __future__ import annotations

import codecs
import json
import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from kernelpair.model.problems import TraceWarning
from kernelpair.readers.source import compression, damage, limits
from kernelpair.readers.source.scratch import scratch_folder
from kernelpair.support.errors import InputError

if TYPE_CHECKING:
    from kernelpair.model.trace import Device

OnProgress = Callable[[int, "int | None"], None]
OnDevice = Callable[["Device"], None]
_ARCHIVE = re.compile(rb"(?s)PK(\x03\x04|\x05\x06)|.{257}ustar(\x0000|  \x00)")  # zip or tar
_VERSION = attrgetter("st_ino", "st_size", "st_mtime_ns")


class Source:
    """Only one of `blocks` and `as_file` may be called, and once."""

    def __init__(
        self,
        path: str,
        file: BinaryIO,
        jobs: int,
        on_progress: OnProgress | None,
        on_device: OnDevice | None,
    ) -> None:
        self.path, self.file = path, file
        self.jobs = jobs  # how many processes a reader may use
        self._status = status = os.fstat(file.fileno())
        self.size = status.st_size if stat.S_ISREG(status.st_mode) else None
        self.broken: TraceWarning | None = None  # why compressed data ended early
        self._on_progress, self._on_device = on_progress, on_device
        self._done, self._reported_at = 0, 0.0
        self.head, self._blocks = _peek(self._raw())
        stored = self.head
        self._unwrap()
        self.is_archive = bool(_ARCHIVE.match(self.head))
        if not self.is_archive and (encoding := json.detect_encoding(self.head)) != "utf-8":
            text = codecs.iterdecode(self._blocks, encoding, "replace")
            self.head, self._blocks = _peek(part.encode() for part in text)
        # Whether offsets in the stream are offsets in the file.
        self.is_plain = self.size is not None and self.head == stored

    def blocks(self) -> Iterator[bytes]:
        """The content from its start."""
        for block in self._blocks:
            yield block
            self.report(self._done)

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        """The content as a file on disk, for readers that must seek."""
        if self.is_plain:
            yield Path(self.path)
            return
        with scratch_folder(self.path) as folder:
            copy = folder / "trace"
            with copy.open("wb") as file:
                file.writelines(self.blocks())
            yield copy

    def report(self, done_bytes: int) -> None:
        if self._on_progress and (now := time.monotonic()) - self._reported_at > 0.1:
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

    def check_expansion(self, size: int) -> None:
        """Refuse a file that has unpacked to `size` bytes, if that is past the limits."""
        if size > limits.DECOMPRESSED_BYTES:
            cause = f"It unpacks to more than {limits.DECOMPRESSED_BYTES >> 30} GiB."
            raise InputError(self.path, cause, "Record fewer steps.")
        if size > max(limits.EXPANSION_FROM_BYTES, limits.EXPANSION * (self.size or self._done)):
            cause = f"It unpacks to more than {limits.EXPANSION:,} times its size."
            raise InputError(self.path, cause, "Unpack it first, if it really is a trace.")

    def check_unchanged(self) -> None:
        """What was read of a file that is being written may be part old and part new."""
        if self.size is None:
            return
        statuses = [os.fstat(self.file.fileno())]
        with suppress(OSError):  # some readers open it again by its name
            statuses.append(Path(self.path).stat())
        if any(_VERSION(status) != _VERSION(self._status) for status in statuses):
            raise changed(self.path)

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
        cause = f"It is compressed more than {limits.COMPRESSION_LAYERS} times over."
        raise InputError(self.path, cause, "Unpack it first, if it really is a trace.")

    def _guarded(self, kind: str, blocks: Iterator[bytes]) -> Iterator[bytes]:
        size = 0
        try:
            for block in blocks:
                size += len(block)
                self.check_expansion(size)
                yield block
        except EOFError:
            self.broken = self.broken or damage.truncated()
        except compression.CorruptError as error:
            is_checksum = re.search(r"(?i)checksum|crc", error.args[0])
            problem = damage.bad_checksum if is_checksum else damage.corrupt
            self.broken = self.broken or problem(kind)


def changed(path: str) -> InputError:
    remedy = "Wait until the profiler or the copy has finished, and try again."
    return InputError(path, "It changed while it was being read.", remedy)


def _peek(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    first = b""
    while len(first) < compression.HEAD_BYTES and (block := next(blocks, None)) is not None:
        first += block
    return first[: compression.HEAD_BYTES], chain([first], blocks)


@contextmanager
def open_source(
    path: str,
    jobs: int = 1,
    on_progress: OnProgress | None = None,
    on_device: OnDevice | None = None,
) -> Iterator[Source]:
    """Also turns the system's errors while reading into InputErrors."""
    try:
        with Path(path).open("rb") as file:
            source = Source(path, file, jobs, on_progress, on_device)
            try:
                yield source
            except InputError:
                source.check_unchanged()  # the truer cause
                raise
            source.check_unchanged()
    except OSError as error:
        raise _unreadable(path, error) from None
    except MemoryError:
        cause = "There is not enough memory to read it."
        raise InputError(path, cause, "Raise the memory limit, or record fewer steps.") from None


def _unreadable(path: str, error: OSError) -> InputError:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return InputError(path, "There is no such file.", "Check the path.")
    if isinstance(error, IsADirectoryError):
        return InputError(path, "It is a folder.", "Give a trace file.")
    if isinstance(error, PermissionError):
        return InputError(path, "You may not read it.", "Change its permissions, or use a copy.")
    cause = f"It cannot be read: {error.strerror or error}."
    return InputError(path, cause, "Check the path, and the disk or mount that it is on.")
