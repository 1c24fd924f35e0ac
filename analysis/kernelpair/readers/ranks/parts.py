"""Tells which files of a folder are parts of one recording of one GPU.

SGLang's stages:      run-TP-0-EXTEND.trace.json.gz        run-TP-0-DECODE.trace.json.gz
A schedule's cycles:  node_77.1712000001000.pt.trace.json  node_77.1712000009000.pt.trace.json
                      iteration_10/rank0_trace.json        iteration_20/rank0_trace.json
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from kernelpair.readers.ranks.summary import GpuSummary

_STAGE = re.compile(
    r"(?<![a-z])(extend|prefill|decode|mixed|(target_)?verify|draft(_extend(_v2)?)?)(?![a-z])", re.I
)
_ENDING = re.compile(r"(\.(gz|zst|xz|bz2))+$")
# PyTorch's own handler stamps a file with the time: in milliseconds, and later in nanoseconds.
_STAMP = re.compile(r"(.*)\.([0-9]{10})([0-9]{3}){1,3}\.pt\.trace\.json", re.DOTALL)
_LONGEST_CYCLE_S = 3600  # a container gives the next run the same process id


def recordings(folder: Path, gpus: Sequence[GpuSummary]) -> list[list[GpuSummary]]:
    """The GPUs, with the parts of one recording together. They come in the order of their names."""
    alike: dict[tuple[str, int | None, str], list[list[GpuSummary]]] = defaultdict(list)
    found: list[list[GpuSummary]] = []
    for gpu in gpus:
        pattern = re.sub("[0-9]+", "#", _without_stage(folder, gpu.path))
        groups = alike[pattern, gpu.rank, gpu.device.name]
        group = next((g for g in groups if _is_stage(folder, gpu, g) or _is_cycle(gpu, g)), None)
        if group is None:
            groups.append(group := [])
            found.append(group)
        group.append(gpu)
    return found


def are_stages(folder: Path, one: str, other: str) -> bool:
    """Whether two files' names differ in their stage alone."""
    differ = _ENDING.sub("", one) != _ENDING.sub("", other)
    return differ and _without_stage(folder, one) == _without_stage(folder, other)


def stages_named(folder: Path, paths: Iterable[str]) -> set[str]:
    names = (str(Path(path).relative_to(folder)) for path in paths)
    return {found[0].lower() for name in names for found in _STAGE.finditer(name)}


def _without_stage(folder: Path, path: str) -> str:
    return _STAGE.sub("\0", _ENDING.sub("", str(Path(path).relative_to(folder))))


def _is_stage(folder: Path, gpu: GpuSummary, group: list[GpuSummary]) -> bool:
    """A server may run its stages on different GPUs, each with a file of its own."""
    return all(
        are_stages(folder, gpu.path, other.path)
        and (gpu.device.index == other.device.index or (gpu.is_alone and other.is_alone))
        for other in group
    )


def _is_cycle(gpu: GpuSummary, group: list[GpuSummary]) -> bool:
    """One process went on: by the stamps in its files' names, or by the numbers of its steps."""
    last = group[-1]
    if (gpu.device.index, gpu.processes) != (last.device.index, last.processes):
        return False
    if gpu.processes and gpu.steps and last.steps and gpu.steps.start >= last.steps.stop:
        return True
    ours, theirs = (_STAMP.match(each.path) for each in (gpu, last))
    if not (ours and theirs) or ours[0] == theirs[0]:
        return False
    return ours[1] == theirs[1] and abs(int(ours[2]) - int(theirs[2])) <= _LONGEST_CYCLE_S
