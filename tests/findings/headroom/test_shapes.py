import ast
from dataclasses import replace

import pytest

import kernelpair
from kernelpair import InputError, Options
from kernelpair.reports import reproducer
from tests.findings.headroom.made import MI300X, Op, layer, table, up_gemm, warning, write

FLOPS = 2 * 4096 * 1024 * 8192


@pytest.fixture
def compared(tmp_path, profile_of):
    def compared(*sides, options=None, **given):
        paths = [
            write(tmp_path / f"{n}.json", side[0], **given | side[1])
            if isinstance(side, tuple)
            else write(tmp_path / f"{n}.json", side, **given)
            for n, side in enumerate(sides)
        ]
        return kernelpair.compare(*map(profile_of, paths), options=options or Options())

    return compared


def test_a_shape_has_its_calls_its_rate_and_its_roofline(compared):
    row = up_gemm(compared(layer() * 4))
    assert (row["op"], row["m"], row["k"], row["dtype"]) == ("gemm", "4096", "1024", "bf16")
    assert (float(row["calls"]), float(row["call_us"]), row["bound"]) == (4, 200, "arithmetic")
    assert float(row["tflops"]) == pytest.approx(FLOPS / 200e6, 1e-4)
    assert float(row["roofline_percent"]) == pytest.approx(100 * FLOPS / 200e6 / 989, 1e-4)


def test_a_ratio_is_hardware_times_kernel(compared):
    comparison = compared(
        (layer(up_us=400, gemm="Cijk_Alik_Bljk") * 4, {"gpu": MI300X}), layer() * 4
    )
    shape = table(comparison, "shape_pairs")[0]
    pair = next(x for x in table(comparison, "pairs") if x["role"] == "up")
    for row in (shape, pair):
        assert float(row["hardware_ratio"]) == pytest.approx(989 / 1307.4, 1e-3)
        assert float(row["kernel_ratio"]) == pytest.approx(2 * 1307.4 / 989, 1e-3)
    assert (pair["a_bound"], pair["b_throughput_unit"]) == ("arithmetic", "TFLOP/s")
    assert float(pair["b_throughput"]) == pytest.approx(FLOPS / 200e6, 1e-4)


def test_an_unknown_gpu_gets_no_percentage_until_its_peaks_are_given(compared, tmp_path):
    unknown = compared(layer() * 4, gpu="Acme 9")
    assert up_gemm(unknown)["tflops"] and not up_gemm(unknown)["roofline_percent"]
    assert "Acme 9" in warning(unknown, "UNKNOWN_GPU").message
    path = tmp_path / "gpus.toml"
    path.write_text('[[gpu]]\nnames = ["Acme 9"]\nbandwidth = 500\ntflops = { bf16 = 300 }')
    known = compared(layer() * 4, gpu="Acme 9", options=Options(gpus=(path,)))
    assert float(up_gemm(known)["roofline_percent"]) == pytest.approx(FLOPS / 200e4 / 300, 1e-4)
    notes = {row["op"]: row["note"] for row in table(known, "shapes")}
    assert "less arithmetic" in up_gemm(known)["note"] and "in cache" in notes["norm"]


def test_paged_attention_takes_its_lengths_from_the_labels_except_under_a_window(compared):
    sums = "sq4096sk6144sqsq8388608sqsk12582912"  # two requests of 2,048, each with 1,024 cached
    label = f"execute_4096_context_2({sums})_generation_0(sq0sk0sqsq0sqsk0)"
    rows = table(compared((layer() + layer(attention_us=20)) * 2, label=label), "shapes")
    full, windowed = (row for row in rows if row["op"] == "attention")
    scores = 2 * (2048 * 1024 + 2048 * 2049 / 2)
    assert float(full["tflops"]) == pytest.approx(4 * 8 * 128 * scores / 100e6, 1e-4)
    assert not windowed["tflops"] and "window" in windowed["note"]


def test_the_source_is_the_innermost_frame_of_the_model(compared):
    frames = (
        "run.py(3): main",
        "/envs/torch/lib/site-packages/vllm/model_executor/models/mine.py(40): forward",
        "vllm/model_executor/layers/linear.py(9): apply",
        "jit/utils/guard.py(2): wrapper",
        "torch/nn/functional.py(7): linear",
    )
    comparison = compared(layer() * 4, frames=frames)
    for name in ("shapes", "causes", "pairs", "fixes"):
        assert table(comparison, name)[0]["source"] == "mine.py:40 forward"
    assert "mine.py:40 forward" in "".join(kernelpair.render(comparison, "md", table="ledger"))


