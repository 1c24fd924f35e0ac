"""Reads a file or a folder, and gives the Trace of one GPU of one rank."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from kernelpair.model.options import TraceInput
from kernelpair.model.trace import RankTimes, Trace
from kernelpair.readers.files import read_file
from kernelpair.readers.ranks import folder, one_run, summary
from kernelpair.readers.ranks.choice import choose, say_choice
from kernelpair.readers.ranks.summary import Gpu
from kernelpair.readers.source.stream import OnDevice, OnProgress
from kernelpair.support.errors import InputError
from kernelpair.support.text import printable

IsCommunication = Callable[[str], bool]


def load(
    source: TraceInput,
    *,
    is_communication: IsCommunication,
    jobs: int = 1,
    cache: bool = True,
    on_progress: OnProgress | None = None,
    on_device: OnDevice | None = None,
) -> tuple[Trace, tuple[RankTimes, ...]]:
    """The chosen GPU's trace, and the times of every GPU that the input holds."""
    path = os.fspath(source.path)
    if os.path.isdir(path):  # noqa: PTH112 - Path("") is a folder, and Path.is_dir can raise
        trace, chosen, gpus = _from_folder(source, is_communication, jobs, cache, on_progress)
        if on_device:
            on_device(trace.device)
    else:
        traces = read_file(
            path, jobs=jobs, cache=cache, on_progress=on_progress, on_device=on_device
        )
        gpus = [summary.summarize(trace, path, is_communication) for trace in traces]
        chosen = choose(source, gpus)
        trace = traces[gpus.index(chosen)]
    running = summary.workers(gpus)
    times = tuple(
        RankTimes(
            path=printable(gpu.path),
            rank=gpu.rank,
            device=gpu.device,
            kernels=gpu.kernels,
            compute_us=gpu.compute_ns / 1000,
            communication_us=gpu.communication_ns / 1000,
            idle_us=gpu.idle_ns / 1000,
            chosen=gpu is chosen,
            ran_model=gpu in running,
            is_whole=gpu.is_whole,
            collectives=gpu.collectives,
        )
        for gpu in gpus
    )
    warnings = list(trace.warnings)
    if len(gpus) > 1 or chosen.path != path:
        warnings.append(say_choice(path, times))
    return replace(trace, rank=chosen.rank, warnings=tuple(warnings)), times


def _from_folder(
    source: TraceInput,
    is_communication: IsCommunication,
    jobs: int,
    cache: bool,
    on_progress: OnProgress | None,
) -> tuple[Trace, Gpu, list[Gpu]]:
    path = Path(source.path)
    found: list[Gpu] = []
    # Only the likeliest choice is held. If another wins in the end, its file is read again.
    held: list[tuple[tuple[bool, int, str], Gpu, Trace]] = []

    def on_traces(file: str, traces: list[Trace]) -> None:
        for trace in traces:
            found.append(gpu := summary.summarize(trace, file, is_communication))
            rank = one_run.rank_in_name(file) if gpu.rank is None else gpu.rank
            wanted = source.rank in (None, rank) and source.device in (None, gpu.device.index)
            order = not wanted, rank or 0, file
            if not held or order < held[0][0]:
                held[:] = [(order, gpu, trace)]

    failures = folder.read_folder(path, on_traces, jobs=jobs, cache=cache, on_progress=on_progress)
    gpus, warnings = one_run.one_run(path, found)
    if source.rank not in {None, *(gpu.rank for gpu in gpus)}:
        for failure in failures:
            if one_run.rank_in_name(failure.source) == source.rank:
                raise failure
    gpus.sort(key=lambda gpu: (gpu.rank or 0, gpu.device.index))
    chosen = choose(source, gpus)
    _, likeliest, trace = held.pop()
    if not _same(likeliest, chosen):
        place = [_same(gpu, chosen) for gpu in found if gpu.path == chosen.path].index(True)
        traces = read_file(chosen.path, jobs=jobs, cache=cache)
        if place >= len(traces):
            raise InputError(chosen.path, "It changed while it was being read.", "Try again.")
        trace = traces[place]
    warnings += one_run.skipped(failures, gpus)
    return replace(trace, warnings=(*trace.warnings, *warnings)), chosen, gpus


def _same(one: Gpu, other: Gpu) -> bool:
    """Whether both summarize one Trace; a folder may have given either a new rank."""
    return one.kernel_names is other.kernel_names
