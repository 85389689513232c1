"""How far two arrays are apart, against NumPy."""

import numpy as np
import pytest

from tfinspect.compare.elementwise import measure
from tfinspect.compare.measures import Errors, Standard, Tolerance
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


def _large_float32_pair(rng):
    """Activations and their changed copy, with what makes float32 arithmetic go wrong in some of them."""
    size = int(rng.integers(70_000, 600_000))
    old = (rng.standard_normal(size) * 10.0 ** rng.choice([-25, -9, -3, 0, 0, 1, 2, 20])).astype("f4")
    old = [old, np.maximum(old, 0), np.full_like(old, old[0]), old * 0][rng.choice(4, p=[0.5, 0.3, 0.15, 0.05])]
    change = rng.choice([0, 1e-7, 1e-5, 1e-5, 1e-2, 3])
    new = (old * rng.normal(1, change, size) + rng.normal(0, rng.choice([0, 0, 1e-8]), size)).astype("f4")
    new *= rng.choice([1, 0, 1e-30], p=[0.9, 0.05, 0.05])
    for pair in rng.permutation([(1e-44, 1), (0, 1e-3), (0, 1e-30), (np.nan, 1), (1, np.inf)])[: rng.integers(3)]:
        at = rng.integers(size)
        old[at], new[at] = pair
    return old, new


@pytest.mark.parametrize("seed", range(150))
def test_float32_is_measured_as_float64_is(seed):
    rng = np.random.default_rng(seed)
    old, new = _large_float32_pair(rng)
    a, b = old.astype("f8"), new.astype("f8")
    gaps = np.abs(b - a)
    on_the_limit = np.nextafter(np.nan_to_num(gaps[5] / (abs(a[5]) or 1), posinf=0), rng.choice([0, 1]))
    rtol, atol = [(1e-5, 1e-8), (0, 0), (1e-5, 0), (0, 1e-6), (on_the_limit, 0), (0, np.nextafter(gaps[7], 0))][
        seed % 6
    ]
    found, wanted = (measure(*pair, Tolerance(rtol, atol)) for pair in ((old, new), (a, b)))
    assert found.differing == np.count_nonzero(~np.isclose(b, a, rtol, atol, equal_nan=True))
    assert (found.unshared, found.worst is None) == (wanted.unshared, wanted.worst is None)
    assert found.worst is None or found.worst.gap == pytest.approx(wanted.worst.gap, 1e-6, 0)
    assert (found.max_error, found.max_relative) == pytest.approx((wanted.max_error, wanted.max_relative), 1e-6, 0)
    assert found.snr_db == pytest.approx(wanted.snr_db, abs=0.005)
    sums = [(each.signal, each.other_signal, each.noise) for each in (found, wanted)]
    assert sums[0] == pytest.approx(sums[1], 1e-3, 0)
    assert (found.cosine or 0) == pytest.approx(wanted.cosine or 0, abs=1e-9 if wanted.snr_db > 60 else 1e-3)
