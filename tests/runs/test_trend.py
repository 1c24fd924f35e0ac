"""Many runs in order."""

import csv
import json
import os
import signal

import pytest

import kernelpair
from kernelpair import InputError, Options, TraceInput
from kernelpair.pipeline.many import Task, digests
from kernelpair_tui.app.trend import TrendApp
from sample_traces.generator import Model, Pause, slowed
from tests.ui.conftest import User

MODEL = Model(layers=2)
STEP = MODEL.step()
HOSTILE = "=a|<b>[red]"


@pytest.fixture(scope="module")
def nights(record, profile_of, tmp_path_factory):
    """Attention gets slower on the eighth night. Others fail, run slow, or run another batch."""
    drift = (1, 1.004, 0.997, 1.3, 1.002, 0.999, 1.001)
    steps = [slowed(STEP, x) for x in drift] + [
        slowed(STEP, x, op="attention") for x in (2, 2.02, 2)
    ]
    steps[5] = MODEL.step(batch=64)
    paths = [record([x] * 6, HOSTILE if n == 7 else "night") for n, x in enumerate(steps)]
    paths[0].write_text("not a trace")
    paths[1] = kernelpair.snapshot(profile_of(paths[1]), paths[1].with_suffix(".kpair"))
    return paths


@pytest.fixture(scope="module")
def found(nights):
    return kernelpair.trend(nights)


def report(trend, *args, **more):
    return "".join(kernelpair.render(trend, *args, **more))


def test_the_change_and_its_cause_are_found(found, nights):
    (run,) = (run for run in found.runs if run.changed)
    assert run.path == str(nights[7])
    assert run.cause.startswith("attention +") and "," not in run.cause
    extra = sum(k.duration_us for k in STEP if k.op == "attention")
    assert run.change == pytest.approx(extra / found.runs[1].wall_us, rel=0.05)
    assert run.name in found.text and run.cause in found.text
    assert found.costs[0].name == "attention"


def test_runs_that_do_not_count_say_why_and_cost_no_other(found):
    odd = {n: (x.standing, x.note) for n, x in enumerate(found.runs) if x.standing != "counted"}
    assert [(n, standing) for n, (standing, _) in odd.items()] == [
        (0, "unreadable"),
        (3, "lone"),
        (5, "other"),
    ]
    assert "all kernels alike" in odd[3][1] and "batch size 64, not 8" in odd[5][1]
    assert not found.sweep and "1 run could not be read" in found.caveat


def test_each_runs_ledger_adds_up_to_its_own_wall_time(found, nights):
    assert found.runs[8].wall_us == pytest.approx(kernelpair.compare(nights[8]).verdict.wall.a_us)
    rows = list(csv.DictReader(report(found, "csv", table="ledger").splitlines()))
    for run in found.runs[6], found.runs[8]:
        total = sum(float(row["time_us"]) for row in rows if row["run"] == run.path)
        assert total == pytest.approx(run.wall_us, rel=1e-4)


def test_every_format_holds_the_change_and_keeps_names_as_text(found, nights, tmp_path):
    rows = list(csv.DictReader(report(found, "csv").splitlines()))
    assert [row["changed"] for row in rows] == list("0000000100")
    assert json.loads(report(found, "json"))["runs"][7]["cause"] == found.runs[7].cause
    assert "-^-" in report(found) and report(found).isascii()
    html = kernelpair.export(found, tmp_path / "trend.html").read_text()
    assert "<b>[red]" not in html and html.count('role="img"') == 5 and "lasting change" in html
    prose = [line for line in report(found, "md").splitlines() if not line.startswith("    ")]
    assert not [line for line in prose if "<b>" in line and "`" not in line]
    with pytest.raises(InputError, match="never overwritten"):
        kernelpair.export(found, nights[2], overwrite=True)
    with pytest.raises(InputError, match="no such table"):
        report(found, table="pairs")


