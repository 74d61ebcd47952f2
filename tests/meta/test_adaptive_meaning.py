"""Adapting keeps what a model means, and counts a subject's rows as what they are."""

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    AdaBoostClassifier,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import (
    GammaRegressor,
    LogisticRegression,
    PoissonRegressor,
    QuantileRegressor,
    Ridge,
    RidgeClassifier,
)
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.tree import DecisionTreeClassifier

from skcausalrobust import AdaptiveClassifier, AdaptiveRegressor

SITE = np.arange(2000) % 5


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def amounts(rng, factor, noise):
    X = rng.normal(size=(2000, 3))
    mean = factor * np.exp(2 + 0.8 * X[:, 0])
    y = rng.poisson(mean) if noise == "count" else mean * rng.gamma(6, 1 / 6, 2000)
    return X, y, mean


@pytest.mark.parametrize("factor", [0.1, 5])
@pytest.mark.parametrize(
    ("estimator", "noise"),
    [
        (PoissonRegressor(alpha=0), "count"),
        (HistGradientBoostingRegressor(loss="poisson", max_depth=2), "count"),
        (GammaRegressor(alpha=0), "cost"),
        (TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp), "cost"),
    ],
    ids=["poisson", "trees", "gamma", "logged"],
)
def test_positive_targets_move_by_factors(rng, estimator, noise, factor):
    X, y, _ = amounts(rng, np.linspace(0.7, 1.3, 5)[SITE], noise)
    model = AdaptiveRegressor(estimator, random_state=0).fit(X, y, SITE)
    X, y, mean = amounts(rng, factor, noise)
    adapted = model.adapt(X[:100], y[:100])
    assert np.abs(np.log(adapted.predict(X) / mean)).mean() < 0.22
    assert adapted.moves_.loc["offset", "change"] == pytest.approx(
        np.log(factor), abs=0.3
    )
    assert "by a factor of" in adapted.adaptation_


def test_a_negative_label_shows_that_factors_cannot_be_right(rng):
    X, y, _ = amounts(rng, 1, "count")
    model = AdaptiveRegressor(PoissonRegressor(alpha=0), random_state=0).fit(X, y, SITE)
    y = y - 8
    high, low = np.flatnonzero(y > 0)[:50], np.flatnonzero(y <= 0)[:100]
    stepwise = model.adapt(X[high], y[high]).adapt(X[low], y[low])
    at_once = model.adapt(X[np.r_[high, low]], y[np.r_[high, low]])
    assert_allclose(stepwise.predict(X), at_once.predict(X), atol=1e-6)
    assert stepwise.predict(X).mean() == pytest.approx(y.mean(), abs=1)


def test_counts_drift_by_factors(rng):
    X, y, _ = amounts(rng, 0.8 ** (np.arange(2000) // 200), "count")
    years = 2000 + np.arange(2000) // 200
    model = AdaptiveRegressor(PoissonRegressor(alpha=0), random_state=0).fit(
        X, y, years
    )
    for step in 10, 11:
        X, y, mean = amounts(rng, 0.8**step, "count")
        assert np.abs(np.log(model.predict(X) / mean)).mean() < 0.15
        model = model.adapt(X, y, groups=2000 + step)


def test_a_line_moves_by_sums_and_stays_positive(rng):
    X = rng.normal(size=(2000, 3))
    y = 12 + 2 * X[:, 0] + rng.normal(size=2000)
    model = AdaptiveRegressor(Ridge(), random_state=0).fit(X, y + SITE / 2, SITE)
    adapted = model.adapt(X[:100], (y[:100] - 9).clip(0))
    assert adapted.moves_.loc["offset", "change"] == pytest.approx(-10, abs=0.5)
    assert adapted.predict(X).min() > 0
    assert model.adapt(X[:100], y[:100] - 15).predict(X).mean() < -2


def test_a_quantile_stays_one(rng):
    X = rng.normal(size=(1000, 2))
    y = rng.normal(X[:, 0])
    estimator = QuantileRegressor(quantile=0.9, alpha=0)
    model = AdaptiveRegressor(estimator, random_state=0).fit(
        X, y + SITE[:1000], SITE[:1000]
    )
    assert np.mean(model.adapt(X[:100], y[:100] + 6).predict(X) > y + 6) > 0.85


def patients(rng, offset):
    X = rng.normal(size=(2000, 3))
    return X, rng.random(2000) < expit(1.5 * X[:, 0] + offset)


def recalls(rng, estimator, offset, **weights):
    X, y = patients(rng, offset)
    if weights:
        weights = {"sample_weight": np.where(y, weights["of_ill"], 1)}
    model = AdaptiveClassifier(estimator, random_state=0).fit(X, y, SITE, **weights)
    X, y = patients(rng, -3)
    return [
        each.predict(X)[y].mean() for each in (model, model.adapt(X[:400], y[:400]))
    ]


@pytest.mark.parametrize("offset", [-3, 0], ids=["rare", "even"])
@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(RandomUnderSampler(random_state=0), LogisticRegression()),
        make_pipeline(SMOTE(random_state=0), LogisticRegression()),
        LogisticRegression(class_weight="balanced"),
        LogisticRegression(class_weight={True: 8}),
    ],
    ids=["undersampled", "oversampled", "balanced", "weighted"],
)
def test_a_rebalanced_model_keeps_its_recall(rng, estimator, offset):
    before, after = recalls(rng, estimator, offset)
    assert after > before - 0.15 > 0.5


