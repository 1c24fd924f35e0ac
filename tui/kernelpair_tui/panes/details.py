"""The details of one pair. Imports numpy, so it is imported only when there is a result."""

from __future__ import annotations

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from kernelpair.inspection.details import (
    KernelDetails,
    SideDetails,
    histogram,
    median,
    pair_details,
)
from kernelpair.model.comparison import Comparison, PhaseComparison
from kernelpair.model.pairs import Layer, Pair
from kernelpair.model.trace import Geometry, Inputs
from kernelpair.support.text import count, duration
from kernelpair.tables.core import kinds
from kernelpair.tables.pairs import rate_in_words, why_it_differs
from kernelpair_tui.panes import look
from kernelpair_tui.widgets.text import Fields, sparkline

_MOST_KERNELS = 24
_SIDE_BY_SIDE = 110
_QUICK_EVENTS = 300_000  # of both traces; the details of so many take about 10 ms


def takes_long(comparison: Comparison) -> bool:
    return sum(len(trace.pair) for trace in comparison.traces.values()) > _QUICK_EVENTS


def details(
    comparison: Comparison, phase: PhaseComparison, layer: Layer, pair: Pair, width: int
) -> RenderableType:
    sides = pair_details(comparison, pair)
    times, each = pair.times, "per layer" if layer.repeats > 1 else "per step"
    rows: list[tuple[str | Text, RenderableType]] = []
    if comparison.b:
        factor = f", A/B {kinds.ratio(times.ratio)}" if pair.a and pair.b else ""
        gap = Text.assemble(look.gap_in_words(times), f" {each}", factor)
        withheld = phase.verdict.outcome == "withheld"
        doubt = "bold yellow" if pair.confidence == "low" else ""
        confidence = f"{pair.confidence} confidence"
        rows += [
            ("gap", "" if withheld else gap),
            ("paired", Text.assemble((confidence, doubt), "; ", look.match_in_words(pair))),
            ("why", "" if withheld else " ".join(why_it_differs(phase.headroom, pair))),
            ("fusion", Text(phase.note(pair), "green")),
        ]
    for side, found in sides.items():
        mean, spread = getattr(times, f"{side}_us"), getattr(times, f"{side}_spread_us")
        line = Text(f"{duration(mean)}{f' ± {duration(spread)}' if spread else ''} {each}")
        if found.throughput:
            line.append(f", {rate_in_words(found.throughput)}", "bold")
            line.append(f" {found.throughput.note}".rstrip())
        if (call := phase.headroom.calls.get((side, pair.members[0]))) and call.borrowing:
            lent = (call.operator, _shapes(call.inputs), call.module.replace("/", " > "))
            line.append(f"\n{call.borrowing}: {'; '.join(filter(None, lent))}", "dim")
        rows.append((look.side_name(side), line))
    rows.append(("source", phase.headroom.source(pair.members)))
    if comparison.needs_events:
        rows.append(("runs", Text(comparison.needs_events, "dim")))
    elif any(len(found.runs) > 1 for found in sides.values()):
        ends = [float(end) for each in sides.values() for end in (each.runs.min(), each.runs.max())]
        lines = (_histogram(side, each, min(ends), max(ends)) for side, each in sides.items())
        rows.append(("runs", Group(*lines)))
    columns = [
        _kernels(side, found, each, comparison.traces[side].profile.trace.is_snapshot)
        for side, found in sides.items()
    ]
    if width < _SIDE_BY_SIDE:
        return Group(Fields(rows), *columns)
    grid = Table.grid(padding=(0, 3), expand=True)
    for _ in columns:
        grid.add_column(ratio=1)
    grid.add_row(*columns)
    return Group(Fields(rows), grid)


def _histogram(side: str, found: SideDetails, start: float, stop: float) -> Text:
    return Text.assemble(
        look.side_name(side),
        (f" {duration(start)} ", "dim"),
        (sparkline(histogram(found.runs, start, stop)), look.SIDE[side]),
        (f" {duration(stop)}", "dim"),
        f"  median {duration(median(found.runs))} of {len(found.runs):,}",
    )


def _kernels(side: str, found: SideDetails, each: str, only_means: bool) -> RenderableType:
    parts: list[RenderableType] = []
    for kernel in found.kernels[:_MOST_KERNELS]:
        name = Text(kernel.site.kernel.short_name, "bold")
        facts = _kernel(kernel, each, only_means)
        parts += [Text(), Text.assemble(look.side_name(side), " ", name), facts]
    if hidden := len(found.kernels[_MOST_KERNELS:]):
        parts.append(Text(f"\nand {count(hidden, 'more kernel')}; y copies every name"))
    return Group(*parts)


def _kernel(found: KernelDetails, each: str, only_means: bool) -> RenderableType:
    site, kernel, calls = found.site, found.site.kernel, found.durations
    per_call = f"median {duration(median(calls))}"
    if len(calls) > 1:
        per_call += f", deviation {duration(calls.std(ddof=1))}"
        per_call += f", {duration(calls.min())} to {duration(calls.max())}"
    launch = [_geometry(geometry) for geometry in found.geometries[:1]]
    launch += [f"and {count(len(found.geometries) - 1, 'other')}"] * (len(found.geometries) > 1)
    launch += [f"stream {' '.join(map(str, found.streams))}"] * bool(found.streams)
    return Fields(
        [
            ("calls", f"{kinds.number(found.calls)} {each}, {len(calls):,} measured"),
            ("per call", f"mean {duration(calls.mean())}" if only_means else per_call),
            ("launch", ", ".join(launch)),
            (
                "operator",
                " > ".join(filter(None, dict.fromkeys((site.operator, site.inner_operator)))),
            ),
            ("shapes", _shapes(site.inputs)),
            ("module", site.module.replace("/", " > ")),
            ("kind", ", ".join(filter(None, (kernel.op, kernel.library, kernel.dtypes)))),
            ("name", kernel.demangled),
            ("in the file", kernel.name if kernel.name != kernel.demangled else ""),
        ]
    )


def _shapes(inputs: Inputs | None) -> str:
    shapes = zip(inputs.shapes, inputs.dtypes, strict=False) if inputs else ()
    return ", ".join(f"{list(s)} {t.removeprefix('c10::')}" for s, t in shapes if s)


def _geometry(geometry: Geometry) -> str:
    parts = (("grid", geometry.grid), ("block", geometry.block))
    return ", ".join(f"{name} {'x'.join(map(str, sizes))}" for name, sizes in parts if sizes)
