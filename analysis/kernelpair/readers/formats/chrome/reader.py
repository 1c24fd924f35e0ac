"""Reads a Chrome trace piece by piece, in one process or in several."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from kernelpair.model.problems import TraceWarning
from kernelpair.model.warnings import files as codes
from kernelpair.readers.formats import accelerators, refusals
from kernelpair.readers.formats.chrome import cutting, frames
from kernelpair.readers.formats.chrome.columns import Collected, Collector
from kernelpair.readers.formats.chrome.decoding import Decoded, decode
from kernelpair.readers.formats.chrome.events import Event
from kernelpair.readers.formats.chrome.grids import grids_in_blocks
from kernelpair.readers.formats.chrome.metadata import (
    devices_in,
    rank_in,
    read_metadata,
    separate_ranks,
)
from kernelpair.readers.formats.chrome.mixed_ranks import check_ranks
from kernelpair.readers.formats.repair import TooDeepError
from kernelpair.readers.recording import Recording
from kernelpair.readers.source import compression, damage, limits
from kernelpair.readers.source.pieces import pieces
from kernelpair.readers.source.stream import Source
from kernelpair.support.errors import InputError
from kernelpair.support.processes import in_children, tell_parent

# Below this much work, starting a process costs more than it saves.
BYTES_A_JOB = 96 << 20
MOST_JOBS = 4  # each has an interpreter's memory
_NOT_A_PROFILER = "No profiler writes that. Check that this is the trace file."
Watch = Callable[[list[Event]], None]


@dataclass
class _Part:
    collected: Collected
    ending: Decoded  # of its last piece, less the events


def recognizes(head: bytes) -> bool:
    is_json = head.lstrip()[:1] in (b"{", b"[")
    return is_json or b'"traceEvents"' in head


def read(source: Source, watch: Watch | None = None) -> Recording:
    """`watch` is shown each batch of events, where one process reads them."""
    if not (opened := cutting.open_events(source.blocks(), source.path)):
        raise refusals.not_a_trace(source)
    header, blocks = opened
    device = next(iter(devices_in(read_metadata(header)).values()))
    if device.name or device.vendor:
        source.found(device)
    bounds = _split(source, len(header))
    part = (
        _read_ranges(source, bounds) if len(bounds) > 2 else _read_part(blocks, source.path, watch)
    )

    collected = Collector(part.collected).finish()
    recording = collected.recording
    separate_ranks(recording)
    check_ranks(source.path, recording, bool(collected.repaired or collected.skipped))
    grids_in_blocks(recording)
    if not len(recording.events):
        recording = collected.uncategorized.interpret() or recording
    metadata = read_metadata(header, part.ending.footer or b"]}")
    recording.devices, recording.rank = devices_in(metadata), rank_in(metadata)
    labels = [*collected.categories, *collected.uncategorized.processes.values()]
    accelerators.name_others(recording, labels)
    accelerators.refuse_others(source.path, recording, labels)
    if metadata.get("filteredByVisibility"):
        message = "XProf's viewer left out the events that were too short to see."
        suggestion = "Open the .xplane.pb, which has them all."
        recording.warnings.append(codes.PROFILER_DROPPED_EVENTS(message, suggestion))
    is_bare = not cutting.EVENTS_KEY.search(header)
    is_stream_cut = codes.TRUNCATED_TRACE.among([source.broken] if source.broken else [])
    if is_stream_cut and part.ending.footer is not None:
        source.broken = damage.cut_after_events()
    recording.warnings += _warnings(part, len(recording.events), is_bare)
    if not len(recording.events) and collected.gpu_skipped:
        cause = "None of its GPU events has a readable `ts` and `dur`."
        remedy = (
            "Both must be plain numbers of microseconds, and a begin must come before its end. "
            "Open the file as it was recorded."
        )
        raise InputError(source.path, cause, remedy)
    return recording


def decoded_pieces(
    blocks: Iterable[bytes],
    path: str,
    shorten: Callable[[bytes], bytes | None],
    *,
    ends_file: bool = True,
) -> Iterator[Decoded]:
    """`shorten` may give the part of a piece that is worth decoding."""
    remaining = pieces(blocks, cutting.last_event_start, path)
    piece: bytes | None = next(remaining)
    while piece is not None:
        following = next(remaining, None)
        is_last = ends_file and following is None
        short = None if is_last else shorten(piece)
        if _is_swollen(piece):
            cause = f"It has an event of more than {limits.EVENT_OBJECTS:,} objects."
            raise InputError(path, cause, _NOT_A_PROFILER)
        try:
            decoded = decode(piece if short is None else short)
        except TooDeepError:
            cause = f"Its JSON is nested more than {limits.NESTING} levels deep."
            raise InputError(path, cause, _NOT_A_PROFILER) from None
        if not is_last and not decoded.another_trace:
            decoded.go_on()
        yield decoded
        piece = None if decoded.another_trace else following


def _is_swollen(piece: bytes) -> bool:
    """Counts from one event's `ph` to the next. A usual piece is too small to need it."""
    if len(piece) <= 2 * limits.EVENT_OBJECTS:
        return False
    return any(part.count(b"{") > limits.EVENT_OBJECTS for part in piece.split(b'"ph"'))


