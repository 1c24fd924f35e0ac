"""One row for each thing in a comparison. The keys are the field names of CSV and JSON."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from kernelpair.findings.throughput import throughput
from kernelpair.model.comparison import ComparedTrace, PhaseComparison, Total
from kernelpair.model.findings import FusionDifference, Opportunity, SameKernel
from kernelpair.model.pairs import KernelUse, Layer, Pair, Times
from kernelpair.model.problems import SIDES, Side, TraceWarning
from kernelpair.model.profile import Step
from kernelpair.model.trace import RankTimes
from kernelpair.support.text import printable

Row = dict[str, Any]


def times_row(times: Times) -> Row:
    return {
        "a_us": times.a_us,
        "b_us": times.b_us,
        "gap_us": times.gap_us,
        "ratio": times.ratio,
        "a_spread_us": times.a_spread_us,
        "b_spread_us": times.b_spread_us,
        "within_noise": bool(times.within_noise),
    }


def total_row(phase: PhaseComparison, total: Total) -> Row:
    pairs = [place[1] for place in map(phase.find, total.pairs) if place]
    return {
        "name": total.name,
        **times_row(total.times),
        "a_calls": total.calls_a,
        "b_calls": total.calls_b,
        "a_kernels": _by_time(use for pair in pairs for use in pair.a),
        "b_kernels": _by_time(use for pair in pairs for use in pair.b),
        "pairs": total.pairs,
    }


def layer_row(phase: PhaseComparison, layer: Layer) -> Row:
    return {
        **_place(phase, layer),
        "kind": layer.kind,
        "a_index": layer.index_a,
        "b_index": layer.index_b,
        **times_row(layer.times),
        "outlier": bool(layer.outlier),
    }


def pair_row(phase: PhaseComparison, layer: Layer, pair: Pair) -> Row:
    row = {
        **_place(phase, layer),
        "pair": pair.id,
        "op": pair.op,
        "role": pair.role,
        **times_row(pair.times),
        "match": pair.match,
        "confidence": pair.confidence,
        "reason": pair.reason,
        "fusion_note": phase.note(pair),
    }
    for side, uses in zip(SIDES, (pair.a, pair.b), strict=True):
        calls = sum(use.calls for use in uses)
        achieved = throughput(pair, side) if uses else None
        row[f"{side}_kernels"] = [use.site.kernel.short_name for use in uses]
        row[f"{side}_kernel_calls"] = [round(float(use.calls), 4) for use in uses]
        row[f"{side}_calls"] = calls
        row[f"{side}_call_us"] = sum(u.calls * u.call_us for u in uses) / calls if calls else None
        row[f"{side}_throughput"] = achieved.value if achieved else None
        row[f"{side}_throughput_unit"] = achieved.unit if achieved else None
        row[f"{side}_throughput_note"] = achieved.note if achieved else ""
    return row


def typical_pair_row(phase: PhaseComparison, layer: Layer, pair: Pair) -> Row:
    row = pair_row(phase, layer, pair)
    del row["pair"]  # no launch carries a typical pair's id
    return {**row, "kind": layer.kind, "repeats": layer.repeats, "pairs": pair.members}


def fusion_row(found: FusionDifference) -> Row:
    return {
        "kind": found.kind,
        "what": found.what,
        "fused_trace": found.fused_side,
        **times_row(found.times),
        "fused_kernels": found.fused_kernels,
        "unfused_kernels": found.unfused_kernels,
        "where": found.where,
        "message": found.message,
        "pairs": found.pairs,
    }


def same_kernel_row(same: SameKernel) -> Row:
    return {
        "name": same.name,
        "op": same.op,
        **times_row(same.times),
        "a_calls": same.calls_a,
        "b_calls": same.calls_b,
        "a_call_us": same.call_a_us,
        "b_call_us": same.call_b_us,
        "call_ratio": same.call_ratio,
        "shapes_agree": same.shapes_agree,
        "where": same.where,
        "pairs": same.pairs,
    }


def opportunity_row(found: Opportunity) -> Row:
    return {
        "trace": found.trace,
        "pattern": found.pattern,
        "instances": found.instances,
        "time_us": found.time_us,
        "saving_us": found.saving_us,
        "speedup": found.speedup,
        "basis": found.basis,
        "measured_fused_us": found.measured_fused_us,
        "operations": found.operations,
        "inputs": found.inputs,
        "output": found.output,
        "dtype": found.dtype,
        "dataflow": found.dataflow,
        "signature": found.signature,
        "where": found.where,
        "remedy": found.remedy,
        "pairs": found.pairs,
    }


def kernel_rows(phase: PhaseComparison, side: Side) -> list[Row]:
    """The distinct kernels of one trace, the one with the most time first."""
    found: dict[tuple[str, str], list[KernelUse]] = {}
    for layer in phase.layers:
        for pair in layer.pairs:
            for use in pair.a if side == "a" else pair.b:
                found.setdefault((use.site.kernel.name, use.site.kernel.op), []).append(use)
    rows: list[Row] = []
    for (name, op), uses in found.items():
        kernel, calls = uses[0].site.kernel, sum(use.calls for use in uses)
        rows.append(
            {
                "trace": side,
                "name": kernel.short_name,
                "op": op,
                "library": kernel.library,
                "time_us": sum(use.time_us for use in uses),
                "calls": calls,
                "call_us": sum(use.calls * use.call_us for use in uses) / calls if calls else None,
                "full_name": name,
            }
        )
    return sorted(rows, key=lambda row: -row["time_us"])


def step_row(side: Side, trace: ComparedTrace, step: Step) -> Row:
    reason = trace.set_aside[step.index]
    return {
        "trace": side,
        "step": step.index,
        "phase": step.phase,
        "kernels": step.kernels,
        "counted": not reason,
        "set_aside": reason,
        "kernel_us": step.kernel_us,
        "busy_us": step.busy_us,
        "idle_us": max(step.wall_us - step.busy_us, 0.0),
        "exposed_communication_us": step.exposed_communication_us,
        "copies_us": step.copy_us,
        "step_us": step.wall_us,
        "batch": step.batch,
        "tokens": step.tokens,
        "label": step.label,
    }


def rank_row(side: Side, rank: RankTimes) -> Row:
    return {
        "trace": side,
        "rank": rank.rank,
        "device": rank.device.index,
        "gpu": rank.device.label,
        "kernels": rank.kernels,
        "compute_us": rank.compute_us,
        "exposed_communication_us": rank.communication_us,
        "idle_us": rank.idle_us,
        "chosen": bool(rank.chosen),
        "straggler": bool(rank.straggler),
        "path": printable(rank.path),
    }


def warning_row(warning: TraceWarning) -> Row:
    return {
        "code": warning.code,
        "severity": warning.severity,
        "trace": warning.trace,
        "message": warning.message,
        "suggestion": warning.suggestion,
        "step": warning.step,
    }


def _place(phase: PhaseComparison, layer: Layer) -> Row:
    stack = None if layer.stack is None else phase.stacks[layer.stack].name
    return {"stack": stack, "layer": layer.name}


def _by_time(uses: Iterable[KernelUse]) -> list[str]:
    times: dict[str, float] = {}
    for use in uses:
        name = use.site.kernel.short_name
        times[name] = times.get(name, 0) + use.time_us
    return sorted(times, key=times.__getitem__, reverse=True)
