import json
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest

import kernelpair
from docs import make_fields
from kernelpair.reports import TABLES, Scope, render
from sample_traces.generator import Model, write_trace


def closed(schema):
    """The schema lets later versions add fields; today's must all be described."""
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if "properties" in schema else {}
    return {key: closed(value) for key, value in schema.items()} | extra


SCHEMA = json.loads((files("kernelpair.reports") / "schema.json").read_text(encoding="utf-8"))
VALIDATOR = jsonschema.Draft202012Validator(closed(SCHEMA))


def report(comparison, **scope):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    text = "".join(render(comparison, "json", scope=Scope(**scope)))
    return json.loads(text, parse_constant=refuse)


def test_the_schema_and_the_manual_follow_the_declarations():
    remedy = "Run: python docs/make_fields.py"
    assert make_fields.SCHEMA.read_text("utf-8") == make_fields.schema(), remedy
    assert make_fields.MANUAL.read_text("utf-8") == make_fields.manual(), remedy
    assert all(f"| `{name}` |" in make_fields.manual() for name in TABLES)


def test_a_new_table_is_in_every_format(training, new_table):
    for format in ("text", "md", "html"):
        assert "Heaviest work" in "".join(render(training, format))
        assert "1.50 ms" in "".join(render(training, format, table="heaviest"))
    rows = "".join(render(training, "csv", table="heaviest")).splitlines()
    assert rows[:2] == ["phase,name,time_us,pairs", "iteration,everything,1500,"]
    assert rows[2].startswith(f"{training.phases[0].name},gemm,")
    found = report(training)
    jsonschema.validate(found, closed(json.loads(make_fields.schema())))
    assert found["iteration"]["heaviest"][0]["time_us"] == 1500
    assert found["phases"][0]["heaviest"][0]["name"] == "gemm"
    assert "| `heaviest` | heavy operation |" in make_fields.manual()


def test_a_report_of_the_first_release_follows_the_schema():
    VALIDATOR.validate(json.loads(Path(__file__).with_name("released_report.json").read_text()))


def test_the_iteration_has_its_verdict_and_a_ledger_that_adds_up(training):
    found = report(training)
    whole = found["iteration"]
    assert whole["verdict"] == found["verdict"] and whole["verdict"]["phase"] == "iteration"
    total = sum(row["a_us"] for row in whole["ledger"])
    assert total == pytest.approx(whole["times"]["wall"]["a_us"], abs=0.01)


def test_the_schema_is_valid():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)


def test_reports_follow_the_schema(any_comparison):
    VALIDATOR.validate(report(any_comparison))


@pytest.mark.parametrize("table", [table for table in TABLES if table != "launches"])
def test_one_table_comes_with_the_verdict_and_the_warnings(fusing, table):
    found = report(fusing, table=table)
    VALIDATOR.validate(found)
    assert found["verdict"]["text"] == fusing.phases[0].verdict.text
    held = {*found, *found["phases"][0]} & set(TABLES)
    assert held == {table, "warnings"} - {"summary"}


def test_numbers_are_those_of_the_comparison(serving):
    for found, phase in zip(report(serving)["phases"], serving.phases, strict=True):
        busy = found["times"]["busy"]
        assert busy["a_us"] == pytest.approx(phase.times.busy.a_us, abs=1e-4)
        assert busy["gap_us"] == pytest.approx(busy["a_us"] - busy["b_us"], abs=1e-3)
        assert busy["ratio"] == pytest.approx(busy["a_us"] / busy["b_us"], abs=1e-4)
        assert (found["a_steps"], found["b_steps"]) == (len(phase.steps_a), len(phase.steps_b))


def test_an_infinite_ratio_is_null(hostile):
    pairs = report(hostile)["phases"][0]["pairs"]
    assert {pair["ratio"] for pair in pairs if pair["match"] == "only_a"} == {None}


def test_findings_and_throughput_are_there(fusing):
    phase = report(fusing)["phases"][0]
    assert phase["fusion"] and phase["same_kernels"] and phase["opportunities"]
    assert {p["a_throughput_unit"] for p in phase["pairs"]} >= {"TFLOP/s", "GB/s"}


def test_a_withheld_verdict_has_no_causes(withheld):
    assert withheld.phases[0].causes
    assert report(withheld)["phases"][0]["causes"] == []


def test_size_does_not_grow_with_the_steps(tmp_path):
    def size(steps):
        path = write_trace(tmp_path / f"{steps}.json", [Model(layers=2).step()] * steps)
        return len("".join(render(kernelpair.compare(path, path), "json")))

    assert size(200) < 1.05 * size(10)


@pytest.mark.parametrize(
    ("a", "b"),
    [("kineto/bert_h100.json.gz", "kineto/bert_mi300x.json.gz"), ("dlrm_8_ranks", None)],
)
def test_reports_of_real_traces_follow_the_schema(real_traces, a, b):
    VALIDATOR.validate(report(kernelpair.compare(real_traces / a, b and real_traces / b)))
