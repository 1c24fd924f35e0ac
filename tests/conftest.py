import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_traces():
    """The folder of public recordings that KERNELPAIR_TRACES names; see docs/development.md."""
    folder = os.environ.get("KERNELPAIR_TRACES")
    if not folder:
        pytest.skip("KERNELPAIR_TRACES is not set")
    return Path(folder)
