"""Adds the findings to a compared phase, unless the evidence forbids them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kernelpair.findings.fusion import fusion_differences
from kernelpair.findings.opportunities import opportunities
from kernelpair.findings.pair_columns import PairColumns
from kernelpair.findings.pair_times import PairTimes
from kernelpair.findings.same_kernels import same_kernels
from kernelpair.model.comparison import ComparedTrace, PhaseComparison
from kernelpair.model.options import Options
from kernelpair.model.problems import SIDES
from kernelpair.model.trace import LaunchKind
from kernelpair.model.warnings import CODES


def with_findings(
    phase: PhaseComparison,
    traces: Sequence[ComparedTrace],
    options: Options,
    measured: PairTimes,
    columns: PairColumns,
) -> PhaseComparison:
    found = [
        opportunity
        for side, trace in zip(SIDES, traces, strict=False)
        for opportunity in opportunities(phase, side, trace, options)
    ]
    ranked = tuple(sorted(found, key=lambda x: -x.saving_us))
    if len(traces) == 1:
        return replace(phase, opportunities=ranked)
    # Lost kernels look exactly like fusion, and unrelated models differ in everything.
    withheld = phase.verdict.outcome == "withheld" or any(map(_may_lack_kernels, traces))
    return replace(
        phase,
        opportunities=ranked,
        fusion=()
        if withheld
        else fusion_differences(phase, columns, traces[0], traces[1], measured),
        same_kernels=same_kernels(phase, columns, *traces),
    )


def _may_lack_kernels(trace: ComparedTrace) -> bool:
    """Signs of loss that point to no step, so that none could be set aside."""
    hides = {CODES[warning.code].hides_fusion for warning in trace.profile.warnings}
    replays = LaunchKind.GRAPH in trace.profile.trace.launches.kind
    return "always" in hides or (replays and "under graphs" in hides)
