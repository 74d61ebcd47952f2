"""Adapting to a new site, with labels and without."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVR, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from skcausalrobust import (
    AdaptiveClassifier,
    AdaptiveRegressor,
    AnchorRegressor,
    RobustRegressor,
)
from skcausalrobust._core.families import Gaussian, Poisson
from skcausalrobust._core.targets import of_classes
from skcausalrobust.meta._adaptive.departures import Departure
from skcausalrobust.meta._adaptive.link import Link

OFFSETS = np.array([-2.0, -1, 0, 1, 2])


def rows(rng, n, offset=0.0, slopes=(2, 1, 0)):
    X = rng.normal(size=(n, 3))
    return X, X @ slopes + offset + rng.normal(size=n)


def training(rng, offsets=OFFSETS, n=100):
    site = np.repeat(np.arange(len(offsets)), n)
    return *rows(rng, len(site), np.asarray(offsets)[site]), site


def error(model, X, y):
    return np.mean((model.predict(X) - y) ** 2)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def model(rng):
    return AdaptiveRegressor(LinearRegression(), random_state=0).fit(*training(rng))


FAMILIES = [
    Gaussian(),
    Poisson(0.5),
    of_classes(np.arange(2)),
    of_classes(np.arange(4)),
]


def labelled(rng, family, sureness):
    features = rng.normal(size=(40, 2))
    if family.classes is None:
        expected, y = rng.gamma(2, size=(40, 1)), rng.poisson(3, 40)
    else:
        expected = rng.dirichlet(np.full(len(family.classes), 1 / sureness), 40)
        y = rng.integers(len(family.classes), size=40)
    design = Link(family).rows(expected, features, y)
    return replace(design, counts=rng.uniform(0.5, 1, 40))


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_one_step_leaves_a_row_out(rng, family):
    design, variances = labelled(rng, family, 0.3), np.array([2.0, 0.5, 0.3])
    found, exact = Departure(design, 1.0).settle(variances), []
    for row in range(40):
        rest = Departure(design.take(np.delete(np.arange(40), row)), 1.0)
        exact.append(design.moved(rest.settle(variances).effects)[row])
    missed = np.abs(found.left_out() - exact).mean()
    assert missed < 0.15 * np.abs(design.moved(found.effects) - exact).mean()


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_newton_finds_the_posterior_mode(rng, family):
    design = labelled(rng, family, 20)  # so sure that undamped steps would overshoot
    variances = np.array([2.0, 0.5, 0.3])
    found, trial = Departure(design, 1.0).settle(variances), Departure(design, 1.0)

    def objective(values):
        trial.values = values
        return trial.deviance() + values**2 @ (1 / variances[trial.kinds])

    best = optimize.minimize(objective, np.zeros_like(found.values))
    assert_allclose(found.values, best.x, atol=2e-3)


def test_it_predicts_as_the_model_until_adapted_and_is_left_unchanged(rng):
    X, y, site = training(rng)
    model = AdaptiveRegressor(Ridge()).fit(X, y, site)
    before = pickle.dumps(model._deployment.fleet)
    adapted = model.adapt(*rows(rng, 30, 3))
    assert_array_equal(model.predict(X), Ridge().fit(X, y).predict(X))
    assert pickle.dumps(model._deployment.fleet) == before
    assert (model.n_labels_, adapted.n_labels_) == (0, 30)


def test_labels_are_trusted_as_far_as_training_sites_differ(rng):
    X_new, y_new = rows(rng, 2, offset=2)
    alike, unlike = (
        AdaptiveRegressor(LinearRegression())
        .fit(*training(rng, scale * np.tile(OFFSETS, 3)))
        .adapt(X_new, y_new)
        .moves_.loc["offset", "change"]
        for scale in (0, 1)
    )
    assert abs(alike) < 0.1 * unlike


def test_a_few_labels_do_no_harm_where_sites_are_alike(rng):
    model = AdaptiveRegressor(LinearRegression()).fit(*training(rng, np.zeros(5)))
    test = rows(rng, 2000)
    for n in 1, 3, 30:
        after = np.mean([error(model.adapt(*rows(rng, n)), *test) for _ in range(30)])
        assert after < 1.02 * error(model, *test)


def test_a_site_unlike_any_seen_is_believed_in_the_end(rng):
    model = AdaptiveRegressor(LinearRegression()).fit(*training(rng, np.zeros(5)))
    adapted = model.adapt(*rows(rng, 30, offset=10))
    assert error(adapted, *rows(rng, 1000, offset=10)) < 1.3
    X, y, site = training(rng, np.zeros(5))
    model = AdaptiveClassifier(LogisticRegression()).fit(X, y > 0, site)
    X, y = rows(rng, 1030, offset=3)
    assert model.adapt(X[:100], y[:100] > 0).score(X[100:], y[100:] > 0) > 0.9


def test_rows_far_from_the_training_range_are_not_fitted_exactly(rng):
    X, _, site = training(rng)
    y = np.vecdot(X, rng.normal(size=(5, 3))[site]) + rng.normal(size=len(X))
    model = AdaptiveRegressor(LinearRegression()).fit(X, y, site)
    far = np.full((1, 3), 30.0)
    moved = model.adapt(far, model.predict(far) + 1).predict(far) - model.predict(far)
    assert 0 < moved[0] < 0.9


def test_it_says_what_moved(rng):
    X, y, site = training(rng)
    names = ["dose", "age", "ward"]
    model = AdaptiveRegressor(LinearRegression()).fit(
        pd.DataFrame(X, columns=names), y, site
    )
    X, y = rows(rng, 2000, offset=3, slopes=(2, 1, 1))
    adapted = model.adapt(pd.DataFrame(X, columns=names), y)
    changes = adapted.moves_["change"]
    assert changes[["offset", "feature ward"]].tolist() == pytest.approx(
        [3, 1], abs=0.2
    )
    assert "moved most: ward" in adapted.adaptation_
    assert not model.moves_["change"].any()


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("encoder", ["components", "text", "default"])
def test_it_names_the_users_columns(rng, container, encoder):
    def table(n, ward_matters):
        X, y = rows(rng, n)
        ward = rng.integers(50, size=n)
        names = [f"{'north' if each % 2 else 'south'} {each}" for each in ward]
        columns = {"dose": X[:, 0], "age": X[:, 1], "unused": y, "ward": names}
        return container(columns), y + ward_matters * (ward % 2)

    words = make_pipeline(TfidfVectorizer(), TruncatedSVD(4, random_state=0))
    columns = make_column_transformer((words, "ward"), ("passthrough", ["dose", "age"]))
    estimator = {
        "components": make_pipeline(columns, PCA(), Ridge()),
        "text": make_pipeline(columns, Ridge()),
        "default": RobustRegressor(drop=["unused"], random_state=0),
    }[encoder]
    model = AdaptiveRegressor(estimator, random_state=0)
    said = (
        model.fit(*table(300, 0), np.arange(300) % 3).adapt(*table(500, 4)).adaptation_
    )
    first, *others = said.partition("moved most: ")[2].rstrip(".").split(", ")
    assert (first, set(others)) == ("ward", {"dose", "age"})


def test_labels_in_batches_equal_labels_at_once(rng, model):
    X, y = rows(rng, 40, 3)
    stepwise = model.adapt(X[:1], y[:1]).adapt(X[1:25], y[1:25]).adapt(X[25:], y[25:])
    assert stepwise.n_labels_ == 40
    assert_allclose(stepwise.predict(X), model.adapt(X, y).predict(X))


def test_a_million_labels_are_sampled_fairly(rng, model):
    adapted = model.adapt(*rows(rng, 1_000_000, 3)).adapt(*rows(rng, 20_000, -3))
    assert adapted.n_labels_ == 1_020_000
    assert error(adapted, *rows(rng, 5000, 3)) < 1.1
    assert len(pickle.dumps(adapted)) < 2.5e6


def test_it_holds_no_training_rows(rng):
    X, y, site = training(rng, n=20_000)
    assert len(pickle.dumps(AdaptiveRegressor(Ridge()).fit(X, y, site))) < y.nbytes / 2


@pytest.mark.parametrize(
    "estimator",
    [LogisticRegression(), LinearSVC(), DecisionTreeClassifier(random_state=0)],
    ids=type,
)
@pytest.mark.parametrize("cuts", [[0], [-1.5, 0, 1.5]], ids=["two", "four"])
def test_classes(rng, estimator, cuts):
    def named(y):
        return np.array(list("abcd"))[np.digitize(y, cuts)]

    X, y, site = training(rng)
    model = AdaptiveClassifier(estimator, random_state=0).fit(X, named(y), site)
    X, y = rows(rng, 1060, offset=2.5)
    y = named(y)
    adapted = model.adapt(X[:60], y[:60])
    before, after = (
        log_loss(y[60:], m.predict_proba(X[60:])) for m in (model, adapted)
    )
    assert after < 0.85 * before
    assert adapted.score(X[60:], y[60:]) > model.score(X[60:], y[60:])
    assert "offset moved" in adapted.adaptation_


def test_labels_of_one_class_raise_its_probability_but_not_to_one(rng):
    X, y, site = training(rng)
    model = AdaptiveClassifier(LogisticRegression()).fit(X, y > 0, site)
    adapted = model.adapt(X[:5], [True] * 5)
    before, after = (m.predict_proba(X)[:, 1].mean() for m in (model, adapted))
    assert before < after < 0.99


def test_a_balanced_model_stays_balanced(rng):
    X, y, site = training(rng, n=300)
    X_new, y_new = rows(rng, 3300, offset=-1.5, slopes=(0.7, 0.4, 0))
    scores = [
        balanced_accuracy_score(
            y_new[300:] > 0,
            AdaptiveClassifier(LogisticRegression(class_weight="balanced"), **options)
            .fit(X, y > 0, site)
            .adapt(X_new[:300], y_new[:300] > 0)
            .predict(X_new[300:]),
        )
        for options in ({}, {"balanced": False})
    ]
    assert scores[0] > scores[1] + 0.1


@pytest.mark.parametrize(
    "estimator", [None, RobustRegressor(Ridge()), AnchorRegressor()], ids=type
)
def test_two_environments_suffice_for_models_that_compare_them(rng, estimator):
    model = AdaptiveRegressor(estimator, random_state=0).fit(*training(rng, [-1, 1]))
    assert error(model.adapt(*rows(rng, 30, 3)), *rows(rng, 500, 3)) < 1.6


def test_the_default_takes_a_raw_table(rng):
    X, y, site = training(rng, n=60)
    frame = pd.DataFrame(X, columns=["dose", "age", "gaps"])
    frame = frame.assign(gaps=frame["gaps"].mask(X[:, 2] > 1), ward=list("abc") * 100)
    model = AdaptiveClassifier(random_state=0).fit(frame[:240], y[:240] > 0, site[:240])
    new = frame[240:].replace({"ward": {"c": "unseen"}})
    adapted = model.adapt(new, y[240:] > 0)
    assert adapted.moves_.loc["offset", "change"] > 0.5
    assert {"feature ward_a", "feature gaps is missing"} < set(adapted.moves_.index)


@pytest.mark.parametrize("form", ["text", "sparse", "windows", "kernel", "search"])
def test_any_input_that_the_model_takes(rng, form):
    X, y, site = training(rng, [-2, 0, 2, 4], n=60)
    words = np.array(["low", "mid", "high"])[np.digitize(X[:, 0], [-0.5, 0.5])]
    mean = FunctionTransformer(np.mean, kw_args={"axis": 2})
    estimator, X = {
        "text": (make_pipeline(TfidfVectorizer(), Ridge()), words.tolist()),
        "sparse": (Ridge(), sparse.csr_array(X)),
        "windows": (make_pipeline(mean, Ridge()), np.stack([X, X], axis=2)),
        "kernel": (SVR(kernel="precomputed"), X @ X[:180].T),
        "search": (GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {}), X),
    }[form]
    model = AdaptiveRegressor(estimator).fit(X[:180], y[:180], site[:180])
    adapted = model.adapt(X[180:]).adapt(X[180:200], y[180:200])
    assert error(adapted, X[200:], y[200:]) < 0.3 * error(model, X[200:], y[200:])


@pytest.mark.parametrize("how", ["pipeline", "robust"])
def test_a_column_kept_from_the_model_stays_out(rng, how):
    X, y, site = training(rng)
    X[:, 2] = y
    estimator = RobustRegressor(Ridge(), drop=[2])
    if how == "pipeline":
        estimator = make_pipeline(
            make_column_transformer(("passthrough", [0, 1])), Ridge()
        )
    adapted = AdaptiveRegressor(estimator).fit(X, y, site).adapt(X[:100], y[:100])
    assert_allclose(adapted.predict(X), adapted.predict(X * [1, 1, 0]))


def instruments(rng, n=200):
    """Each site's instrument adds an offset to the features, and y is unmoved."""
    X, y, site = training(rng, np.zeros(6), n)
    return X + rng.normal(0, 2, (6, 3))[site], y, site


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_unlabelled_rows_align_where_instruments_differ(rng, container):
    X, y, site = instruments(rng)
    old, new = container(X[:1000]), container(X[1000:] + 3)
    model = AdaptiveRegressor(Ridge(), random_state=0).fit(old, y[:1000], site[:1000])
    aligned = model.adapt(new)
    assert aligned.is_aligned_
    assert "3 features were aligned" in aligned.adaptation_
    assert error(aligned, new, y[1000:]) < 1.2 < 4 < error(model, new, y[1000:])
    assert_allclose(aligned.predict(new[:1]), aligned.predict(new)[:1])
    assert "needs 10 rows" in model.adapt(new[:1]).adaptation_
    both = aligned.adapt(new[:50], y[1000:1050])
    assert error(both, new, y[1000:]) < 1.2
    assert "Align first" in both.adapt(new).adaptation_


