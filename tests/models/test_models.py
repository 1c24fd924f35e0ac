"""Any change in the layers found fails here, an improvement too."""

import pytest

from tests.models.accuracy import RESULTS, line, measure, results
from tests.models.replay import MODELS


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
