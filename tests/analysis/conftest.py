import itertools

import pytest

from kernelpair import Options, TraceInput
from kernelpair.kernels import load_rules
from kernelpair.readers.selection import load
from kernelpair.structure.build import build_profile
from sample_traces.generator import write_trace


@pytest.fixture(scope="session")
def profile_of():
    """Reads a file in this process, which is far quicker than a worker for a small trace."""
    rules = load_rules()

    def read(path, options=None):
        trace, _ = load(TraceInput(path), is_communication=lambda _: False, cache=False)
        return build_profile(trace, rules, options or Options())

    return read


@pytest.fixture(scope="session")
def recorded(profile_of, tmp_path_factory):
    """The Profile of generated steps. Its events are in the order of the steps' kernels."""
    folder, numbers = tmp_path_factory.mktemp("generated"), itertools.count()

    def record(steps, options=None, **recording):
        path = write_trace(folder / f"{next(numbers)}.json", steps, **recording)
        return profile_of(path, options)

    return record
