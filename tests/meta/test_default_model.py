"""The default model takes any raw table, and is weighted for new environments."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss

from skcausalrobust import RobustClassifier, RobustRegressor
from skcausalrobust._core.targets import read_target
from skcausalrobust.meta._robust import training
from skcausalrobust.meta._robust.weighting import convex_weights


def members(model):
    return model.report_["weight"].dropna()


def test_it_learns_from_within_sites_where_their_offsets_mislead():
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(60), 30)
    X = rng.normal(size=(1800, 10)) + 3 * rng.normal(size=(60, 10))[site]
    y = X.sum(axis=1) + 8 * rng.normal(size=60)[site] + rng.normal(size=1800)
    seen = site < 14
    model = RobustRegressor(random_state=0).fit(X[seen], y[seen], site[seen])
    pooled = LinearRegression().fit(X[seen], y[seen])
    errors = [np.mean((m.predict(X[~seen]) - y[~seen]) ** 2) for m in (model, pooled)]
    assert errors[0] < 0.85 * errors[1]
    assert members(model).sum() == pytest.approx(1)
    assert members(model).filter(like="within environments").sum() > 0.1


def test_probabilities_are_calibrated_for_new_sites():
    rng = np.random.default_rng(0)
    site = np.repeat(np.arange(70), 100)
    X = np.column_stack([rng.normal(size=7000), rng.normal(size=(70, 2))[site]])
    y = X[:, 0] + rng.normal(0, 1.5, 70)[site] + rng.logistic(size=7000) > 0
    seen = site < 20
    model = RobustClassifier(random_state=0).fit(X[seen], y[seen], site[seen])
    best = 1 / (1 + np.exp(-0.73 * X[~seen, 0]))  # the offsets flatten the slope
    found = model.predict_proba(X[~seen])
    assert log_loss(y[~seen], found) < 1.04 * log_loss(y[~seen], best)


@pytest.mark.parametrize("sizes", [[400, 400], [760, 20, 20]], ids=str)
def test_few_or_unequal_environments_are_sound(sizes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2800, 4))
    y = 2 * X[:, 0] + np.abs(X[:, 1]) + rng.normal(size=2800)
    site = np.repeat(np.arange(len(sizes)), sizes)
    model = RobustRegressor(random_state=0).fit(X[:800], y[:800], site)
    assert np.mean((model.predict(X[800:]) - y[800:]) ** 2) < 1.25  # the noise is 1


def test_a_raw_frame():
    rng = np.random.default_rng(0)
    n = 400
    dose, mood = rng.normal(size=n), rng.integers(2, size=n)
    filler = rng.choice([f"word{k}" for k in range(40)], (n, 6))
    X = pd.DataFrame(
        {
            "dose": np.where(np.arange(n) % 9, dose.round(3).astype(str), "?"),
            "ward": pd.Categorical(rng.choice(["a", "b", None], n)),
            "note": [
                " ".join([*row, ("calm", "upset")[m]])
                for row, m in zip(filler, mood, strict=True)
            ],
            "day": pd.date_range("2020", periods=n),
            "month": pd.period_range("2020", periods=n, freq="M"),
            "stay": pd.to_timedelta(rng.random(n), "D"),
            "flag": pd.array(rng.choice([True, False, None], n), "boolean"),
            "empty": np.nan,
            "id": [f"p{k}" for k in range(n)],
        }
    )
    y = 2 * dose + 3 * mood + 0.3 * rng.normal(size=n)
    with sklearn.config_context(transform_output="pandas"):
        model = RobustRegressor(random_state=0).fit(
            X[:300], y[:300], np.arange(300) % 3
        )
        assert model.score(X[300:].assign(ward="new"), y[300:]) > 0.75


def test_wild_values_give_no_wild_predictions():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = X[:, 0] + 0.3 * rng.normal(size=300)
    X[0, 0] = 1e6
    model = RobustRegressor(random_state=0).fit(X, y, np.arange(300) % 3)
    assert model.score(X[1:], y[1:]) > 0.75
    assert abs(model.predict([[-1e9, 1e9]])[0]) < 2 * np.ptp(y)


def test_a_code_for_missing_is_no_trend():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 400, (300, 1))
    model = RobustRegressor(random_state=0).fit(X, X[:, 0], np.arange(300) % 3)
    assert_allclose(model.predict([[999], [-999], [998]]), [200, 200, 998], atol=50)


def test_sparse_wide_and_several_classes_one_at_a_single_site():
    rng = np.random.default_rng(0)
    site = np.arange(600) % 3
    y = np.where((site == 0) & (rng.random(600) < 0.3), 2, rng.integers(2, size=600))
    X = 1.0 * (rng.random((600, 500)) < 0.02)
    X[:, :3] = np.eye(3)[y] * (rng.random((600, 1)) < 0.9)
    X = sparse.csr_array(X)
    model = RobustClassifier(random_state=0).fit(X[:450], y[:450], site[:450])
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X[450:], y[450:]) > 0.85


def test_the_result_is_the_same_at_any_n_jobs():
    rng = np.random.default_rng(0)
    X, y, site = rng.normal(size=(150, 3)), rng.normal(size=150), np.arange(150) % 3
    fitted = [RobustRegressor(random_state=0, n_jobs=n).fit(X, y, site) for n in (1, 2)]
    assert_allclose(fitted[0].predict(X), fitted[1].predict(X))


def test_weights_near_the_best_mixture_with_many_environments():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(20_000, 3)) * [1, 2, 4]
    codes, prior = np.arange(20_000) % 200, np.full(3, 1 / 3)
    target = read_target(np.zeros(20_000), "continuous")
    found = convex_weights(
        np.hsplit(errors, 3), target, np.ones(20_000), codes, prior, rng
    )
    assert_allclose(found, np.array([16, 4, 1]) / 21, atol=0.02)


def line_of(X, y):
    """Fit the default model to three sites that are alike."""
    return RobustRegressor(random_state=0).fit(X, y, np.arange(len(y)) % 3)


@pytest.mark.parametrize("typo", [False, True])
def test_large_values_of_a_skewed_cause_are_believed(typo):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(0, 2, 2000), rng.normal(size=2000)])
    X[:3, 0] = 1500, 3000, 6000
    y = X.sum(axis=1) + rng.normal(size=2000)
    X[3, 0] = 1e7 if typo else X[3, 0]
    assert_allclose(line_of(X, y).predict([[2500, 0], [5000, 0]]), [2500, 5000], 0.01)


def test_a_long_tail_that_y_does_not_follow_is_cut():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 2, (2000, 1))
    X[:3, 0] = 1500, 3000, 6000
    y = np.minimum(X[:, 0], 200) + rng.normal(size=2000)
    assert_allclose(line_of(X, y).predict([[2500], [9000]]), 200, rtol=0.3)


def test_a_trend_carries_on_beside_a_column_that_was_constant():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.uniform(0, 5, 600), np.zeros(600)])
    model = line_of(X, 2 * X[:, 0] + 0.1 * rng.normal(size=600))
    assert_allclose(model.predict([[10, 0], [15, 7]]), [20, 30], rtol=0.1)


def test_columns_that_move_together_are_not_torn_apart():
    rng = np.random.default_rng(0)
    start = rng.uniform(0, 100, 900)
    X = np.column_stack([start, start + rng.uniform(0, 5, 900)])
    model = line_of(X, X[:, 1] - X[:, 0] + 0.1 * rng.normal(size=900))
    starts = np.linspace(100, 600, 200)
    predicted = model.predict(np.column_stack([starts, starts + 3]))
    assert_allclose(predicted[starts < 390], 3, atol=0.5)
    assert_allclose(predicted, 3, atol=3)


def test_the_pickle_stays_small_and_predicts_the_same():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 3))
    model = line_of(X, np.sin(3 * X).prod(axis=1) + 0.1 * rng.normal(size=8000))
    assert members(model)["member: ridge, then extra trees"] > 0
    stored = pickle.dumps(model)
    assert len(stored) < 5e6
    assert_allclose(pickle.loads(stored).predict(X), model.predict(X), rtol=0)


def test_a_saved_model_holds_no_training_row():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 6))
    model = line_of(X, np.sin(2 * X[:, 0]) + X[:, 1])
    stored = pickle.dumps(model)
    encoded = model.estimator_[-1].encoder_.transform(
        model.estimator_[:-1].transform(X)
    )
    for rows in (X, encoded):
        assert not any(row.tobytes() in stored for row in rows)


def test_a_sample_of_many_rows_keeps_the_rate_of_a_rare_class(monkeypatch):
    monkeypatch.setattr(training, "_ROWS_FOR_BASES", 1000)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 2))
    y = rng.random(20_000) < 0.01 * np.abs(X[:, 0])
    model = RobustClassifier(random_state=0).fit(X, y, np.arange(20_000) % 3)
    assert members(model).filter(regex="splines|kernel").sum() > 0.3
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.15)


def test_a_sample_of_many_tiny_sites_keeps_a_rare_class():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(18_000, 3)), np.zeros(18_000, int)
    y[rng.choice(len(y), 3)] = 1
    model = RobustClassifier(random_state=0).fit(X, y, groups=np.arange(len(y)) // 2)
    assert 0 < model.predict_proba(X)[:, 1].mean() < 0.01


def test_rows_without_weight_change_nothing():
    rng = np.random.default_rng(0)
    X, site, weights = rng.normal(size=(300, 2)), np.arange(300) % 3, np.arange(300) % 5
    y = np.abs(X[:, 0]) + 0.3 * rng.normal(size=300)
    found = [
        RobustRegressor(random_state=0).fit(X, each, site, sample_weight=weights)
        for each in (y, np.where(weights, y, 50))
    ]
    assert_allclose(found[0].predict(X), found[1].predict(X))


def test_counts_stay_above_zero_and_a_quantity_positive_by_chance_need_not():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 5, (600, 1))
    assert line_of(X, rng.poisson(3 * X[:, 0])).predict([[-4]]) >= 0
    assert line_of(X, 3 * X[:, 0] + rng.random(600)).predict([[-4]]) < -5


def test_a_sparse_table_ignores_a_new_word_and_refuses_a_gap():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(300, 2)), np.zeros(300)]
    model = line_of(sparse.csr_array(X), X[:, 0] * X[:, 1])
    later = sparse.csr_array(X + np.array([0, 0, 1]))
    assert_allclose(model.predict(later), model.predict(X), atol=1e-6)
    X[3, 1] = np.nan
    for call in model.predict, lambda table: line_of(table, X[:, 0]):
        with pytest.raises(ValueError, match="Column 1 of X holds NaN"):
            call(sparse.csr_array(X))
