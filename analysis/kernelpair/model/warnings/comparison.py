"""Warnings about what was compared, and how far the verdict holds."""

from kernelpair.model.warnings.code import Code

UNRELATED_TRACES = Code(
    "UNRELATED_TRACES",
    "error",
    "Little of the time has a counterpart, or only one model has SSM layers.",
    "Check that both files are of one model.",
    withholds="the traces seem unrelated",
    evidence="operations",
)
SPOILED_TIMES = Code(
    "SPOILED_TIMES",
    "error",
    "Most steps of a phase lost kernels.",
    "Record this trace again.",
    evidence="steps",
    withholds="the profiler lost kernels",
)
NO_SHARED_PHASE = Code(
    "NO_SHARED_PHASE",
    "warning",
    "The two phases that are nearest in time are compared.",
    "Record the same workload on both sides.",
    differs="phases",
    evidence="steps",
)
DIFFERENT_LAYER_COUNTS = Code(
    "DIFFERENT_LAYER_COUNTS",
    "warning",
    "Layers without a counterpart are one cause of their own.",
    "Compare the typical layer, not the step. If a count is wrong, pass --layers N.",
    differs="layer counts",
    evidence="layers",
)
DIFFERENT_WORKLOADS = Code(
    "DIFFERENT_WORKLOADS",
    "warning",
    "Batch sizes or token counts differ, or context lengths by over 25%.",
    "Record the same requests on both sides.",
    differs="workloads",
    evidence="steps",
)
MIXED_WORKLOADS = Code(
    "MIXED_WORKLOADS",
    "warning",
    "Unlabelled steps fall into classes of size that the other trace cannot match.",
    "Record with step annotations, or choose like steps with --steps.",
    evidence="steps",
    differs="workloads",
)
DIFFERENT_SHAPES = Code(
    "DIFFERENT_SHAPES",
    "warning",
    "Paired heavy kernels differ in shape, for over a quarter of the time with known shapes.",
    "Use the same model, batch size and sequence length.",
    differs="shapes",
    evidence="changes",
)
DIFFERENT_DTYPES = Code(
    "DIFFERENT_DTYPES",
    "warning",
    "Paired heavy kernels differ in data type, for over a quarter of the time with known types.",
    "Part of the gap may be precision, not hardware.",
    evidence="changes",
)
UNMATCHED_WORK = Code(
    "UNMATCHED_WORK",
    "warning",
    "Over a quarter of one side's time is heavy kernels with no counterpart.",
    "Check that both traces hold whole steps of one model.",
    differs="models",
    evidence="operations",
)
NO_WHOLE_STEP = Code(
    "NO_WHOLE_STEP",
    "warning",
    "Every step is partial, so whole layers are compared in its place.",
    "Record for longer, starting between two steps.",
    evidence="steps",
    inconclusive=True,
    remark="No whole step was recorded.",
)
NOISY_STEPS = Code(
    "NOISY_STEPS",
    "warning",
    "A gap of over 10% in wall time is within noise.",
    "Record more steps of one size, or choose like ones with --steps.",
    inconclusive=True,
    only_of="wall",
    evidence="steps",
)
MUCH_SET_ASIDE = Code(
    "MUCH_SET_ASIDE",
    "warning",
    "Warm-up, outliers, other batch sizes or unshared phases hold over 20% of the time.",
    "Look at the steps, and choose others with --steps.",
    evidence="steps",
    remark="Much of the time was set aside.",
)
DIFFERENT_PASS_COUNTS = Code(
    "DIFFERENT_PASS_COUNTS",
    "warning",
    "An annotation holds more passes on one side, as with micro-batches.",
    "If they are micro-batches of one step, multiply each time by its count.",
    remark="The passes in an annotated step differ in number.",
    evidence="steps",
)
STALLED_TIMES = Code(
    "STALLED_TIMES",
    "error",
    "Every step of a phase holds a collective that waited for seconds.",
    "Record more steps, or put a barrier after the profiler's start.",
    evidence="steps",
    withholds="a collective waited for another rank",
)
WHOLE_MICROSECONDS = Code(
    "WHOLE_MICROSECONDS",
    "warning",
    "Durations are cut to whole microseconds, which lowers one side's GPU time by over 1%.",
    "Trust wall time and long kernels; record both runs with one version of the profiler.",
)
GAP_WITHIN_ROUNDING = Code(
    "GAP_WITHIN_ROUNDING",
    "warning",
    "Durations are cut to whole microseconds, and that can explain the gap in GPU time.",
    "Record both runs with one version of the profiler.",
    blocks_gates=True,
    only_of="busy",
    remark="Rounding can explain the gap in GPU time.",
)
LITTLE_COUNTED = Code(
    "LITTLE_COUNTED",
    "warning",
    "Under half of a trace's GPU time is counted, set-up, warm-up and its cut ends aside.",
    "Look at the steps. If the rest does not matter, say what does with --phase or --steps.",
    evidence="steps",
    blocks_gates=True,
    remark="Only a small part of the recording is compared.",
)
NO_WHOLE_ITERATION = Code(
    "NO_WHOLE_ITERATION",
    "warning",
    "A trace of training holds no whole iteration, so its phases are judged apart.",
    "Record at least three iterations, starting and stopping between two.",
    evidence="steps",
    remark="No whole training iteration was recorded.",
)
HOST_BOUND = Code(
    "HOST_BOUND",
    "warning",
    "The GPU is idle for over 30% of wall time, and mostly not with work queued.",
    evidence="ledger",
)
IDLE_WHILE_QUEUED = Code(
    "IDLE_WHILE_QUEUED",
    "warning",
    "The GPU is idle for over 30% of wall time, mostly with its next kernel already launched.",
    evidence="ledger",
)
HOST_SLOWED_BY_STACKS = Code(
    "HOST_SLOWED_BY_STACKS",
    "info",
    "Over a quarter of the gap or of wall time is waiting for a host that recorded Python stacks.",
    "To confirm the times, record again without with_stack=True.",
    evidence="ledger",
    only_of="wall",
    remark="Recording Python stacks slowed the host.",
)
STACKS_ON_ONE_SIDE = Code(
    "STACKS_ON_ONE_SIDE",
    "warning",
    "Over a quarter of the gap is waiting for the one host that recorded Python stacks.",
    "Record both traces with the same settings.",
    evidence="ledger",
    inconclusive=True,
    only_of="wall",
    remark="Only one trace has Python stacks, which slow its host.",
)
UNKNOWN_WAIT = Code(
    "UNKNOWN_WAIT",
    "info",
    "A trace does not show the time between steps, so wall time leaves it out on both sides.",
    "Record several steps in a row.",
    evidence="steps",
    only_of="wall",
    remark="The time between steps is unknown.",
)
WAIT_SEEN_ONCE = Code(
    "WAIT_SEEN_ONCE",
    "warning",
    "Over a quarter of wall time is a wait between steps that was recorded only once.",
    "Record more steps, to see whether it recurs.",
    evidence="steps",
    only_of="wall",
    remark="The wait between steps was seen only once.",
)
WAITED_FOR_REQUESTS = Code(
    "WAITED_FOR_REQUESTS",
    "info",
    "The server's queue was empty before some steps. That time is not counted.",
    "To measure under load, keep requests queued while you record.",
    evidence="steps",
)
LONG_PAUSE = Code(
    "LONG_PAUSE",
    "info",
    "One pause dominates a recording of one or two steps. It is left out"
    " if it is over ten times the rest of its step.",
    "Record several steps, to see whether it recurs.",
    evidence="steps",
    only_of="wall",
    blocks_gates=True,
    remark="The recording is too short to show whether one long pause recurs.",
)
RARE_STALLS = Code(
    "RARE_STALLS",
    "info",
    "Stalls that came only once or twice are not counted, and would add over 10% to wall time.",
    "Record more steps, to see whether they recur.",
    evidence="steps",
    only_of="wall",
    remark="A rare, long stall is left out.",
)
STALLED_TWICE = Code(
    "STALLED_TWICE",
    "warning",
    "Two like stalls are not counted, and would make B over 10% slower against A.",
    "Record more steps. A stall counts once it has come three times.",
    evidence="steps",
    only_of="wall",
    blocks_gates=True,
    remark="Two long stalls of B are left out, which may recur.",
)
STEPS_SET_ASIDE = Code(
    "STEPS_SET_ASIDE",
    "info",
    "Warm-up steps, and slow or fast ones that do not recur, are not counted.",
    "To look at one, choose it alone with --steps.",
    evidence="steps",
)
OTHER_BATCH_SIZES = Code(
    "OTHER_BATCH_SIZES",
    "info",
    "Steps of a size that the other trace has nothing near are not counted.",
    "Choose other steps with --steps.",
    evidence="steps",
)
PHASE_NOT_COMPARED = Code(
    "PHASE_NOT_COMPARED",
    "info",
    "The other trace lacks a phase.",
    "Record the same workload on both sides, or open this trace alone.",
    evidence="steps",
)
