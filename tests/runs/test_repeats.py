"""Repeated runs of each side."""

import csv
import json
from statistics import mean, stdev

import pytest

import kernelpair
from kernelpair.runs.statistics import between_runs, student_t
from kernelpair_tui.app.application import KernelpairApp
from sample_traces.generator import Model, Pause, slowed
from tests.ui.conftest import User

MODEL = Model(layers=2)
STEP = MODEL.step()


def codes(result):
    return {warning.code for warning in result.warnings}


@pytest.fixture(scope="module")
def drifting(record):
    """Six runs of one build. The first of each half differ by 4%."""
    return [record([slowed(STEP, x)] * 8) for x in (0.98, 1.02, 1.0, 1.02, 0.99, 1.0)]


@pytest.fixture(scope="module")
def slower(record):
    attention = slowed(STEP, 3, op="attention")
    return [record([slowed(attention, x)] * 8) for x in (1, 1.01, 0.99)]


@pytest.fixture(scope="module")
def regression(drifting, slower):
    return kernelpair.compare(drifting[:3], slower)


@pytest.mark.parametrize(
    ("free", "chance", "tabled"), [(1, 0.05, 12.706), (4, 0.05, 2.776), (120, 0.001, 3.373)]
)
def test_students_t_is_that_of_the_tables(free, chance, tabled):
    assert student_t(free, chance) == pytest.approx(tabled, rel=1e-3)


def test_the_interval_is_welchs():
    # Errors of 1/3 and 4/3 give 2.94 degrees of freedom, for which t is 3.22.
    assert between_runs([1, 2, 3], [10, 12, 14]).margin_us == pytest.approx(4.16, rel=0.01)
    # A lone run must lie outside the others' prediction interval: 4.30 * sqrt(1 + 1/3).
    assert between_runs([1, 2, 3], [10]).margin_us == pytest.approx(4.97, rel=0.01)


def test_the_time_after_a_fix_starts_from_the_mean_of_the_runs(drifting, slower):
    (judged,) = kernelpair.compare(drifting[:3], [slower[1], slower[0], slower[2]]).judged
    first = judged.fixes[0]
    left = pytest.approx(judged.times.wall.b_us - first.saving_us)
    assert (first.trace, first.step_us, first.cumulative_step_us) == ("b", left, left)


def test_the_faster_side_gets_no_fixes_because_its_first_run_was_slow(record, slower):
    runs = [record([slowed(STEP, x, op="gemm")] * 8) for x in (1.8, *[1] * 7)]
    assert kernelpair.compare(runs[0], slower[0]).judged[0].fixes[0].trace == "a"
    (judged,) = kernelpair.compare(runs, slower).judged
    assert judged.verdict.outcome == "a_faster" and not judged.fixes


def test_copies_of_one_run_give_no_interval(drifting, slower):
    result = kernelpair.compare([drifting[0]] * 3, [slower[0]] * 2)
    assert result.verdict.wall == kernelpair.compare(drifting[0], slower[0]).verdict.wall
    assert any("3 runs are copies" in warning.message for warning in result.warnings)


def test_no_interval_reaches_below_no_time_at_all(drifting, slower):
    result = kernelpair.compare([drifting[0], slower[0]], drifting[1])
    assert "-100.0% to" in result.verdict.caveat


def test_drift_that_fails_a_gate_on_two_traces_passes_on_their_runs(command, drifting):
    gates = "--fail-on-slowdown", "0.1", "--fail-on-regression", "0.1"
    assert command("report", drifting[0], drifting[3], *gates).returncode == 1
    done = command("report", *drifting[:3], "vs", *drifting[3:], *gates)
    assert done.returncode == 0
    assert done.stdout.startswith("No difference")
    assert done.stderr.count("with 95% confidence") == done.stderr.count("more runs") == 2


def test_a_real_slowdown_is_found_in_its_row(regression):
    assert regression.verdict.outcome == "a_faster"
    assert "with 95% confidence" in regression.verdict.caveat
    top, *rest = regression.judged[0].ledger
    assert top.name == "attention" and not top.times.within_noise
    assert all(row.times.within_noise for row in rest if row.name.startswith("gemm"))
    assert {"REPEATED_RUNS"} <= codes(regression) - {"FEW_RUNS"}


def test_every_time_is_the_mean_of_the_runs(regression, drifting):
    alone = [kernelpair.compare(path).phases[0] for path in drifting[:3]]
    for pick in (
        lambda phase: phase.times.wall,
        lambda phase: phase.layers[1].times,
        lambda phase: phase.layers[2].pairs[1].times,
        lambda phase: phase.stacks[0].typical[0].pairs[1].times,
        lambda phase: next(x for x in phase.causes if x.name == "gemm qkv").times,
    ):
        times, each = pick(regression.phases[0]), [pick(phase).a_us for phase in alone]
        assert (times.a_us, times.a_spread_us) == pytest.approx((mean(each), stdev(each)))
        assert times.margin_us > 0


