"""Picks the GPU that is compared, and says which."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from kernelpair.model.options import TraceInput
from kernelpair.model.problems import TraceWarning
from kernelpair.model.trace import RankTimes
from kernelpair.model.warnings import files as codes
from kernelpair.readers.ranks.summary import GpuSummary, workers
from kernelpair.support.errors import InputError
from kernelpair.support.text import printable


def choose(source: TraceInput, gpus: Sequence[GpuSummary]) -> GpuSummary:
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
    if not (on_device := [gpu for gpu in fitting if source.device in (None, gpu.device.index)]):
        who = "It has" if source.rank is None else f"Rank {source.rank} has"
        cause = f"{who} no kernels on GPU {source.device}."
        raise InputError(path, cause, f"Pass --device with a GPU that it has: {_devices(fitting)}.")
    candidates = workers(on_device)
    return next((gpu for gpu in candidates if gpu.is_whole), candidates[0])


def say_choice(path: str, gpus: Sequence[RankTimes]) -> TraceWarning:
    chosen = next(gpu for gpu in gpus if gpu.chosen)
    message = f"Using {chosen.label}"
    message += f", one of {len(gpus)} GPUs" if len(gpus) > 1 else ""
    message += f", from {Path(chosen.path).name}." if chosen.path != printable(path) else "."
    choices = []
    if len(present := {gpu.rank for gpu in gpus}) > 1:
        choices.append(f"--rank ({_listed(rank or 0 for rank in present)})")
    if len({gpu.device.index for gpu in gpus}) > 1:
        choices.append(f"--device ({_devices(gpus)})")
    suggestion = f"Choose with {' or '.join(choices)}." if choices else "There is no other GPU."
    return codes.GPU_CHOSEN(printable(message), suggestion)


def _devices(gpus: Iterable[GpuSummary | RankTimes]) -> str:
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
