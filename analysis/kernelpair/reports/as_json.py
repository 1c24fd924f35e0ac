"""The comparison as JSON. schema.json, beside this file, is generated from the fields."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from types import SimpleNamespace
from typing import Any

import msgspec

from kernelpair.model.comparison import Comparison, Judged, PhaseComparison, Verdict
from kernelpair.model.pairs import Times
from kernelpair.reports.choices import iteration_listings, phases_in
from kernelpair.support.text import four_places, printable
from kernelpair.tables import TABLES
from kernelpair.tables.core.common import TIMES
from kernelpair.tables.core.kinds import COUNT, FLAG, INDEX, TEXT, Kind, list_of, maybe
from kernelpair.tables.core.table import Field, Listing, Scope, Table, columns_of
from kernelpair.tables.summary import MEASURES, OUTCOME

# Fields may be added within a version. Removing one, or changing its meaning, raises it.
SCHEMA_VERSION = 1
_ROWS_AT_ONCE = 256
_NESTED = dict, list, Iterator
_ENCODER = msgspec.json.Encoder(enc_hook=lambda number: number.item())  # of numpy

# The parts of the report that are no table.
VERDICT = (
    Field("outcome", OUTCOME, "withheld: the times cannot be trusted. single: one trace alone."),
    Field("text", TEXT, "The verdict in words."),
    Field("caveat", TEXT, "What must be read with it, or empty."),
    Field("like_for_like", FLAG, "False where the models or the workloads differ."),
    Field("phase", TEXT, "What was judged: a phase, or in training an iteration."),
)
SCOPE = (
    Field("phase", maybe(TEXT), "Only this phase."),
    Field("table", maybe(TEXT), "Only this table."),
    Field("layer", maybe(TEXT), "Only this layer's pairs.", get=lambda s: s.layer and s.layer.name),
    Field("filter", TEXT, "Only rows that hold these words.", get=lambda s: printable(s.filter)),
)
PROFILE = (
    Field("name", TEXT, "The file's name.", get=lambda profile: printable(profile.name)),
    Field("path", TEXT, "The file.", get=lambda profile: printable(profile.trace.path)),
    Field("format", TEXT, "Its format, in words.", get="trace.format"),
    Field("gpu", TEXT, "The GPU's name.", get="trace.device.label"),
    Field("vendor", TEXT, "NVIDIA, AMD, another maker, or empty.", get="trace.device.vendor"),
    Field("runtime", TEXT, "Such as CUDA 12.4, or empty.", get="trace.device.runtime"),
    Field("device", INDEX, "The index of the GPU that was used.", get="trace.device.index"),
    Field("rank", maybe(INDEX), "The rank that was used, where the file says.", get="trace.rank"),
    Field("architecture", TEXT, "Such as transformer, MoE or unknown.", get="architecture.name"),
    Field("architecture_evidence", list_of(TEXT), "Its kernels.", get="architecture.evidence"),
    Field("stack_sizes", list_of(COUNT), "The layers in each stack of a typical step."),
    Field("layer_source", TEXT, "What the layers were found from."),
    Field("step_source", TEXT, "What the steps were found from."),
    Field("gpu_events", COUNT, "Kernels, memcpys and memsets.", get=lambda p: len(p.trace.events)),
)
COUNTED = (
    Field("counted_gpu_events", COUNT, "Those compared.", get=lambda t: int(t.counted.sum())),
    Field("steps", COUNT, "All steps.", get=lambda trace: len(trace.set_aside)),
    Field("counted_steps", COUNT, "Those compared.", get=lambda trace: trace.set_aside.count("")),
    Field(
        "set_aside",
        Kind("object"),
        "The number of the other steps, by reason.",
        get=lambda trace: dict(Counter(filter(None, trace.set_aside))),
    ),
)
PHASE = (
    Field("name", TEXT, "Such as decode."),
    Field("a_steps", COUNT, "Counted steps of A.", get=lambda phase: len(phase.steps_a)),
    Field("b_steps", COUNT, "Counted steps of B.", get=lambda phase: len(phase.steps_b)),
)
STACK = (
    Field("name", TEXT, "As in the stack field of layers."),
    Field("a_layers", COUNT, "Its layers in A.", get="layers_a"),
    Field("b_layers", COUNT, "Its layers in B.", get="layers_b"),
    *TIMES,
)


def write(comparison: Comparison, scope: Scope) -> Iterator[str]:
    def read(fields: Iterable[Field], item: object) -> dict[str, Any]:
        return {f.name: rounded(f.read(item)) for f in fields if f.applies(comparison)}

    def times(each: Times) -> dict[str, Any]:
        return read(TIMES, SimpleNamespace(times=each))

    def verdict(verdict: Verdict) -> dict[str, Any]:
        return read(VERDICT, verdict) | {"wall": times(verdict.wall)}

    def judged(each: Judged) -> dict[str, Any]:
        measures = {name: times(getattr(each.times, name)) for name in MEASURES}
        return read(PHASE, each) | {"verdict": verdict(each.verdict), "times": measures}

    def of_phase(phase: PhaseComparison) -> dict[str, Any]:
        return {
            **judged(phase),
            "stacks": [read(STACK, stack) for stack in phase.stacks],
            **_tables(Listing(t, comparison, phase, scope) for t in tables if t.per_phase),
        }

    phases, tables = phases_in(comparison, scope), [t for t in TABLES.values() if _wanted(t, scope)]
    whole = iteration_listings(comparison, scope)
    iteration = whole and judged(whole[0].judged) | _tables(x for x in whole if x.table in tables)
    report = {
        "schema_version": SCHEMA_VERSION,
        "verdict": verdict(phases[0].verdict if scope.phase else comparison.verdict),
        "scope": read(SCOPE, scope),
        "traces": {
            side: read(PROFILE, trace.profile) | read(COUNTED, trace)
            for side, trace in comparison.traces.items()
        },
        **_tables(Listing(t, comparison, phases[0], scope) for t in tables if not t.per_phase),
        **({"iteration": iteration} if iteration else {}),
        "phases": [of_phase(phase) for phase in phases],
    }
    yield from lines(report, "")
    yield "\n"


def _wanted(table: Table, scope: Scope) -> bool:
    if scope.table == table.name:
        return table.in_json != "never"
    return table.in_json == "always" or (table.in_json == "usual" and not scope.table)


def _tables(listings: Iterable[Listing]) -> dict[str, Any]:
    return {of.table.name: _rows(of) for of in listings}


def _rows(of: Listing) -> Iterator[str]:
    """Their JSON, one to a line. A batch at a time, since there may be a row for each kernel."""
    fields, rows = of.table.data(of.comparison), of.rows()
    record = msgspec.defstruct("Record", [field.name for field in fields], gc=False)
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        unknown = [None] * len(batch)
        columns = [
            four_places(column) if field.kind.json == "number" and column != unknown else column
            for field, column in zip(fields, columns_of(batch, fields), strict=True)
        ]
        yield _ENCODER.encode_lines(map(record, *columns)).decode()[:-1]


def rounded(value: object) -> object:
    """An infinite ratio stays, and is written as null."""
    return four_places([value])[0]


def lines(value: object, indent: str) -> Iterator[str]:
    """Indented down to the rows, then one row a line: small, and easy to grep and to diff."""
    inner = indent + "  "
    if isinstance(value, list | Iterator):
        before = "["
        for item in value:
            yield f"{before}\n{inner}"
            if isinstance(item, str):  # rows that are JSON already
                yield item.replace("\n", f",\n{inner}")
            else:
                yield from lines(item, inner) if "stacks" in item else (_dumps(item),)
            before = ","
        yield "[]" if before == "[" else f"\n{indent}]"
    elif isinstance(value, dict) and any(isinstance(x, _NESTED) for x in value.values()):
        for position, (key, item) in enumerate(value.items()):
            yield f"{',' if position else '{'}\n{inner}{_dumps(key)}: "
            yield from lines(item, inner)
        yield f"\n{indent}}}"
    else:
        yield _dumps(value)


def _dumps(value: object) -> str:
    return _ENCODER.encode(value).decode()