def test_the_reports_give_intervals_and_each_run(regression, drifting):
    def report(*args, **more):
        return "".join(kernelpair.render(regression, *args, **more))

    assert json.loads(report("json"))["verdict"]["wall"]["margin_us"] > 0
    assert all("+/-" in report(format) for format in ("text", "md", "html"))
    rows = list(csv.DictReader(report("csv", table="runs").splitlines()))
    assert [row["trace"] for row in rows] == list("aaabbb")
    with pytest.raises(kernelpair.InputError, match="never overwritten"):
        kernelpair.export(regression, drifting[2], overwrite=True)


def test_the_ledger_adds_up_where_only_a_later_run_stalls(record, drifting):
    stalled = record([STEP] * 8, pauses=(Pause(us=400, calls=("detokenize",)),))
    result = kernelpair.compare(drifting[:2], [drifting[2], stalled])
    ledger, wall = result.judged[0].ledger, result.verdict.wall
    assert sum(row.times.b_us for row in ledger) == pytest.approx(wall.b_us)
    assert ledger[0].name == "host work in detokenize"
    assert result.verdict.text.startswith("Too noisy to tell")
    assert {"NOISY_STEPS", "FEW_RUNS"} <= codes(result)


def test_other_mixes_of_batch_sizes_are_no_variation(record):
    small, large = MODEL.step(batch=8), slowed(MODEL.step(batch=9), 2)
    runs = [record([small] * n + [large] * (12 - n)) for n in (3, 9, 6, 4)]
    wall = kernelpair.compare(runs[:2], runs[2:]).verdict.wall
    assert wall.ratio == pytest.approx(1, abs=0.003)
    assert wall.a_spread_us < 0.003 * wall.a_us


def test_one_run_of_other_work_stops_the_gate_and_is_named(command, record, drifting):
    other = record([MODEL.step(batch=64)] * 8, "batch")
    done = command("report", *drifting[:2], "vs", drifting[2], other, "--fail-on-slowdown", "500")
    assert done.returncode == 1 and "cannot be judged" in done.stderr
    assert f"{other.name}: A runs 8 requests" in done.stdout


def test_a_phase_that_some_runs_lack_is_judged_on_the_others(record, drifting):
    whole = [record([MODEL.step("prefill")] * 2 + [STEP] * 8) for _ in range(2)]
    result = kernelpair.compare([whole[0], drifting[0]], whole[1])
    phases = {phase.name: phase for phase in result.phases}
    assert phases["prefill"].times.wall.margin_us is None
    assert phases["decode"].times.wall.margin_us
    assert "RUNS_LACK_PHASE" in codes(result)
    with pytest.raises(kernelpair.InputError, match="shares no phase"):
        kernelpair.compare([drifting[0], record([MODEL.step("prefill")] * 2)], drifting[1])


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("A A A", "kernelpair trend"),
        ("A vs", "one 'vs'"),
        ("A vs A vs A", "one 'vs'"),
        ("A A vs A missing.json", "missing.json"),
    ],
)
def test_mistakes_are_refused(command, drifting, words, said):
    done = command(*(drifting[0] if word == "A" else word for word in words.split()))
    assert done.returncode == 2 and said in done.stderr


async def test_the_app_judges_runs_swaps_them_and_says_what_needs_events(
    drifting, slower, tmp_path
):
    stored = kernelpair.snapshot(drifting[0], tmp_path / "base.kpair")
    further = [tuple(map(kernelpair.TraceInput, runs[1:3])) for runs in (drifting, slower)]
    app = KernelpairApp(*map(kernelpair.TraceInput, (stored, slower[0])), further=further)
    async with app.run_test(size=(120, 40)) as pilot:
        user = User(pilot)
        await user.sees("with 95% confidence")
        assert "3 runs from base" in user.screen and "+/-" in user.cursor("layers")
        await user.press("z")
        assert "base.kpair is a snapshot" in user.pane("footer")
        await user.press("x")
        await user.sees("A to B is -")


def test_equal_means_of_wild_runs_show_nothing(record):
    runs = [record([slowed(STEP, x)] * 4) for x in (1, 1, 2.5, 1.5, 1.5, 1.5)]
    assert kernelpair.compare(runs[:3], runs[3:]).verdict.text.startswith("Too noisy to tell")
