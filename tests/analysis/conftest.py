import itertools
import json

import pytest

from sample_traces.generator import write_trace


@pytest.fixture(scope="session")
def recorded(profile_of, tmp_path_factory):
    """The Profile of generated steps. Its events are in the order of the steps' kernels."""
    folder, numbers = tmp_path_factory.mktemp("generated"), itertools.count()

    def record(steps, options=None, **recording):
        path = write_trace(folder / f"{next(numbers)}.json", steps, **recording)
        return profile_of(path, options)

    return record


@pytest.fixture
def written(profile_of, tmp_path):
    """The Profile of a list of events."""

    def write(events, **header):
        (tmp_path / "a.json").write_text(json.dumps({**header, "traceEvents": events}))
        return profile_of(tmp_path / "a.json")

    return write
