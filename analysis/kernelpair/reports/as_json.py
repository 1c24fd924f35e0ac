"""The comparison as JSON. schema.json, beside this file, describes every field."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict

import orjson

from kernelpair.model.comparison import ComparedTrace, Comparison, PhaseComparison
from kernelpair.reports import tables
from kernelpair.reports.choices import Scope
from kernelpair.reports.rows import Row, times_row
from kernelpair.support.text import printable

# Fields may be added within a version. Removing one, or changing its meaning, raises it.
SCHEMA_VERSION = 1


def write(comparison: Comparison, scope: Scope) -> Iterator[str]:
    phases = tables.phases_in(comparison, scope)
    report: Row = {
        "schema_version": SCHEMA_VERSION,
        "verdict": asdict(phases[0].verdict),
        "scope": {
            "phase": scope.phase,
            "table": scope.table,
            "layer": scope.layer.name if scope.layer else None,
            "filter": printable(scope.filter),
        },
        "traces": {side: _trace(trace) for side, trace in comparison.traces.items()},
    }
    # Steps come only when asked for: there may be thousands, and `traces` sums them up.
    for table in tables.TRACE_TABLES:
        if table in ("warnings", scope.table or "ranks"):
            report[table] = _table(table, comparison, tables.trace_rows(table, comparison, scope))
    report["phases"] = [_phase(comparison, phase, scope) for phase in phases]
    yield from _lines(report, "")
    yield "\n"


def _trace(trace: ComparedTrace) -> Row:
    profile, device = trace.profile, trace.profile.trace.device
    return {
        "name": printable(profile.name),
        "path": printable(profile.trace.path),
        "format": profile.trace.format,
        "gpu": device.label,
        "vendor": device.vendor,
        "runtime": device.runtime,
        "device": device.index,
        "rank": profile.trace.rank,
        "architecture": profile.architecture.name,
        "architecture_evidence": profile.architecture.evidence,
        "stack_sizes": profile.stack_sizes,
        "layer_source": profile.layer_source,
        "step_source": profile.step_source,
        "gpu_events": len(profile.trace.events),
        "counted_gpu_events": int(trace.counted.sum()),
        "steps": len(profile.steps),
        "counted_steps": trace.set_aside.count(""),
        "set_aside": dict(Counter(filter(None, trace.set_aside))),
    }


def _phase(comparison: Comparison, phase: PhaseComparison, scope: Scope) -> Row:
    def fields(row: Row) -> Row:
        return _fields(row, [name for name in row if tables.applies(name, comparison)])

    result = fields({"name": phase.name, "a_steps": len(phase.steps_a)})
    result |= fields({"b_steps": len(phase.steps_b), "verdict": asdict(phase.verdict)})
    result["times"] = {m: fields(times_row(getattr(phase.times, m))) for m in tables.MEASURES}
    result["stacks"] = [
        fields(
            {"name": s.name, "a_layers": s.layers_a, "b_layers": s.layers_b} | times_row(s.times)
        )
        for s in phase.stacks
    ]
    for table in tables.PHASE_TABLES:
        if table != "summary" and scope.table in (None, table):
            rows = tables.phase_rows(table, comparison, phase, scope)
            result[table] = _table(table, comparison, rows)
    return result


def _table(table: str, comparison: Comparison, rows: Iterable[Row]) -> list[Row]:
    columns = tables.columns(table, comparison)
    return [_fields(row, columns) for row in rows]


def _fields(row: Row, columns: list[str]) -> Row:
    """Rounded. An infinite ratio stays, since orjson writes it as null."""
    return {
        name: round(float(value), 4) + 0.0 if isinstance(value := row[name], float) else value
        for name in columns
    }


def _lines(value: object, indent: str) -> Iterator[str]:
    """Indented down to the rows, then one row a line: small, and easy to grep and to diff."""
    inner = indent + "  "
    if isinstance(value, list) and value:
        for position, item in enumerate(value):
            yield f"{',' if position else '['}\n{inner}"
            yield from _lines(item, inner) if "verdict" in item else (_dumps(item),)
        yield f"\n{indent}]"
    elif isinstance(value, dict) and any(isinstance(item, dict) for item in value.values()):
        for position, (key, item) in enumerate(value.items()):
            yield f"{',' if position else '{'}\n{inner}{_dumps(key)}: "
            yield from _lines(item, inner)
        yield f"\n{indent}}}"
    else:
        yield _dumps(value)


def _dumps(value: object) -> str:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()
