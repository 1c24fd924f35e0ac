"""Reads a trace to borrow shapes from. That of a graph's capture has launches, but no kernels."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import msgspec
import numpy as np

from kernelpair.model.trace import EventKind, Trace
from kernelpair.readers.assembly.assemble import assemble
from kernelpair.readers.assembly.launches import launches_kernels
from kernelpair.readers.formats.chrome import reader as chrome
from kernelpair.readers.formats.chrome.events import Event
from kernelpair.readers.recording import Recording, Stream
from kernelpair.readers.source.stream import open_source
from kernelpair.support.arrays import Nanoseconds
from kernelpair.support.errors import InputError

UNNAMED = "captured launch"  # ROCm records which kernel a launch is of, and CUDA does not
_REMEDY = "Give a PyTorch trace with record_shapes=True, of an eager run or of the graph's capture."


@dataclass(frozen=True, eq=False)
class Lender:
    trace: Trace  # of a capture: a kernel for each captured launch, at the time of the launch
    graphs: Nanoseconds | None  # when each capture began; None for an eager trace


def read_lender(path: str) -> Lender:
    kernels: dict[int, bytes] = {}

    def watch(events: list[Event]) -> None:
        kernels.update((e.args.correlation, bytes(e.args.kernel)) for e in events if e.args.kernel)

    with open_source(path) as source:
        if not chrome.recognizes(source.head):
            raise InputError(path, "Only a PyTorch trace has shapes to lend.", _REMEDY)
        recording = chrome.read(source, watch)
    if not recording.inputs:
        raise InputError(path, "It has no shapes to lend.", _REMEDY)
    graphs = _replace_kernels(recording, kernels)
    return Lender(max(assemble(path, recording), key=lambda trace: len(trace.events)), graphs)


def _replace_kernels(recording: Recording, kernels: dict[int, bytes]) -> Nanoseconds | None:
    """Where graphs were captured, let their launches stand for kernels, in place of those run."""
    calls, names = recording.calls, list(recording.names)

    def called(word: str) -> Nanoseconds:
        own = [number for number, name in enumerate(names) if word in name]
        return np.sort(calls["start"][np.isin(calls["name"], own)])

    launches = [n for n, x in enumerate(names) if launches_kernels(x) and "Graph" not in x]
    is_launch = np.isin(calls["name"], launches)
    ran_nothing = is_launch & ~np.isin(calls["correlation"], recording.events["correlation"])
    begins, start = called("StreamBeginCapture"), calls["start"]
    if len(begins):
        ran_nothing &= np.searchsorted(begins, start) > np.searchsorted(
            called("StreamEndCapture"), start
        )
    # Some profilers do not record the calls that begin and end a capture.
    if ran_nothing.sum() <= (0 if len(begins) else is_launch.sum() / 2):
        return None
    ids, first = np.unique(calls["correlation"][ran_nothing], return_index=True)
    recording.events.take()
    recording.events.add(
        start=start[ran_nothing][first],
        duration=1,
        name=recording.names.indices(_name(kernels.get(x, b"")) for x in ids.tolist()),
        kind=EventKind.KERNEL,
        stream=recording.streams[Stream(0, 0)],
        correlation=ids,
    )
    return begins


def _name(recorded: bytes) -> str:
    with suppress(msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode(recorded, type=str) or UNNAMED
    return UNNAMED
