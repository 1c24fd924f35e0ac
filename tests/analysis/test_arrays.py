"""The quick array idioms give what numpy's plain ones do."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kernelpair.support.arrays import among, number_distinct, rare

NUMBERS = st.integers(-1, 5) | st.integers(0, 2**31 - 1)


@given(st.lists(st.integers(0, 40), max_size=8), st.integers(0, 20))
def test_rare_finds_every_true_value(gaps, rest):
    mask = np.zeros(sum(gaps) + len(gaps) + rest, bool)
    mask[np.cumsum(gaps, dtype=int) + np.arange(len(gaps))] = True
    assert rare(mask).tolist() == np.flatnonzero(mask).tolist()


@given(st.lists(NUMBERS), st.lists(NUMBERS))
def test_among_tells_which_values_the_others_have(values, others):
    found = among(np.array(values, int), np.array(others, int))
    assert found.tolist() == [value in others for value in values]


@given(st.lists(st.tuples(NUMBERS, NUMBERS, NUMBERS)))
def test_distinct_rows_are_numbered_in_sorted_order(rows):
    numbers, first = number_distinct(*np.array(rows, np.int32).reshape(-1, 3).T)
    distinct = sorted(set(rows))
    assert numbers.tolist() == [distinct.index(row) for row in rows]
    assert first.tolist() == [rows.index(row) for row in distinct]
