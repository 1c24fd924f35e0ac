"""Says what a file is instead, when it is no trace that we can read."""

from __future__ import annotations

import re

from kernelpair.model.problems import TraceWarning
from kernelpair.readers.source import damage
from kernelpair.support.errors import InputError

_EXPECTED = (
    "Give a trace from the PyTorch profiler, JAX, Nsight Systems or rocprof; "
    "docs/recording.md says how to record one."
)
_UNPACK = "Unpack it, and give the trace or the folder of traces inside."
_KINDS = (
    (rb"\s*\Z", "The file is empty.", "Check that the profiler finished and the copy is whole."),
    (
        rb"version https://git-lfs",
        "It is a Git LFS pointer, not the trace itself.",
        "Run `git lfs pull` in its repository.",
    ),
    (
        rb"(?i)\s*<(!doctype|html|\?xml|head|body)",
        "It is a web page or XML, not a trace.",
        "If you downloaded it, fetch the raw file and not the page that shows it.",
    ),
    (rb"PK\x03\x04", "It is a zip archive.", _UNPACK),
    (rb"(?s).{257}ustar", "It is a tar archive.", _UNPACK),
    (rb"7z\xbc\xaf|Rar!|\x04\x22\x4d\x18", "It is a 7z, rar or lz4 archive.", _UNPACK),
    (
        rb'(?s)\s*\{.{0,2000}"schema"\s*:.{0,2000}"nodes"\s*:',
        "It is a PyTorch execution trace, which has no GPU times.",
        "Give the profiler's trace, and pass this file with --execution-trace.",
    ),
    (
        # A first field of bytes, its length, and then something that text never holds.
        rb"(?s)\n.{0,200}[\x00-\x08\x10-\x1a]",
        "It is a protobuf trace (Perfetto .pftrace or XLA .xplane.pb), which is not supported.",
        "Use JSON instead: export_chrome_trace in PyTorch, or the .trace.json.gz that JAX writes.",
    ),
    (rb"\s*[\[{]", "It is JSON, but it holds no trace events.", _EXPECTED),
    (rb"", "Its content is not that of any supported trace format.", _EXPECTED),
)


def not_a_trace(path: str, head: bytes, broken: TraceWarning | None) -> InputError:
    if re.match(rb'\s*\{\s*"(schemaVersion|deviceProperties)"', head) and not _is_closed(head):
        cause = "The file is cut off before its first event."
        return InputError(path, cause, damage.truncated().suggestion)
    if broken:
        cause = "Its compressed data is cut off or corrupt before the first event."
        return InputError(path, cause, broken.suggestion)
    return next(InputError(path, *words) for pattern, *words in _KINDS if re.match(pattern, head))


def is_archive(head: bytes) -> bool:
    """One that stores its files as they are could pass for the first trace in it."""
    return any(re.match(pattern, head) for pattern, _, remedy in _KINDS if remedy == _UNPACK)


def _is_closed(head: bytes) -> bool:
    return head.count(b"{") <= head.count(b"}")


def unreadable(path: str, error: OSError) -> InputError:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return InputError(path, "There is no such file.", "Check the path.")
    if isinstance(error, IsADirectoryError):
        return InputError(path, "It is a folder.", "Give a trace file.")
    if isinstance(error, PermissionError):
        return InputError(path, "You may not read it.", "Change its permissions, or use a copy.")
    cause = f"It cannot be read: {error.strerror or error}."
    return InputError(path, cause, "Check the path, and the disk or mount that it is on.")


def out_of_memory(path: str) -> InputError:
    cause = "There is not enough memory to read it."
    return InputError(path, cause, "Raise the memory limit, or record fewer steps.")