def _read_part(
    blocks: Iterable[bytes], path: str, watch: Watch | None = None, *, ends_file: bool = True
) -> _Part:
    collector = Collector()
    collected = collector.collected

    def without_short_frames(piece: bytes) -> bytes | None:
        kept = frames.long_frames_and_modules(piece)
        collected.recording.has_python_stacks |= kept is not None
        return kept

    for decoded in decoded_pieces(blocks, path, without_short_frames, ends_file=ends_file):
        collector.add(decoded.events)
        if watch:
            watch(decoded.events)
        collected.repaired += decoded.repaired
        collected.skipped += decoded.skipped
        decoded.events.clear()
    collector.flush()
    return _Part(collected, decoded)


def _split(source: Source, start: int) -> list[int]:
    """The bounds of byte ranges that each begin with an event."""
    if not (source.is_plain and source.size and Path(source.path).resolve().is_file()):
        return []
    parts = min(source.jobs, MOST_JOBS, source.size // BYTES_A_JOB)
    bounds = {start, source.size}
    for part in range(1, parts):
        offset = start + (source.size - start) * part // parts
        if cut := cutting.last_event_start(os.pread(source.file.fileno(), 1 << 16, offset)):
            bounds.add(offset + cut)
    return sorted(bounds)


def _read_ranges(source: Source, bounds: list[int]) -> _Part:
    real = os.path.realpath(source.path)  # a child has no /dev/fd/63
    ranges = [(real, source.path, start, end, end == bounds[-1]) for start, end in pairwise(bounds)]
    done = [0] * len(ranges)

    def advance(index: int, size: int) -> None:
        done[index] += size
        source.report(bounds[0] + sum(done))

    with closing(
        in_children(_read_range, ranges, jobs=len(ranges), source=source.path, on_message=advance)
    ) as results:
        parts = dict(results)
    whole = parts.pop(0)
    for index in sorted(parts):
        if whole.ending.another_trace:
            break
        part = parts.pop(index)
        Collector(whole.collected).absorb(part.collected)
        whole.ending = part.ending
    return whole


def _read_range(real_path: str, path: str, start: int, end: int, is_last: bool) -> _Part:
    def blocks() -> Iterator[bytes]:
        with Path(real_path).open("rb", buffering=0) as file:
            file.seek(start)
            while block := file.read(min(compression.BLOCK_BYTES, end - file.tell())):
                tell_parent(len(block))
                yield block

    return _read_part(blocks(), path, ends_file=is_last)


def _warnings(part: _Part, gpu_events: int, is_bare: bool) -> Iterator[TraceWarning]:
    collected, ending = part.collected, part.ending
    if collected.repaired or collected.skipped:
        yield damage.damaged(
            collected.repaired, collected.skipped, collected.gpu_skipped, gpu_events
        )
    if ending.another_trace:
        yield damage.several_traces()
    if ending.footer is not None:
        closes = ending.footer.count(b"}") > ending.footer.count(b"{")
        if not (closes or is_bare or ending.another_trace):
            yield damage.cut_after_events()
    # The format lets a bare array go without its closing bracket.
    elif ending.unfinished or not is_bare:
        yield damage.truncated()
