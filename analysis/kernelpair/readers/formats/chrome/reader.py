"""Reads a Chrome trace: its header, its events and its footer."""

from __future__ import annotations

from collections.abc import Iterator

from kernelpair.model.problems import TraceWarning
from kernelpair.model.warnings import files as codes
from kernelpair.readers.formats import accelerators, refusals
from kernelpair.readers.formats.chrome import cutting
from kernelpair.readers.formats.chrome.byte_ranges import read_ranges, split
from kernelpair.readers.formats.chrome.columns import Collector
from kernelpair.readers.formats.chrome.grids import grids_in_blocks
from kernelpair.readers.formats.chrome.metadata import (
    devices_in,
    rank_in,
    read_metadata,
    separate_ranks,
)
from kernelpair.readers.formats.chrome.mixed_ranks import check_ranks
from kernelpair.readers.formats.chrome.parts import Part, Watch, read_part
from kernelpair.readers.recording import Recording
from kernelpair.readers.source import damage
from kernelpair.readers.source.stream import Source
from kernelpair.support.errors import InputError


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
    bounds = split(source, len(header))
    part = read_ranges(source, bounds) if len(bounds) > 2 else read_part(blocks, source.path, watch)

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


def _warnings(part: Part, gpu_events: int, is_bare: bool) -> Iterator[TraceWarning]:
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
