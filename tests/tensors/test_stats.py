"""Statistics, held against NumPy."""

import numpy as np
import pytest

from tfinspect.tensors.stats import combined, stats_of, stats_of_pieces


def test_statistics_equal_numpys_in_float64():
    array = (np.random.default_rng(0).normal(100, 200, 3_000_000)).astype(np.float16)
    in_pieces = stats_of_pieces(np.split(array, [7, 7, *range(100_000, 3_000_000, 300_000)]))
    for stats in (stats_of(array), combined([stats_of(array[:7]), stats_of(array[7:])]), in_pieces):
        wide = array.astype(float)
        assert stats[:4] == pytest.approx((wide.min(), wide.max(), wide.mean(), wide.std()))