def test_unlabelled_rows_change_nothing_where_populations_differ(rng):
    X, y, site = instruments(rng)
    y = X[:, 0] + rng.normal(size=len(y))
    model = AdaptiveRegressor(Ridge()).fit(X[:1000], y[:1000], site[:1000])
    same = model.adapt(X[1000:])
    assert same is not model
    assert same.adaptation_.startswith("Nothing changed")
    assert_array_equal(same.predict(X), model.predict(X))


def test_a_model_of_counts_is_not_aligned(rng):
    X, y, site = instruments(rng)
    model = AdaptiveClassifier(MultinomialNB()).fit(np.exp(X), y > 0, site)
    assert "were aligned" not in model.adapt(np.exp(X[:200])).adaptation_
    with pytest.raises(ValueError, match="a model that accepts"):
        model.adapt(np.exp(X[:200]), align=True)


def test_subjects_that_recur_are_held_out_too(rng):
    X, y = rng.normal(size=(40, 60)), rng.normal(size=40)
    X, y, site = np.tile(X, (3, 1)), np.tile(y, 3), np.repeat([0, 1, 2], 40)
    model = AdaptiveRegressor(Ridge(), random_state=0)
    widths = [
        np.ptp(model.fit(X, y, site, who).predict_interval(X[:1]))
        for who in (None, np.arange(120) % 40)
    ]
    assert widths[0] < 0.5 < 3 < widths[1]


def test_bad_input_is_named(rng, model):
    X, y, site = training(rng)
    with pytest.raises(ValueError, match="X has 5 rows, and y has 4"):
        model.adapt(X[:5], y[:4])
    with pytest.raises(ValueError, match="4 environment labels for 5 rows"):
        model.predict(X[:5], groups=site[:4])
    with pytest.raises(ValueError, match="NaN"):
        model.adapt(X[:1], [np.nan])
    with pytest.raises(ValueError, match="another order"):
        model.adapt(pd.DataFrame(X), pd.Series(y)[::-1])
    with pytest.raises(ValueError, match=r"such as 0\.9, not 90"):
        model.predict_interval(X, 90)
    with pytest.raises(ValueError, match="Use AdaptiveClassifier"):
        AdaptiveRegressor(LogisticRegression()).fit(X, y, site)
    classifier = AdaptiveClassifier(LogisticRegression()).fit(X, y > 0, site)
    with pytest.raises(ValueError, match="'yes' is not a class of y in training"):
        classifier.adapt(X[:1], ["yes"])
