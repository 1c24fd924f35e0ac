import json

import pytest

from sample_traces.generator import Model, slowed, trace_document, write_trace

STEP = Model(layers=3).step()


@pytest.fixture
def gate(command, tmp_path):
    def run(a, b, percent, **b_options):
        first = write_trace(tmp_path / "a.json", a, annotations="vllm", host="launches")
        second = write_trace(
            tmp_path / "b.json", b, annotations="vllm", host="launches", **b_options
        )
        return command("report", first, second, "--fail-on-regression", percent)

    return run


@pytest.mark.parametrize(("percent", "status"), [("0", 1), ("9.5", 1), ("10.5%", 0)])
def test_any_phase_over_the_limit_fails_and_the_report_is_still_written(
    command, traces, percent, status
):
    done = command("report", *traces, "--fail-on-regression", percent)
    assert done.returncode == status and "The mean step" in done.stdout
    assert "passed: prefill" in done.stderr
    assert ("FAILED: decode" in done.stderr) == bool(status)


def test_an_improvement_and_an_unchanged_phase_pass(command, traces):
    assert command("report", *reversed(traces), "--fail-on-regression", 0).returncode == 0
    assert command("report", *traces, "--phase=prefill", "--fail-on-regression=0").returncode == 0


def test_a_gap_within_noise_passes_and_says_so(gate):
    steps = [slowed(STEP, factor) for factor in (0.9, 1.1, 1, 0.95, 1.05)]
    done = gate(steps, [slowed(step, 1.02) for step in steps], 1)
    assert done.returncode == 0 and "within noise" in done.stderr


def test_one_step_each_fails_and_says_that_noise_is_unknown(gate):
    done = gate([STEP], [slowed(STEP, 1.2)], 5)
    assert done.returncode == 1 and "too few steps" in done.stderr


def test_a_slower_host_passes_and_says_so(gate):
    done = gate([STEP] * 5, [STEP] * 5, 5, host_gap_us=200)
    assert done.returncode == 0 and "With idle time" in done.stderr


def test_a_faster_run_of_a_smaller_model_does_not_pass(gate):
    done = gate([STEP] * 5, [Model(layers=2).step()] * 5, 50)
    assert done.returncode == 1 and "cannot be judged" in done.stderr


def test_a_trace_that_lost_its_kernels_does_not_pass(command, tmp_path):
    options = {"annotations": "vllm", "host": "launches"}
    lossy = trace_document([STEP] * 5, **options)
    events = lossy["traceEvents"]
    lossy["traceEvents"] = [
        e for n, e in enumerate(events) if e.get("cat") != "kernel" or n % 5 < 3
    ]
    (tmp_path / "b.json").write_text(json.dumps(lossy))
    a = write_trace(tmp_path / "a.json", [STEP] * 5, **options)
    done = command("report", a, tmp_path / "b.json", "--fail-on-regression", 50)
    assert done.returncode == 1 and "cannot be judged" in done.stderr
