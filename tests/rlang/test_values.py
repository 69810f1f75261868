"""Long columns of numbers as factors, which are counted where they can be."""

import numpy as np
import pandas as pd
import pytest

from formulabench.rlang.values import Double, as_factor


@pytest.mark.parametrize("odd", [-0.0, -700, 0.5, 3e4, np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("shift", [0, -40, 1234567])
def test_the_levels_of_numbers_are_their_sorted_distinct_values(shift, odd):
    x = np.append(np.random.default_rng(0).integers(30, size=2000) * 3.0, odd) + shift
    found, expected = as_factor(Double(x)), pd.Categorical(x)
    assert found.codes.tolist() == expected.codes.tolist()
    assert list(map(float, found.levels)) == expected.categories.tolist()


def test_small_integers_do_not_overflow_into_other_levels():
    found = as_factor(np.tile(np.array([100, -100], np.int8), 1000))
    assert (found.levels, found.codes[:2].tolist()) == (("-100", "100"), [1, 0])
