"""Reads a folder of per-rank traces, a few files at a time."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kernelpair.model.problems import InputError, Severity, TraceWarning
from kernelpair.model.text import count, printable
from kernelpair.model.trace import Trace
from kernelpair.readers import other_formats
from kernelpair.readers.children import in_children, tell_parent
from kernelpair.readers.files import read_file
from kernelpair.readers.ranks import Gpu, workers
from kernelpair.readers.source import OnProgress

OnTraces = Callable[[str, list[Trace]], None]
MAX_DEPTH = 4  # JAX writes to plugins/profile/<date>/
MAX_FILES = 10_000
PARALLEL_FROM_BYTES = 4 << 20  # less is read before a child has started
_RANK_IN_NAME = [
    re.compile(rf"(?<![A-Za-z]){word}([0-9]{{1,5}})(?![0-9])")
    for word in ("(?i:(?<!local_)rank[-_]?)", "(?i:worker[-_]?)", "TP-")  # `tp8` is a size
]
_NAME_ONE = "Name one of its files instead."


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
        raise InputError(folder, "The folder holds no files.", "Name a trace, or its folder.")
    largest = max(failures, key=lambda failure: _size(failure.source))
    cause = f"The folder holds no usable GPU trace. {_name(largest.source)}: {largest.cause}"
    raise InputError(folder, cause, largest.remedy)


def _levels(folder: Path) -> Iterator[list[str]]:
    folders = [folder]
    for depth in range(MAX_DEPTH):
        files, deeper = [], []
        for parent in folders:
            try:
                for entry in parent.iterdir():
                    if not entry.name.startswith("."):
                        files += [entry] if entry.is_file() else []
                        deeper += [entry] if entry.is_dir() else []
            except OSError as error:
                if depth == 0:
                    cause = f"The folder cannot be listed: {error.strerror}."
                    raise InputError(folder, cause, "Check its permissions.") from None
            if len(files) + len(deeper) > MAX_FILES:
                cause = f"The folder holds more than {MAX_FILES:,} files."
                raise InputError(folder, cause, "Name a trace, or a folder with one run's traces.")
        yield sorted(map(str, other_formats.principal_files(files)), key=_naturally)
        folders = deeper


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
    return sorted(failures, key=lambda failure: _naturally(failure.source))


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
        except InputError as error:
            return InputError(path, error.cause, error.remedy)  # without the reader's frames

    for path in paths:
        tell((path, outcome(path)))


def one_run(folder: Path, gpus: Sequence[Gpu]) -> tuple[list[Gpu], list[TraceWarning]]:
    """Each GPU of the run once, with a rank where the folder has several files."""
    gpus = sorted(gpus, key=lambda gpu: _naturally(gpu.path))
    if len({gpu.path for gpu in gpus}) == 1:
        return gpus, []
    gpus = _without_copies([_ranked_by_name(gpu) for gpu in gpus])
    warnings = []
    if len({gpu.path for gpu in gpus}) > 1 and not _have_own_ranks(gpus):
        _refuse_unrelated(folder, gpus)
        processes = {key: rank for rank, key in enumerate(dict.fromkeys(map(_process, gpus)))}
        gpus = [replace(gpu, rank=processes[_process(gpu)]) for gpu in gpus]
        message = (
            f"The traces in {_name(str(folder))} do not each name a rank of their own, "
            "so they are taken to be one run and numbered from 0 in the order of their names."
        )
        suggestion = "If they are separate runs, name one file. Else put rank0, rank1... in names."
        # Two files with one GPU number are two nodes, or a before and an after.
        doubtful = len({gpu.device.index for gpu in workers(gpus)}) < len(workers(gpus))
        severity: Severity = "warning" if doubtful else "info"
        warnings.append(TraceWarning("RANKS_NUMBERED", severity, message, suggestion))
    by_age = sorted(gpus, key=lambda gpu: _modified(gpu.path))
    newest = {gpu.rank: gpu.path for gpu in by_age}
    kept = [gpu for gpu in gpus if newest[gpu.rank] == gpu.path]
    if older := list(dict.fromkeys(gpu.path for gpu in gpus if gpu not in kept)):
        message = (
            f"{_name(str(folder))} holds several recordings of a rank. "
            f"The newest of each is used, and not {_some(older)}."
        )
        suggestion = "Name a file to use that one, or give each recording a folder of its own."
        warnings.append(TraceWarning("SEVERAL_RECORDINGS", "warning", message, suggestion))
    return kept, warnings


def _process(gpu: Gpu) -> tuple[str, int | None]:
    return gpu.path, gpu.rank


def _have_own_ranks(gpus: Sequence[Gpu]) -> bool:
    """Not where ranks count from 0 in each node's file, or in each replica of a server."""
    ranks_in_file = Counter(path for path, _ in set(map(_process, gpus)))
    shared = {_process(gpu) for gpu in gpus if ranks_in_file[gpu.path] > 1}
    main = {_process(gpu): gpu.device.index for gpu in sorted(gpus, key=lambda gpu: gpu.kernels)}
    places = {(rank, device) for (_, rank), device in main.items()}
    return (
        all(gpu.rank is not None for gpu in gpus)
        and len({rank for _, rank in shared}) == len(shared)
        and len({rank for rank, _ in places}) == len(places)
    )


