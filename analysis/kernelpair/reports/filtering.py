"""The filter behind both the screen and the reports, so that an export holds what was seen."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

# What is searched in each thing that a row can show. By name, so that this imports nothing heavy.
_SEARCHED: dict[str, Callable[[Any], Iterable[str]]] = {
    "str": lambda text: (text,),
    "Pair": lambda pair: (pair.label, *(use.site.kernel.short_name for use in pair.a + pair.b)),
    "Layer": lambda layer: (layer.name, layer.kind, "outlier" if layer.outlier else ""),
    "Total": lambda total: (total.name,),
    "FusionDifference": lambda x: (x.what, x.message, *x.fused_kernels, *x.unfused_kernels),
    "SameKernel": lambda same: (same.name, same.op),
    "Opportunity": lambda found: (found.pattern, found.dtype, *found.operations),
    "Step": lambda step: (str(step.index), step.phase, step.label),
    "RankTimes": lambda rank: (
        "" if rank.rank is None else str(rank.rank),
        rank.device.label,
        "straggler" if rank.straggler else "",
    ),
    "TraceWarning": lambda warning: (warning.code, warning.severity, warning.message),
}


def matches(filter: str, *items: object) -> bool:
    """Whether each word of `filter` is somewhere in the items that make up a row, in any case."""
    words = filter.casefold().split()
    if not words:
        return True
    parts = (part for item in items for part in _SEARCHED[type(item).__name__](item))
    text = " ".join(parts).casefold()
    return all(word in text for word in words)