def test_weights_a_threshold_and_a_frozen_model_keep_it_too(rng):
    frozen = LogisticRegression(class_weight="balanced").fit(*patients(rng, -3))
    cut = FixedThresholdClassifier(LogisticRegression(), threshold=0.08)
    for before, after in (
        recalls(rng, LogisticRegression(), -3, of_ill=10),
        recalls(rng, FrozenEstimator(frozen), -3),
        recalls(rng, cut, -3),
    ):
        assert after > before - 0.1 > 0.5


@pytest.mark.parametrize("offset", [-3, 0], ids=["rare", "even"])
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        RidgeClassifier(),
        DecisionTreeClassifier(random_state=0),
        AdaBoostClassifier(n_estimators=10, random_state=0),
    ],
    ids=type,
)
def test_a_model_that_is_only_too_sure_or_timid_follows_the_site(
    rng, estimator, offset
):
    model = AdaptiveClassifier(estimator, random_state=0).fit(
        *patients(rng, offset), SITE
    )
    X, y = patients(rng, -1.5)
    found = model.adapt(X, y).predict_proba(X)[:, 1].mean()
    assert found == pytest.approx(y.mean(), abs=0.02)


def visits(rng, n_people, correlation):
    person = np.repeat(np.arange(n_people), 10)
    X = rng.normal(size=(n_people, 5))[person]
    own = rng.normal(0, np.sqrt(correlation), n_people)[person]
    return X, X[:, 0] + own + rng.normal(0, np.sqrt(1 - correlation), len(X)), person


def fitted_on_visits(rng, correlation):
    X, y, person = visits(rng, 200, correlation)
    site = person % 8
    model = AdaptiveRegressor(Ridge(), random_state=0)
    return model.fit(X, y + rng.normal(0, 0.4, 8)[site], site, person)


@pytest.mark.filterwarnings("ignore:fit had subjects")
@pytest.mark.parametrize("is_told", [True, False])
def test_fifty_visits_of_five_people_do_no_harm(rng, is_told):
    model, found = fitted_on_visits(rng, 0.85), []
    for _ in range(30):
        X, y, person = visits(rng, 105, 0.85)
        y += rng.normal(0, 0.4)
        adapted = model.adapt(X[:50], y[:50], subjects=person[:50] if is_told else None)
        low, high = adapted.predict_interval(X[50:]).T
        errors = [np.mean((each.predict(X) - y)[50:] ** 2) for each in (model, adapted)]
        found.append([*errors, np.mean((low < y[50:]) & (y[50:] < high))])
    before, after, held = np.mean(found, axis=0)
    assert after < 1.05 * before
    assert 0.86 < held < 0.97


def test_visits_count_in_full_if_they_share_nothing(rng):
    model, (X, y, person) = fitted_on_visits(rng, 0), visits(rng, 3, 0)
    moves = [
        model.adapt(X, y + 1, subjects=who).moves_.loc["offset", "change"]
        for who in (person, np.arange(30))
    ]
    assert moves[0] > 0.85 * moves[1]


def test_subjects_are_asked_for_and_known_again(rng):
    model, (X, y, person) = fitted_on_visits(rng, 0.8), visits(rng, 5, 0.8)
    with pytest.warns(UserWarning, match="fit had subjects, so pass them to adapt"):
        model.adapt(X, y)
    first = model.adapt(X[::2], y[::2], subjects=person[::2])
    both = first.adapt(X[1::2], y[1::2], subjects=person[1::2].astype(str))
    assert_allclose(both.predict(X), model.adapt(X, y, subjects=person).predict(X))


def test_one_subject_at_each_site_is_that_site(rng):
    X, y, person = visits(rng, 6, 0.3)
    model = AdaptiveRegressor(Ridge(), random_state=0).fit(X, y, person, person)
    assert np.isfinite(model.predict_interval(X)).all()


def test_slopes_on_a_logarithm_do_not_explode(rng):
    X, y, _ = amounts(rng, 1, "count")
    model = AdaptiveRegressor(PoissonRegressor(alpha=0), random_state=0).fit(X, y, SITE)
    adapted = model.adapt(X[:50], rng.poisson(np.exp(2 + 0.8 * X[:50, 0] + X[:50, 1])))
    near, far = adapted.predict([[0, 1, 0], [0, 8, 0]])
    assert 15 < near <= far < 60


def test_counts_move_by_factors_though_the_model_predicts_zero(rng):
    X, y, _ = amounts(rng, 0.1, "count")
    forest = RandomForestRegressor(10, min_samples_leaf=5, random_state=0)
    model = AdaptiveRegressor(forest, random_state=0).fit(X, y, SITE)
    adapted = model.adapt(X[:100], 5 * y[:100])
    assert model.predict(X).min() == 0 < 1e-3 < adapted.predict(X).min()
    assert "by a factor of" in adapted.adaptation_


def test_a_fitted_model_from_elsewhere_is_recalibrated(rng):
    frozen = FrozenEstimator(LogisticRegression().fit(*patients(rng, -1.5)))
    model = AdaptiveClassifier(frozen).fit(*patients(rng, -2.5), SITE)
    X, y = patients(rng, -2.5)
    assert model.adapt(X, y).predict_proba(X)[:, 1].mean() < y.mean() + 0.02


def test_weighing_sites_equally_is_no_bias(rng):
    site = np.r_[np.zeros(1600), np.arange(400) % 4 + 1]
    X = rng.normal(size=(2000, 2))
    y = rng.normal(X[:, 0] + 3 * (site == 0))
    model = AdaptiveRegressor(EqualSites(), random_state=0).fit(X, y, site)
    X, y = X[:300], y[:300] + 2
    assert model.adapt(X, y).predict(X).mean() == pytest.approx(y.mean(), abs=0.05)


class EqualSites(Ridge):
    def fit(self, X, y, groups):
        return super().fit(
            X, y, 1 / np.bincount(groups.astype(int))[groups.astype(int)]
        )
