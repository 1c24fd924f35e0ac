"""Any change in the layers found fails here, an improvement too."""

import pytest

from tests.models.accuracy import RESULTS, line, results
from tests.models.replay import MODELS


@pytest.mark.parametrize("model", MODELS)
def test_layers_of_a_recorded_model(model, tmp_path):
    pinned = [x for x in RESULTS.read_text().splitlines() if x.startswith(f"{model}\t")]
    found = line(model, results(model, tmp_path))
    assert [found] == pinned, "python -m tests.models.accuracy, then git diff"
