"""The default model's trees, against brute force and scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier
from sklearn.metrics import log_loss

from skcausalrobust._core.targets import read_target
from skcausalrobust.meta._robust import trees
from skcausalrobust.meta._robust.tree_kernels import LEAF


def walk(found, row):
    """Sum the values of the leaves that a row reaches, one node at a time."""
    total = 0
    for root, first_leaf in zip(found.roots, found.first_leaves, strict=True):
        node = root
        while (column := found.columns[node]) != LEAF:
            node = root + found.links[node] + (row[column] > found.cuts[node])
        total += found.values[first_leaf + found.links[node]].astype(float)
    return found.unit * total


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    return rng.normal(size=(3000, 5)).astype(np.float32)


def test_totals_agree_with_a_walk_through_the_nodes(X, rng):
    found = trees.forest(X[:200], rng.normal(size=(200, 3)), np.ones(200), rng)
    assert_allclose(found.total(X)[::97], [walk(found, row) for row in X[::97]])


@pytest.mark.parametrize("unit", [1e-60, 1, 1e60])
def test_equal_rows_get_their_weighted_mean_in_any_unit(unit, rng):
    cells, weights = rng.integers(3, size=(400, 2)), rng.exponential(size=400)
    y, codes = unit * rng.normal(size=400), cells @ [3, 1]
    X = cells.astype(np.float32)
    expected = np.bincount(codes, weights * y) / np.bincount(codes, weights)
    found = trees.forest(X, y[:, None], weights, rng).total(X)
    assert_allclose(found[:, 0], expected[codes], rtol=1e-3)


def test_a_forest_is_as_good_as_extra_trees(X, rng):
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=3000)
    ours = trees.forest(X[:1000], y[:1000, None], np.ones(1000), rng).total(X)[:, 0]
    theirs = ExtraTreesRegressor(60, random_state=0).fit(X[:1000], y[:1000]).predict(X)
    errors = [np.mean((each - y)[1000:] ** 2) for each in (ours, theirs)]
    assert errors[0] == pytest.approx(errors[1], rel=0.1)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_boosting_is_as_good_as_histogram_boosting(n_classes, X, rng):
    y = np.argmax(3 * np.abs(X[:, :n_classes]) + rng.gumbel(size=(3000, n_classes)), 1)
    target = read_target(y, "classes")
    family, response = target.family, target.response[:1000]
    found = trees.boost(X[:1000], response, np.ones(1000), 0 * response, family, rng)
    theirs = HistGradientBoostingClassifier(max_depth=3).fit(X[:1000], y[:1000])
    ours = family.prediction(found.total(X[1000:]))
    assert log_loss(y[1000:], ours) < 1.03 * log_loss(
        y[1000:], theirs.predict_proba(X[1000:])
    )
