"""Warnings about files that are not whole."""

from __future__ import annotations

from kernelpair.model.problems import Severity, TraceWarning
from kernelpair.model.warnings import files as codes
from kernelpair.support.text import count


def truncated() -> TraceWarning:
    message = "The file is cut off. What came before the cut was read, and the rest is missing."
    return codes.TRUNCATED_TRACE(message)


def cut_after_events() -> TraceWarning:
    message = "The file is cut off after its last event. No event is missing."
    return codes.TRUNCATED_TRACE(message, severity="info")


def corrupt(compression: str) -> TraceWarning:
    message = f"The {compression} data is corrupt part of the way in. What came before was read."
    return codes.TRUNCATED_TRACE(message, codes.CORRUPT_TRACE.suggestion)


def bad_checksum(compression: str) -> TraceWarning:
    message = f"The {compression} checksum does not match, so any name or time may be wrong."
    return codes.CORRUPT_TRACE(message)


def several_traces() -> TraceWarning:
    message = "The file holds several traces, one after another. Only the first was read."
    return codes.SEVERAL_TRACES(message)


def damaged(repaired: int, skipped: int, gpu_skipped: int, gpu_kept: int) -> TraceWarning:
    """`skipped` includes `gpu_skipped`."""
    message = f"The file is damaged: {count(repaired, 'event')} repaired, {skipped:,} skipped"
    message += f" ({gpu_skipped:,} of them on the GPU)." if gpu_skipped else "."
    if not skipped:
        suggestion = "Profilers write such files, and no event was lost. Nothing needs doing."
        return codes.DAMAGED_TRACE(message, suggestion, severity="info")
    severity: Severity = "error" if gpu_skipped > 0.01 * gpu_kept else "warning"
    return codes.DAMAGED_TRACE(message, severity=severity)
