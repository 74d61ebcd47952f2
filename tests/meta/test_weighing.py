"""A clear shortcut is dropped, a likely one hedged, and a doubt costs little."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC

from skcausalrobust import (
    AdaptiveRegressor,
    AnchorRegressor,
    ICPSelector,
    RobustClassifier,
    RobustRegressor,
    compare,
    find_shortcuts,
)
from skcausalrobust.meta._robust.hedge import hedge_weight


def sensor(gains, n_rows=400, strength=1.0, seed=0, is_classes=False):
    """Three causes, and an effect of y that has its own gain at each site."""
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(len(gains)), n_rows)
    X = pd.DataFrame(rng.normal(size=(len(site), 3)), columns=["a", "b", "c"])
    y = strength * X.sum(axis=1) / np.sqrt(3) + rng.normal(size=len(site))
    y = np.sign(y) if is_classes else y / y.std()
    X["sensor"] = np.take(gains, site) * y + 0.5 * rng.normal(size=len(site))
    return X, y, site


WILD, MILD = np.linspace(0.2, 1.8, 8), np.linspace(0.8, 1.2, 8)


def error(model, X, y, *_):
    return np.mean((model.predict(X) - y) ** 2)


@pytest.mark.parametrize(("price", "harm"), [(1, 2), (1, 50), (0.3, 0.4)])
def test_the_weight_has_the_least_worst_regret(price, harm):
    grid = np.linspace(0, 1, 10_001)
    regret = np.maximum(grid**2 * price, (1 - grid) ** 2 * (harm - price))
    assert hedge_weight(price, harm) == pytest.approx(grid[regret.argmin()], abs=1e-3)
    assert hedge_weight(harm, price) == 0


@pytest.mark.parametrize(
    ("data", "verdict", "choice"),
    [
        (sensor(WILD), "shortcut", "subset"),
        (sensor(MILD), "likely shortcut", "hedge"),
        (sensor(WILD, 1000, strength=0.25), "likely shortcut", "hedge"),
        (sensor(2 * WILD - 1, 30), "possible shortcut", "pooled"),
    ],
    ids=["clear", "varies too little", "leaves no model", "too few rows"],
)
def test_each_tool_acts_as_far_as_the_case_allows(data, verdict, choice):
    row = find_shortcuts(LinearRegression(), *data).table.loc["sensor"]
    assert (row["shortcut"], row["verdict"]) == (True, verdict)
    robust = RobustRegressor(LinearRegression(), random_state=0).fit(*data)
    assert robust.choice_ == choice
    losses = robust.report_["loss"]
    both = f"from {losses['pooled']:.3g} to {losses['without sensor']:.3g}"
    assert both in robust.reason_
    assert "could otherwise rise to" in robust.reason_
    assert robust.report_["share"].sum() == pytest.approx(1)
    stable = ICPSelector(select="stable").fit(*data).get_feature_names_out()
    is_dropped = "sensor" in robust.ignored_features_
    assert is_dropped == ("sensor" not in stable) == (choice == "subset")


def test_the_harm_is_what_the_variation_adds_to_the_error():
    X, y, site = sensor(WILD, 2000)
    model = LinearRegression().fit(X, y)
    added = error(model, X, y) - error(model, *sensor([1], 100_000, seed=1))
    harm = find_shortcuts(None, X, 10 * y, site).table.loc["sensor", "harm"]
    assert harm == pytest.approx(100 * added * 8 / 7, rel=0.15)


@pytest.mark.parametrize("model", [LinearRegression(), AnchorRegressor(), None])
def test_a_hedge_costs_little_and_saves_much(model):
    train = sensor(MILD)
    hedged, pooled = (
        RobustRegressor(model, max_shift=shift, random_state=0).fit(*train)
        for shift in (10, 0)
    )
    assert (hedged.choice_, pooled.choice_) == ("hedge", "pooled")
    hedged = pickle.loads(pickle.dumps(hedged))
    holds, fails = sensor([1], 5000, seed=1), sensor([-1], 5000, seed=1)
    assert 1 < error(hedged, *holds) / error(pooled, *holds) < 1.08
    assert error(hedged, *fails) < 0.85 * error(pooled, *fails)


def test_a_hedge_is_the_average_that_the_report_gives():
    X, y, site = sensor(MILD)
    weights = np.random.default_rng(0).random(len(y))
    robust = RobustRegressor(LinearRegression()).fit(X, y, site, sample_weight=weights)
    shares = robust.report_["share"][["pooled", "without sensor"]]
    tables = X, X.drop(columns="sensor")
    both = [LinearRegression().fit(each, y, weights).predict(each) for each in tables]
    assert_allclose(robust.predict(X), shares @ np.array(both), atol=1e-8)


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
def test_a_hedged_classifier_agrees_with_itself(model):
    X, y, site = sensor(MILD, 1000, is_classes=True)
    labels = np.where(y > 0, "ill", "well")
    robust = RobustClassifier(model, random_state=0).fit(X, labels, site)
    assert robust.choice_ == "hedge"
    assert hasattr(robust, "predict_proba") == hasattr(model, "predict_proba")
    best = robust.classes_[1 * (robust.decision_function(X) > 0)]
    assert_array_equal(robust.predict(X), best)


def test_a_hedge_keeps_the_models_own_threshold():
    X, y, site = sensor(MILD, 1000, is_classes=True)
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.1)
    robust = RobustClassifier(model, random_state=0).fit(X, y > 0, site)
    assert robust.choice_ == "hedge"
    assert robust.predict(X)[model.fit(X, y > 0).predict(X)].mean() > 0.995


def test_a_hedged_model_can_be_adapted():
    model = AdaptiveRegressor(random_state=0).fit(*sensor(MILD, 150))
    assert model.estimator_.choice_ == "hedge"
    X, y, _ = sensor([1], seed=1)
    before = error(model, X, y + 2)
    assert error(model.adapt(X[:60], y[:60] + 2), X, y + 2) < before / 2


def test_a_model_that_gets_far_more_from_a_clear_shortcut_keeps_it():
    X, y, site = sensor(WILD)
    exact = y.round()
    X["sensor"] = (X["sensor"] * 2).round() + exact / 100  # y shows in the decimals
    assert ICPSelector(select="stable").fit(X, y, site).get_support().sum() == 3
    trees = ExtraTreesRegressor(10, random_state=0)
    assert RobustRegressor(trees).fit(X, exact + 0.0, site).choice_ != "subset"


def test_sensors_that_all_vary_a_little_stay_and_a_wild_one_goes():
    site, n_right = np.repeat(np.arange(6), 300), 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        y, gains = rng.normal(size=1800), rng.normal(1, 0.15, (6, 5))
        gains[:, 0] = rng.permutation(np.linspace(-0.5, 2.5, 6))
        X = y[:, None] * gains[site] + 0.5 * rng.normal(size=(1800, 5))
        robust = RobustRegressor(LinearRegression()).fit(X, y, site)
        n_right += "x0" in robust.ignored_features_
        assert len(robust.ignored_features_) <= 2
        X[:, 0] = y + 0.5 * rng.normal(size=1800)
        assert len(robust.fit(X, y, site).ignored_features_) <= 1
    assert n_right >= 6


@pytest.mark.parametrize(("offset", "n_dropped"), [(0.25, 0), (2, 6)])
def test_a_cause_goes_only_if_it_is_read_far_off(offset, n_dropped):
    site, count = np.repeat(np.arange(6), 300), 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1800, 4)) + rng.normal(size=(1800, 1))
        y = X @ [2, 1, 0.5, 0] + rng.normal(size=1800)
        X[:, 0] += offset * rng.normal(size=6)[site]
        count += RobustRegressor(LinearRegression()).fit(X, y, site).choice_ != "pooled"
    assert count == n_dropped


def test_compare_does_not_advise_to_drop():
    steps = " ".join(compare(LinearRegression(), *sensor(MILD)).next_steps)
    assert "weighs the price of doing without sensor" in steps


def test_a_few_sites_do_not_make_ordinary_sensors_a_clear_case():
    site, n_costly = np.repeat(np.arange(14), 400), 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        y, gains = rng.normal(size=len(site)), rng.normal(1, 0.15, (14, 5))
        X = y[:, None] * gains[site] + 0.5 * rng.normal(size=(len(site), 5))
        train, new = (X[:1600], y[:1600]), (X[1600:], y[1600:])
        robust = RobustRegressor(LinearRegression()).fit(*train, site[:1600])
        ratio = error(robust, *new) / error(LinearRegression().fit(*train), *new)
        n_costly += ratio > 1.25
    assert n_costly <= 1


@pytest.mark.parametrize("seed", range(4))
def test_a_typo_that_ruins_the_trials_does_not_set_the_price(seed):
    X, y, site = sensor(WILD, seed=seed)
    X.loc[0, "a"] = 99999
    robust = RobustRegressor(LinearRegression(), random_state=seed).fit(X, y, site)
    assert robust.ignored_features_.tolist() == ["sensor"]
