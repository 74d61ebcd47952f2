"""The estimators, when their environments are periods."""

import pickle

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import FixedThresholdClassifier

from skcausalrobust import (
    AdaptiveClassifier,
    AdaptiveRegressor,
    RobustClassifier,
    RobustRegressor,
    find_shortcuts,
    with_environments,
)

YEARS = np.arange(2000, 2020)


def drifting(levels, slopes=1.0, n=60, seed=0, years=YEARS):
    """Return X, a y with noise of unit size, and the years."""
    rng, codes = np.random.default_rng(seed), np.repeat(np.arange(len(levels)), n)
    X = rng.normal(size=(len(codes), 2))
    slopes = np.broadcast_to(slopes, len(levels))[codes]
    y = np.asarray(levels)[codes] + slopes * X[:, 0] + rng.normal(size=len(codes))
    return X, y, years[codes]


def until(year, X, y, years):
    return X[years <= year], y[years <= year], years[years <= year]


def during(year, X, y, years):
    return X[years == year], y[years == year], years[years == year]


def error(model, X, y, groups=None):
    return np.sqrt(np.mean((model.predict(X, groups=groups) - y) ** 2))


def tracked(data, year=2009, model=None):
    model = Ridge() if model is None else model
    return AdaptiveRegressor(model, random_state=0).fit(*until(year, *data))


@pytest.fixture(scope="module")
def trend():
    return drifting(2.0 * np.arange(20))


@pytest.fixture(scope="module")
def default_model(trend):
    return AdaptiveRegressor(random_state=0).fit(*until(2009, *trend))


def test_the_default_model_carries_a_trend_on(trend, default_model):
    robust = default_model.estimator_
    assert robust.forward_
    assert error(robust, *during(2010, *trend)[:2]) < 1.25
    assert error(robust, *during(2015, *trend)) < 1.5
    assert error(robust, *during(2003, *trend)) < 1.25
    assert "drifts up by about 2 each year" in robust.reason_


def test_adapting_moves_the_default_model_on_too(trend, default_model):
    model = default_model.adapt(*during(2010, *trend)).adapt(*during(2011, *trend))
    X, y, _ = during(2012, *trend)
    np.testing.assert_allclose(model.predict(X), model.predict(X, groups=2012))
    assert error(model, X, y) < 1.25


def test_uneven_periods_are_spaced_by_time():
    years = np.array([2000, 2001, 2002, 2006, 2007, 2011, 2012, 2013, 2019])
    data = drifting(years - 2000.0, years=years)
    robust = RobustRegressor(random_state=0).fit(*until(2013, *data))
    for model in robust, tracked(data, 2013):
        assert error(model, *during(2019, *data)) < 1.4


def test_the_default_model_forgets_an_old_slope():
    data = drifting(np.zeros(13), np.where(np.arange(13) < 8, 2, -2))
    model = RobustRegressor(random_state=0).fit(*until(2011, *data))
    assert error(model, *during(2012, *data)) < 1.3


def test_without_drift_nothing_is_lost_or_claimed():
    data = drifting(np.zeros(20))
    robust = RobustRegressor(random_state=0).fit(*until(2014, *data))
    new = drifting([0.0], n=4000, seed=1)[:2]
    assert "no clear drift" in robust.reason_
    assert error(robust, *new) < 1.03
    assert error(tracked(data, 2014), *new) < 1.03


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_follow_a_rising_rate(n_classes):
    X, y, years = drifting(np.arange(9) / 2 - 2, n=120)
    data = X, np.digitize(y, [-0.5, 0.5][-n_classes + 1 :]), years
    X_new, y_new, _ = during(2008, *data)
    losses = [
        log_loss(y_new, model.predict_proba(X_new), labels=range(n_classes))
        for model in (
            LogisticRegression().fit(*until(2007, *data)[:2]),
            RobustClassifier(random_state=0).fit(*until(2007, *data)),
            AdaptiveClassifier(LogisticRegression()).fit(*until(2007, *data)),
        )
    ]
    assert max(losses[1:]) < 0.7 * losses[0]


def test_sparse_columns_weights_and_attached_labels(trend):
    X, y, years = until(2005, *trend)
    weights = 1.0 * (years != 2003)
    y = with_environments(np.where(weights, y, 100), years)
    model = AdaptiveRegressor(random_state=0)
    model.fit(sparse.csr_array(X), y, sample_weight=weights)
    X_new, y_new, _ = during(2006, *trend)
    assert error(model, sparse.csr_array(X_new), y_new) < 1.4


@pytest.mark.parametrize("model", [None, Ridge(), RobustRegressor(Ridge())])
def test_two_periods_are_enough(trend, model):
    fitted = AdaptiveRegressor(model, random_state=0).fit(*until(2001, *trend))
    X, y, _ = during(2002, *trend)
    low, high = fitted.predict_interval(X).T
    assert np.mean((low < y) & (y < high)) > 0.8


