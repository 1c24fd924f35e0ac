"""docs/python.md is the public API: no more and no less."""

import asyncio
import inspect
import re
import shutil
from pathlib import Path

import kernelpair

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/python.md").read_text(encoding="utf-8")
ROWS = [line[2:-2].split(" | ") for line in PAGE.splitlines() if line.startswith("| ")]
CALLS = {row[0][1:].partition("(")[0]: row[0].strip("`") for row in ROWS if row[0].endswith(")`")}
FOR_THE_APP = ("scope", "width")  # arguments of render and export
A, B = (ROOT / f"sample_traces/pairs/{name}.json.gz" for name in ("mamba_amd", "mamba_nvidia"))


def fields(title):
    """The words in backticks in that row, less the remarks in brackets."""
    (row,) = (row for row in ROWS if row[0] == title)
    return re.findall(r"`([a-z_]+)`", re.sub(r"\(.*?\)", "", row[1]))


def test_it_names_all_that_is_exported():
    classes = {row[0].strip("`") for row in ROWS if re.fullmatch(r"`[A-Z]\w+`", row[0])}
    assert {*CALLS, *classes, "InputError"} == set(kernelpair.__all__)


def test_its_signatures_are_the_real_ones():
    for name, written in CALLS.items():
        parameters = inspect.signature(getattr(kernelpair, name)).parameters.values()
        public = (x for x in parameters if x.name not in FOR_THE_APP)
        bare = inspect.Signature([x.replace(annotation=x.empty) for x in public])
        assert name + str(bare).replace(repr(kernelpair.Options()), "Options()") == written


def test_its_events_and_results_have_their_fields():
    async def stream():
        return {f"`{type(event).__name__}`": event async for event in kernelpair.stream(A, B)}

    events = asyncio.run(stream())
    result, trend = events["`Finished`"].comparison, kernelpair.trend([A])
    phase = result.phases[0]
    objects = {
        "`Comparison`": result,
        "an iteration or a phase": result.judged[0],
        "a phase, also": phase,
        "a row of the ledger": phase.ledger[0],
        "`verdict`": result.verdict,
        "their `times`": phase.times,
        "a pair of times": phase.times.wall,
        "a layer": phase.layers[1],
        "a pair": phase.layers[1].pairs[0],
        "an operation or a cause": phase.causes[0],
        "a trend": trend,
        "one of its runs": trend.runs[0],
        "a warning": result.warnings[0],
    }
    titles = [row[0] for row in ROWS]
    assert titles[titles.index("Object") + 1 :] == list(objects)
    events = {x: events[x] for x in titles[titles.index("Event") + 1 : titles.index("Object")]}
    for title, value in (objects | events).items():
        assert fields(title) and all(hasattr(value, x) for x in fields(title)), title


def test_its_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(A, "before.json.gz")
    shutil.copy(B, "after.json.gz")
    exec(re.search(r"(?s)```python\n(.*?)```", PAGE)[1])
    assert "faster" in capsys.readouterr().out and Path("report.md").exists()
