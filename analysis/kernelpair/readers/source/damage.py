"""Warnings about files that are not whole."""

from __future__ import annotations

from kernelpair.model.problems import Severity, TraceWarning
from kernelpair.support.text import count

_COPY_AGAIN = (
    "Copy the file again, or record again and let the profiler finish writing "
    "before the process exits."
)
_ONE_FILE_A_RANK = (
    "This happens when several ranks write to one path: give each rank a file of its own. "
    "Otherwise copy the file again."
)


def truncated() -> TraceWarning:
    message = "The file is cut off. What came before the cut was read, and the rest is missing."
    return TraceWarning("TRUNCATED_TRACE", "warning", message, _COPY_AGAIN)


def cut_after_events() -> TraceWarning:
    message = "The file is cut off after its last event. No event is missing."
    return TraceWarning("TRUNCATED_TRACE", "info", message, _COPY_AGAIN)


def corrupt(compression: str) -> TraceWarning:
    message = f"The {compression} data is corrupt part of the way in. What came before was read."
    return TraceWarning("TRUNCATED_TRACE", "warning", message, _ONE_FILE_A_RANK)


def bad_checksum(compression: str) -> TraceWarning:
    message = f"The {compression} checksum does not match, so any name or time may be wrong."
    return TraceWarning("CORRUPT_TRACE", "error", message, _ONE_FILE_A_RANK)


def several_traces() -> TraceWarning:
    message = "The file holds several traces, one after another. Only the first was read."
    return TraceWarning("SEVERAL_TRACES", "warning", message, "Give each trace a file of its own.")


def damaged(repaired: int, skipped: int, gpu_skipped: int, gpu_kept: int) -> TraceWarning:
    """`skipped` includes `gpu_skipped`."""
    message = f"The file is damaged: {count(repaired, 'event')} repaired, {skipped:,} skipped"
    message += f" ({gpu_skipped:,} of them on the GPU)." if gpu_skipped else "."
    if not skipped:
        suggestion = "Profilers write such files, and no event was lost. Nothing needs doing."
        return TraceWarning("DAMAGED_TRACE", "info", message, suggestion)
    severity: Severity = "error" if gpu_skipped > 0.01 * gpu_kept else "warning"
    suggestion = "Skipped events had no readable time. Copy or record the trace again to have them."
    return TraceWarning("DAMAGED_TRACE", severity, message, suggestion)
