import itertools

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
