"""How far two arrays are apart, against NumPy."""

import numpy as np
import pytest

from tfinspect.compare.measures import Errors, Standard, Tolerance, measure
from tfinspect.compare.wording import by_element


def test_the_count_and_the_worst_gaps_are_over_all_blocks():
    before = np.full((4, 100_000), 10.0)
    before[3, 5] = 0.5
    after = before.copy()
    after[0, 0], after[2, 7], after[3, 5] = 11, 14, 1.5
    assert by_element(measure(before, after, Tolerance())) == (
        "3 of 400,000 values differ, by up to 4 absolute and 2 relative; worst at [2,7]: 10.0 became 14.0"
    )


def test_integers_that_a_float_cannot_tell_apart():
    before, after = np.array([2**60]), np.array([2**60 + 100])
    assert "up to 100 absolute" in by_element(measure(before, after, Tolerance(atol=99)))
    assert by_element(measure(before, after, Tolerance(atol=100))) is None


@pytest.mark.parametrize("seed", range(30))
def test_errors_add_up_to_those_of_the_whole(seed):
    rng = np.random.default_rng(seed)
    old = (rng.normal(size=(rng.integers(2, 9), rng.integers(1, 9000))) * 10.0 ** rng.integers(-9, 9)).astype("f4")
    new = np.where(rng.random(old.shape) < rng.random(), old * rng.normal(1, 1e-4, old.shape), old).astype("f4")
    new[0, 0] = old[0, 0] * 2
    a, b = old.astype("f8").ravel(), new.astype("f8").ravel()
    parts = zip(*(np.array_split(each, 1 + seed % 4) for each in (old, new)), strict=True)
    for found in (measure(old, new), sum((measure(*part) for part in parts), Errors())):
        assert found.differing == np.count_nonzero(~np.isclose(b, a, rtol=1e-5, atol=1e-8))
        assert found.snr_db == pytest.approx(20 * np.log10(np.linalg.norm(a) / np.linalg.norm(a - b)))
        assert found.cosine == pytest.approx(a @ b / np.linalg.norm(a) / np.linalg.norm(b))
        assert (found.max_error, found.size) == (np.abs(a - b).max(), a.size)


@pytest.mark.parametrize(
    ("old", "new", "agrees"),
    [
        ([1, np.nan, np.inf], [1, np.nan, np.inf], True),
        ([1e9, np.inf], [1e9, -np.inf], False),
        ([1e9, 1], [1e9, np.nan], False),
        ([1e-200], [2e-200], False),
        ([1e200], [2e200], False),
        ([100000], [100001], False),
    ],
)
def test_a_ratio_hides_no_special_value(old, new, agrees):
    assert Standard(min_snr=20).is_met(measure(np.array(old), np.array(new))) == agrees
