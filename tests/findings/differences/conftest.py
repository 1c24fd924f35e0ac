import pytest

import kernelpair
from sample_traces.generator import write_trace


@pytest.fixture
def compared(tmp_path, profile_of):
    """The one phase of two traces that each repeat a step."""

    def profile(name, step, host):
        path = write_trace(tmp_path / name, [step] * 3, annotations="profiler_step", host=host)
        return profile_of(path)

    def compared(a, b, host="launches"):
        (phase,) = kernelpair.compare(profile("a", a, host), profile("b", b, host)).phases
        return phase

    return compared
