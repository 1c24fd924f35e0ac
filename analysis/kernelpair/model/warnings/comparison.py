"""Warnings about what was compared, and how far the verdict holds."""

from kernelpair.model.warnings.code import Code

UNRELATED_TRACES = Code(
    "UNRELATED_TRACES",
    "error",
    "Little of the time has a counterpart, or only one model has SSM layers.",
    "Check that both files are of one model.",
    withholds="the traces seem unrelated",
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
)
DIFFERENT_LAYER_COUNTS = Code(
    "DIFFERENT_LAYER_COUNTS",
    "warning",
    "Layers without a counterpart are one cause of their own.",
    "Compare the typical layer, not the step. If a count is wrong, pass --layers N.",
    differs="layer counts",
)
DIFFERENT_WORKLOADS = Code(
    "DIFFERENT_WORKLOADS",
    "warning",
    "Batch sizes or token counts differ, or context lengths by over 25%.",
    "Record the same requests on both sides.",
    differs="workloads",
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
)
DIFFERENT_DTYPES = Code(
    "DIFFERENT_DTYPES",
    "warning",
    "Paired heavy kernels differ in data type, for over a quarter of the time with known types.",
    "Part of the gap may be precision, not hardware.",
)
UNMATCHED_WORK = Code(
    "UNMATCHED_WORK",
    "warning",
    "Over a quarter of one side's time is heavy kernels with no counterpart.",
    "Check that both traces hold whole steps of one model.",
    differs="models",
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
    "A gap of over 10% is within noise.",
    "Record more steps of one size, or choose like ones with --steps.",
    inconclusive=True,
)
MUCH_SET_ASIDE = Code(
    "MUCH_SET_ASIDE",
    "warning",
    "Outliers and other batch sizes hold over 20% of a phase's time.",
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
)
ERRATIC_DURATIONS = Code(
    "ERRATIC_DURATIONS",
    "warning",
    "Kernel times swing from step to step while the step's does not. The profiler may have "
    "swapped them.",
    "Trust the step time, not the pairs; record again without graphs.",
)
HOST_BOUND = Code(
    "HOST_BOUND",
    "warning",
    "The GPU is idle for over 30% of a step.",
    "Faster kernels will change little. Try graphs or larger batches; Python stack recording "
    "slows the host too.",
)
LONG_PAUSE = Code(
    "LONG_PAUSE",
    "info",
    "The idle time of the only step is mostly one pause.",
    "Record several steps, to see whether it recurs.",
    evidence="steps",
)
STEPS_SET_ASIDE = Code(
    "STEPS_SET_ASIDE",
    "info",
    "Warm-up or outlier steps are not counted.",
    "To look at one, choose it alone with --steps.",
    evidence="steps",
)
OTHER_BATCH_SIZES = Code(
    "OTHER_BATCH_SIZES",
    "info",
    "Steps of a batch size that is not compared are not counted.",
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
