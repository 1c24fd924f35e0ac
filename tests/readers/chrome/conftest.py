import pytest

from kernelpair.readers.files import read_file
from kernelpair.support.errors import InputError
from tests.readers.chrome.traces import document


@pytest.fixture(scope="session")
def read_all(tmp_path_factory):
    """Reads bytes, or a list of events."""
    path = tmp_path_factory.mktemp("chrome") / "trace"

    def read(data, **options):
        path.write_bytes(document(data) if isinstance(data, list) else data)
        return read_file(path, cache=False, **options)

    return read


@pytest.fixture(scope="session")
def read(read_all):
    def read(data, **options):
        (trace,) = read_all(data, **options)
        return trace

    return read


@pytest.fixture
def refusal(read_all):
    def refusal(data):
        with pytest.raises(InputError) as caught:
            read_all(data)
        assert caught.value.source.endswith("trace")
        assert caught.value.cause.endswith(".")
        assert caught.value.remedy.endswith(".")
        return str(caught.value)

    return refusal
