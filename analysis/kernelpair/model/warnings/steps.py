"""Warnings about one trace's steps, and about times that it recorded wrongly."""

from kernelpair.model.warnings.code import Code

PARTIAL_STEP = Code(
    "PARTIAL_STEP",
    "warning",
    "A step began before the recording or outlasted it, and was set aside.",
    "Start and stop the profiler between steps, after synchronizing the GPU.",
    evidence="steps",
)
WORK_OUTSIDE_STEPS = Code(
    "WORK_OUTSIDE_STEPS",
    "info",
    "Set-up work, and steps that run no layer, are not counted.",
    "Record after start-up, while the model is serving.",
    evidence="steps",
)
NO_PHASE_ANNOTATIONS = Code(
    "NO_PHASE_ANNOTATIONS",
    "info",
    "No label gives phases or batch sizes. It says what steps, phases and tokens come from.",
    "Make sure that both runs had the same workload; serving engines can annotate steps.",
    evidence="steps",
)
BORROWED_PHASES = Code(
    "BORROWED_PHASES",
    "info",
    "Steps whose phase nothing shows took that of the other trace's steps of like size.",
    "Make sure that both runs had the same workload; serving engines can annotate steps.",
    evidence="steps",
    remark="One trace's phases are taken from the other.",
)
DISPUTED_STEPS = Code(
    "DISPUTED_STEPS",
    "warning",
    "The host's calls and the kernels disagree on where steps begin.",
    "Look at the steps. To settle it, wrap each step in a range called `step N`.",
    evidence="steps",
)
GRAPH_CAPTURE = Code(
    "GRAPH_CAPTURE",
    "warning",
    "The recording is of a graph's capture, in which the model's kernels do not run.",
    "Record the replays, and give this file with --shapes-from.",
    inconclusive=True,
    remark="The trace is of a graph capture, not of steps.",
)
LOST_GRAPH_KERNELS = Code(
    "LOST_GRAPH_KERNELS",
    "warning",
    "A graph launch has no kernels, fewer than other replays, or mostly gaps. The step is set "
    "aside.",
    "Record again with a newer profiler, or with graphs turned off.",
    evidence="steps",
)
LAUNCHES_WITHOUT_KERNELS = Code(
    "LAUNCHES_WITHOUT_KERNELS",
    "warning",
    "Over 0.5% of a step's launches gave no kernel. The step is set aside.",
    "Record fewer steps, with a warm-up step first, and synchronize before you stop.",
    evidence="steps",
)
ZERO_TIMESTAMPS = Code(
    "ZERO_TIMESTAMPS",
    "warning",
    "Events with no valid time were left out; their steps count as having lost them.",
    "Record again with a newer profiler.",
)
RUNAWAY_DURATIONS = Code(
    "RUNAWAY_DURATIONS",
    "warning",
    "A kernel outlasts its successors or is far longer than its other calls, and was cut short.",
    evidence="steps",
)
ERRATIC_DURATIONS = Code(
    "ERRATIC_DURATIONS",
    "warning",
    "Kernel times swing from step to step while the step's does not. The profiler may have "
    "swapped them.",
    "Trust the step time, not the pairs; record again without graphs.",
    evidence="steps",
)
GAPS_IN_GRAPHS = Code(
    "GAPS_IN_GRAPHS",
    "warning",
    "Gaps of over 15 us inside graph replays add up to over 5% of their busy time.",
    "Trust wall time. To see whether kernels are missing, record again with graphs turned off.",
    evidence="steps",
    remark="Graph replays have gaps, so GPU time may be too low.",
    hides_fusion="always",
)
EMPTY_STEPS = Code(
    "EMPTY_STEPS",
    "warning",
    "Launches before or after the recorded steps gave no kernel. An error if few steps survive.",
    "Record fewer steps, with a warm-up step first, and synchronize before you stop.",
    other_severities=("info", "error"),
    evidence="steps",
    withholds="the profiler lost most steps",
)
LOST_ENDS = Code(
    "LOST_ENDS",
    "warning",
    "Kernels whose end was not recorded were given the time of their other calls.",
    "Record again with a newer profiler to be sure of these kernels.",
    remark="Some durations are estimated.",
)
STAMPED_BEFORE_LAUNCH = Code(
    "STAMPED_BEFORE_LAUNCH",
    "warning",
    "Kernels that seem to start before their launch were moved to where their stream has room.",
    "Record again with a newer profiler to be sure of the idle time around them.",
)
SPINNING_COLLECTIVE = Code(
    "SPINNING_COLLECTIVE",
    "warning",
    "A collective took most of its step, over 0.5 s and 50 times its usual time. The step is set "
    "aside.",
    "Put a barrier after the profiler's start, or record a warm-up step first.",
    evidence="steps",
)
NO_PYTHON_STACKS = Code(
    "NO_PYTHON_STACKS",
    "info",
    "Pair details cannot show source lines.",
    "Record with with_stack=True.",
)
