"""Reads a file, a folder or an archive, and gives the Trace of one GPU of one rank."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from kernelpair.model.options import TraceInput
from kernelpair.model.trace import RankTimes, Trace
from kernelpair.readers.files import read_file, read_source
from kernelpair.readers.ranks import folder, one_run, summary
from kernelpair.readers.ranks.choice import choose, say_choice
from kernelpair.readers.ranks.joining import joined_trace
from kernelpair.readers.ranks.summary import GpuSummary
from kernelpair.readers.source.stream import OnDevice, OnProgress, Source, changed, open_source
from kernelpair.support.errors import InputError
from kernelpair.support.text import printable

IsCommunication = Callable[[str], bool]
Loaded = tuple[Trace, tuple[RankTimes, ...]]


def load(
    source: TraceInput,
    *,
    is_communication: IsCommunication,
    jobs: int = 1,
    cache: bool = True,
    on_progress: OnProgress | None = None,
    on_device: OnDevice | None = None,
) -> Loaded:
    """The chosen GPU's trace, and the times of every GPU that the input holds."""
    path = os.fspath(source.path)
    if os.path.isdir(path):  # noqa: PTH112 - Path("") is a folder, and Path.is_dir can raise
        trace, chosen, gpus = _from_folder(source, is_communication, jobs, cache, on_progress)
        if on_device:
            on_device(trace.device)
        return _with_ranks(path, trace, chosen, gpus)
    with open_source(path, jobs, on_progress, on_device) as opened:
        if opened.is_archive:
            return _from_archive(source, opened, is_communication, on_progress)
        traces = read_source(opened, cache=cache)
    gpus = summary.summarize(traces, path, is_communication)
    chosen = choose(source, gpus)
    return _with_ranks(path, traces[chosen.place], chosen, gpus)


def _with_ranks(path: str, trace: Trace, chosen: GpuSummary, gpus: list[GpuSummary]) -> Loaded:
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


def _from_archive(
    source: TraceInput,
    archive: Source,
    is_communication: IsCommunication,
    on_progress: OnProgress | None,
) -> Loaded:
    """Files are named as if the archive were their folder: `run.zip/rank0.json`."""
    from kernelpair.readers.source.archives import unpacked

    with unpacked(archive) as root:

        def shown(text: str) -> str:
            return printable(text).replace(printable(str(root)), printable(archive.path))

        try:  # the cache would never see these copies again
            trace, times = load(
                replace(source, path=root),
                is_communication=is_communication,
                jobs=archive.jobs,
                cache=False,
                on_progress=on_progress,
            )
        except InputError as error:
            raise InputError(*map(shown, (error.source, error.cause, error.remedy))) from None
    archive.found(trace.device)
    parts = tuple(replace(part, path=shown(part.path)) for part in trace.parts)
    times = tuple(replace(gpu, path=shown(gpu.path)) for gpu in times)
    return replace(trace, path=shown(trace.path), parts=parts), times


def _from_folder(
    source: TraceInput,
    is_communication: IsCommunication,
    jobs: int,
    cache: bool,
    on_progress: OnProgress | None,
) -> tuple[Trace, GpuSummary, list[GpuSummary]]:
    path = Path(source.path)
    found: list[GpuSummary] = []
    # Only the likeliest choice is held. Any other file that is needed in the end is read again.
    held: list[tuple[tuple[bool, int, str], GpuSummary, Trace]] = []

    def on_traces(file: str, traces: list[Trace]) -> None:
        for gpu in summary.summarize(traces, file, is_communication):
            found.append(gpu)
            rank = one_run.rank_in_name(file) if gpu.rank is None else gpu.rank
            wanted = source.rank in (None, rank) and source.device in (None, gpu.device.index)
            order = not wanted, rank or 0, file
            if not held or order < held[0][0]:
                held[:] = [(order, gpu, traces[gpu.place])]

    def trace_of(gpu: GpuSummary) -> Trace:
        _, likeliest, trace = held[0]
        if (likeliest.path, likeliest.place) == (gpu.path, gpu.place):
            return trace
        for trace in read_file(gpu.path, jobs=jobs, cache=cache)[gpu.place :][:1]:
            if summary.extent(trace) == gpu.extent:
                return trace
        raise changed(gpu.path)

    failures = folder.read_folder(path, on_traces, jobs=jobs, cache=cache, on_progress=on_progress)
    gpus, warnings = one_run.one_run(path, found)
    if source.rank not in {None, *(gpu.rank for gpu in gpus)}:
        for failure in failures:
            if one_run.rank_in_name(failure.source) == source.rank:
                raise failure
    gpus.sort(key=lambda gpu: (gpu.rank or 0, gpu.device.index))
    chosen = choose(source, gpus)
    parts = [trace_of(part) for part, _ in chosen.parts]
    trace = joined_trace(chosen, parts) if parts else trace_of(chosen)
    warnings += one_run.say_joined(chosen)
    warnings += one_run.lost_stages(path, failures, chosen)
    warnings += one_run.skipped(failures, gpus)
    return replace(trace, warnings=(*trace.warnings, *warnings)), chosen, gpus
