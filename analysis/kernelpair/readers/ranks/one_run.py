"""Makes one run of the traces in a folder: ranks and joins them, drops copies and older ones."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kernelpair.model.problems import Severity, TraceWarning
from kernelpair.model.warnings import files as codes
from kernelpair.readers.ranks.folder import file_name, naturally
from kernelpair.readers.ranks.joining import joined_summary
from kernelpair.readers.ranks.parts import are_stages, recordings, stages_named
from kernelpair.readers.ranks.summary import GpuSummary, workers
from kernelpair.support.errors import InputError
from kernelpair.support.text import count, listed, printable

_RANK_IN_NAME = [
    re.compile(rf"(?<![A-Za-z]){word}([0-9]{{1,5}})(?![0-9])")
    for word in ("(?i:(?<!local_)rank[-_]?)", "(?i:worker[-_]?)", "TP-")  # `tp8` is a size
]


def one_run(
    folder: Path, gpus: Sequence[GpuSummary]
) -> tuple[list[GpuSummary], list[TraceWarning]]:
    """Each GPU of the run once, with a rank where the folder has several files."""
    gpus = sorted(gpus, key=lambda gpu: naturally(gpu.path))
    if len({gpu.path for gpu in gpus}) == 1:
        return gpus, []
    gpus = _without_copies([_ranked_by_name(gpu) for gpu in gpus])
    # A merged file is a copy of all the stages together.
    gpus = _without_copies(list(map(joined_summary, recordings(folder, gpus))))
    warnings = []
    if len({gpu.path for gpu in gpus}) > 1 and not _have_own_ranks(gpus):
        _refuse_unrelated(folder, gpus)
        processes = {key: rank for rank, key in enumerate(dict.fromkeys(map(_process, gpus)))}
        gpus = [replace(gpu, rank=processes[_process(gpu)]) for gpu in gpus]
        message = (
            f"The traces in {file_name(str(folder))} do not each name a rank of their own, "
            "so they are taken to be one run and numbered from 0 in the order of their names."
        )
        # Two files with one GPU number are two nodes, or a before and an after.
        doubtful = len({gpu.device.index for gpu in workers(gpus)}) < len(workers(gpus))
        severity: Severity = "warning" if doubtful else "info"
        warnings.append(codes.RANKS_NUMBERED(message, severity=severity))
    by_age = sorted(gpus, key=lambda gpu: max(map(_modified, gpu.files)))
    newest = {gpu.rank: gpu.path for gpu in by_age}
    kept = [gpu for gpu in gpus if newest[gpu.rank] == gpu.path]
    if older := list(dict.fromkeys(f for gpu in gpus if gpu not in kept for f in gpu.files)):
        message = (
            f"{file_name(str(folder))} holds several recordings of a rank. "
            f"The newest of each is used, and not {_some(older)}."
        )
        warnings.append(codes.SEVERAL_RECORDINGS(message))
        used = stages_named(folder, (path for gpu in kept for path in gpu.files))
        if used and (lost := stages_named(folder, older) - used):
            message = f"Only an older recording has the stage {listed(sorted(lost))}."
            remedy = "If the files are of one run, name them alike but for the stage."
            warnings.append(codes.MISSING_STAGE(message, remedy))
    return kept, warnings


def _process(gpu: GpuSummary) -> tuple[str, int | None]:
    return gpu.path, gpu.rank


def _have_own_ranks(gpus: Sequence[GpuSummary]) -> bool:
    """Whether ranks are unique: each node's file, or each replica, may count its own from 0."""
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


def _ranked_by_name(gpu: GpuSummary) -> GpuSummary:
    return gpu if gpu.rank is not None else replace(gpu, rank=rank_in_name(gpu.path))


def _without_copies(gpus: list[GpuSummary]) -> list[GpuSummary]:
    """One recording may be there in several formats, or both merged and apart."""
    kept: dict[tuple[int, int, int], list[GpuSummary]] = {}
    for gpu in sorted(gpus, key=lambda gpu: (gpu.rank is None, -gpu.host_events)):
        alike = kept.setdefault((gpu.device.index, gpu.kernels, gpu.kernel_ns), [])
        if not any(other.path != gpu.path and gpu.rank in (None, other.rank) for other in alike):
            alike.append(gpu)
    return sorted((gpu for alike in kept.values() for gpu in alike), key=gpus.index)


def _refuse_unrelated(folder: Path, gpus: Sequence[GpuSummary]) -> None:
    busiest = {gpu.path: gpu for gpu in sorted(gpus, key=lambda gpu: gpu.kernels)}
    first, *others = (gpu for gpu in gpus if gpu is busiest[gpu.path] and _runs_model(gpu, gpus))
    for other in others:
        shared = len(np.intersect1d(first.kernel_names, other.kernel_names))
        models = {first.device.name, other.device.name} - {""}
        if len(models) > 1 or 2 * shared < min(len(first.kernel_names), len(other.kernel_names)):
            cause = (
                "Its traces are not the ranks of one run: "
                f"{file_name(first.path)} and {file_name(other.path)} "
                "differ in their GPU or their kernels."
            )
            raise InputError(folder, cause, "Name one of its files instead.")


def _runs_model(gpu: GpuSummary, gpus: Sequence[GpuSummary]) -> bool:
    """A launcher or a data loader runs a handful of kernels of its own."""
    return gpu.kernels * 100 >= max(other.kernels for other in gpus)


def say_joined(gpu: GpuSummary) -> Iterator[TraceWarning]:
    if gpu.parts:
        message = f"{len(gpu.parts)} files are read as one recording: {_some(gpu.files)}."
        yield codes.FILES_JOINED(message)


def lost_stages(
    folder: Path, failures: Sequence[InputError], gpu: GpuSummary
) -> Iterator[TraceWarning]:
    for failure in failures:
        if are_stages(folder, failure.source, gpu.path):
            message = f"A stage is missing, since {file_name(failure.source)} could not be used."
            yield codes.MISSING_STAGE(f"{message} {printable(failure.cause)}", failure.remedy)


def skipped(failures: Sequence[InputError], gpus: Sequence[GpuSummary]) -> Iterator[TraceWarning]:
    """An unusable file matters only where it is named after a rank that no other file gave."""
    ranks = {None, *(gpu.rank for gpu in gpus)}
    if lost := [failure for failure in failures if rank_in_name(failure.source) not in ranks]:
        message = (
            f"Ranks are missing, since {_some([failure.source for failure in lost])} "
            f"could not be used. {lost[0].cause}"
        )
        yield codes.MISSING_RANKS(printable(message), lost[0].remedy)
    if rest := [failure.source for failure in failures if failure not in lost]:
        message = f"Left out, with no GPU kernels that could be read: {_some(rest)}."
        yield codes.FILES_SKIPPED(message)


def _some(paths: Sequence[str]) -> str:
    more = f" and {count(len(paths) - 3, 'other file')}" if len(paths) > 3 else ""
    return ", ".join(map(file_name, paths[:3])) + more


def _modified(path: str) -> int:
    try:
        return Path(path).stat().st_mtime_ns
    except OSError:
        return 0
