import csv
import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from kernelpair import Options, TraceInput
from kernelpair_tui.cli import commands
from sample_traces.generator import Model, slowed, write_trace


@pytest.fixture
def opened(command, monkeypatch):
    """What the interface would be started with, on a terminal."""
    calls = []
    launch = SimpleNamespace(run_app=lambda *given: calls.append(given[:3]) or 0)
    monkeypatch.setitem(sys.modules, "kernelpair_tui.app.launch", launch)
    monkeypatch.setattr(commands, "terminal_width", lambda _: 80)
    monkeypatch.setenv("TERM", "xterm")

    def run(*args):
        assert command(*args).returncode == 0
        return calls.pop()

    return run


def test_no_trace_one_trace_or_two_open_the_interface(opened):
    assert opened() == (None, None, Options())
    assert opened("a.json") == (TraceInput("a.json"), None, Options())
    assert opened("./report", "b") == (TraceInput("./report"), TraceInput("b"), Options())


def test_the_demo_opens_installed_traces(opened):
    a, b, options = opened("demo", "--phase", "decode")
    assert Path(a.path).is_file() and Path(b.path).is_file() and options.phase == "decode"


def test_a_and_b_can_be_given_different_depths(opened):
    assert opened("a", "b", "--layers", "24,36")[2].layers == (24, 36)
    assert opened("a", "b", "--layers", ",36")[2].layers == (None, 36)


def test_every_option_arrives_wherever_it_stands(opened):
    words = (
        "--phase decode a --steps 2-5 --rank 1 b --device ,3 --rules x --rules y --layers 4 -j 2"
        " --layer-marker rope --execution-trace p --execution-trace q --min-group 3 --max-group 5"
        " --no-cache"
    )
    assert opened(*words.split()) == (
        TraceInput("a", rank=1, execution_trace="p"),
        TraceInput("b", rank=1, device=3, execution_trace="q"),
        Options(
            phase="decode",
            steps=range(2, 6),
            rules=("x", "y"),
            layer_marker="rope",
            layers=4,
            min_group=3,
            max_group=5,
            jobs=2,
            cache=False,
        ),
    )


@pytest.mark.parametrize(
    ("steps", "counted"), [("3", [3]), ("3-5", [3, 4, 5]), ("8-", [8, 9]), ("-2", [0, 1, 2])]
)
def test_a_range_of_steps(command, traces, steps, counted):
    done = command("report", traces[0], "-f", "csv", "-t", "steps", "--steps", steps)
    rows = csv.DictReader(done.stdout.splitlines())
    assert [int(row["step"]) for row in rows if row["counted"] == "1"] == counted


def test_two_ranks_of_one_folder(command, tmp_path):
    step = Model(layers=2).step()
    for rank in range(3):
        write_trace(tmp_path / f"{rank}.json", [slowed(step, 1 + rank)] * 3, rank=rank)
    report = json.loads(command("report", tmp_path, "--rank", "0,2", "-f", "json").stdout)
    assert [trace["rank"] for trace in report["traces"].values()] == [0, 2]
    assert report["phases"][0]["times"]["busy"]["ratio"] == pytest.approx(1 / 3, abs=0.01)
    text = command("report", tmp_path, "--rank", "1").stdout
    assert "Ranks" in text and "rank 1" in text


def test_without_a_terminal_the_text_report_is_printed(command, traces):
    done = command(*traces)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == command("report", *traces).stdout
    assert re.search(r"decode: A is 1\.\d\dx faster", done.stdout)


def test_a_file_takes_its_format_from_its_name_and_is_not_replaced_unasked(
    command, traces, tmp_path
):
    path = tmp_path / "out.json"
    done = command("report", *traces, "-o", path)
    assert done.stdout == "" and f"Wrote {path}" in done.stderr and "faster" in done.stderr
    assert json.loads(path.read_text())["schema_version"] == 1
    done = command("report", *traces, "-o", path, "-f", "md")
    assert done.returncode == 2 and "--force" in done.stderr
    assert command("report", *traces, "-o", path, "-f", "md", "--force").returncode == 0
    assert path.read_text().startswith("## ")


def test_the_output_is_checked_before_the_traces_are_read(command, tmp_path):
    (tmp_path / "rules.toml").write_text("# mine")
    rules = ("--rules", tmp_path / "rules.toml")
    done = command("report", "missing.json", *rules, "-o", rules[1], "--force")
    assert done.returncode == 2 and "inputs are never overwritten" in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "needs a terminal"),
        ("A B B", "one or two traces"),
        ("reprot A B", "Did you mean 'report'"),
        ("--no-cache report A", "Put 'report' first"),
        ("report", "Missing argument"),
        ("report missing.json", "missing.json"),
        ("report \x1b[2J.json", "[2J.json"),
        ("report A -f pdf", "'html'"),
        ("report A -t launches -f md", "CSV only"),
        ("report A --phase nope", "decode"),
        ("report A --steps 5:9", "5-20"),
        ("report A --steps 9-5", "5-9"),
        ("report A --steps 500-", "steps"),
        ("report A --rank 1,2,3", "--rank 1,2,3"),
        ("report A --device 9", "device"),
        ("report A --layer-marker (", "regular expression"),
        ("report A --layers 0", "--layers"),
        ("report A --min-group 9 --max-group 3", "--max-group: 3 is too small"),
        ("report A --rules missing.toml", "missing.toml"),
        ("report A --execution-trace x --execution-trace y", "more often"),
        ("report A --fail-on-regression 5", "two traces"),
        ("report A B --fail-on-regression nan", "percentage"),
    ],
)
def test_bad_usage_gets_status_2_and_a_message(command, traces, words, message):
    named = dict(zip("AB", traces, strict=True))
    done = command(*(named.get(word, word) for word in words.split()))
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and "\x1b" not in done.stderr


def test_a_fault_of_our_own_does_not_look_like_a_failed_gate(command, traces, monkeypatch):
    monkeypatch.delenv("KERNELPAIR_DEBUG", raising=False)
    monkeypatch.setattr("kernelpair_tui.cli.report.render", lambda *_, **__: 1 / 0)
    done = command("report", traces[0])
    assert done.returncode == 3 and "ZeroDivisionError" in done.stderr


def test_the_cache_is_filled_unless_refused_and_can_be_cleared(
    command, traces, tmp_path, monkeypatch
):
    def cached():
        return [path for path in tmp_path.rglob("*") if path.is_file()]

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    command("report", traces[0], "--no-cache")
    assert not cached()
    command("report", traces[0])
    assert cached()
    assert "Cleared" in command("clear-cache").stderr and not cached()


def test_version(command):
    assert re.fullmatch(r"kernelpair \d+\.\d+\S*\n", command("--version").stdout)


def test_the_manual_has_every_option(command):
    manual = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")
    options = set(re.findall(r"--[a-z-]+", command("report", "--help").stdout)) - {"--help"}
    assert options == set(re.findall(r"--[a-z][a-z-]+", manual))
