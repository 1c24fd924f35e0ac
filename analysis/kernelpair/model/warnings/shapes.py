"""Warnings about shapes, and about the limits that they are measured against."""

from kernelpair.model.warnings.code import Code

BORROWED_SHAPES = Code(
    "BORROWED_SHAPES",
    "info",
    "Kernels with no shapes took them from another trace.",
    "They hold only if that trace is of the same model and batch.",
)
SHAPES_DO_NOT_FIT = Code(
    "SHAPES_DO_NOT_FIT",
    "warning",
    "Shapes were not borrowed, since the lender did other work. A note, where nobody asked.",
    "Pass --shapes-from a capture or an eager trace of the same model and batch.",
    other_severities=("info",),
)
OF_A_LOAN = (BORROWED_SHAPES.name, SHAPES_DO_NOT_FIT.name)
UNKNOWN_GPU = Code(
    "UNKNOWN_GPU",
    "info",
    "The GPU's peaks are not known, so its shapes have no roofline.",
    "Write them in a file and pass --gpus FILE.",
)
