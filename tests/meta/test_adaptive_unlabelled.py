import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge

from skcausalrobust import AdaptiveClassifier, AdaptiveRegressor
from skcausalrobust.meta._adaptive.weighing import _simplex


def instruments(n_sites=7, offset=2.0):
    rng, site = np.random.default_rng(0), np.repeat(np.arange(n_sites), 150)
    truth = rng.normal(size=(len(site), 5))
    y = truth.sum(axis=1) + 0.5 * rng.normal(size=len(site))
    return truth + offset * rng.normal(size=(n_sites, 5))[site], y, site


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.fixture(scope="module")
def at_new_site():
    X, y, site = instruments()
    old = site < 6
    model = AdaptiveRegressor(Ridge(), random_state=0).fit(X[old], y[old], site[old])
    return model, X[~old], y[~old]


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_a_second_call_adds_to_the_first(container):
    X, y, site = instruments(5)
    model = AdaptiveRegressor(Ridge()).fit(container(X[:600]), y[:600], site[:600])
    first, second, new = map(container, (X[600:603], X[603:], X[600:]))
    few = model.adapt(first)
    assert not few.is_aligned_
    both = pickle.loads(pickle.dumps(few)).adapt(second)
    assert "From 150 unlabelled rows" in both.adaptation_
    assert_allclose(both.predict(new), model.adapt(new).predict(new))


def test_a_typo_or_other_units_spoil_nothing_else(at_new_site):
    model, X, y = at_new_site
    clean, typo, units = error(model.adapt(X), X, y), X.copy(), X * [1000, 1, 1, 1, 1]
    typo[0, 1] = 999
    assert clean < 0.7
    assert error(model.adapt(typo), X, y) < 1.05 * clean
    assert error(model.adapt(units), units, y) < 1.05 * clean


def test_align_overrules_the_held_out_environments(at_new_site):
    model, X, y = at_new_site
    assert_array_equal(model.adapt(X, align=False).predict(X), model.predict(X))
    assert model.adapt(X, y, align=True).is_aligned_
    assert not model.adapt(X, y).is_aligned_
    with pytest.raises(ValueError, match="in the first call"):
        model.adapt(X, y).adapt(X, align=True)
    with pytest.raises(ValueError, match="True, False or 'auto'"):
        model.adapt(X, align="yes")


def test_with_one_training_site_the_choice_is_the_users():
    X, y, site = instruments(2)
    model = AdaptiveRegressor(Ridge()).fit(X[:150], y[:150], site[:150])
    X, y = X[150:], y[150:]
    assert "pass align=True" in model.adapt(X).adaptation_
    aligned = model.adapt(X[:100], align=True).adapt(X[100:])
    assert "From 150 unlabelled rows" in aligned.adaptation_
    assert error(aligned, X, y) < 0.8 < 2 < error(model, X, y)


def test_flags_cannot_be_aligned():
    X, y, site = instruments(3)
    model = AdaptiveRegressor(Ridge()).fit(X > 0, y, site)
    with pytest.raises(ValueError, match="columns of measurements"):
        model.adapt(X > 0, align=True)


def test_class_structure_finds_classes_that_each_site_moves_in_its_own_way():
    rng, site = np.random.default_rng(0), np.repeat(np.arange(9), 200)
    y = rng.integers(3, size=len(site))
    means = 0.8 * rng.normal(size=(3, 12)) + 0.9 * rng.normal(size=(9, 3, 12))
    X = (means - means.mean(axis=1, keepdims=True))[site, y] + rng.normal(
        size=(1800, 12)
    )
    old, gains = site < 6, []
    model = AdaptiveClassifier(LogisticRegression(), random_state=0)
    model.fit(X[old], y[old], site[old])
    for each in 6, 7, 8:
        seen, later = np.split(np.flatnonzero(site == each), [120])
        adapted = model.adapt(X[seen])
        gains += [adapted.score(X[later], y[later]) - model.score(X[later], y[later])]
    assert "class structure" in adapted.adaptation_
    assert np.mean(gains) > 0.04
    chances = adapted.predict_proba(X[later])
    assert_allclose(chances.sum(axis=1), 1)
    assert_allclose(adapted.predict_proba(X[later[:1]]), chances[:1])


def test_sites_that_are_alike_are_seldom_aligned():
    changed = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(400, 4))
        y = X[:, 0] + X[:, 1] > rng.logistic(size=400)
        model = AdaptiveClassifier(LogisticRegression(), random_state=0)
        changed += model.fit(X, y, np.arange(400) % 4).adapt(X[:100]).is_aligned_
    assert changed <= 1


def test_the_weights_cover_the_simplex_and_start_with_the_model():
    grid = _simplex(4)
    assert_array_equal(grid[0], [1, 0, 0, 0])
    assert_allclose(grid.sum(axis=1), 1)
    assert grid.min() == 0
    assert len(np.unique(grid, axis=0)) == 56
