"""Says what a file is instead, when it is no trace that we can read."""

from __future__ import annotations

import re

from kernelpair.readers.formats.rows.csv_header import looks_like_table
from kernelpair.readers.source import damage
from kernelpair.readers.source.stream import Source
from kernelpair.support.errors import InputError

_EXPECTED = (
    "Give a trace from the PyTorch profiler, JAX, Nsight Systems or rocprof; "
    "docs/recording.md says how to record one."
)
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
    (
        rb"SQLite format 3\0",
        "It is a SQLite database, but not one from Nsight Systems, rocprofv3 or rocmProfileData.",
        "Give the output of `nsys export --type sqlite`, a rocprofv3 _results.db or an .rpd file.",
    ),
    (
        rb"7z\xbc\xaf|Rar!|\x04\x22\x4d\x18",
        "It is a 7z, rar or lz4 archive.",
        "Unpack it, and give the trace or the folder of traces inside.",
    ),
    (
        rb'(?s)\s*\{.{0,2000}"schema"\s*:.{0,2000}"nodes"\s*:',
        "It is a PyTorch execution trace, which has no GPU times.",
        "Give the profiler's trace, and pass this file with --execution-trace.",
    ),
    (
        # Protobuf starts with field 1 (a newline byte), and soon has control bytes.
        rb"(?s)\n.{0,200}[\x00-\x08\x10-\x1a]",
        "It is a protobuf trace, such as Perfetto's .pftrace, and not an .xplane.pb of XLA.",
        "Use JSON instead: export_chrome_trace in PyTorch, or --output-format json in rocprofv3.",
    ),
    (rb"\s*[\[{]", "It is JSON, but it holds no trace events.", _EXPECTED),
    (rb"", "Its content is not that of any supported trace format.", _EXPECTED),
)


_OTHER_TABLES = (
    (r"countername", "It holds hardware counters, not a kernel trace."),
    (r"totaltime|totalduration", "It is a summary, with no row for each kernel launch."),
    (r"domain.*function|result.*corrid", "It lists host calls, not GPU kernels."),
    (r"kernelname.*queueindex(?!.*begin)", "It has no times: run rocprof with --timestamp on."),
    (r"\A(?!.*name).*(grdx|kernelid)", "The column of kernel names is missing."),
    (r"\A(?!.*start).*(grdx|kernelid)", "The column of start times is missing."),
    (r"\A.*(grdx|kernelid)", "The column of durations or end times is missing."),
    (r"", "It is a table, but it has no header row with each kernel's name, start and end."),
)
_RIGHT_TABLE = (
    "Give the CSV of `nsys stats --report cuda_gpu_trace --format csv`, or the kernel_trace.csv of "
    "`rocprofv3 --kernel-trace --output-format csv`, with its header row."
)


def not_a_trace(source: Source) -> InputError:
    path, head, broken = source.path, source.head, source.broken
    if looks_like_table(head):
        words = re.sub(rb"[^a-z\n]", b"", head[:4096].lower()).decode()
        cause = next(cause for pattern, cause in _OTHER_TABLES if re.search(pattern, words))
        return InputError(path, cause, _RIGHT_TABLE)
    is_open = head.count(b"{") > head.count(b"}")
    if re.match(rb'\s*\{\s*"(schemaVersion|deviceProperties)"', head) and is_open:
        cause = "The file is cut off before its first event."
        return InputError(path, cause, damage.truncated().suggestion)
    if broken:
        cause = "Its compressed data is cut off or corrupt before the first event."
        return InputError(path, cause, broken.suggestion)
    return next(InputError(path, *words) for pattern, *words in _KINDS if re.match(pattern, head))
