from dataclasses import replace

import pytest

import kernelpair
from kernelpair import InputError, TraceInput
from tests.findings.headroom.made import (
    MI300X,
    layer,
    table,
    tokens,
    up_gemm,
    warning,
    write,
    write_capture,
)

AMD = {"gemm": "Cijk_Alik_Bljk_BBS"}


@pytest.fixture
def replay(tmp_path):
    def replay(lender, count=4096, **given):
        label = tokens(count) if count else None
        path = write(tmp_path / "replay.json", layer(**given) * 4, graph=True, label=label)
        return kernelpair.compare(TraceInput(path, shapes_from=lender))

    return replay


def refusal(comparison):
    assert not table(comparison, "shapes")
    return warning(comparison, "SHAPES_DO_NOT_FIT").message


@pytest.mark.parametrize("named", [True, False])
def test_a_replay_borrows_from_the_graph_of_its_size(tmp_path, replay, named):
    graphs = [layer(8192) * 4, layer(4096) * 2, layer(4096) * 2, layer(2048) * 4]
    comparison = replay(write_capture(tmp_path / "capture.json", *graphs, named=named), 4000)
    row = up_gemm(comparison)
    assert (row["m"], float(row["calls"]), row["borrowed_from"]) == ("4096", 4, "capture.json")
    assert "token counts fit" in warning(comparison, "BORROWED_SHAPES").message
    assert "~gemm" in "".join(kernelpair.render(comparison, table="shapes"))


@pytest.mark.parametrize(
    ("graphs", "count", "named", "reason"),
    [
        ([layer(2048) * 4], 4096, True, "captured for 2,048 tokens, and a step has 4,096"),
        ([layer(**AMD) * 4], 4096, True, "not the kernels that were replayed"),
        ([layer()[::-1] * 4], 4096, False, "not the kernels that were replayed"),
        ([layer() * 4, layer(2048) * 4], None, True, "several sizes"),
        ([layer(65536) * 4], None, True, "faster than the GPU's peak"),
    ],
)
def test_a_capture_that_does_not_fit_is_refused(tmp_path, replay, graphs, count, named, reason):
    capture = write_capture(tmp_path / "capture.json", *graphs, named=named)
    assert reason in refusal(replay(capture, count))


def test_an_eager_trace_of_another_vendor_lends(tmp_path, replay):
    frames = ("mine.py(4): forward",)
    eager = write(tmp_path / "eager.json", layer(**AMD) * 4, gpu=MI300X, frames=frames)
    row = up_gemm(replay(eager, up_us=100))
    assert (row["m"], float(row["call_us"]), row["source"]) == ("4096", 100, "mine.py:4 forward")
    assert "no token count" in up_gemm(replay(eager, None))["note"]


@pytest.mark.parametrize(
    ("ops", "reason"),
    [(layer(2048) * 4, "have 2,048 tokens, and a step here has 4,096"), (layer() * 6, "6 layers")],
)
def test_an_eager_trace_of_other_work_is_refused(tmp_path, replay, ops, reason):
    assert reason in refusal(replay(write(tmp_path / "eager.json", ops, gpu=MI300X)))


def test_a_loan_in_another_type_gives_arithmetic_but_no_roofline(tmp_path, replay):
    eager = write(tmp_path / "eager.json", layer(**AMD) * 4, gpu=MI300X)
    row = up_gemm(replay(eager, gemm="sm90_xmma_gemm_e4m3e4m3"))
    assert (row["dtype"], bool(row["tflops"]), row["roofline_percent"]) == ("fp8", True, "")


@pytest.mark.parametrize(("count", "lends"), [(4096, True), (1024, False)])
def test_shapes_are_lent_unasked_only_for_the_same_work(tmp_path, profile_of, count, lends):
    a = write(tmp_path / "a.json", layer() * 4, graph=True, label=tokens(count))
    b = write(tmp_path / "b.json", layer(**AMD) * 4, gpu=MI300X, label=tokens(4096))
    comparison = kernelpair.compare(profile_of(a), profile_of(b))
    assert bool(up_gemm(comparison)) == bool(warning(comparison, "BORROWED_SHAPES")) == lends


def test_a_file_with_no_shapes_is_an_error(tmp_path, replay):
    with pytest.raises(InputError, match=r"other\.json: It has no shapes"):
        replay(write(tmp_path / "other.json", layer(), graph=True))


def test_a_real_capture(real_traces):
    name = "qwen3_mi300x_sglang_decode.json.gz"
    given = TraceInput(real_traces / "kineto" / name, shapes_from=real_traces / "capture" / name)
    first = table(kernelpair.compare(given), "shapes")[0]
    assert (first["m"], first["n"], first["k"], float(first["calls"])) == (
        "32",
        "24576",
        "4096",
        36,
    )


def test_any_frequent_length_may_pass_for_the_tokens(tmp_path):
    text = [replace(op, shapes=((512, 1024), (1024, 1024))) for op in layer()[1:2]] * 8
    capture = write_capture(tmp_path / "capture.json", layer() * 4 + text)
    path = write(tmp_path / "replay.json", layer() * 4 + text, graph=True, label=tokens(512))
    assert up_gemm(kernelpair.compare(TraceInput(path, shapes_from=capture)))
