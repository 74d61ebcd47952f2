import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer, recall_score

from skcausalrobust import AdaptiveClassifier, AdaptiveRegressor

RMSE = "neg_root_mean_squared_error"


def site(rng, n=200, shift=None, offset=0.4):
    """The noise grows with the last column, whose level differs between sites."""
    X = rng.normal(size=(n, 3))
    X[:, 2] += rng.normal(0, 0.8) if shift is None else shift
    noise = np.exp(0.5 * X[:, 2].clip(-2, 2)) * rng.normal(size=n)
    return X, 2 * X[:, 0] + X[:, 1] + rng.normal(0, offset) + noise


def ward(rng, n=200):
    """Sites differ in how mixed their patients are, and so in every score."""
    X = rng.normal(size=(n, 2)) * rng.uniform(0.3, 2)
    return X, 1 * (X[:, 0] * 1.5 + rng.normal(0, 0.2) > rng.logistic(size=n))


def fitted(model, draw, rng, n_sites=8, labels=np.asarray):
    X, y = map(np.concatenate, zip(*(draw(rng) for _ in range(n_sites)), strict=True))
    return model.fit(X, labels(y), np.arange(len(y)) * n_sites // len(y))


def regressor(rng, **options):
    return fitted(AdaptiveRegressor(Ridge(), random_state=0), site, rng, **options)


def classifier(rng, **options):
    model = AdaptiveClassifier(LogisticRegression(), random_state=0)
    return fitted(model, ward, rng, **options)


@pytest.fixture(scope="module")
def model():
    return regressor(np.random.default_rng(0))


def at_new_sites(model, draw, rng, scoring, count):
    """Return the estimates, the true scores, and the usual one."""
    sites = [draw(rng) for _ in range(count)]
    X = np.concatenate([X for X, _ in sites])
    table = model.estimate_score(X, scoring, groups=100 + np.arange(len(X)) // 200)
    true = np.array([get_scorer(scoring)(model, *each) for each in sites])
    return table, true, table.attrs["usual"]


@pytest.mark.parametrize(
    ("make", "draw", "scoring"),
    [
        (regressor, site, RMSE),
        (classifier, ward, "accuracy"),
        (classifier, ward, "roc_auc"),
    ],
)
def test_ranges_hold_and_estimates_beat_the_usual_score(make, draw, scoring):
    rng, held, errors = np.random.default_rng(0), [], []
    for _ in range(8):
        table, true, usual = at_new_sites(make(rng), draw, rng, scoring, 20)
        held += [((table["low"] <= true) & (true <= table["high"])).mean()]
        errors += [[np.abs(each - true).mean() for each in (table["estimate"], usual)]]
    assert 0.85 < np.mean(held) < 0.98
    own, quoted = np.mean(errors, axis=0)
    assert own < 0.6 * quoted


@pytest.mark.parametrize(
    "scoring", ["r2", "neg_median_absolute_error", "neg_max_error"]
)
def test_other_scores_of_a_quantity_are_followed(model, scoring):
    table, true, _ = at_new_sites(model, site, np.random.default_rng(1), scoring, 12)
    assert np.corrcoef(table["estimate"], true)[0, 1] > 0.7
    assert (table["low"] < table["estimate"]).all()
    assert (table["estimate"] < table["high"]).all()


def test_scorers_get_the_users_labels():
    rng = np.random.default_rng(0)
    model = classifier(rng, labels=lambda y: np.where(y, "ill", "well"))
    (X, y), recall = ward(rng, 2000), make_scorer(recall_score, pos_label="ill")
    found = model.estimate_score(X, recall)
    assert found.low < recall(model, X, np.where(y, "ill", "well")) < found.high
    assert found.high - found.low < 0.25
    assert model.estimate_score(X) == model.estimate_score(X, "roc_auc")
    assert np.isnan(model.estimate_score(X[:1]).estimate)
    with pytest.raises(ValueError, match="pos_label"):
        model.estimate_score(X, "f1")
    with pytest.raises(ValueError, match="not the name of a score"):
        model.estimate_score(X, "AUC")


def test_the_range_grows_for_rows_unlike_any_seen(model):
    X = site(np.random.default_rng(1), shift=0)[0]
    groups = np.repeat(["days", "hours"], 200)
    table = model.estimate_score(np.r_[X, X * [1, 24, 1]], groups=groups)
    ratios = table["low"] / table["high"]
    assert ratios["hours"] > 2 * ratios["days"]
    assert table["unfamiliar"].tolist() == [False, True]
    assert_allclose(table.iloc[0, :3].astype(float), model.estimate_score(X), rtol=0.03)


def test_labels_show_what_unlabelled_rows_cannot(model):
    rng, held = np.random.default_rng(2), []
    for _ in range(20):
        X, y = site(rng, 360, shift=0)
        y += rng.normal(0, 3, 360)
        adapted = model.adapt(X[:60], y[:60])
        true, found = (
            get_scorer(RMSE)(adapted, X[60:], y[60:]),
            adapted.estimate_score(X[60:]),
        )
        held += [found.low < true < found.high]
        assert true < model.estimate_score(X[60:]).low
    assert np.mean(held) >= 0.7


def test_one_training_site_gives_a_wide_range():
    rng = np.random.default_rng(0)
    found = regressor(rng, n_sites=1).estimate_score(site(rng, shift=0)[0])
    assert 2 < found.low / found.high < 20


def test_it_changes_nothing_and_survives_a_pickle(model):
    X, before = site(np.random.default_rng(1))[0], pickle.dumps(model)
    assert model.estimate_score(X) == pickle.loads(before).estimate_score(X)
    assert len(pickle.dumps(model)) == len(before)


def test_the_frame_draws_each_batch_and_keeps_text_as_text(model):
    X = site(np.random.default_rng(1), 300)[0]
    table = model.estimate_score(X, groups=np.repeat(["$a$", "b", "c"], [50, 100, 150]))
    assert isinstance(table, pd.DataFrame)
    assert table["n_rows"].tolist() == [50, 100, 150]
    ax = table.plot(Figure().add_subplot()).ax_
    assert_allclose(ax.lines[0].get_ydata(), -table["estimate"])
    assert ax.get_xticklabels()[0].get_text() == r"\$a\$"
    assert ax.get_ylabel() == "RMSE (lower is better)"


@pytest.mark.parametrize("factor", [24, 1000])
def test_the_range_allows_for_a_column_in_other_units(model, factor):
    X, y = site(np.random.default_rng(1), shift=0)
    found = model.estimate_score(X * [factor, 1, 1])
    assert found.low < get_scorer(RMSE)(model, X * [factor, 1, 1], y) < found.high


def test_forced_aligning_is_judged_by_its_own_record():
    def population(rng):
        X = rng.normal(rng.normal(size=2), size=(200, 2))
        return X, 2 * X.sum(axis=1) + rng.normal(size=200)

    rng, held = np.random.default_rng(0), []
    model = fitted(AdaptiveRegressor(Ridge(), random_state=0), population, rng)
    for X, y in (population(rng) for _ in range(20)):
        forced = model.adapt(X, align=True)
        found = forced.estimate_score(X)
        held += [found.low < get_scorer(RMSE)(forced, X, y) < found.high]
    assert np.mean(held) >= 0.75


def test_a_periods_labels_count_for_the_next():
    rng = np.random.default_rng(0)
    model = fitted(AdaptiveRegressor(Ridge(), forward=True, random_state=0), site, rng)
    X, y = site(rng, 400, shift=0)
    y += rng.normal(0, 5, 400)
    moved = model.adapt(X[:200], y[:200], groups=8)
    found = moved.estimate_score(X[200:])
    assert_allclose(
        found.estimate, get_scorer(RMSE)(moved, X[200:], y[200:]), rtol=0.25
    )


def test_scorers_that_cannot_be_estimated_are_refused(model):
    X = site(np.random.default_rng(1))[0]
    with pytest.raises(TypeError, match="does not read X"):
        model.estimate_score(
            X, lambda model, X, y: model.predict(X)[X[:, 0] > 0].mean()
        )
    with pytest.raises(ValueError, match="sum over rows"):
        model.estimate_score(X, make_scorer(lambda y, found: np.abs(y - found).sum()))
    with pytest.raises(ValueError, match="one scoring"):
        model.estimate_score(X, ["r2", RMSE])
