import numpy as np

from skcausalrobust._core.columns import snapped


def test_snapping_keeps_few_values_and_rounds_many_to_the_nearest_kept():
    rng = np.random.default_rng(0)
    values = np.c_[rng.integers(8, size=500), rng.lognormal(size=500)]
    found = snapped(values, 8)
    kept = np.unique(found[:, 1])
    nearest = kept[np.abs(values[:, 1:] - kept).argmin(axis=1)]
    assert len(kept) == 8
    np.testing.assert_array_equal(found, np.c_[values[:, 0], nearest])
