"""Any change in the layers found fails here, an improvement too."""

import pytest

from sample_traces.generator import write_trace
from tests.models.accuracy import RESULTS, line, measure, results
from tests.models.replay import MODELS, SEQUENCES, one_pass


@pytest.mark.parametrize("model", MODELS)
def test_layers_of_a_recorded_model(model, tmp_path):
    pinned = [x for x in RESULTS.read_text().splitlines() if x.startswith(f"{model}\t")]
    found = line(model, results(model, tmp_path))
    assert [found] == pinned, "python -m tests.models.accuracy, then git diff"


def test_a_norm_after_a_gate_lies_inside_its_ffn(tmp_path):
    """The layers of EVA-02, written by hand."""
    norm, square, up, down = "native_layer_norm", "mm:16x64x64", "mm:16x256x64", "mm:16x64x256"
    sequence = (
        f"model = embedding {'Layer@0 ' * 6}{norm} mm:16x512x64\n"
        f"Layer = {norm} {square} {square} {square} attention {square} add"
        f" {norm} {up} {up} silu mul {norm} {down} add"
    )
    assert str(measure(sequence, "kernels alone", tmp_path)) == "right 100.0%"


# What Transformers runs without mamba_ssm and causal-conv1d, transcribed from its source.
_SEGMENT_SUM = (
    "ones tril bitwise_not clone masked_fill cumsum ones tril bitwise_not masked_fill exp"
)
IN_PLAIN_PYTORCH = {
    "causal_conv1d_fn": "clone depthwise silu",
    "mamba_selective_scan": "add softplus mul exp to_float mul to_float mul zeros "
    + "mul add to_other bmm:128x1x16 " * 16
    + "stack mul add silu mul",
    "mamba2_chunk_scan": "add softplus clamp to_float to_float clone to_float clone mul mul mul"
    f" cumsum {_SEGMENT_SUM} mul sum mul sum mul sum sub exp mul mul sum zeros cat zeros copy"
    f" {_SEGMENT_SUM} mul sum exp mul sum mul add add",
}


@pytest.mark.parametrize("evidence", ["module calls", "kernels alone"])
@pytest.mark.parametrize("model", ["mamba", "mamba2", "jamba", "nemotron_h", "falcon_h1"])
def test_a_scan_in_plain_pytorch_is_a_mixer(model, evidence, tmp_path):
    sequence = (SEQUENCES / f"{model}.txt").read_text()
    for call, operators in IN_PLAIN_PYTORCH.items():
        sequence = sequence.replace(call, operators)
    found = measure(sequence, evidence, tmp_path)
    assert found.is_right and found.share > 0.97 and not found.warned, str(found)


def test_the_softplus_of_a_mish_is_no_scan(profile_of, tmp_path):
    sequence = (
        f"model = embedding {'Layer@0 ' * 6}native_layer_norm mm:16x512x64 softmax exp sum relu\n"
        "Layer = native_layer_norm mm:16x256x64 depthwise softplus tanh mul mm:16x64x256 add"
    )
    path = write_trace(tmp_path / "trace.json", [one_pass(sequence)] * 3, host="none")
    assert profile_of(path).architecture.name == "unknown"
