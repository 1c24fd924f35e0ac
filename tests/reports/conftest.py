from dataclasses import replace
from pathlib import Path

import pytest

import kernelpair
from kernelpair.model.problems import TraceWarning
from sample_traces.generator import Kernel, Model, Pause, slowed, write_trace
from tests.reports.new_table import new_table  # noqa: F401 (a fixture)

PAIRS = Path(__file__).parents[2] / "sample_traces" / "pairs"


@pytest.fixture(scope="package")
def serving():
    """Prefill and decode, with a warm-up step and noise."""
    return kernelpair.compare(PAIRS / "moe_amd.json.gz", PAIRS / "moe_nvidia.json.gz")


@pytest.fixture(scope="package")
def fusing():
    """With shapes, so with all three findings and throughput."""
    return kernelpair.compare(PAIRS / "eager.json.gz", PAIRS / "fused.json.gz")


@pytest.fixture(scope="package")
def alone(fusing):
    return kernelpair.compare(fusing.a.profile)


@pytest.fixture(scope="package")
def withheld(fusing):
    text = "No verdict: the profiler lost kernels"
    verdict = replace(fusing.verdict, outcome="withheld", text=text)
    warning = TraceWarning("LOST", "error", "Half of the kernels are gone.", "Record again.", "b")
    phases = tuple(replace(phase, verdict=verdict) for phase in fusing.phases)
    return replace(fusing, phases=phases, warnings=(warning,))


@pytest.fixture(scope="package")
def hostile_names():
    return [
        "[/x][bold]",
        "<script>alert(1)</script>",
        '"><img src=x onerror=alert(1)>',
        "=cmd|' /C calc'!A0",
        "x;@SUM(A1)",
        "-2+3",
        "a|b\\|c`d``e",
        "*x* [y](z) @team #12",
        "\x1b[31mred\x07\r\nnext",
    ]


@pytest.fixture(scope="package")
def hostile(tmp_path_factory, hostile_names):
    """Names that would act as markup, in kernels, a file name and a warning."""
    folder = tmp_path_factory.mktemp("hostile")
    step = Model("dense", layers=3).step("decode")
    strays = [Kernel(name, 300) for name in hostile_names]
    a = write_trace(folder / "=<b>`a|\x1b[2J.json", [step + strays] * 3, annotations="vllm")
    b = write_trace(folder / "b.json", [slowed(step, 2)] * 3, annotations="vllm")
    comparison = kernelpair.compare(a, b)
    said = TraceWarning("ODD", "warning", " ".join(hostile_names), hostile_names[1], "a")
    return replace(comparison, warnings=(said, *comparison.warnings))


@pytest.fixture(scope="package")
def training(tmp_path_factory):
    """A's DataLoader makes each iteration 5 ms longer."""
    folder, steps = tmp_path_factory.mktemp("training"), [Model("training", 2).step()] * 5
    how = {"annotations": "profiler_step", "host": "operators"}
    stall = Pause(us=5000, calls=("train", "DataLoader.__next__"))
    a = write_trace(folder / "a.json", steps, pauses=(stall,), **how)
    return kernelpair.compare(a, write_trace(folder / "b.json", steps, **how))


@pytest.fixture(params=["training", "serving", "fusing", "alone", "withheld", "hostile"])
def any_comparison(request):
    return request.getfixturevalue(request.param)
