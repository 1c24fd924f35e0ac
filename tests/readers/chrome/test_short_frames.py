"""Short Python frames are passed over, and the rest is read exactly as if they were not."""

import json
from unittest.mock import patch

import pytest

from kernelpair.readers.formats.chrome import frames
from kernelpair.readers.formats.chrome.repeats import Repeats
from tests.readers.chrome.test_repeats import counting_decoded, in_pieces
from tests.readers.chrome.traces import H100, call, content, event, host_calls, kernel

LAYOUTS = {"spaced": {}, "indented": {"indent": 2}, "compact": {"separators": (",", ":")}}


def among_short_frames(*odd_ones, layout="spaced"):
    short = [event("python_function", "a.py(1): f", 1000 + i, 0.25, id=i) for i in range(400)]
    events = [*short[:200], *odd_ones, *short[200:], call(5001, 1), kernel("k", 5010)]
    return json.dumps(H100 | {"traceEvents": events}, **LAYOUTS[layout]).encode()


@pytest.fixture
def checked(read):
    def check(data):
        """The names of the host calls, and how many events were decoded."""
        with in_pieces(), patch.object(Repeats, "read", lambda self, piece: False):
            with patch.object(frames, "long_frames_and_modules", lambda piece: None):
                expected = content(read(data))
            with counting_decoded() as sizes:
                trace = read(data)
        assert content(trace) == expected
        return [name for _, name, _ in host_calls(trace)], sum(sizes)

    return check


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "duration",
    [0, 7, 99, 99.999, 0.1234567, 100, 100.0, 100.5, 100.125, 100.12345, 1000, 12345678.9],
)
def test_only_long_frames_are_kept(checked, layout, duration):
    frame = event("python_function", "odd", 5000, duration, id=0)
    names, decoded = checked(among_short_frames(frame, layout=layout))
    assert names == ["odd"] * (duration >= 100)
    assert decoded < 100


def test_a_module_is_kept_however_short(read, checked):
    data = among_short_frames(event("python_function", "nn.Module: Net_0", 5000, 3, id=0))
    assert checked(data)[1] < 100
    with in_pieces():
        trace = read(data)
    assert [trace.names[name] for name in trace.spans.name] == ["Net_0"]


def bare(*fields):
    return {key: value for key, value in event(*fields).items() if key != "args"}


@pytest.mark.parametrize(
    "odd_ones",
    [
        [event("user_annotation", "odd", 5000, 3, id=0)],
        [bare("user_annotation", "odd", 5000, 3)],
        [bare("python_function", "odd", 5000, 300)],
        [bare("python_function", "f", 9, 1.12345678), bare("user_annotation", "odd", 5000, 3)],
        [event("python_function", "odd", 5000, 300, inner={"id": 0})],
    ],
    ids=["another kind", "that with one brace", "one brace", "twice one brace", "three braces"],
)
def test_events_that_are_laid_out_otherwise_are_not_passed_over(checked, odd_ones):
    assert checked(among_short_frames(*odd_ones))[0] == ["odd"]
