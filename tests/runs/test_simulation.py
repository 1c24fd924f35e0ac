"""How often `trend` and `vs` err, on seeded series. Run this file to print the docs' table."""

from functools import cache

import numpy as np
import pytest

from kernelpair.runs.changes import find_changes
from kernelpair.runs.statistics import between_runs

DRIFT, STEP = 0.01, 1.05
# The part of its drift that a run inherits from the one before. With 1, times wander for good.
INHERITED = (0, 0.5, 0.9, 1)
TRIALS = 400


def series(runs, inherited, trials):
    """Its standard deviation is DRIFT; where it wanders, that of the step between two runs is."""
    chance = np.random.RandomState(runs + round(100 * inherited))
    drift = DRIFT * chance.randn(trials, runs)
    for run in range(1, runs):
        drift[:, run] *= np.sqrt(1 - inherited**2) or 1
        drift[:, run] += inherited * drift[:, run - 1]
    return np.exp(drift)


@cache
def trend_errs(runs, inherited, trials=TRIALS):
    """The shares of false alarms, and of steps that are not found within a run of their place."""
    alarms = misses = 0
    for number, times in enumerate(series(runs, inherited, trials)):
        alarms += bool(find_changes(times)[0])
        place = 2 + number % (runs - 3)
        found, _ = find_changes(times * np.where(np.arange(runs) < place, 1, STEP))
        misses += not any(abs(start - place) <= 1 for start in found)
    return alarms / trials, misses / trials


def vs_errs(runs, inherited, *, in_turns=True, trials=4000):
    alarms = misses = 0
    for times in series(2 * runs, inherited, trials):
        a, b = (times[::2], times[1::2]) if in_turns else (times[:runs], times[runs:])
        alarms += not between_runs(a, b).within_noise
        misses += between_runs(a, b * STEP).within_noise
    return alarms / trials, misses / trials


@pytest.mark.parametrize("inherited", INHERITED)
@pytest.mark.parametrize("runs", [10, 30])
def test_trend_seldom_takes_drift_for_a_change(runs, inherited):
    assert trend_errs(runs, inherited)[0] <= 0.05


@pytest.mark.parametrize(("runs", "most"), [(10, 0.4), (30, 0.05)])
@pytest.mark.parametrize("inherited", [0, 0.5, 0.9])
def test_trend_seldom_misses_a_step(runs, inherited, most):
    assert trend_errs(runs, inherited)[1] <= most


@pytest.mark.parametrize("inherited", INHERITED)
@pytest.mark.parametrize("runs", [3, 5])
def test_runs_recorded_in_turns_seldom_raise_a_false_alarm_or_miss_a_step(runs, inherited):
    alarms, misses = vs_errs(runs, inherited)
    assert alarms <= 0.05
    assert misses <= (0.05 if inherited < 1 else 0.15)


def test_slow_drift_misleads_vs_where_all_of_a_is_recorded_first():
    """Nothing in such runs tells drift from a change, which is why the docs ask for turns."""
    assert vs_errs(5, 0.9, in_turns=False)[0] > 0.2


@pytest.mark.parametrize(
    ("times", "changes", "lone"),
    [
        ([1] * 6 + [1.2] * 6 + [1] * 6, [6, 12], []),
        ([1] * 5 + [1.1] * 5 + [1.2] * 5 + [1.3] * 5, [5, 10, 15], []),
        ([1] * 5 + [1.5] + [1] * 5, [], [5]),
        ([1] * 9 + [1.5], [], [9]),
        ([1] * 9 + [1.5] * 2, [9], []),
        ([1.5] + [1] * 9, [], [0]),
        ([1] * 5 + [2] + [1.2] * 5, [6], [5]),
        ([1] * 8 + [1.005] * 8, [], []),
        (np.linspace(1, 1.1, 30), [], []),
        ([1, 1, 2], [], []),
        ([1], [], []),
    ],
)
def test_changes_lone_runs_and_creep(times, changes, lone):
    drift = 1 + 0.001 * np.random.RandomState(1).randn(len(times))
    assert find_changes(drift * times) == (changes, lone)


def test_equal_runs_have_no_change():
    assert find_changes([5.0] * 12) == ([], [])


if __name__ == "__main__":
    rows = {f"`trend`, {n} runs": lambda x, n=n: trend_errs(n, x, 1000) for n in (10, 30)}
    rows |= {f"`vs`, {n} and {n} in turns": lambda x, n=n: vs_errs(n, x) for n in (3, 5)}
    rows["`vs`, 5 and then 5"] = lambda x: vs_errs(5, x, in_turns=False)
    for name, errs in rows.items():
        print("|", name, *("| {:.1%} / {:.1%}".format(*errs(x)) for x in INHERITED), "|")
