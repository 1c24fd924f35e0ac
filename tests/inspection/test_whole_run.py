"""The timeline of the whole run, apart from the screen."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kernelpair
from kernelpair.inspection.gaps import gap_in_words, idle_before
from kernelpair.inspection.lanes import Lane
from kernelpair.inspection.whole_run import WholeRun
from sample_traces.generator import Model, Pause, slowed, write_trace

CELLS = 100
STALL = Pause(us=3000, calls=("tokenize",))


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    """A stalls before each step. B's attention is three times as slow, and it records longer."""
    folder, step = tmp_path_factory.mktemp("traces"), Model("dense", layers=4).step("decode")
    how = {"annotations": "profiler_step", "host": "operators"}
    a = write_trace(folder / "a.json", [step] * 5, pauses=(STALL,), **how)
    b = write_trace(folder / "b.json", [slowed(step, 3, op="attention")] * 7, **how)
    return kernelpair.compare(a, b)


@pytest.fixture
def run(comparison):
    return WholeRun(comparison)


def places(run):
    """Where the selected pair starts on each side."""
    found = run.counterparts()
    return {run.axis.place(x, run.lanes[x].start[events[0]]) for x, events in found.items()}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 40))), st.integers(1, 30))
def test_a_cell_holds_the_time_in_which_anything_ran(items, width):
    start, length = np.array(sorted(items), np.int64).reshape(-1, 2).T
    ran = np.zeros(30 * 10, bool)
    for first, size in zip(start, length, strict=True):
        ran[first : first + size] = True
    cells = Lane(start, start + length, str).cells(np.arange(11) * width)
    true = ran[: 10 * width].reshape(10, width).sum(axis=1)
    assert cells.busy.tolist() == true.tolist()
    assert ((cells.item >= 0) == (true > 0)).all()


@pytest.mark.parametrize("locked", [False, True])
def test_the_whole_run_holds_all_busy_and_idle_time(run, locked):
    assert not locked or run.toggle_lock()
    for side, trace in run.lanes.items():
        (lane,) = trace.streams(1).values()
        busy, idle = (x.cells(run.edges(side, CELLS)).busy.sum() for x in (lane, trace.idle))
        assert busy == trace.profile.time.sum()
        assert busy + idle == trace.edges[-1]


def test_locked_every_counterpart_starts_at_the_same_place(run, comparison):
    drifts = set()
    for locked in (False, True):
        axis = run.axis
        for event in np.flatnonzero(comparison.a.counted).tolist():
            run.select("a", event)
            run.axis = axis
            assert len(run.counterparts()) == 2
            drifts.add((locked, len(places(run)) > 1))
        run.toggle_lock()
    assert (False, True) in drifts and (True, True) not in drifts


def test_zooming_keeps_the_selection_in_place_down_to_one_kernel(run):
    run.select("b", 100)
    share = (run.axis.place("b", run.here.start[100]) - run.left) / run.span
    for _ in range(30):
        run.zoom(0.5)
    place = run.axis.place("b", run.here.start[100])
    assert (place - run.left) / run.span == pytest.approx(share, abs=0.02)
    assert run.span < run.here.end[100] - run.here.start[100]
    for _ in range(30):
        run.zoom(2)
    assert run.edges("b", CELLS)[[0, -1]].tolist() == [0, run.lanes["a"].edges[-1]]


def test_panning_stops_at_the_ends_and_takes_the_selection_along(run):
    run.zoom(0.1)
    for _ in range(60):
        run.pan(0.25)
    assert run.left + run.span == max(trace.edges[-1] for trace in run.lanes.values())
    assert run.here.profile.step[run.event] >= 3


def test_the_next_idle_gap_is_the_planted_stall_with_its_name(run):
    steps = []
    while run.next_gap(1, CELLS):
        assert "tokenize" in gap_in_words(run.here.profile, run.gap)[0]
        steps.append(int(run.here.profile.step[run.event]))
    assert steps == [1, 2, 3, 4]
    host = run.here.host[0].cells(run.edges("a", CELLS))
    assert any("tokenize" in host.label(item)[0] for item in host.item if item >= 0)
    assert run.next_gap(-1, CELLS) and run.here.profile.step[run.event] == 3


@pytest.mark.parametrize("offset", [-40_000, 40_000])
def test_the_host_stands_above_the_gap_that_it_made_whatever_its_clock(tmp_path, offset):
    steps = [Model("dense", layers=2).step("decode")] * 4
    how = {"annotations": "profiler_step", "host": "operators", "pauses": (STALL,)}
    path = write_trace(tmp_path / "a.json", steps, gpu_clock_us=offset, **how)
    run = WholeRun(kernelpair.compare(path))
    assert run.next_gap(1, CELLS)
    gap = np.linspace(run.here.gap_start[run.gap], run.here.gap_end[run.gap], 21).astype(np.int64)
    host = run.here.host[0].cells(gap)
    assert sum(x >= 0 and "tokenize" in host.label(x)[0] for x in host.item) >= 17


def test_steps_layers_and_sides_are_walked_in_order(run):
    profile = run.here.profile
    assert run.next_step(1) and run.next_step(1) and profile.step[run.event] == 2
    layers = [int(profile.layer[run.event]) for _ in range(5) if run.next_layer(1)]
    assert layers == [0, 1, 2, 3, 0]
    pair = run.pair
    run.switch_side()
    assert (run.side, run.pair) == ("b", pair)


def test_idle_time_before_the_pairs_is_that_within_the_step(comparison):
    alone = kernelpair.compare(comparison.a.profile)
    (phase,) = alone.phases
    assert sum(idle_before(alone.a, phase).values()) == pytest.approx(phase.times.idle.a_us)


def test_a_pause_that_wall_time_leaves_out_comes_before_no_pair(tmp_path):
    steps, pause = [Model("dense", layers=2).step("decode")], Pause(us=500_000, before=3)
    path = write_trace(tmp_path / "a.json", steps, host="launches", pauses=(pause,))
    alone = kernelpair.compare(path)
    (phase,) = alone.phases
    assert sum(idle_before(alone.a, phase).values()) < phase.times.wall.a_us < pause.us
