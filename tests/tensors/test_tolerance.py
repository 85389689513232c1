"""How far two arrays are apart, when they are too large to compare at once."""

import numpy as np

from tfinspect.tensors.tolerance import Tolerance, drift


def test_the_count_and_the_worst_gaps_are_over_all_blocks():
    before = np.full((4, 100_000), 10.0)
    before[3, 5] = 0.5
    after = before.copy()
    after[0, 0], after[2, 7], after[3, 5] = 11, 14, 1.5
    assert drift(before, after, Tolerance()) == (
        "3 of 400,000 values differ, by up to 4 absolute and 2 relative; worst at [2,7]: 10.0 became 14.0"
    )


def test_integers_that_a_float_cannot_tell_apart():
    before, after = np.array([2**60]), np.array([2**60 + 100])
    assert "up to 100 absolute" in drift(before, after, Tolerance(atol=99))
    assert drift(before, after, Tolerance(atol=100)) is None