def test_a_kernel_that_is_launched_differently_says_how(compared):
    def side(blocks, registers, strides):
        launch = {"grid": [blocks, 1, 1], "block": [128, 1, 1], "registers per thread": registers}
        first, *rest = layer()
        return [replace(first, launch=launch, strides=(strides, (1024, 1))), *rest] * 4

    comparison = compared(side(64, 32, (1024, 1)), side(32, 40, (3072, 1)))
    expected = (
        "grid 64x1x1 in A, 32x1x1 in B; registers 32 in A, 40 in B; "
        "strides of [4096, 1024] [1024, 1] in A, [3072, 1] in B"
    )
    assert {row["launch_change"] for row in table(comparison, "pairs")} == {expected, ""}
    assert {row["changes"] for row in table(comparison, "same_kernels")} == {expected, ""}


def test_graph_replays_which_have_no_strides_still_tell_another_grid(compared):
    def side(*blocks):
        grids = [{"grid": [n, 1, 1], "block": [128, 1, 1]} for n in blocks]
        first, second, *rest = layer()
        return [replace(first, launch=grids[0]), replace(second, launch=grids[1]), *rest] * 4

    rows = table(compared(side(64, 8), side(32, 8), graph=True), "pairs")
    changed = {(row["op"], row["launch_change"]) for row in rows if row["launch_change"]}
    assert changed == {("norm", "grid 64x1x1 in A, 32x1x1 in B")}


def test_a_reproducer_holds_the_trace_only_as_data(compared):
    hostile = "sgemm'''\"\"\"\\'); import os; os.abort() # {x} CASE = {}"
    ops = [Op(hostile, 500, "aten::mm", ((64, 32), (32, 16)), strides=((32, 1), (1, 32))), *layer()]
    comparison = compared(ops * 4, gpu="');raise SystemExit#")
    scripts = [
        ast.parse(reproducer.script(reproducer.find_shape(comparison, n))) for n in (None, 2)
    ]
    cases = [next(x for x in tree.body if isinstance(x, ast.Assign)) for tree in scripts]
    case = ast.literal_eval(cases[0].value)
    assert case["recorded"]["kernel"] == hostile
    assert case["tensors"][1] == {"shape": (32, 16), "strides": (1, 32), "dtype": "bfloat16"}
    for tree, own in zip(scripts, cases, strict=True):
        tree.body.remove(own)
    assert ast.dump(scripts[0]) == ast.dump(scripts[1])


def test_no_reproducer_for_what_plain_pytorch_cannot_run(compared):
    comparison = compared(layer() * 4)
    paged = next(row for row in table(comparison, "shapes") if row["op"] == "attention")
    with pytest.raises(InputError, match="cannot run attention"):
        reproducer.script(reproducer.find_shape(comparison, int(paged["id"])))
    with pytest.raises(InputError, match="No shape has the id 99"):
        reproducer.find_shape(comparison, 99)


def test_real_attention_is_causal_and_its_source_is_the_models(real_traces):
    rows = table(kernelpair.compare(real_traces / "kineto/qwen_h100.json.gz"), "shapes")
    attention = next(row for row in rows if row["op"] == "attention")
    assert float(attention["tflops"]) == pytest.approx(90.3, 0.01)
    assert rows[0]["source"] == "modeling_qwen2.py:56 forward > Linear"


def test_a_snapshot_has_the_shapes_of_its_trace(tmp_path):
    ops = [op for op in layer() for _ in range(1 + (op.operator == "aten::mm"))]
    trace = write(tmp_path / "trace.json", ops * 4)
    snapshot = kernelpair.snapshot(trace, tmp_path / "trace.kpair")
    ours, theirs = (
        [(x["shape"], x["calls"], x["call_us"]) for x in table(kernelpair.compare(path), "shapes")]
        for path in (trace, snapshot)
    )
    assert ours == theirs and len(ours) == 7
    assert {x["call_ratio"] for x in table(kernelpair.compare(trace, snapshot), "shape_pairs")} == {
        "1"
    }


def test_more_keys_are_not_put_down_to_the_hardware(compared):
    def side(keys):
        sums = f"sq4096sk{keys}sqsq16777216sqsk{4096 * keys}"
        return layer() * 4, {"label": f"execute_4096_context_1({sums})_generation_0(sq0sk0)"}

    rows = {row["op"]: row for row in table(compared(side(4096), side(4400)), "shape_pairs")}
    assert (rows["gemm"]["hardware_ratio"], rows["attention"]["hardware_ratio"]) == ("1", "")
