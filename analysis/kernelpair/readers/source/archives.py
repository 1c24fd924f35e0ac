"""Unpacks a zip or tar archive into a temporary folder, and nowhere else."""

from __future__ import annotations

import os
import re
import stat
import tarfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import IO, cast

from kernelpair.readers.source import compression, limits
from kernelpair.readers.source.scratch import scratch_folder
from kernelpair.readers.source.stream import Source
from kernelpair.support.errors import InputError

Member = tuple[str, float, IO[bytes] | None]  # name, time, and content unless it is no plain file
_UNPACK = "Unpack it yourself, and give the folder."
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, ValueError, RecursionError)
_DEEPEST = 32


@contextmanager
def unpacked(source: Source) -> Iterator[Path]:
    """A folder that has the archive's name and its plain files. Links and devices are left out."""
    with scratch_folder(source.path) as scratch:
        folder = scratch / Path(source.path).name
        folder.mkdir()
        try:
            _write(_zip(source) if source.head.startswith(b"PK") else _tar(source), folder, source)
        except (*_DAMAGE, NotImplementedError):
            raise _damaged(source) from None
        if source.broken:
            raise _damaged(source)
        yield folder


def _damaged(source: Source) -> InputError:
    """What is left may lack a rank or a stage, and nothing would show it."""
    remedy = "Copy it again, or unpack what can be saved and give the folder."
    return InputError(source.path, "The archive is cut off or corrupt.", remedy)


def _write(members: Iterator[Member], folder: Path, source: Source) -> None:
    size = 0
    for number, (name, modified, content) in enumerate(members):
        if number >= limits.FILES:
            cause = f"It holds more than {limits.FILES:,} files."
            raise InputError(source.path, cause, "Pack only one run's traces.")
        if content is None:
            continue
        with _create(folder, name, source) as file:
            for block in iter(partial(content.read, compression.BLOCK_BYTES), b""):
                size += len(block)
                source.check_expansion(size)
                file.write(block)
        with suppress(OverflowError, ValueError):  # the newest of several recordings is used
            os.utime(file.name, (modified, modified))


def _create(folder: Path, name: str, source: Source) -> IO[bytes]:
    """`/x` and `../x` stay inside the folder, as `x` and `__/x`."""
    parts = ["__" if part == ".." else part for part in re.split(r"[/\\]", name) if part]
    path = folder.joinpath(*parts[-_DEEPEST:])
    if max(map(len, map(os.fsencode, path.parts))) < 256 and len(os.fsencode(path)) < 1000:
        with suppress(FileExistsError, NotADirectoryError, IsADirectoryError):
            path.parent.mkdir(parents=True, exist_ok=True)
            return path.open("wb")
    cause = f"No file can have the name of its member {name[:80]!a}."
    raise InputError(source.path, cause, _UNPACK)


def _zip(source: Source) -> Iterator[Member]:
    with source.as_file() as path, zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        for number, member in enumerate(members):
            source.progress(number / len(members))
            if member.is_dir() or stat.S_ISLNK(member.external_attr >> 16):
                yield member.filename, 0, None
                continue
            # Python bounds what one read gives only for these methods.
            is_usual = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            if member.flag_bits & 1 or not is_usual:
                cause = "The archive is encrypted, or packed by another method than deflate."
                raise InputError(source.path, cause, _UNPACK)
            if member.header_offset < 0:
                raise zipfile.BadZipFile
            with archive.open(member) as content:
                yield member.filename, time.mktime((*member.date_time, 0, 0, -1)), content


def _tar(source: Source) -> Iterator[Member]:
    blocks, ending = source.blocks(), b""

    def read(_: int) -> bytes:
        nonlocal ending
        block = next(blocks, b"")
        ending = (ending + block[-tarfile.BLOCKSIZE :])[-tarfile.BLOCKSIZE :]
        return block

    stream = cast(IO[bytes], SimpleNamespace(read=read))
    # Reading on past the closing zeros reaches the checksum, and any archive joined to this one.
    with tarfile.open(fileobj=stream, mode="r|", ignore_zeros=True) as archive:
        for member in archive:
            yield member.name, member.mtime, archive.extractfile(member) if member.isreg() else None
    if any(ending):
        raise EOFError