def test_a_slower_host_and_a_fusion_are_named_by_their_net_change(record):
    unfused = Model(layers=2, fused=False).step()
    stall = {"pauses": (Pause(us=900, calls=("detokenize",)),)}
    runs = [record([unfused] * 4) for _ in range(3)] + [record([STEP] * 4) for _ in range(3)]
    trend = kernelpair.trend(runs + [record([STEP] * 4, **stall) for _ in range(2)])
    fused, stalled = (run for run in trend.runs if run.changed)
    assert fused.change < 0 and " +" not in fused.cause.partition(", and")[0]
    assert stalled.cause.startswith("host work in detokenize +9")
    assert "largest of 2 lasting changes" in trend.caveat


def test_a_sweep_shows_each_cost_against_size(record):
    runs = [record([MODEL.step(batch=size)] * 4) for size in (64, 8, 256)]
    trend = kernelpair.trend(runs)
    assert (trend.sweep, [run.size for run in trend.runs]) == ("batch size", [64, 8, 256])
    assert not any(run.changed for run in trend.runs)
    small, middle, large = trend.costs[0].levels_us
    assert trend.costs[0].name == "attention" and small < middle < large
    assert "Ledger by batch size" in report(trend) and "at 256" in report(trend)


def test_the_command_refuses_only_where_no_run_can_be_read(command, nights, tmp_path):
    done = command("trend", nights[0], nights[2], "-o", tmp_path / "a.json")
    assert done.returncode == 0 and "Too few runs" in done.stderr
    assert command("trend", nights[2], "-o", tmp_path / "a.json").returncode == 2
    done = command("trend", nights[0], tmp_path / "missing.json")
    assert done.returncode == 2 and "No other run can be used either" in done.stderr
    with pytest.raises(InputError, match="list of"):
        kernelpair.trend(nights[2])


def die_or_count(profile, options):
    if len(profile.steps) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return 12 // (5 - len(profile.steps))


def test_a_reader_that_is_killed_or_fails_costs_no_other_run(record):
    tasks = [Task("a", TraceInput(record([STEP] * n)), die_or_count) for n in (2, 3, 4, 5)]
    results = dict(digests(tasks, Options(), None))
    assert (results[0], results[2]) == (4, 12)
    assert "killed" in results[1].cause and "ZeroDivisionError" in results[3].cause


async def test_enter_opens_a_run_against_the_one_before_and_esc_returns(
    nights, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    app = TrendApp(
        [TraceInput(path) for path in (nights[0], nights[2], *nights[4:9:2], *nights[7:10:2])],
        Options(),
    )
    async with app.run_test(size=(110, 35)) as pilot:
        user = User(pilot)
        await user.sees("Wall time changed")
        assert "attention +" in user.cursor("runs") and HOSTILE in user.screen
        await user.press("enter")
        await user.sees("x faster")
        assert [slot.input.path for slot in app.session.slots.values()] == [
            str(nights[6]),
            str(nights[8]),
        ]
        await user.press("escape", "tab")
        assert "attention by run" in user.screen
        await user.press("tab", "g", "enter")
        assert "This run cannot be read" in user.screen
        await user.press("n", "e", "enter")
        await user.sees("Wrote ")
    assert "lasting change" in (tmp_path / "kernelpair-trend.html").read_text()


def test_the_unit_is_that_of_most_runs_where_the_first_did_other_work(record):
    training = record([Model("training", 2).step()] * 3, annotations="none", host="launches")
    found = kernelpair.trend([record([Model(layers=2).step()] * 3), training, training])
    assert "an iteration over 2 runs" in found.text


def test_runs_of_one_step_are_no_change(record):
    found = kernelpair.trend([record([STEP] * n, step_gap_us=200) for n in (6, 6, 6, 6, 1, 1, 1)])
    assert [run.standing for run in found.runs] == ["counted"] * 4 + ["untrusted"] * 3
