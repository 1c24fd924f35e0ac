"""The tables of a comparison: their columns, and their rows within a scope."""

from __future__ import annotations

from collections.abc import Iterator

from kernelpair.model.comparison import Comparison, PhaseComparison
from kernelpair.reports import rows
from kernelpair.reports.choices import Scope
from kernelpair.reports.filtering import matches
from kernelpair.reports.rows import Row
from kernelpair.support.errors import InputError

MEASURES = ("kernel", "busy", "exposed_communication", "copies", "idle", "step")

_TIMES = "a_us b_us gap_us ratio a_spread_us b_spread_us within_noise"
_TOTAL = f"name {_TIMES} a_calls b_calls a_kernels b_kernels pairs"
_PAIR = (
    f"op role {_TIMES} a_kernels b_kernels a_kernel_calls b_kernel_calls a_calls b_calls a_call_us"
    " b_call_us a_throughput a_throughput_unit a_throughput_note b_throughput b_throughput_unit"
    " b_throughput_note match confidence reason fusion_note"
)
PHASE_TABLES = {
    "summary": f"measure {_TIMES} outcome like_for_like verdict caveat",
    "causes": _TOTAL,
    "operations": _TOTAL,
    "layers": f"stack layer kind a_index b_index {_TIMES} outlier",
    "pairs": f"stack layer pair {_PAIR}",
    "typical_pairs": f"stack layer kind repeats {_PAIR} pairs",
    "fusion": f"kind what fused_trace {_TIMES} fused_kernels unfused_kernels where message pairs",
    "same_kernels": f"name op {_TIMES} a_calls b_calls a_call_us b_call_us call_ratio"
    " shapes_agree where pairs",
    "opportunities": "trace pattern instances time_us saving_us speedup basis measured_fused_us"
    " operations inputs output dtype dataflow signature where remedy pairs",
    "kernels": "trace name op library time_us calls call_us full_name",
}
TRACE_TABLES = {
    "steps": "trace step phase kernels counted set_aside kernel_us busy_us idle_us"
    " exposed_communication_us copies_us step_us batch tokens label",
    "ranks": "trace rank device gpu kernels compute_us exposed_communication_us idle_us chosen"
    " straggler path",
    "warnings": "code severity trace message suggestion step",
}
# Beside those that start with `b_`, the columns that mean nothing for one trace alone.
_COMPARING = frozenset(
    {"gap_us", "ratio", "within_noise", "match", "confidence", "reason", "fusion_note"}
    | {"like_for_like", "measured_fused_us"}
)


def applies(column: str, comparison: Comparison) -> bool:
    return comparison.b is not None or not (column.startswith("b_") or column in _COMPARING)


def columns(table: str, comparison: Comparison) -> list[str]:
    names = (PHASE_TABLES | TRACE_TABLES)[table].split()
    return [name for name in names if applies(name, comparison)]


def phases_in(comparison: Comparison, scope: Scope) -> tuple[PhaseComparison, ...]:
    phases = tuple(phase for phase in comparison.phases if scope.phase in (None, phase.name))
    if not phases:
        names = ", ".join(phase.name for phase in comparison.phases)
        raise InputError(scope.phase, "No such phase was compared.", f"Use one of {names}.")
    return phases


def phase_rows(
    table: str, comparison: Comparison, phase: PhaseComparison, scope: Scope
) -> Iterator[Row]:
    """The rows of one of PHASE_TABLES, less the `phase` column."""
    text, verdict = scope.filter, phase.verdict
    match table:
        case "summary":
            for measure in MEASURES:
                yield {
                    "measure": measure,
                    **rows.times_row(getattr(phase.times, measure)),
                    "outcome": verdict.outcome,
                    "like_for_like": verdict.like_for_like,
                    "verdict": verdict.text,
                    "caveat": verdict.caveat,
                }
        case "causes" if verdict.outcome != "withheld":  # no gap to trust, so none to explain
            yield from (rows.total_row(phase, t) for t in phase.causes if matches(text, t))
        case "operations":
            yield from (rows.total_row(phase, t) for t in phase.operations if matches(text, t))
        case "layers":
            yield from (rows.layer_row(phase, x) for x in phase.layers if matches(text, x))
        case "pairs":
            for layer in phase.layers if scope.layer is None else (scope.layer,):
                yield from (rows.pair_row(phase, layer, p) for p in layer.pairs if matches(text, p))
        case "typical_pairs":
            for layer in (layer for stack in phase.stacks for layer in stack.typical):
                pairs = (pair for pair in layer.pairs if matches(text, pair))
                yield from (rows.typical_pair_row(phase, layer, pair) for pair in pairs)
        case "fusion":
            yield from (rows.fusion_row(x) for x in phase.fusion if matches(text, x))
        case "same_kernels":
            yield from (rows.same_kernel_row(x) for x in phase.same_kernels if matches(text, x))
        case "opportunities":
            yield from (rows.opportunity_row(x) for x in phase.opportunities if matches(text, x))
        case "kernels":
            for side in comparison.traces:
                kernels = rows.kernel_rows(phase, side)
                yield from (row for row in kernels if matches(text, row["name"], row["op"]))


def trace_rows(table: str, comparison: Comparison, scope: Scope) -> Iterator[Row]:
    """The rows of one of TRACE_TABLES, which no choice of phase narrows."""
    text = scope.filter
    if table == "warnings":
        # A filter on another table must not hide a reason to doubt that table.
        text = text if scope.table == "warnings" else ""
        yield from (rows.warning_row(w) for w in comparison.warnings if matches(text, w))
        return
    for side, trace in comparison.traces.items():
        if table == "ranks":
            yield from (rows.rank_row(side, r) for r in trace.profile.ranks if matches(text, r))
        else:
            steps = zip(trace.profile.steps, trace.set_aside, strict=True)
            yield from (rows.step_row(side, trace, s) for s, why in steps if matches(text, s, why))
