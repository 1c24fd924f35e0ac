"""Warnings about one trace's layers and kernels."""

from kernelpair.model.warnings.code import Code

NO_LAYERS = Code(
    "NO_LAYERS",
    "warning",
    "No layers were found, so each step is compared as one sequence.",
    "Pass --layer-marker REGEX, a kernel that runs once in each layer, or --layers N.",
    evidence="layers",
)
WEAK_LAYERS = Code(
    "WEAK_LAYERS",
    "warning",
    "The layers are a [guess](layers.md#confidence): they explain little, or sources disagree.",
    "Pass --layer-marker REGEX, a kernel that runs once in each layer, or --layers N.",
    evidence="layers",
)
UNEVEN_LAYERS = Code(
    "UNEVEN_LAYERS",
    "warning",
    "A layer has more or fewer heavy kernels than its like.",
    "The model may be so, or a boundary is wrong, or the profiler lost kernels.",
    hides_fusion="under graphs",
    evidence="layers",
)
UNEVEN_LAYER_COUNTS = Code(
    "UNEVEN_LAYER_COUNTS",
    "warning",
    "Steps of one phase differ in depth.",
    "The profiler may have lost kernels. Pass --layer-marker REGEX, a kernel that runs once in "
    "each layer, or --layers N.",
    hides_fusion="always",
    evidence="layers",
)
LAYER_COUNT_NOT_MET = Code(
    "LAYER_COUNT_NOT_MET",
    "warning",
    "The kernels do not fit `--layers`.",
    "Check the count, or pass --layer-marker REGEX.",
    evidence="layers",
)
UNCLASSIFIED_TIME = Code(
    "UNCLASSIFIED_TIME",
    "warning",
    "Over 5% of the time is in kernels that no [rule](rules.md) knows.",
    "Name them in a rules file and pass --rules FILE.",
    evidence="kernels",
)
NO_LAYER_MARKERS = Code(
    "NO_LAYER_MARKERS",
    "info",
    "The layers come from repetition.",
    "For module names, profile an eager run with with_stack=True.",
    evidence="layers",
)
UNKNOWN_ARCHITECTURE = Code(
    "UNKNOWN_ARCHITECTURE",
    "info",
    "There is no attention, scan or expert kernel.",
    "If the model has such kernels, name them in a rules file and pass --rules FILE.",
    evidence="kernels",
)
