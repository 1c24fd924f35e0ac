import pytest

import kernelpair
from kernelpair.inspection.details import histogram, median, pair_details
from kernelpair.inspection.evidence import evidence, example_layer, typical_layers
from kernelpair.inspection.steps import step_kernels, step_plot
from kernelpair.inspection.timeline import even_edges, layer_runs
from sample_traces.generator import Model, slowed, write_trace

LAYERS, STEPS = 6, 5


@pytest.fixture(scope="module")
def step():
    return Model("dense", layers=LAYERS).step("decode")


@pytest.fixture(scope="module")
def comparison(step, tmp_path_factory):
    """B's attention takes twice as long as A's, and five times in layer 2."""
    folder = tmp_path_factory.mktemp("traces")
    slow = slowed(slowed(step, 2, op="attention"), 2.5, layer=2, op="attention")
    recording = {"annotations": "profiler_step", "host": "operators", "host_gap_us": 20}
    return kernelpair.compare(
        write_trace(folder / "a.json", [step] * STEPS, **recording),
        write_trace(folder / "b.json", [slow] * STEPS, **recording),
    )


def attention(layer):
    return next(pair for pair in layer.pairs if pair.op == "attention")


def numbered(phase, index):
    return next(layer for layer in phase.layers if layer.index_a == index)


def test_details_of_a_typical_pair_cover_every_layer_and_step(comparison, step):
    (typical,) = typical_layers(comparison.phases[0])
    found = pair_details(comparison, attention(typical))
    true = [k for k in step if k.op == "attention" and k.layer == 0]
    true_us = sum(kernel.duration_us for kernel in true)

    assert len(found["a"].runs) == len(found["b"].runs) == LAYERS * STEPS
    assert median(found["a"].runs) == pytest.approx(true_us, abs=0.01)
    assert median(found["b"].runs) == pytest.approx(2 * true_us, abs=0.01)
    assert found["b"].runs.max() == pytest.approx(5 * true_us, abs=0.01)
    scale = found["a"].runs.min(), found["b"].runs.max()
    # One scale: A at its start, B's slow layer at its end.
    assert histogram(found["a"].runs, *scale)[0] == LAYERS * STEPS
    assert histogram(found["b"].runs, *scale)[-1] == STEPS
    assert [kernel.site.kernel.name for kernel in found["a"].kernels] == [k.name for k in true]
    assert found["a"].kernels[0].streams == (true[0].stream,)


def test_a_kernel_that_a_pair_runs_several_times_is_listed_once(step, tmp_path):
    unfused = Model("dense", layers=LAYERS, unfused=("rope",)).step("decode")
    a, b = (write_trace(tmp_path / name, [s] * 2) for name, s in (("a", unfused), ("b", step)))
    comparison = kernelpair.compare(a, b)
    rope = next(pair for pair in numbered(comparison.phases[0], 1).pairs if pair.op == "rope")
    kernels = pair_details(comparison, rope)["a"].kernels
    assert max(kernel.calls for kernel in kernels) > 1
    assert all(len(kernel.durations) == 2 * kernel.calls for kernel in kernels)


def test_details_of_one_layer_leave_the_others_out(comparison):
    runs = pair_details(comparison, attention(numbered(comparison.phases[0], 2)))["b"].runs
    assert len(runs) == STEPS
    assert runs.std() == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("cells", [1, 7, 200])
def test_timeline_lanes_share_a_scale_and_hold_the_layers_busy_time(comparison, cells):
    phase = comparison.phases[0]
    layer = numbered(phase, 2)
    _, runs = layer_runs(comparison, phase, layer, attention(layer))
    edges = even_edges(max(run.wall_ns for run in runs.values()), cells)
    for side, run in runs.items():
        assert run.kernels.cells(edges).busy.sum() / 1e3 == pytest.approx(layer.times.of(side))
        selected = run.selected.cells(edges).busy.sum() / 1e3
        assert selected == pytest.approx(attention(layer).times.of(side))


def test_the_example_of_a_typical_layer_is_not_its_outlier(comparison):
    phase = comparison.phases[0]
    (typical,) = typical_layers(phase)
    example = example_layer(phase, typical, attention(typical))
    assert example in phase.layers
    assert example.index_a != 2


def test_evidence_in_every_layer_is_one_typical_pair(comparison):
    phase = comparison.phases[0]
    ids = [attention(numbered(phase, index)).id for index in range(LAYERS)]
    assert [layer.repeats for layer, _ in evidence(phase, ids)] == [LAYERS]
    assert [layer.index_a for layer, _ in evidence(phase, [ids[4], ids[2]])] == [2, 4]


def test_a_steps_kernels_add_up_to_it(comparison, step):
    profile = comparison.a.profile
    kernels = step_kernels(profile, 1)
    assert sum(calls for _, calls, _ in kernels) == len(step)
    assert sum(busy_us for *_, busy_us in kernels) == pytest.approx(profile.steps[1].busy_us)


def test_a_narrow_plot_merges_steps_and_loses_none(comparison):
    bars = step_plot(comparison, comparison.phases[0], 2)["a"]
    assert [bar.steps.start for bar in bars] == [0, 3]
    assert {bar.mark for bar in bars} == {"counted"}
