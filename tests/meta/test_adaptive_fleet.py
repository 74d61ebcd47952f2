"""One estimator for many sites, and for as few as one."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from skcausalrobust import AdaptiveClassifier, AdaptiveRegressor, with_environments

OFFSETS = pd.Series([-3.0, -1, 1, 3, 5, -5], list("abcdxy"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def rows(rng, names, n=200):
    site = rng.permutation(np.repeat(list(names), n))
    X = rng.normal(size=(len(site), 3))
    return X, rng.normal(2 * X[:, 0] + OFFSETS[site].to_numpy()), site


def error(model, X, y, groups=None):
    return np.mean((model.predict(X, groups) - y) ** 2)


@pytest.fixture
def model(rng):
    return AdaptiveRegressor(Ridge(), random_state=0).fit(*rows(rng, "abcd"))


def test_a_training_site_has_its_own_correction_and_an_unknown_one_has_none(rng, model):
    X, y, site = rows(rng, "abcdx")
    is_known, predicted = site != "x", model.predict(X, site)
    assert np.mean((predicted - y)[is_known] ** 2) < 1.15
    assert_allclose(predicted[~is_known], model.estimator_.predict(X[~is_known]))
    assert_array_equal(model.predict(X), model.estimator_.predict(X))
    low, high = model.predict_interval(X, groups=site).T
    assert 0.87 < np.mean(((low < y) & (y < high))[is_known]) < 0.93
    assert (high - low)[is_known].max() < (high - low)[~is_known].min() / 2


def test_a_model_that_remembers_its_rows_is_corrected_too(rng):
    model = AdaptiveRegressor(ExtraTreesRegressor(20, random_state=0), random_state=0)
    assert error(model.fit(*rows(rng, "abcd")), *rows(rng, "abcd")) < 2.5


def test_known_sites_may_bend_in_their_own_ways(rng):
    X, site = rng.normal(size=(4000, 2)), np.arange(4000) % 4
    y = rng.normal(3 * np.abs(X[:, 0]) * (-1) ** site, 0.5)
    model = AdaptiveRegressor(Ridge(), random_state=0).fit(
        X[:2000], y[:2000], site[:2000]
    )
    assert error(model, X[2000:], y[2000:], site[2000:]) < 0.8  # lines leave 3.5
    low, high = model.predict_interval(X[2000:], groups=site[2000:]).T
    assert 0.87 < np.mean((low < y[2000:]) & (y[2000:] < high)) < 0.95


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_fleet_equals_its_sites_one_by_one(rng, n_classes):
    def draw(names, n):
        X, y, site = rows(rng, names, n)
        return X, np.digitize(y, [0, 2][: n_classes - 1]) if n_classes else y, site

    model = (
        AdaptiveClassifier(LogisticRegression())
        if n_classes
        else AdaptiveRegressor(Ridge())
    )
    model.fit(*draw("abcd", 100))
    (X, y, site), (X_new, _, at) = draw("axy", 20), draw("abxy", 5)
    fleet = pickle.loads(pickle.dumps(model.adapt(X, y, groups=site)))
    assert fleet.n_labels_ == 60
    assert set(fleet.moves_.index.unique("site")) == set("axy")
    assert "3 of 3 sites were corrected" in fleet.adaptation_
    methods = ["predict_proba", "predict_set"] if n_classes else ["predict_interval"]
    for name in "axy":
        own = model.adapt(X[site == name], y[site == name], groups=name)
        for method in "predict", *methods:
            together = getattr(fleet, method)(X_new, groups=at)[at == name]
            assert_allclose(together, getattr(own, method)(X_new[at == name]))
    assert_array_equal(fleet.predict(X_new, "b"), model.predict(X_new, "b"))
    assert_array_equal(fleet.predict(X_new, "elsewhere"), model.predict(X_new))


def test_new_labels_add_to_those_of_a_training_site(rng, model):
    X, y, _ = rows(rng, "a")
    assert abs(np.mean(model.adapt(X[:2], y[:2] + 2, "a").predict(X) - y)) < 0.3
    assert error(model.adapt(X, y + 4, "a"), X, y + 4) < 1.3


def test_a_fleet_wants_to_know_the_site(rng, model):
    X, y, site = rows(rng, "xy", 20)
    fleet = model.adapt(X, with_environments(y, site))
    with pytest.warns(UserWarning, match="serves 2 sites, but the rows came without"):
        assert_array_equal(fleet.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="Say in groups which of them"):
        fleet.adapt(X, y)


def test_a_site_is_known_however_its_number_is_read(rng):
    X, y, site = rows(rng, "abcd")
    number = np.searchsorted(list("abcd"), site)
    model = AdaptiveRegressor(Ridge()).fit(X, y, number)
    for kind in float, str:
        assert_array_equal(
            model.predict(X, number.astype(kind)), model.predict(X, number)
        )
    blocks = AdaptiveRegressor(Ridge(), n_blocks=4).fit(X, y)
    assert_array_equal(blocks.predict(X, number), blocks.predict(X))


def test_each_site_of_a_fleet_is_aligned_by_its_own_rows(rng):
    X, site = rng.normal(size=(1600, 3)), np.arange(1600) // 200
    y, old = rng.normal(2 * X[:, 0]), site < 6
    X = X + np.array([-3, -2, -1, 1, 2, 3, 5, -5])[site, None]
    model = AdaptiveRegressor(Ridge(), random_state=0).fit(X[old], y[old], site[old])
    fleet = model.adapt(X[~old], groups=site[~old])
    assert "2 of 2 sites were aligned" in fleet.adaptation_
    assert error(fleet, X, y, site) < 1.3


@pytest.mark.parametrize("estimator", [Ridge(), None], ids=type)
def test_one_training_site(rng, estimator):
    X, y, site = rows(rng, "b")
    model = AdaptiveRegressor(estimator, random_state=0).fit(X, y, site)
    assert "With one training site, sites are assumed to differ" in model.adaptation_
    assert "cannot show whether aligning helps" in model.adapt(X).adaptation_
    widths = [np.ptp(model.predict_interval(X, groups=g), axis=1) for g in (site, None)]
    assert 1.3 < widths[1].mean() / widths[0].mean() < 2
    X, y, _ = rows(rng, "x", 1000)
    assert error(model.adapt(X[:30], y[:30]), X, y) < 1.4
    with pytest.raises(ValueError, match="needs the environment of each row"):
        model.fit(X, y)


def test_one_year_is_a_site_unless_periods_are_asked_for(rng):
    X, y, _ = rows(rng, "b")
    assert not AdaptiveRegressor(Ridge()).fit(X, y, [2020] * 200).forward_
    with pytest.raises(ValueError, match="needs at least 2 environments"):
        AdaptiveRegressor(Ridge(), forward=True).fit(X, y, [2020] * 200)


@pytest.mark.parametrize("names", ["c", "bcd"])
def test_a_fitted_model_is_left_as_it_is(rng, names):
    inner = make_pipeline(make_column_transformer(("passthrough", [0, 1])), Ridge())
    inner.fit(*rows(rng, "a")[:2])
    before = inner[-1].coef_.copy()
    model = AdaptiveRegressor(FrozenEstimator(inner)).fit(*rows(rng, names))
    X, y, _ = rows(rng, "x", 1000)
    adapted = model.adapt(X[:30], y[:30])
    assert_array_equal(inner[-1].coef_, before)
    assert_array_equal(model.predict(X), inner.predict(X))
    assert error(adapted, X, y) < 1.3
    assert_allclose(adapted.predict(X * [1, 1, 0]), adapted.predict(X))


def test_a_frozen_classifier_may_know_more_classes(rng):
    X, y, site = rows(rng, "abcd")
    y = np.digitize(y, [0, 4])
    model = AdaptiveClassifier(FrozenEstimator(LogisticRegression().fit(X, y)))
    model.fit(X[y < 2], y[y < 2], site[y < 2])
    assert model.predict_set(X)[:, 2].all()
    assert set(model.adapt(X, y).predict(X)) == {0, 1, 2}


def test_a_training_site_weighs_its_rows(rng):
    X, y, site = rows(rng, "abcd")
    is_junk = rng.random(len(y)) < 0.3
    model = AdaptiveRegressor(Ridge(), random_state=0)
    model.fit(X, y + 10 * is_junk, site, sample_weight=np.where(is_junk, 1e-6, 1))
    assert error(model, *rows(rng, "abcd")) < 1.2


def test_a_site_without_a_name_is_not_mistaken_for_another(rng, model):
    X, y, _ = rows(rng, "x", 20)
    with pytest.raises(ValueError, match="in every call of adapt, or in none"):
        model.adapt(X, y).adapt(X, y, groups="y")


def test_sites_may_be_named_by_several_columns(rng, model):
    X, y, site = rows(rng, "xy", 20)
    names = pd.DataFrame({"town": site, "ward": 1})
    fleet = model.adapt(X, y, groups=names)
    assert error(fleet, X, y, names) < 1.5
    assert fleet.moves_.index.unique("site").tolist() == [("x", 1), ("y", 1)]


def test_thousands_of_small_sites(rng):
    site = np.repeat(np.arange(2100), 4)
    X = rng.normal(size=(len(site), 2))
    offsets = rng.normal(0, 2, 2100)[site]
    model = AdaptiveRegressor(Ridge(), random_state=0)
    model.fit(X, rng.normal(X[:, 0] + offsets), site)
    assert error(model, X, X[:, 0] + offsets, site) < 0.4
