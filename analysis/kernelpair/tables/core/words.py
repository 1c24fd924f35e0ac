"""Layers and kernels in words, for the reports and the screen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from kernelpair.tables.core.kinds import number

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison, Judged
    from kernelpair.model.pairs import KernelUse, Layer


def named_verdict(comparison: Comparison, judged: Judged) -> str:
    """Where another phase may tell another story, it starts with the name of its own."""
    is_only = comparison.judged == (judged,)
    return judged.verdict.text if is_only else f"{judged.name}: {judged.verdict.text}"


def layer_in_words(layer: Layer) -> str:
    """`layer 12`, `mean of 12 layers`, `before layers`."""
    if layer.repeats > 1:
        return f"mean of {layer.repeats:,} layers"
    return layer.name if layer.index_a is None and layer.index_b is None else f"layer {layer.name}"


def with_calls(name: str, calls: float) -> str:
    """`gemm`, `3 x gemm`, or for a kernel that few layers or steps run `norm (in 4% of cases)`."""
    if calls < 0.95:
        return f"{name} (in {max(calls, 0.01):.0%} of cases)"
    times = number(round(calls, 1))
    return name if times == "1" else f"{times} x {name}"


def folded(names: Sequence[str], calls: Sequence[float] | None = None) -> list[str]:
    """Each run of one name as one entry."""
    runs = groupby(zip(names, calls or [1] * len(names), strict=True), key=lambda use: use[0])
    return [with_calls(name, sum(use[1] for use in run)) for name, run in runs]


def calls_by_time(uses: Iterable[KernelUse]) -> dict[str, float]:
    """The calls of each short name, the one with the most time first."""
    times, calls = defaultdict[str, float](float), defaultdict[str, float](float)
    for use in uses:
        times[use.site.kernel.short_name] += use.time_us
        calls[use.site.kernel.short_name] += use.calls
    return {name: calls[name] for name in sorted(times, key=times.__getitem__, reverse=True)}


def brief_names(uses: Sequence[KernelUse], more: str = "+{}") -> str:
    """The kernel with the most time, and how many others run in most cases: `2 x mul +3`."""
    calls = calls_by_time(uses)
    first, *others = [name for name in calls if calls[name] >= 0.5] or list(calls)[:1] or [""]
    name = first and with_calls(first, max(calls[first], 1))
    return f"{name} {more.format(len(others))}" if others else name
