"""Intervals and sets cover as often as they say, at sites that differ in everything."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

from skcausalrobust import AdaptiveClassifier, AdaptiveRegressor


def sites(rng, n_sites, n_rows, spread, is_classes):
    site = np.repeat(np.arange(n_sites), n_rows)
    offset, slope, noise = rng.normal(0, spread * np.c_[[1, 0.2, 0.1]], (3, n_sites))
    X = rng.normal(size=(len(site), 2))
    y = offset[site] + (1 + slope[site]) * X[:, 0]
    y += np.exp(noise[site]) * rng.standard_t(5, len(site))
    return X, np.digitize(y, [-1, 1]) if is_classes else y, site


def fitted(rng, n_sites, spread, is_classes):
    model = AdaptiveRegressor(LinearRegression(), random_state=0)
    if is_classes:
        model = AdaptiveClassifier(LogisticRegression(), random_state=0)
    return model.fit(*sites(rng, n_sites, 60, spread, is_classes))


def coverage(model, X, y, level=0.9):
    if hasattr(model, "predict_set"):
        return model.predict_set(X, level)[np.arange(len(y)), y].mean()
    low, high = model.predict_interval(X, level).T
    return np.mean((low <= y) & (y <= high))


@pytest.mark.parametrize("is_classes", [False, True], ids=["intervals", "sets"])
@pytest.mark.parametrize("spread", [0, 2])
@pytest.mark.parametrize(("n_sites", "n_trials"), [(3, 50), (30, 6)])
def test_unseen_sites(n_sites, n_trials, spread, is_classes):
    rng = np.random.default_rng(0)
    found = [
        coverage(
            fitted(rng, n_sites, spread, is_classes),
            *sites(rng, 500, 2, spread, is_classes)[:2],
        )
        for _ in range(n_trials)
    ]
    assert 0.87 < np.mean(found) < 0.94 + 0.02 * is_classes


@pytest.mark.parametrize("is_classes", [False, True], ids=["intervals", "sets"])
@pytest.mark.parametrize(("n_labels", "level"), [(10, 0.9), (30, 0.9), (30, 0.8)])
def test_labels_give_coverage_at_a_site_unlike_the_training_ones(
    n_labels, level, is_classes
):
    rng = np.random.default_rng(0)
    model, found = fitted(rng, 3, 0, is_classes), []
    for _ in range(100):
        X, y, _ = sites(rng, 1, n_labels + 100, 1.5, is_classes)
        adapted = model.adapt(X[:n_labels], y[:n_labels])
        found.append(coverage(adapted, X[n_labels:], y[n_labels:], level))
    assert level - 0.025 < np.mean(found) < level + (0.09 if is_classes else 0.04)


@pytest.mark.parametrize("n_labels", [1, 3, 30])
def test_intervals_narrow_and_still_cover(n_labels):
    rng = np.random.default_rng(0)
    model, found, widths = fitted(rng, 30, 2, False), [], []
    for _ in range(100):
        X, y, _ = sites(rng, 1, n_labels + 100, 2, False)
        adapted = model.adapt(X[:n_labels], y[:n_labels])
        found.append(coverage(adapted, X[n_labels:], y[n_labels:]))
        widths.append(np.ptp(adapted.predict_interval(X[:1])))
    share = np.mean(widths) / np.ptp(model.predict_interval(X[:1]))
    assert np.mean(found) > 0.87
    assert share < (0.67 if n_labels == 30 else 0.95)


def test_sets_grow_with_coverage_and_hold_the_prediction():
    rng = np.random.default_rng(0)
    model, (X, _, _) = fitted(rng, 5, 1, True), sites(rng, 1, 200, 1, True)
    small, usual, large = (model.predict_set(X, level) for level in (0.1, 0.9, 0.999))
    assert small[np.arange(200), model.predict(X)].all()
    assert ((small <= usual) & (usual <= large)).all()
    assert small.sum() < usual.sum() < large.sum()


def fitted_on(rng, target, estimator=None, n=3000):
    X, X_new = rng.normal(size=(2, n, 3))
    model = AdaptiveRegressor(estimator or LinearRegression(), random_state=0)
    return model.fit(X, target(X), np.arange(n) % 6), X_new, target(X_new)


@pytest.mark.parametrize("n_labels", [0, 300])
def test_intervals_are_wider_where_the_model_errs_more(n_labels):
    rng = np.random.default_rng(0)
    model, X, y = fitted_on(rng, lambda X: rng.normal(X[:, 0], 0.2 + np.abs(X[:, 1])))
    model = model.adapt(X[:n_labels], y[:n_labels]) if n_labels else model
    is_calm, is_wild = np.abs(X[:, 1]) < 0.3, np.abs(X[:, 1]) > 1.3
    widths = np.ptp(model.predict_interval(X), axis=1)
    assert widths[is_wild].mean() > 2 * widths[is_calm].mean()
    assert coverage(model, X[is_wild], y[is_wild]) > 0.82


def test_even_noise_gives_even_intervals():
    rng = np.random.default_rng(0)
    model, X, _ = fitted_on(rng, lambda X: rng.normal(X[:, 0]))
    widths = np.ptp(model.predict_interval(X), axis=1)
    assert widths.std() < 0.05 * widths.mean()


def test_intervals_are_skewed_where_the_errors_are():
    rng = np.random.default_rng(0)
    model, X, y = fitted_on(rng, lambda X: X[:, 0] + rng.exponential(size=len(X)))
    below, above = np.abs(model.predict_interval(X).T - model.predict(X)).mean(axis=1)
    assert above > 1.3 * below
    assert 0.88 < coverage(model, X, y) < 0.93


@pytest.mark.parametrize("estimator", [PoissonRegressor(alpha=0), None], ids=type)
def test_counts_are_held_at_every_level(estimator):
    rng = np.random.default_rng(0)
    model, X, y = fitted_on(rng, lambda X: rng.poisson(np.exp(1 + X[:, 0])), estimator)
    assert model.predict_interval(X).min() == 0
    for rows in np.array_split(np.argsort(X[:, 0]), 5):
        assert coverage(model, X[rows], y[rows]) > 0.8


@pytest.mark.parametrize(
    ("shape", "limits"),
    [
        (expit, (0, 1)),
        (lambda y: 100 * expit(2 * y), (0, 100)),
        (lambda y: (3 + y).round().clip(1, 5), (1, 5)),
    ],
    ids=["share", "percentage", "rating"],
)
def test_intervals_stay_in_range_until_labels_leave_it(shape, limits):
    rng = np.random.default_rng(0)
    model, X, y = fitted_on(rng, lambda X: shape(rng.normal(X[:, 0])))
    for each in model, model.adapt(X[:30], y[:30]):
        ends = each.predict_interval(X)
        assert (ends.min(), ends.max()) == limits
    y = y + limits[1]
    assert coverage(model.adapt(X[:300], y[:300]), X, y) > 0.85


def test_a_level_beyond_the_rows_is_unbounded():
    rng = np.random.default_rng(0)
    model, X, y = fitted_on(rng, lambda X: rng.normal(X[:, 0]), n=100)
    assert np.isfinite(model.predict_interval(X, 0.99)).all()
    assert np.isinf(model.predict_interval(X, 0.995)).all()
    assert np.isinf(model.adapt(X[:30], y[:30]).predict_interval(X, 0.995)).all()
    more = model.adapt(*fitted_on(rng, lambda X: rng.normal(X[:, 0]), n=300)[1:])
    assert np.isfinite(more.predict_interval(X, 0.995)).all()


@pytest.mark.parametrize("n_labels", [0, 30, 600])
def test_sets_hold_a_rare_class(n_labels):
    rng, held, sizes = np.random.default_rng(0), [], []
    for _ in range(12):
        X, site = rng.normal(size=(8000, 2)), np.minimum(np.arange(8000) // 500, 8)
        y = rng.random(8000) < expit(1.5 * X[:, 0] - rng.normal(4, 0.5, 9)[site])
        model = AdaptiveClassifier(LogisticRegression(), random_state=0)
        model.fit(X[:4000], y[:4000], site[:4000])
        if n_labels:
            model = model.adapt(X[4000:][:n_labels], y[4000:][:n_labels])
        sets = model.predict_set(X[5000:])
        held.append(sets[y[5000:], 1].mean())
        sizes.append(sets.sum(axis=1).mean())
    assert 0.86 < np.mean(held) < 0.95
    assert np.mean(sizes) < 1.6


def test_nine_labels_cover_at_a_site_with_other_slopes():
    rng = np.random.default_rng(0)
    model, found = fitted(rng, 6, 0.3, False), []
    for _ in range(200):
        X = rng.normal(size=(209, 2))
        y = rng.normal(-3 * X[:, 1])
        found.append(coverage(model.adapt(X[:9], y[:9]), X[9:], y[9:]))
    assert 0.88 < np.mean(found) < 0.93


def test_a_target_that_is_positive_by_chance_may_turn_negative():
    rng = np.random.default_rng(0)
    model, X, y = fitted_on(rng, lambda X: rng.normal(12 + 2 * X[:, 0]))
    assert coverage(model, X - 8, y - 16) > 0.85
    years = np.repeat(np.arange(2000, 2012), 250)
    y = y + 3 * (2010 - years)
    past = years < 2011
    model.fit(X[past], y[past], years[past])
    assert model.predict(X, groups=2018).mean() < -8
