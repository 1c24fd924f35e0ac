from pathlib import Path

import pytest

import kernelpair
from tests.findings.headroom.made import MI300X, layer, table, write

SAMPLES = Path(__file__).parents[3] / "sample_traces" / "pairs"


@pytest.fixture
def made(tmp_path, profile_of):
    return lambda name, ops, **given: profile_of(write(tmp_path / name, ops * 4, **given))


def fixes(*profiles):
    return kernelpair.compare(*profiles).judged[0].fixes


def test_the_slower_trace_is_held_to_what_the_other_shows(made):
    first = fixes(made("a", layer()), made("b", layer(up_us=600)))[0]
    assert (first.trace, first.what) == ("b", "gemm [4096,1024] x [1024,8192]")
    assert first.saving_us == pytest.approx(4 * 400)


def test_another_gpu_lends_its_efficiency_and_not_its_time(made):
    first = fixes(made("a", layer(up_us=600), gpu=MI300X), made("b", layer()))[0]
    assert first.saving_us == pytest.approx(4 * (600 - 200 * 989 / 1307.4))


def test_kernels_with_no_shapes_are_held_to_the_other_trace(made):
    first = fixes(made("a", layer(up_us=600), graph=True), made("b", layer(), graph=True))[0]
    assert (first.what, first.saving_us) == ("gemm up", pytest.approx(4 * 400))


def test_a_quicker_kernel_saves_nothing_while_the_step_waits_for_the_host(made):
    idle, *others = fixes(made("a", layer(up_us=300), host_us=400))
    gemm = next(fix for fix in others if "8192]" in fix.what and "gemm" in fix.what)
    assert idle.kind == "idle" and gemm.saving_us == 0 and gemm.capped_us > 800


def test_the_predicted_step_is_the_one_that_comes(made):
    before, after = made("a", layer(up_us=600)), made("b", layer(up_us=86.5 + 5))
    predicted = fixes(before)[0].step_us  # at 794.5 TFLOP/s
    assert predicted == pytest.approx(kernelpair.compare(after).verdict.wall.a_us, 0.001)


@pytest.mark.parametrize("names", [["eager"], ["eager", "fused"], ["moe_amd", "moe_nvidia"]])
def test_no_time_is_promised_twice(profile_of, names):
    comparison = kernelpair.compare(*(profile_of(SAMPLES / f"{x}.json.gz") for x in names))
    for phase in comparison.phases:
        kinds = {}
        for fix in phase.fixes:
            assert all(kinds.setdefault(pair, fix.kind) == fix.kind for pair in fix.pairs)
            assert fix.saving_us + fix.capped_us <= fix.time_us * 1.001
        saved = sum(fix.saving_us for fix in phase.fixes)
        wall = max(phase.times.wall.a_us, phase.times.wall.b_us)
        assert phase.fixes[-1].cumulative_step_us == pytest.approx(wall - saved) and saved < wall


def test_training_is_ranked_for_the_whole_iteration(real_traces):
    before, after = (real_traces / f"training/resnet50_workers{n}.json.gz" for n in (0, 4))
    rows = table(kernelpair.compare(before), "fixes")
    assert {row["phase"] for row in rows} == {"iteration"} and "DataLoader" in rows[0]["what"]
    measured = kernelpair.compare(after).verdict.wall.a_us
    assert float(rows[0]["step_us"]) == pytest.approx(measured, 0.05)
