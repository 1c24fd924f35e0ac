import pytest

import kernelpair
from kernelpair.kernels import load_rules
from kernelpair.readers.files import read_file
from kernelpair.structure.build import build_profile
from sample_traces.generator import write_trace


@pytest.fixture
def compared(tmp_path):
    """The one phase of two traces that each repeat a step. They are read here, for speed."""

    def profile(name, step, host):
        path = write_trace(tmp_path / name, [step] * 3, annotations="profiler_step", host=host)
        return build_profile(read_file(path, cache=False)[0], load_rules(), kernelpair.Options())

    def compared(a, b, host="launches"):
        (phase,) = kernelpair.compare(profile("a", a, host), profile("b", b, host)).phases
        return phase

    return compared
