"""Warnings about files, ranks and devices."""

from kernelpair.model.warnings.code import Code

TRUNCATED_TRACE = Code(
    "TRUNCATED_TRACE",
    "warning",
    "The file is cut off, or turns corrupt. What came before was read. A cut after the last "
    "event is only noted.",
    "Copy the file again, or record again and let the profiler finish writing before the "
    "process exits.",
    other_severities=("info",),
)
CORRUPT_TRACE = Code(
    "CORRUPT_TRACE",
    "error",
    "The checksum does not match, or ranks wrote over one another, so any name or time may "
    "be wrong.",
    "This happens when several ranks write to one path: give each rank a file of its own. "
    "Otherwise copy the file again.",
    withholds="a file is damaged",
)
DAMAGED_TRACE = Code(
    "DAMAGED_TRACE",
    "warning",
    "Events were repaired (info) or skipped. Past 1% of the GPU events it is an error.",
    "Skipped events had no readable time. Copy or record the trace again to have them.",
    other_severities=("info", "error"),
    withholds="a file is damaged",
)
DAMAGED_SIDE_FILE = Code(
    "DAMAGED_SIDE_FILE",
    "warning",
    "A file beside a kernel trace is damaged. No kernel is lost.",
)
SEVERAL_TRACES = Code(
    "SEVERAL_TRACES",
    "warning",
    "The file holds several traces, and only the first was read.",
    "Give each trace a file of its own.",
)
ROUNDED_TIMES = Code(
    "ROUNDED_TIMES",
    "warning",
    "A spreadsheet has rounded the times by over 1% of a typical event.",
    "Use the file as the profiler wrote it, or save the times as whole nanoseconds.",
)
OPERATOR_TIMES_ONLY = Code(
    "OPERATOR_TIMES_ONLY",
    "warning",
    "The legacy autograd profiler timed operators, not kernels.",
    "Record with torch.profiler to see kernels.",
)
COUNTERS_COLLECTED = Code(
    "COUNTERS_COLLECTED",
    "warning",
    "rocprof collected hardware counters, which makes kernels run one at a time.",
    "Record again with `rocprof --stats` and no counters.",
    inconclusive=True,
)
HIDDEN_GRAPH_KERNELS = Code(
    "HIDDEN_GRAPH_KERNELS",
    "warning",
    "The profiler recorded graph replays without their kernels.",
    "Record again with `nsys profile --cuda-graph-trace=node`.",
    hides_fusion="always",
    evidence="kernels",
)
PROFILER_DROPPED_EVENTS = Code(
    "PROFILER_DROPPED_EVENTS",
    "warning",
    "The profiler says that it dropped GPU events.",
    "Synchronize the GPU before the capture ends, or capture fewer steps.",
    hides_fusion="always",
)
ZERO_CORRELATION_IDS = Code(
    "ZERO_CORRELATION_IDS",
    "warning",
    "GPU events have no id, so their launches, operators and modules are unknown.",
    "Their times are unaffected. A newer profiler or GPU runtime usually records the ids.",
)
REPEATED_CORRELATION_IDS = Code(
    "REPEATED_CORRELATION_IDS",
    "warning",
    "Ids repeat, so launches, operators and modules may be wrong.",
    "Their times are unaffected. A newer profiler or GPU runtime usually records the ids.",
)
GPU_CHOSEN = Code(
    "GPU_CHOSEN",
    "info",
    "The input holds several GPUs or files, and one was chosen.",
    evidence="ranks",
)
RANKS_NUMBERED = Code(
    "RANKS_NUMBERED",
    "info",
    "The files name no ranks and were numbered. It is a warning where they may be separate runs.",
    "If they are separate runs, name one file. Else put rank0, rank1... in names.",
    other_severities=("warning",),
    evidence="ranks",
)
SEVERAL_RECORDINGS = Code(
    "SEVERAL_RECORDINGS",
    "warning",
    "A folder holds several recordings of a rank, and the newest is used.",
    "Name a file to use that one, or give each recording a folder of its own.",
)
FILES_JOINED = Code(
    "FILES_JOINED",
    "info",
    "A file for each stage, or for each cycle of one process, is read as one recording.",
    "The time between two files is not counted. If they are separate runs, name one file.",
)
MISSING_STAGE = Code(
    "MISSING_STAGE",
    "warning",
    "The file of one stage could not be used, so nothing is known of that stage.",
    inconclusive=True,
)
MISSING_RANKS = Code(
    "MISSING_RANKS",
    "warning",
    "A rank's file could not be used.",
    evidence="ranks",
)
FILES_SKIPPED = Code(
    "FILES_SKIPPED",
    "info",
    "Files with no GPU kernels were left out of a folder.",
    "Open one by its name to see why.",
)
STRAGGLER = Code(
    "STRAGGLER",
    "warning",
    "The other ranks wait for one in their collectives.",
    evidence="ranks",
)
UNEVEN_RANKS = Code(
    "UNEVEN_RANKS",
    "info",
    "Ranks wait in their collectives, but for no single straggler.",
    "Communication times include that wait. Look for uneven work among the ranks.",
    evidence="ranks",
)
