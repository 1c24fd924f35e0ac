"""Causes, operations, fusion differences, opportunities and same kernels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.text import Text

from kernelpair.inspection.evidence import evidence
from kernelpair.reports import matches
from kernelpair.support.text import count, duration
from kernelpair_tui import look
from kernelpair_tui.views.columns import time_columns, timed_sheet
from kernelpair_tui.views.layers import layer_name
from kernelpair_tui.views.pairs import brief_names
from kernelpair_tui.widgets.sheet import Column, Sheet

if TYPE_CHECKING:
    from kernelpair.model.comparison import PhaseComparison, Total
    from kernelpair.model.findings import FusionDifference, Opportunity, SameKernel

_MOST_PLACES = 20
_FUSION_KINDS = {"fused": "fused", "maybe_fused": "may be fused", "launch_count": "fewer launches"}
_SHAPES = {True: "agree", False: "differ", None: "unknown"}


def totals_sheet(totals: Sequence[Total], paired: bool) -> Sheet[Total]:
    def calls(total: Total) -> str:
        both = [total.calls_a, total.calls_b][: 1 + paired]
        return " : ".join(map(look.calls, both))

    columns: list[Column[Total]] = [
        Column("operation", lambda total: total.name, least=20, sort=lambda total: total.name),
        Column("calls A : B" if paired else "calls", calls, number=True, optional=2),
        *time_columns(paired),
    ]
    return timed_sheet(totals, columns, lambda total: total.name, "No kernels were counted.")


def about_total(phase: PhaseComparison, total: Total, paired: bool) -> RenderableType:
    places = evidence(phase, total.pairs)
    rows: list[tuple[str | Text, RenderableType]] = []
    for layer, pair in places[:_MOST_PLACES]:
        each = " a layer" if layer.repeats > 1 else ""
        size = look.gap_in_words(pair.times) if paired else look.time(pair.times.a_us)
        kernels = [
            Text.assemble(look.side_name(side if paired else None), " " * paired, brief_names(uses))
            for side, uses in (("a", pair.a), ("b", pair.b))
            if uses
        ]
        lines = [Text.assemble(pair.label, ": ", size, each), Text("  ").join(kernels)]
        lines += [Text(note, "green")] if (note := phase.note(pair)) else []
        rows.append((layer_name(phase, layer), Group(*lines)))
    if len(places) > _MOST_PLACES:
        rows.append(("", f"and {count(len(places) - _MOST_PLACES, 'more pair')}"))
    return look.Fields(rows)


def fusion_sheet(phase: PhaseComparison) -> Sheet[FusionDifference]:
    columns: list[Column[FusionDifference]] = [
        Column("what", lambda found: found.what, least=16, sort=lambda found: found.what),
        Column(
            "how",
            lambda f: Text.assemble(f"{_FUSION_KINDS[f.kind]} in ", look.side_name(f.fused_side)),
        ),
        Column("where", lambda found: found.where, least=12, optional=2),
        *time_columns(paired=True, optional=1),
    ]
    empty = "No fusion differences were found."
    return timed_sheet(phase.fusion, columns, lambda found: found.message, empty)


def about_fusion(found: FusionDifference) -> RenderableType:
    other = "b" if found.fused_side == "a" else "a"
    return Group(
        Text(found.message),
        look.Fields(
            [
                (look.side_name(found.fused_side), ", ".join(found.fused_kernels)),
                (look.side_name(other), ", ".join(found.unfused_kernels)),
            ]
        ),
    )


def opportunities_sheet(phase: PhaseComparison, paired: bool) -> Sheet[Opportunity]:
    columns: list[Column[Opportunity]] = [
        Column("", lambda found: look.side_name(found.trace if paired else None)),
        Column("pattern", lambda found: found.pattern, sort=lambda found: found.pattern),
        Column("operations", lambda found: " ".join(found.operations), least=12),
        Column("where", lambda found: found.where, least=12, optional=2),
        Column("dataflow", lambda found: found.dataflow, optional=1),
        Column("time", lambda f: look.time(f.time_us), number=True, sort=lambda f: f.time_us),
        Column("est. speed-up", lambda found: f"{found.speedup:.1f}x", number=True, optional=3),
        Column(
            "est. saving", lambda f: look.time(f.saving_us), number=True, sort=lambda f: f.saving_us
        ),
    ]
    return Sheet(
        phase.opportunities,
        columns,
        key=lambda found: (found.trace, found.signature),
        matches=matches,
        weight=lambda found: found.saving_us,
        bar_style=lambda found: look.SIDE[found.trace],
        empty="No chains of unfused kernels were found.",
    )


def about_opportunity(found: Opportunity) -> RenderableType:
    fused = found.measured_fused_us
    measured = f"{duration(found.time_us)} a step, {found.where}"
    measured += "" if fused is None else f"; the other trace runs it fused in {duration(fused)}"
    saving = f"{found.speedup:.1f}x faster, saving {duration(found.saving_us)} a step"
    return look.Fields(
        [
            ("remedy", found.remedy),
            ("measured", measured),
            ("estimate", f"{saving} ({found.basis})"),
            ("operations", f"{', '.join(found.operations)} (dataflow {found.dataflow})"),
            ("inputs", ", ".join(found.inputs)),
            ("output", found.output),
            ("dtype", found.dtype),
            ("instances", f"{found.instances:,} in the counted steps"),
        ]
    )


def same_kernels_sheet(phase: PhaseComparison) -> Sheet[SameKernel]:
    columns: list[Column[SameKernel]] = [
        Column("kernel", lambda same: same.name, least=16, middle=True, sort=lambda s: s.name),
        Column("operation", lambda same: same.op, least=10, optional=2),
        Column("shapes", lambda same: _SHAPES[same.shapes_agree]),
        Column(
            "A a call", lambda s: look.time(s.call_a_us), number=True, sort=lambda s: s.call_a_us
        ),
        Column(
            "B a call", lambda s: look.time(s.call_b_us), number=True, sort=lambda s: s.call_b_us
        ),
        Column("A/B", lambda s: look.ratio(s.call_ratio), number=True, sort=lambda s: s.call_ratio),
        replace(time_columns(paired=True)[-1], optional=1),
    ]
    empty = "The traces have no kernel in common."
    return timed_sheet(phase.same_kernels, columns, lambda same: (same.name, same.pairs), empty)


def about_same_kernel(same: SameKernel) -> RenderableType:
    shapes = {
        True: "agree, so this compares the hardware",
        False: "differ, so the two sides do different amounts of work",
        None: "were not recorded on both sides, so the work may differ",
    }
    sides = (
        ("a", same.calls_a, same.call_a_us, same.times.a_us),
        ("b", same.calls_b, same.call_b_us, same.times.b_us),
    )
    return look.Fields(
        [
            ("kernel", f"{same.name} ({same.op}), {same.where}"),
            *(
                (look.side_name(side), f"{look.calls(n)} x {duration(us)}; {duration(busy)} a step")
                for side, n, us, busy in sides
            ),
            ("shapes", shapes[same.shapes_agree]),
        ]
    )
