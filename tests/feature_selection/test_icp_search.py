"""The search keeps to its limit on sets, and its short cuts change no result."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from skcausalrobust import ICPSelector
from skcausalrobust._core.environments import encode_labels
from skcausalrobust._core.families import Binomial, Gaussian
from skcausalrobust._invariance.deviations import Deviations
from skcausalrobust._invariance.evidence import f_test, f_test_bound
from skcausalrobust._invariance.linear import LinearTester
from skcausalrobust._invariance.logistic import LogisticTester
from skcausalrobust._invariance.problem import Problem, SetTester
from skcausalrobust.feature_selection._icp import search
from skcausalrobust.feature_selection._icp.limit import default_max_sets


def simulate(n_features, *, shift=1.0, binary=False, n_rows=3000, n_sites=3, tails=30):
    """Return a shifted cause, a shifted effect and noise."""
    rng = np.random.default_rng(n_features)
    groups = np.arange(n_rows) % n_sites
    X = rng.standard_t(tails, size=(n_rows, n_features))
    X[:, 0] += shift * groups
    y = X[:, 0] - shift + rng.logistic(size=n_rows)
    X[:, 1] += 0.3 * y + shift * (groups == 1)
    return X, 1 * (y > 0) if binary else y, groups


def fit(*data, **settings):
    return ICPSelector(select="all", **settings).fit(*data)


def as_problem(X, y, groups, **settings):
    family = Binomial() if y.dtype.kind == "i" else Gaussian()
    return Problem(X, y, encode_labels(groups), family, **settings)


def prepared(X, y, groups, **settings):
    problem = as_problem(X, y, groups, **settings)
    tester = (LogisticTester if y.dtype.kind == "i" else LinearTester)(problem)
    tester.prepare(np.arange(X.shape[1]))
    return tester, np.array(list(product([False, True], repeat=X.shape[1])))


@pytest.mark.parametrize("n_rows", [2000, 2001])
@pytest.mark.parametrize("values", ["distinct", "tied", "offset"])
def test_deviations_equal_brute_force(n_rows, values):
    rng = np.random.default_rng(0)
    block = rng.standard_t(2, size=(5, n_rows))
    weights = rng.integers(2, size=(5, 600)) * [[1], [0.01], [0.01], [0.02], [0]]
    weights[-1] = 1
    block = block.round() if values == "tied" else block
    if values == "offset":  # in a cube of weights, medians move as far as they can
        block = np.vstack([rng.normal(2, size=(6, n_rows)), block[-1]])
        weights = np.vstack([rng.integers(2, size=(6, 600)) * 0.01, weights[-1]])
    residuals = weights.T @ block
    residuals -= np.median(residuals, axis=1, keepdims=True)

    deviations = Deviations(block)
    absolute, squares = deviations(weights)
    assert_allclose(absolute, np.abs(residuals).sum(axis=1), rtol=1e-10)
    assert_allclose(squares, np.sum(residuals**2, axis=1), rtol=1e-10)


def test_f_bound_holds_and_is_close_in_the_tail():
    grid = np.meshgrid(np.geomspace(1e-4, 9, 60), [0, 1, 2, 3, 40], [1, 2, 3, 500])
    explained, df, residual_df = (each.ravel() for each in grid)
    exact, _ = f_test(explained, 1.0, df, residual_df, 0)
    bound = f_test_bound(explained, 1.0, df, residual_df)
    assert np.all(bound >= exact * (1 - 1e-9))
    assert np.all(bound[exact < 0.01] <= 1.3 * exact[exact < 0.01])


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    ("data", "settings"),
    [
        ({}, {}),
        ({"shift": 0.6, "n_sites": 2}, {}),
        ({"shift": 0.4, "tails": 5}, {"test": "chow"}),
        ({"shift": 0.3, "n_sites": 6}, {"tolerance": 0.005}),
    ],
)
def test_bounds_hold_and_reject_most_rejected_sets(binary, data, settings):
    tester, masks = prepared(*simulate(9, binary=binary, **data), **settings)
    bounds, exact = tester.bounds(masks), tester(masks).pvalue
    assert np.all(bounds >= exact * (1 - 1e-9))
    assert np.mean(bounds[exact < 0.005] < 0.05) > 0.5


def test_logistic_sets_tested_together_equal_sets_tested_alone():
    tester, masks = prepared(*simulate(9, binary=True, shift=0.2))
    together = tester(masks)
    for at in range(0, len(masks), 37):
        alone = tester(masks[[at]])
        assert_allclose(together.pvalue[at], alone.pvalue[0], rtol=1e-5)
        assert_allclose(together.coef[..., at], alone.coef[..., 0], atol=1e-8)
        assert_allclose(together.error[..., at], alone.error[..., 0], rtol=1e-6)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("target_shift", [0, 1])
def test_bounds_change_no_result(monkeypatch, binary, target_shift):
    X, y, groups = simulate(9, binary=binary)
    X[:, 0] += target_shift * (groups == 2)  # then no set is invariant
    monkeypatch.setattr(search, "_BATCH", 256)
    sifted = fit(X, y, groups)
    for tester in (LinearTester, LogisticTester):
        monkeypatch.setattr(tester, "bounds", SetTester.bounds)
    plain = fit(X, y, groups)
    assert (sifted.status_ == "rejected") == bool(target_shift)
    assert (sifted.n_tested_, sifted.accepted_sets_) == (512, plain.accepted_sets_)
    assert_allclose(sifted.pvalues_, plain.pvalues_, rtol=1e-4)
    assert_allclose(sifted.best_pvalue_, plain.best_pvalue_, rtol=1e-4)
    assert_allclose(sifted.confidence_intervals_, plain.confidence_intervals_, 1e-6)


@pytest.mark.parametrize(
    ("data", "settings", "n_sets"),
    [
        ({}, {}, 2**22),
        ({"n_rows": 20_000}, {}, 2**20),
        ({"n_rows": 10**6}, {}, 2**18),
        ({"n_sites": 40}, {}, 2**20),
        ({"binary": True}, {}, 2**16),
        ({}, {"test": "ks"}, 2**14),
        ({}, {"subjects": np.arange(3000) // 2}, 2**12),
    ],
)
def test_the_default_limit_is_that_of_the_guide(data, settings, n_sets):
    problem = as_problem(*simulate(2, **data), **settings)
    assert default_max_sets(problem, [[0], [1]], False) == n_sets
    assert default_max_sets(problem, [[0, 1]], False) == n_sets // 4


@pytest.mark.parametrize("shift", [0, 1])
def test_the_number_of_sets_alone_decides_whether_all_are_tested(shift):
    X, y, groups = simulate(9, shift=shift, n_rows=300)
    model = LinearRegression()
    assert fit(X[:, :4], y, groups, estimator=model).exhaustive_
    screened = fit(X, y, groups, estimator=model)
    assert not screened.exhaustive_
    assert screened.n_tested_ <= 256
    assert fit(X, y, groups, max_sets=512).exhaustive_
    assert not fit(X, y, groups, max_sets=511).exhaustive_


def test_the_stable_set_is_found_in_fit():
    X, y, groups = simulate(4)
    fitted = vars(fit(X, y, groups))
    assert 0 in fitted["stable_set_"]
    assert not [name for name in fitted if name.startswith("_")]
