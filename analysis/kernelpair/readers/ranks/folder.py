"""Reads a folder of per-rank traces, a few files at a time."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from kernelpair.model.trace import Trace
from kernelpair.readers.files import read_file
from kernelpair.readers.source import limits
from kernelpair.readers.source.companions import principal_files
from kernelpair.readers.source.scratch import NoRoomError
from kernelpair.readers.source.stream import OnProgress
from kernelpair.support.errors import InputError
from kernelpair.support.processes import in_children, tell_parent
from kernelpair.support.text import printable

OnTraces = Callable[[str, list[Trace]], None]
MAX_DEPTH = 4  # JAX writes to plugins/profile/<date>/
PARALLEL_FROM_BYTES = 4 << 20  # less is read before a child has started


def read_folder(
    folder: Path, on_traces: OnTraces, *, jobs: int, cache: bool, on_progress: OnProgress | None
) -> list[InputError]:
    """Pass on each file's traces, from the shallowest level that has any. Returns the failures."""
    failures: list[InputError] = []
    for paths in _levels(folder):
        failed = _read_files(folder, paths, on_traces, jobs, cache, on_progress)
        if len(failed) < len(paths):
            return failed
        failures += failed
    if not failures:
        raise InputError(folder, "It holds no files.", "Name a trace, or its folder.")
    largest = max(failures, key=lambda failure: _size(failure.source))
    cause = f"It holds no usable GPU trace. {file_name(largest.source)}: {largest.cause}"
    raise InputError(folder, cause, largest.remedy)


def _levels(folder: Path) -> Iterator[list[str]]:
    folders, depth = [folder], 0
    while depth < MAX_DEPTH:
        files, deeper = [], []
        for parent in folders:
            try:
                for entry in parent.iterdir():
                    if not entry.name.startswith((".", "__MACOSX")):
                        files += [entry] if entry.is_file() else []
                        deeper += [entry] if entry.is_dir() else []
            except OSError as error:
                if parent == folder:
                    cause = f"The folder cannot be listed: {error.strerror}."
                    raise InputError(folder, cause, "Check its permissions.") from None
            if len(files) + len(deeper) > limits.FILES:
                cause = f"It holds more than {limits.FILES:,} files."
                raise InputError(folder, cause, "Name a trace, or a folder with one run's traces.")
        yield sorted(map(str, principal_files(files)), key=naturally)
        # A folder that only wraps another is no level: archives keep the path that was packed.
        folders, depth = deeper, depth + (bool(files) or len(deeper) != 1)


def _read_files(
    folder: Path,
    paths: list[str],
    on_traces: OnTraces,
    jobs: int,
    cache: bool,
    on_progress: OnProgress | None,
) -> list[InputError]:
    sizes = {path: _size(path) for path in paths}
    done = dict.fromkeys(paths, 0)
    total, failures = sum(sizes.values()), []

    def receive(message: tuple[str, int | list[Trace] | InputError]) -> None:
        path, news = message
        done[path] = min(news, sizes[path]) if isinstance(news, int) else sizes[path]
        if isinstance(news, InputError):
            failures.append(news)
        elif isinstance(news, list):
            on_traces(path, news)
        if on_progress:
            on_progress(sum(done.values()), total)

    children = min(jobs, len(paths))
    if children < 2 or total < PARALLEL_FROM_BYTES:
        _read_each(paths, cache, jobs, receive)
    else:
        by_size = sorted(paths, key=sizes.__getitem__, reverse=True)
        shares = [(by_size[first::children], cache, 1, tell_parent) for first in range(children)]
        work = in_children(
            _read_each, shares, jobs=children, source=folder, on_message=lambda _, m: receive(m)
        )
        list(work)
    return sorted(failures, key=lambda failure: naturally(failure.source))


def _read_each(
    paths: list[str],
    cache: bool,
    jobs: int,
    tell: Callable[[tuple[str, int | list[Trace] | InputError]], None],
) -> None:
    def outcome(path: str) -> list[Trace] | InputError:
        try:
            return read_file(
                path, jobs=jobs, cache=cache, on_progress=lambda done, _: tell((path, done))
            )
        except NoRoomError:
            raise
        except InputError as error:
            return InputError(path, error.cause, error.remedy)  # without the reader's frames

    for path in paths:
        tell((path, outcome(path)))


def file_name(path: str) -> str:
    return printable(Path(path).name or path)


def naturally(path: str) -> list[str | int]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", path))]


def _size(path: str) -> int:
    try:
        return Path(path).stat().st_size
    except OSError:
        return 0
