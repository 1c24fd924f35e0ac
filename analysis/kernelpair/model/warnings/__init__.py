"""The catalogue of warnings, a section to a file. docs/warnings.md is written from it."""

from kernelpair.model.warnings import comparison, files, layers, runs, shapes, steps
from kernelpair.model.warnings.code import Code

SECTIONS = {
    title: [code for code in vars(section).values() if isinstance(code, Code)]
    for title, section in {
        "Files and ranks": files,
        "Steps and times": steps,
        "Layers and kernels": layers,
        "The comparison": comparison,
        "Shapes and rooflines": shapes,
        "Runs, snapshots and corrections": runs,
    }.items()
}
CODES = {code.name: code for section in SECTIONS.values() for code in section}