def rank_in_name(path: str) -> int | None:
    found = (pattern.search(Path(path).name) for pattern in _RANK_IN_NAME)
    return next((int(match[1]) for match in found if match), None)


def _ranked_by_name(gpu: Gpu) -> Gpu:
    return gpu if gpu.rank is not None else replace(gpu, rank=rank_in_name(gpu.path))


def _without_copies(gpus: list[Gpu]) -> list[Gpu]:
    """One recording may be there in several formats, or both merged and apart."""
    kept: dict[tuple[int, int, int], list[Gpu]] = {}
    for gpu in sorted(gpus, key=lambda gpu: (gpu.rank is None, -gpu.host_events)):
        alike = kept.setdefault((gpu.device.index, gpu.kernels, gpu.kernel_ns), [])
        if not any(other.path != gpu.path and gpu.rank in (None, other.rank) for other in alike):
            alike.append(gpu)
    return sorted((gpu for alike in kept.values() for gpu in alike), key=gpus.index)


def _refuse_unrelated(folder: Path, gpus: Sequence[Gpu]) -> None:
    busiest = {gpu.path: gpu for gpu in sorted(gpus, key=lambda gpu: gpu.kernels)}
    first, *others = (gpu for gpu in gpus if gpu is busiest[gpu.path] and _runs_model(gpu, gpus))
    for other in others:
        shared = len(np.intersect1d(first.kernel_names, other.kernel_names))
        models = {first.device.name, other.device.name} - {""}
        if len(models) > 1 or 2 * shared < min(len(first.kernel_names), len(other.kernel_names)):
            cause = (
                "The folder's traces are not the ranks of one run: "
                f"{_name(first.path)} and {_name(other.path)} differ in their GPU or their kernels."
            )
            raise InputError(folder, cause, _NAME_ONE)


def _runs_model(gpu: Gpu, gpus: Sequence[Gpu]) -> bool:
    """A launcher or a data loader runs a handful of kernels of its own."""
    return gpu.kernels * 100 >= max(other.kernels for other in gpus)


def skipped(failures: Sequence[InputError], gpus: Sequence[Gpu]) -> Iterator[TraceWarning]:
    """A file named after a rank that nothing else gave is a loss. The others are bystanders."""
    ranks = {None, *(gpu.rank for gpu in gpus)}
    if lost := [failure for failure in failures if rank_in_name(failure.source) not in ranks]:
        message = (
            f"Ranks are missing, since {_some([failure.source for failure in lost])} "
            f"could not be used. {lost[0].cause}"
        )
        yield TraceWarning("MISSING_RANKS", "warning", printable(message), lost[0].remedy)
    if rest := [failure.source for failure in failures if failure not in lost]:
        message = f"Left out, with no GPU kernels that could be read: {_some(rest)}."
        yield TraceWarning("FILES_SKIPPED", "info", message, "Open one by its name to see why.")


def _some(paths: Sequence[str]) -> str:
    more = f" and {count(len(paths) - 3, 'other file')}" if len(paths) > 3 else ""
    return ", ".join(map(_name, paths[:3])) + more


def _name(path: str) -> str:
    return printable(Path(path).name or path)


def _naturally(path: str) -> list[str | int]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", path))]


def _size(path: str) -> int:
    try:
        return Path(path).stat().st_size
    except OSError:
        return 0


def _modified(path: str) -> int:
    try:
        return Path(path).stat().st_mtime_ns
    except OSError:
        return 0
