"""Events of a form that was met before are not decoded, and are read exactly as if they were."""

import json
import random
from contextlib import contextmanager
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelpair.readers.formats.chrome import matching
from kernelpair.readers.formats.chrome.columns import Collector
from kernelpair.readers.formats.chrome.repeats import Repeats
from kernelpair.readers.source import compression
from kernelpair.support.errors import InputError
from tests.readers.chrome.traces import (
    H100,
    call,
    callers,
    content,
    document,
    eager_run,
    event,
    kernel,
    kernels,
)


def in_pieces(size=3000):
    return patch.multiple(compression, BLOCK_BYTES=size, HEAD_BYTES=16)


@contextmanager
def counting_decoded():
    sizes, add = [], Collector.add

    def counted(self, events, *places):
        sizes.append(len(events))
        add(self, events, *places)

    with patch.object(Collector, "add", counted):
        yield sizes


@pytest.fixture(scope="session")
def same_either_way(read_all):
    def outcome(data):
        try:
            return [content(trace) for trace in read_all(data)]
        except InputError as error:
            return str(error)

    def check(data):
        """Returns how many events were decoded."""
        with in_pieces(), patch.object(Repeats, "read", lambda self, piece: False):
            expected = outcome(data)
        with in_pieces(), counting_decoded() as sizes:
            assert outcome(data) == expected
        return sum(sizes)

    return check


def every_kind(steps):
    events = eager_run(steps)
    for i in range(steps):
        ts, own = 1050 + 100 * i, 5000 + i
        events += [
            event("cpu_op", "aten::copy_", ts, 9, **{"Record function id": own, "Ev Idx": i}),
            call(ts + 1, own, "cudaMemcpyAsync"),
            kernel("Memcpy DtoD", ts + 5, 2, own, cat="gpu_memcpy", bytes=1024 << i % 2),
            kernel("norm", ts + 8, 1, own + 2000, stream=7 + i % 2, grid=[1 + i % 3], block=[32]),
            event("gpu_user_annotation", "copying", ts + 4, 4, 0, 7),
            event("python_function", "model.py(9): step", ts, 99.5 + i % 3 / 2, tid=101),
        ]
    return events


@pytest.mark.parametrize("sort_keys", [False, True])
@pytest.mark.parametrize(
    "layout", [{}, {"indent": 2}, {"separators": (",", ":")}], ids=["spaced", "indented", "compact"]
)
def test_most_events_are_not_decoded(same_either_way, layout, sort_keys):
    events = every_kind(300)
    data = json.dumps(H100 | {"traceEvents": events}, sort_keys=sort_keys, **layout).encode()
    assert same_either_way(data) < len(events) / 4


def spelled(name, texts):
    """Kernels in which the number `name` is written as each of `texts`, time and again."""
    lines = document([kernel("k", 1111, 2222, 3333) for _ in range(40 * len(texts))]).split(b"\n")
    old = {"ts": b"1111", "dur": b"2222", "correlation": b"3333"}[name]
    return b"\n".join(x.replace(old, texts[i % len(texts)].encode()) for i, x in enumerate(lines))


@settings(max_examples=80)
@given(
    st.sampled_from(["ts", "dur", "correlation"]),
    st.lists(
        st.from_regex(r"-?[0-9]{1,19}(\.[0-9]{1,5})?(e[0-3])?|\"[0-9]{1,4}\"", fullmatch=True),
        min_size=1,
        max_size=3,
    ),
)
def test_any_spelling_of_a_number(same_either_way, name, texts):
    same_either_way(spelled(name, texts))


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("ts", ["1712345678901234.567", "1712345678901235.001"]),
        ("ts", ["3999999999999999", "9999999999999999"]),
        ("dur", ["0.001", "0.01", "0.1", "0"]),
        ("dur", ["1.0004", "1.0006"]),
        ("dur", ["100", "007"]),
        ("correlation", ["12345678901234567", "22345678901234567"]),
        ("correlation", ["12.0", "12.5"]),
    ],
)
def test_numbers_at_the_limits(same_either_way, name, texts):
    same_either_way(spelled(name, texts))


def test_a_key_in_another_place_is_not_the_time(read):
    events = [
        kernel(f'x": {i % 2}, \\"ts": 1,', 100 + i, 5, i + 1, nested={"ts": 100, "dur": 5})
        for i in range(300)
    ]
    with in_pieces(), counting_decoded() as sizes:
        found = kernels(read(events))
    assert found == [(e["name"], e["ts"] * 1000, 5000) for e in events]
    assert sum(sizes) < 100


def test_events_inside_an_event_stay_inside(same_either_way):
    inner = [kernel("k", 100 + i, 1, 100 + i) for i in range(200)]
    outer = [kernel("outer", 500 + i, 1, 500 + i, more=inner[:3]) for i in range(3)]
    same_either_way(json.dumps(H100 | {"traceEvents": inner + outer + inner}).encode())


def test_of_two_operators_with_the_same_times_the_first_holds_the_second(read):
    """Known and new forms take different ways, and must come out in the file's order."""
    events = []
    for i in range(200):
        names = ["known", f"new {i}"][:: (-1) ** i]
        events += [event("cpu_op", name, 1000 + 10 * i, 5) for name in names]
        events += [call(1001 + 10 * i, i + 1), kernel("k", 1002 + 10 * i, 1, i + 1)]
    with in_pieces():
        trace = read(events)
    assert [callers(trace, i) for i in range(200)] == [
        ["known", f"new {i}"][:: (-1) ** i] for i in range(200)
    ]


DAMAGED = document(every_kind(40))


@settings(max_examples=150)
@given(st.integers(len(DAMAGED) // 2, len(DAMAGED) - 1), st.sampled_from(b'{}[]",:.\\\0\xff09 e'))
def test_a_changed_byte_has_the_same_effect(same_either_way, position, byte):
    same_either_way(DAMAGED[:position] + bytes([byte]) + DAMAGED[position + 1 :])


def test_forms_are_forgotten_when_there_are_too_many(same_either_way):
    chance = random.Random(0)
    events = [
        kernel(f"k{i // 200}_{chance.randrange(4)}", 1000 + i, 1, 1000 + i) for i in range(4000)
    ]
    with patch.object(matching, "NODES", 32):
        assert same_either_way(document(events)) < len(events) / 3


def test_few_pieces_are_tried_while_nothing_repeats(same_either_way):
    once = [kernel(f"k{i}", 1000 + i, 1, 1000 + i) for i in range(2000)]
    with patch.object(matching, "event_starts", wraps=matching.event_starts) as tried:
        same_either_way(data := document(once))
    assert tried.call_count < len(data) / 3000 / 4
    again = [kernel("k", 4000 + i, 1, 4000 + i) for i in range(2000)]
    assert same_either_way(document(once + again)) < len(once) + 300