def test_a_model_that_memorises_its_rows_starts_where_they_ended():
    data = drifting(np.where(np.arange(11) < 6, 0, 5))
    model = tracked(data, model=ExtraTreesRegressor(20, random_state=0))
    X, y, _ = during(2010, *data)
    assert (
        abs(np.mean(y - model.predict(X)))
        < 1
        < np.mean(y - model.estimator_.predict(X))
    )


@pytest.mark.parametrize(
    ("kind", "least", "most"), [("scatter", 0, 0.3), ("walk", 0.7, 1.1)]
)
def test_old_labels_fade_as_fast_as_the_data_say(kind, least, most):
    shares = []
    for seed in range(8):
        steps = np.random.default_rng(seed).normal(size=19)
        data = drifting(steps.cumsum() if kind == "walk" else steps, seed=seed + 50)
        model, (X, y, _) = tracked(data, 2018), during(2018, *data)
        moved = [model.adapt(X, y + jump, groups=2019).predict(X) for jump in (0, 1)]
        shares.append(np.mean(moved[1] - moved[0]))
    assert least < np.mean(shares) < most


def test_rolling_follows_a_slope_and_leaves_the_model_alone():
    data = drifting(np.zeros(20), np.arange(20) / 4)
    model = first = tracked(data)
    before = first.predict(data[0][:5])
    for year in YEARS[10:-1]:
        model = model.adapt(*during(year, *data))
    X, y, _ = during(2019, *data)
    assert error(model, X, y) < 0.5 * np.std(y - model.estimator_.predict(X))
    assert (model.n_labels_, first.n_labels_) == (540, 0)
    assert model.moves_.loc["slope", "change"] > 0
    assert "After 540 labelled rows, for the next year" in model.adaptation_
    np.testing.assert_array_equal(first.predict(data[0][:5]), before)
    copied = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copied.predict_interval(X), model.predict_interval(X))


def test_labels_may_come_together_in_parts_or_late(trend):
    model, (X, y, years) = tracked(trend), trend
    new = np.flatnonzero((years > 2009) & (years < 2013))

    def after(*batches):
        adapted = model
        for rows in batches:
            adapted = adapted.adapt(X[rows], y[rows], groups=years[rows])
        return adapted.predict_interval(X[:5])

    np.testing.assert_allclose(after(*np.array_split(new, 7)), after(new))
    np.testing.assert_allclose(after(new[60:], new[:60]), after(new), atol=0.2)


def test_labels_without_a_period_stay_in_the_next_one(trend):
    X, y, _ = during(2010, *trend)
    adapted = tracked(trend).adapt(X[:30], y[:30] + 8)
    assert error(adapted, X[30:], y[30:] + 8) < 1.3
    assert "From 30 labelled rows" in adapted.adaptation_


@pytest.mark.parametrize(("pace", "walk"), [(0, 0), (2, 0), (0, 1)])
def test_intervals_hold_at_each_distance_ahead(pace, walk):
    held, widths = [], []
    for seed in range(25):
        steps = np.random.default_rng(seed).normal(pace, walk, 18)
        data = drifting(steps.cumsum(), seed=seed + 100, n=50)
        model, later = tracked(data, 2011), data[2] > 2011
        X, y, years = (each[later] for each in data)
        low, high = model.predict_interval(X, groups=years).T
        held.append(((low < y) & (y < high)).reshape(6, -1).mean(axis=1))
        same = model.predict_interval(X[[0] * 6], groups=years[::50])
        widths.append(np.ptp(same, axis=1))
    assert (np.diff(widths) > 0).all()
    assert 0.86 < np.mean(held, axis=0)[0] < 0.95
    assert 0.77 < np.mean(held, axis=0)[-1] < 0.98  # a walk's standard error is 0.05


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(class_weight="balanced"),
        make_pipeline(RandomUnderSampler(random_state=0), LogisticRegression()),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.1),
    ],
)
def test_tracking_keeps_a_lean_towards_the_rare_class(model):
    X, y, years = drifting(np.zeros(10), n=300)
    tracking = AdaptiveClassifier(model, random_state=0).fit(X, y > 2, years)
    assert recall_score(y > 2, tracking.predict(X)) > 0.65


def test_balanced_false_follows_the_class_shares_whatever_the_weights():
    X, y, years = drifting(np.zeros(10), n=300)
    model = AdaptiveClassifier(
        LogisticRegression(class_weight="balanced"), balanced=False
    )
    chances = model.fit(X, y > 2, years).predict_proba(X)[:, 1]
    assert chances.mean() == pytest.approx(np.mean(y > 2), rel=0.2)


