import os
from pathlib import Path

import pytest
from hypothesis import settings

from kernelpair import Options, TraceInput
from kernelpair.kernels import load_rules
from kernelpair.readers.load import load
from kernelpair.structure.build import build_profile

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def profile_of():
    """Reads a file in this process, which is far quicker than a worker for a small trace."""
    rules = load_rules()

    def read(path, options=None):
        trace, _ = load(TraceInput(path), is_communication=lambda _: False, cache=False)
        return build_profile(trace, rules, options or Options())

    return read


@pytest.fixture(scope="session")
def real_traces():
    """The folder of public recordings that KERNELPAIR_TRACES names; see docs/development.md."""
    folder = os.environ.get("KERNELPAIR_TRACES")
    if not folder:
        pytest.skip("KERNELPAIR_TRACES is not set")
    return Path(folder)
