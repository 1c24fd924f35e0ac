import csv
import json
import re
from collections import Counter

import pytest

import kernelpair
from kernelpair.reports import TABLES, Scope, render
from sample_traces.generator import Model, write_trace


def table(comparison, name, **scope):
    text = "".join(render(comparison, "csv", scope=Scope(table=name, **scope)))
    return list(csv.DictReader(text.splitlines(), strict=True))


def header(comparison, name):
    return next(render(comparison, "csv", table=name)).strip().split(",")


def added_up(rows, key, column):
    sums = Counter()
    for row in rows:
        sums[key(row)] += float(row[column])
    return sums


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("launches", "trace kind start_us duration_us name op step phase layer pair counted"),
        ("warnings", "code severity trace message suggestion"),
        ("opportunities", "trace pattern instances time_us saving_us"),
        ("steps", "trace step phase kernels counted"),
    ],
)
def test_promised_columns_come_first(serving, name, columns):
    assert header(serving, name)[: len(columns.split())] == columns.split()


def test_every_row_fills_its_header(any_comparison):
    for name in TABLES:
        for row in table(any_comparison, name):
            assert None not in row and None not in row.values()


@pytest.mark.parametrize("column", ["a_us", "b_us"])
def test_pairs_add_up_to_layers_and_layers_to_busy_time(serving, column):
    def place(row):
        return row["phase"], row["stack"], row["layer"]

    layers = table(serving, "layers")
    by_pairs = added_up(table(serving, "pairs"), place, column)
    assert by_pairs == pytest.approx(added_up(layers, place, column), abs=0.01)
    summary = table(serving, "summary")
    busy = {row["phase"]: float(row[column]) for row in summary if row["measure"] == "busy"}
    assert added_up(layers, lambda row: row["phase"], column) == pytest.approx(busy, abs=0.01)


def test_launches_join_the_pairs_and_the_steps(serving):
    launches = table(serving, "launches")
    assert len(launches) == sum(len(t.profile.trace.events) for t in serving.traces.values())
    pairs = {row["pair"]: row for row in table(serving, "pairs")}
    steps = {(row["trace"], row["step"]): row for row in table(serving, "steps")}
    assert {row["pair"] for row in launches if row["counted"] == "1"} == set(pairs)
    for row in launches:
        step = steps[row["trace"], row["step"]]
        assert row["phase"] == step["phase"]
        if row["counted"] == "1":
            assert step["counted"] == "1" and not step["set_aside"]
            assert row["layer"] in ("", pairs[row["pair"]]["layer"])
    assert {bool(step["set_aside"]) for step in steps.values() if step["counted"] == "0"} == {True}


def test_launch_times_are_exact_beyond_what_a_float_holds(tmp_path):
    events = [
        {"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": ts, "dur": 1.005}
        for ts in (1_700_000_000_000_001, 1_700_000_000_000_011)
    ]
    (tmp_path / "a.json").write_text(json.dumps({"traceEvents": events}))
    comparison = kernelpair.compare(tmp_path / "a.json")
    starts = comparison.a.profile.trace.events.start
    starts.setflags(write=True)
    starts[:] = [-1_005, 1_700_000_000_000_011_007]
    rows = table(comparison, "launches")
    assert [(row["start_us"], row["duration_us"]) for row in rows] == [
        ("-1.005", "1.005"),
        ("1700000000000011.007", "1.005"),
    ]


def test_launches_are_streamed(tmp_path):
    steps = [Model(layers=8).step()] * 120
    comparison = kernelpair.compare(write_trace(tmp_path / "a.json", steps))
    lines = [piece.count("\n") for piece in render(comparison, "csv", table="launches")]
    assert sum(lines) == 1 + sum(map(len, steps))
    assert max(lines) < sum(lines) / 2


def test_no_cell_is_a_formula_and_negative_numbers_stay_numbers(hostile):
    for name in TABLES:
        for row in table(hostile, name):
            for column, cell in row.items():
                if column != "gap_us":
                    assert not re.search(r"(^|;)\s*[=+\-@]|\x1b", cell), (name, column)
    assert {"'=cmd|' /C calc'!A0", "'-2+3"} <= {r["name"] for r in table(hostile, "launches")}
    assert min(float(row["gap_us"]) for row in table(hostile, "pairs")) < 0


def test_an_infinite_ratio_reads_as_a_float(hostile):
    assert {r["ratio"] for r in table(hostile, "pairs") if r["match"] == "only_a"} == {"inf"}


def test_one_trace_has_no_columns_about_b(alone):
    columns = {column for name in TABLES for column in header(alone, name)}
    assert "a_us" in columns
    assert not {c for c in columns if c.startswith("b_") or c in ("gap_us", "ratio", "match")}


def test_a_scope_keeps_one_phase_one_layer_and_the_rows_that_match(serving):
    phase = serving.phases[-1]
    layer = next(layer for layer in phase.layers if layer.index_a == 5)
    rows = table(serving, "pairs", phase=phase.name, layer=layer, filter="QKV gemm")
    assert [(r["phase"], r["layer"], r["role"]) for r in rows] == [(phase.name, "5", "qkv")]
    typical = phase.stacks[0].typical[0]
    assert len(table(serving, "pairs", phase=phase.name, layer=typical)) == len(typical.pairs)


def test_steps_are_filtered_by_why_they_were_set_aside(serving):
    reason = next(filter(None, serving.a.set_aside))
    assert {row["set_aside"] for row in table(serving, "steps", filter=reason)} == {reason}