def test_a_threshold_applies_to_the_tracked_probabilities():
    X, y, years = drifting(np.arange(11) / 3, n=100)
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.2)
    first = AdaptiveClassifier(model).fit(*until(2009, X, y > 2, years))
    for each in first, first.adapt(*during(2010, X, y > 2, years)):
        assert np.mean(each.predict(X) == (each.predict_proba(X)[:, 1] > 0.2)) > 0.99


def test_a_rare_class_in_small_periods_keeps_its_rate():
    ratios = []
    for seed in range(6):
        X, y, days = drifting(np.zeros(60), n=20, seed=seed, years=np.arange(60))
        model = AdaptiveClassifier(LogisticRegression(), forward=True, random_state=0)
        model.fit(X, y > 2.4, days)
        ratios.append(model.predict_proba(X)[:, 1].mean() / np.mean(y > 2.4))
    assert 0.85 < np.mean(ratios) < 1.15


@pytest.mark.parametrize("case", ["frozen", "frozen default", "weights", "long"])
def test_a_drift_is_not_taken_for_the_models_usual_offset(case, trend, default_model):
    X, y, years = trend
    model, weights = Ridge(), 2.0 ** (years - 2000) if case == "weights" else None
    if case == "long":
        X, y, years = drifting(np.arange(300) / 20, n=10, years=np.arange(1720, 2020))
    elif case != "weights":
        early = Ridge().fit(*until(2002, *trend)[:2])
        model = FrozenEstimator(early if case == "frozen" else default_model.estimator_)
    past = years < 2017
    fitted = AdaptiveRegressor(model, forward=True, random_state=0)
    fitted.fit(
        X[past], y[past], years[past], None, None if weights is None else weights[past]
    )
    fitted = fitted.adapt(X[years == 2017], y[years == 2017], groups=2017)
    X_new, y_new, _ = during(2018, X, y, years)
    assert abs(np.mean(y_new - fitted.predict(X_new))) < 0.7


def test_one_mistyped_label_does_not_decide_the_next_period(trend):
    X, y, _ = during(2010, *trend)
    model = tracked(trend).adapt(X, np.append(999, y[1:]), groups=2010)
    assert error(model, *during(2011, *trend)) < 1.3


def test_a_first_period_of_one_row_is_enough(trend):
    X, y, years = (each[59:] for each in until(2002, *trend))
    assert error(tracked((X, y, years)), *during(2003, *trend)) < 3


def test_months_that_come_round_again_are_refused(trend):
    X, y, years = until(2002, *trend)
    months = pd.Categorical.from_codes(years - 2000, ["Jan", "Feb", "Mar"], True)
    with pytest.raises(ValueError, match="come round"):
        AdaptiveRegressor(Ridge()).fit(X, y, months).adapt(X, y, groups="Jan")


def test_aligning_serves_one_period_and_moving_on_sets_it_aside():
    X, y, years = drifting(np.zeros(12), slopes=3, n=200)
    data = X + np.random.default_rng(1).normal(0, 2, 12)[years - 2000, None], y, years
    model, (X, y, _) = tracked(data), during(2010, *data)
    aligned = model.adapt(X + 5)
    assert aligned.is_aligned_
    assert error(aligned, X + 5, y) < 1.2
    after = [m.adapt(X, y, groups=2010).predict_interval(X) for m in (model, aligned)]
    np.testing.assert_array_equal(*after)


def test_the_number_of_jobs_changes_nothing(trend):
    models = (AdaptiveRegressor(Ridge(), random_state=0, n_jobs=n) for n in (1, 2))
    found = (m.fit(*until(2005, *trend)).predict_interval(trend[0]) for m in models)
    np.testing.assert_array_equal(*found)


def test_forward_is_decided_by_the_labels_unless_it_is_given(trend):
    X, y, years = until(2004, *trend)
    for groups, forward, expected in [
        (years, "auto", True),
        (years, False, False),
        (years - 2000, "auto", False),
        (years - 2000, True, True),
    ]:
        model = AdaptiveRegressor(RobustRegressor(Ridge()), forward=forward)
        model.fit(X, y, groups)
        assert model.forward_ == model.estimator_.forward_ == expected
        assert (model.predict(X) != model.estimator_.predict(X)).any() == expected
        assert model.estimator.forward == "auto"


def test_a_trend_is_no_shortcut_but_a_fading_tie_is():
    rng, age = np.random.default_rng(0), np.repeat(np.arange(8), 200)
    cause, y, noise, other = rng.normal(size=(4, 1600))
    y = y + cause
    X = pd.DataFrame({"cause": cause, "a": y + age + noise / 2, "b": age + other})
    assert find_shortcuts(None, X, y, age).shortcuts == ["a"]
    assert find_shortcuts(None, X, y, 2000 + age).shortcuts == []
    assert RobustRegressor(Ridge(), forward=True).fit(X, y, age).choice_ == "pooled"
    X["a"] = (1.5 - age / 6) * y + noise / 2
    assert find_shortcuts(None, X, y, 2000 + age).shortcuts == ["a"]
