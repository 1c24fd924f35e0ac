"""The search for repeats, on sequences in which each letter is a kernel."""

import numpy as np
import pytest

from kernelpair.structure.repeats import find_loop


def tokens(text):
    return np.frombuffer(text.encode(), np.uint8).astype(np.int32)


@pytest.mark.parametrize(
    ("before", "repetitions", "after"),
    [
        ("", ["k"] * 100, ""),
        ("xy", ["k"] * 100, "z"),
        ("", ["fk"] * 150, ""),
        ("", ["aabb"] * 9, ""),
        ("", ["abcdefgh"] * 2, ""),
        ("xyz", ["abcdefgh"] * 5, "abc"),
        ("", ["e" + "abc" * 12 + "h"] * 2, ""),
        ("", ["e" + "abc" * 12 + "h"] * 20, ""),
        ("", ["abcdefghij"] * 3 + ["abcdeXfghij"] + ["abcdefghij"] * 3, ""),
    ],
    ids=lambda value: value[0][:9] if isinstance(value, list) else value,
)
def test_a_loop_is_cut_into_its_repetitions(before, repetitions, after):
    loop = find_loop(tokens(before + "".join(repetitions) + after))
    assert loop.bounds == tuple(np.cumsum([len(before), *map(len, repetitions)]))


@pytest.mark.parametrize("text", ["", "k", "abcdefgh", "abcdaefg", "abcdefghijklxyxyxy"])
def test_what_hardly_repeats_is_no_loop(text):
    assert find_loop(tokens(text)) is None


def test_chance_makes_no_loop():
    assert find_loop(np.random.default_rng(0).integers(12, size=5000)) is None
