"""Adds the findings to a compared phase, unless the evidence forbids them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kernelpair.findings.fusion import fusion_differences
from kernelpair.findings.opportunities import opportunities
from kernelpair.findings.same_kernels import same_kernels
from kernelpair.model.comparison import ComparedTrace, PhaseComparison
from kernelpair.model.options import Options
from kernelpair.model.problems import SIDES
from kernelpair.readers.operator_calls import ExecutionTrace


def with_findings(
    phase: PhaseComparison,
    traces: Sequence[ComparedTrace],
    graphs: Sequence[ExecutionTrace | None],
    options: Options,
) -> PhaseComparison:
    found = [
        opportunity
        for side, trace, graph in zip(SIDES, traces, graphs, strict=False)
        for opportunity in opportunities(phase, side, trace, options, graph)
    ]
    phase = replace(phase, opportunities=tuple(sorted(found, key=lambda x: -x.saving_us)))
    if len(traces) == 1:
        return phase
    # Lost kernels look exactly like fusion, and unrelated models differ in everything.
    withheld = phase.verdict.outcome == "withheld"
    return replace(
        phase,
        fusion=() if withheld else fusion_differences(phase, *traces),
        same_kernels=same_kernels(phase, *traces),
    )
