import itertools

import pytest

from sample_traces.generator import write_trace
from tests.command_line.conftest import command  # noqa: F401 (a fixture)


@pytest.fixture(scope="session")
def record(tmp_path_factory):
    """Writes a serving trace of these steps, with a seed of its own."""
    folder, numbers = tmp_path_factory.mktemp("runs"), itertools.count()

    def record(steps, name="run", **recording):
        seed = next(numbers)
        usual = {"annotations": "vllm", "host": "graph", "step_gap_us": 10, "noise": 0.01}
        return write_trace(folder / f"{name}{seed:03}.json", steps, seed=seed, **usual | recording)

    return record
