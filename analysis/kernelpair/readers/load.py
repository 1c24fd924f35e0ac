"""Picks one GPU of one rank from a file or a folder, and says which."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from kernelpair.model.options import TraceInput
from kernelpair.model.problems import TraceWarning
from kernelpair.model.trace import RankTimes, Trace
from kernelpair.model.warnings import files as codes
from kernelpair.readers.files import read_file
from kernelpair.readers.ranks import summary as ranks
from kernelpair.readers.ranks.summary import Gpu
from kernelpair.readers.source.stream import OnDevice, OnProgress
from kernelpair.support.errors import InputError
from kernelpair.support.text import duration, printable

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
        gpus = [ranks.summarize(trace, path, is_communication) for trace in traces]
        chosen = _choose(source, gpus)
        trace = traces[gpus.index(chosen)]
    waiting = ranks.waiting(gpus)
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
            straggler=waiting is not None and gpu is waiting.straggler,
        )
        for gpu in gpus
    )
    warnings = list(trace.warnings)
    if len(gpus) > 1 or chosen.path != path:
        warnings.append(_say_choice(path, chosen, gpus))
    if waiting:
        warnings.append(_say_waiting(waiting, chosen))
    return replace(trace, rank=chosen.rank, warnings=tuple(warnings)), times


def _from_folder(
    source: TraceInput,
    is_communication: IsCommunication,
    jobs: int,
    cache: bool,
    on_progress: OnProgress | None,
) -> tuple[Trace, Gpu, list[Gpu]]:
    from kernelpair.readers.ranks import folder
    from kernelpair.readers.ranks import one_run as folder_ranks

    path = Path(source.path)
    found: list[Gpu] = []
    # Only the likeliest choice is held. If another wins in the end, its file is read again.
    held: list[tuple[tuple[bool, int, str], Gpu, Trace]] = []

    def on_traces(file: str, traces: list[Trace]) -> None:
        for trace in traces:
            found.append(gpu := ranks.summarize(trace, file, is_communication))
            rank = folder_ranks.rank_in_name(file) if gpu.rank is None else gpu.rank
            unwanted = source.rank not in (None, rank) or not _on(source.device, gpu)
            order = unwanted, rank or 0, file
            if not held or order < held[0][0]:
                held[:] = [(order, gpu, trace)]

    failures = folder.read_folder(path, on_traces, jobs=jobs, cache=cache, on_progress=on_progress)
    gpus, warnings = folder_ranks.one_run(path, found)
    if source.rank not in {None, *(gpu.rank for gpu in gpus)}:
        for failure in failures:
            if folder_ranks.rank_in_name(failure.source) == source.rank:
                raise failure
    gpus.sort(key=lambda gpu: (gpu.rank or 0, gpu.device.index))
    chosen = _choose(source, gpus)
    _, likeliest, trace = held.pop()
    if not _same(likeliest, chosen):
        place = [_same(gpu, chosen) for gpu in found if gpu.path == chosen.path].index(True)
        traces = read_file(chosen.path, jobs=jobs, cache=cache)
        if place >= len(traces):
            raise InputError(chosen.path, "It changed while it was being read.", "Try again.")
        trace = traces[place]
    warnings += folder_ranks.skipped(failures, gpus)
    return replace(trace, warnings=(*trace.warnings, *warnings)), chosen, gpus


def _same(one: Gpu, other: Gpu) -> bool:
    """Whether both summarize one Trace; a folder may have given either a new rank."""
    return one.kernel_names is other.kernel_names


def _on(device: int | None, gpu: Gpu) -> bool:
    return device in (None, gpu.device.index)


def _choose(source: TraceInput, gpus: Sequence[Gpu]) -> Gpu:
    """The first that ran the model and is whole, so that two runs give the same rank."""
    path = os.fspath(source.path)
    # A run that names no rank has only rank 0.
    fitting = [gpu for gpu in gpus if source.rank in (None, gpu.rank or 0)]
    if not fitting:
        if all(gpu.rank is None for gpu in gpus):
            remedy = "Leave out --rank"
            remedy += f", and choose with --device: {_devices(gpus)}." if len(gpus) > 1 else "."
            raise InputError(path, f"It has no rank {source.rank}: it records no ranks.", remedy)
        present = _listed(gpu.rank or 0 for gpu in gpus)
        cause = f"It has no GPU kernels from rank {source.rank}."
        raise InputError(path, cause, f"Pass --rank with a rank that it has: {present}.")
    if not (on_device := [gpu for gpu in fitting if _on(source.device, gpu)]):
        who = "It has" if source.rank is None else f"Rank {source.rank} has"
        cause = f"{who} no kernels on GPU {source.device}."
        raise InputError(path, cause, f"Pass --device with a GPU that it has: {_devices(fitting)}.")
    candidates = ranks.workers(on_device)
    return next((gpu for gpu in candidates if gpu.is_whole), candidates[0])


def _say_choice(path: str, chosen: Gpu, gpus: Sequence[Gpu]) -> TraceWarning:
    message = f"Using {chosen.label}"
    message += f", one of {len(gpus)} GPUs" if len(gpus) > 1 else ""
    message += f", from {Path(chosen.path).name}." if chosen.path != path else "."
    choices = []
    if len(present := {gpu.rank for gpu in gpus}) > 1:
        choices.append(f"--rank ({_listed(rank or 0 for rank in present)})")
    if len({gpu.device.index for gpu in gpus}) > 1:
        choices.append(f"--device ({_devices(gpus)})")
    suggestion = f"Choose with {' or '.join(choices)}." if choices else "There is no other GPU."
    return codes.GPU_CHOSEN(printable(message), suggestion)


def _say_waiting(waiting: ranks.Waiting, chosen: Gpu) -> TraceWarning:
    wait = f"A typical GPU waits {duration(waiting.wait_ns / 1000)} in the recording's collectives"
    if (gpu := waiting.straggler) is None:
        shares = ", ".join(f"{share:.0%} for {gpu.label}" for gpu, share in waiting.shares[:3])
        message = f"{wait}, but for no single straggler: {shares}."
        suggestion = "Communication times include that wait. Look for uneven work among the ranks."
        return codes.UNEVEN_RANKS(message)
    option = f"--device {gpu.device.index}" if gpu.rank is None else f"--rank {gpu.rank}"
    suggestion = (
        "Compare it with another rank to see why it is late."
        if gpu is chosen
        else f"Communication times here include that wait. Pass {option} to see why it is late."
    )
    message = (
        f"The straggler is {gpu.label}. {wait}, {waiting.shares[0][1]:.0%} of it for this one."
    )
    return codes.STRAGGLER(message, suggestion)


def _devices(gpus: Iterable[Gpu]) -> str:
    return _listed(gpu.device.index for gpu in gpus)


def _listed(numbers: Iterable[int]) -> str:
    """`0-3, 6`."""
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and number == runs[-1][-1] + 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    return ", ".join(
        f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs
    )
