"""Layers and kernels in words, for the reports and the screen."""

from __future__ import annotations

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from kernelpair.support.text import printable
from kernelpair.tables.core.kinds import number
from kernelpair.tables.core.lookalikes import lookalikes

if TYPE_CHECKING:
    from kernelpair.model.comparison import Comparison, Judged
    from kernelpair.model.pairs import KernelUse, Layer, Pair
    from kernelpair.model.problems import Side

_BEFORE_UNIT = re.compile(r"(?<=\d) (?=[um]?s\b)")


def wrap(text: str, width: int, first: str = "", rest: str = "") -> list[str]:
    """With these indents. A time keeps its unit, and no name is split."""
    lines = textwrap.wrap(
        _BEFORE_UNIT.sub("\0", printable(text)),
        max(width, len(rest) + 1),
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace("\0", " ") for line in lines]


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


def calls_by_time(uses: Iterable[KernelUse], names: Mapping[str, str] = {}) -> dict[str, float]:
    """The calls of each short name, or of its entry in `names`. The most time is first."""
    times, calls = defaultdict[str, float](float), defaultdict[str, float](float)
    for use in uses:
        name = names.get(use.site.kernel.name, use.site.kernel.short_name)
        times[name] += use.time_us
        calls[name] += use.calls
    return {name: calls[name] for name in sorted(times, key=times.__getitem__, reverse=True)}


def usual_names(pair: Pair, side: Side) -> tuple[list[str], list[str]]:
    """One side's kernels, the most time first: those that run in most cases, and the others."""
    calls = calls_by_time(getattr(pair, side), lookalikes(pair))
    usual = [name for name in calls if calls[name] >= 0.5] or list(calls)[:1]
    rare = [name for name in calls if name not in usual]
    return [with_calls(name, max(calls[name], 1)) for name in usual], rare


def brief_names(pair: Pair, side: Side, more: str = "+{}") -> str:
    """The kernel with the most time, and how many others run in most cases: `2 x mul +3`."""
    name, *others = usual_names(pair, side)[0] or [""]
    return f"{name} {more.format(len(others))}" if others else name
