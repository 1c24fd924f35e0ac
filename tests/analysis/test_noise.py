"""Two runs of one workload are not called different, and a true gap still is."""

import random
from itertools import combinations

import pytest

from kernelpair import compare
from sample_traces.generator import Model, Pause, slowed

MODEL = Model(layers=2)
STEP = MODEL.step()
SERVED = {"annotations": "vllm", "host": "graph", "step_gap_us": 10}


@pytest.fixture
def waiting(recorded):
    """A step after each wait, and one before them."""

    def record(*waits, slower=1):
        pauses = (Pause(us=us, before=0, steps={n}) for n, us in enumerate(waits, 1))
        return recorded([slowed(STEP, slower)] * (len(waits) + 1), **SERVED, pauses=(*pauses,))

    return record


def test_a_wait_that_was_seen_once_proves_no_gap(waiting):
    assert compare(waiting(50), waiting(60)).verdict.outcome == "no_difference"
    assert compare(waiting(50, 51, 50), waiting(50_000)).verdict.text.startswith("Too noisy")
    assert compare(waiting(50), waiting(60, slower=1.2)).verdict.outcome == "a_faster"


def test_a_wait_that_is_filled_in_is_no_evidence(waiting):
    assert compare(waiting(50, 60), waiting(70, 80)).verdict.outcome == "no_difference"
    assert compare(waiting(50, 60), waiting(170, 180)).verdict.outcome == "a_faster"


def test_a_few_steps_that_agree_by_chance_vary_as_the_other_side_does(recorded):
    a = recorded([slowed(STEP, x) for x in (0.95, 1.05) * 12], **SERVED)
    assert compare(a, recorded([slowed(STEP, 1.03)] * 3, **SERVED)).verdict.wall.within_noise


def test_prefills_that_never_repeat_a_size_have_noise(recorded):
    def served(seed, slower=1):
        chance = random.Random(seed)
        steps = (MODEL.step("prefill", tokens=n) for n in chance.sample(range(500, 900), 16))
        return recorded([slowed(x, slower * chance.uniform(0.9, 1.1)) for x in steps], **SERVED)

    runs = [served(seed) for seed in range(3)]
    assert all(compare(*two).verdict.outcome == "no_difference" for two in combinations(runs, 2))
    assert compare(runs[0], served(9, 1.2)).verdict.outcome == "a_faster"


def test_a_first_step_that_is_a_little_slow_neither_hides_a_gap_nor_makes_one(recorded):
    def run(first, slower=1):
        steps = [slowed(STEP, slower * x) for x in (first, 1, 1, 1)]
        return recorded(steps, **SERVED, noise=0.002, seed=round(100 * first))

    assert compare(run(1.1), run(1.15, 1.04)).verdict.outcome == "a_faster"
    assert compare(run(1), run(1.15)).verdict.outcome == "no_difference"
